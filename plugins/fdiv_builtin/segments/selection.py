"""From the changes that were found to those that were asked for.

Each was described between the neighbours found with it, so leaving one out alters no other.
"""

import functools
import itertools

import attrs

from fdiv import ConfigError
from fdiv_builtin.segments.description import MAX_MOVE
from fdiv_builtin.segments.refinement import Refined, Refiner


def merge_groups(groups: list[list[Refined]]) -> list[Refined]:
    """The changes of all groups of channels. Two that may be at one row become one."""
    kept, *others = map(list, groups)
    for change in itertools.chain(*others):
        near = [
            k
            for k, other in enumerate(kept)
            if abs(other.position - change.position)
            <= MAX_MOVE * max(other.description.uncertainty, change.description.uncertainty, 1)
        ]
        if near:
            k = min(near, key=lambda k: abs(kept[k].position - change.position))
            kept[k] = _merge_pair(kept[k], change)
        else:
            kept.append(change)
    return kept


def _merge_pair(*pair: Refined) -> Refined:
    """At the surer one's row, and of the stronger one's kind."""
    surer = min(pair, key=lambda change: change.description.uncertainty)
    stronger = max(pair, key=lambda change: change.description.strength)
    first, second = (
        change.description.shares * (change.description.strength + 1e-9) for change in pair
    )
    total = float((first + second).sum())
    description = attrs.evolve(
        stronger.description, strength=total, shares=(first + second) / total
    )
    return Refined(surer.position, description, stronger.divergence)


def select_changes(
    found: list[Refined], refiners: list[Refiner], n: int, least: int, count: int | None
) -> list[Refined]:
    """In order, `least` of the `n` rows apart, and `count` of them if that is given."""
    kept: list[Refined] = []

    def segments() -> list[tuple[int, int]]:
        return list(itertools.pairwise(sorted([0, *(change.position for change in kept), n])))

    def keep(change: Refined, slack: float) -> None:
        for start, stop in segments():
            nearest = min(max(change.position, start + least), stop - least)
            is_inside = start < change.position < stop and stop - start >= 2 * least
            if is_inside and abs(nearest - change.position) <= slack:
                kept.append(change._replace(position=nearest))

    for change in sorted(found, key=lambda change: -change.description.strength):
        if count is None or len(kept) < count:
            # A change that is nearly far enough from its neighbour is moved, not lost.
            keep(change, max(MAX_MOVE * change.description.uncertainty, 0.1 * least))
    option = functools.cache(lambda k, start, stop: refiners[k].candidate(start, stop, least))
    while count is not None and len(kept) < count:
        roomy = [(start, stop) for start, stop in segments() if stop - start >= 2 * least]
        options = [option(k, *part) for k in range(len(refiners)) for part in roomy]
        if not any(options):
            raise ConfigError(
                f"n_changes is {count}, but only {len(kept)} could be placed: the segments beside "
                "them are too short or too even to cut; lower n_changes or min_length"
            )
        keep(max(filter(None, options), key=lambda cut: cut.strength).refine(), n)
    return sorted(kept, key=lambda change: change.position)
