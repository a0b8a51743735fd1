"""From the changes that were found to those that were asked for.

Each was described between the neighbours found with it, so leaving one out alters no other.
"""

import functools
import itertools

import attrs

from fdiv.support.errors import ConfigError
from fdiv.tasks.changes.placing import DOUBTS, Placed, Placer

_NUDGE = 0.1  # of the least length: a change that is so nearly far enough is moved, not lost


def merged(groups: list[list[Placed]]) -> list[Placed]:
    """The changes of all groups of channels. Two that may be at one row become one."""
    kept, *others = map(list, groups)
    for change in itertools.chain(*others):
        near = [
            k
            for k, other in enumerate(kept)
            if abs(other.position - change.position)
            <= DOUBTS * max(other.account.doubt, change.account.doubt, 1)
        ]
        if near:
            k = min(near, key=lambda k: abs(kept[k].position - change.position))
            kept[k] = _as_one(kept[k], change)
        else:
            kept.append(change)
    return kept


def _as_one(*pair: Placed) -> Placed:
    """At the surer one's row, and of the stronger one's kind."""
    surer = min(pair, key=lambda change: change.account.doubt)
    stronger = max(pair, key=lambda change: change.account.strength)
    first, second = (change.account.shares * (change.account.strength + 1e-9) for change in pair)
    total = float((first + second).sum())
    account = attrs.evolve(stronger.account, strength=total, shares=(first + second) / total)
    return Placed(surer.position, account, stronger.divergence)


def settled(
    found: list[Placed], placers: list[Placer], n: int, least: int, count: int | None
) -> list[Placed]:
    """In order, `least` of the `n` rows apart, and `count` of them if that is given."""
    kept: list[Placed] = []

    def segments() -> list[tuple[int, int]]:
        return list(itertools.pairwise(sorted([0, *(change.position for change in kept), n])))

    def keep(change: Placed, slack: float) -> None:
        for start, stop in segments():
            nearest = min(max(change.position, start + least), stop - least)
            is_inside = start < change.position < stop and stop - start >= 2 * least
            if is_inside and abs(nearest - change.position) <= slack:
                kept.append(change._replace(position=nearest))

    for change in sorted(found, key=lambda change: -change.account.strength):
        if count is None or len(kept) < count:
            keep(change, max(DOUBTS * change.account.doubt, _NUDGE * least))
    option = functools.cache(lambda k, start, stop: placers[k].added(start, stop, least))
    while count is not None and len(kept) < count:
        roomy = [(start, stop) for start, stop in segments() if stop - start >= 2 * least]
        options = [option(k, *part) for k in range(len(placers)) for part in roomy]
        if not any(options):
            raise ConfigError(
                f"n_changes is {count}, but only {len(kept)} could be placed: the segments beside "
                "them are too short or too even to cut; lower n_changes or min_length"
            )
        keep(max(filter(None, options), key=lambda cut: cut.strength).place(), n)
    return sorted(kept, key=lambda change: change.position)
