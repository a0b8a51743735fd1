"""From proposed changes to the final ones: as many as were asked for, each placed by the method."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import fdiv
from fdiv.contracts import FloatArray, IntArray
from fdiv.parallel import thread_map
from fdiv_builtin.tasks.changes.account import Account, SeriesReading, triples

Contrast = Callable[[FloatArray, FloatArray, FloatArray], tuple[FloatArray, float]]
"""Of vectors before, after and between: the log ratio of before to after at the last, and the
divergence. It is NaN if there are too few to fit."""

_DOUBTS = 3  # a position moves by at most so many of its doubts
_SIDE_VECTORS = 200  # on each side; the time of a fit grows with them, and the gain does not
_SIDE_SPANS = 200  # and they come from so near the change
_SURE = 3.0  # no vector counts for more log odds, so one odd row cannot drag a change


class Placed(NamedTuple):
    position: int
    account: Account
    divergence: float


def settled(
    reading: SeriesReading,
    found: list[int],
    contrast: Contrast,
    observed: IntArray,
    least: int,
    count: int | None,
) -> list[Placed]:
    """The changes in order, `least` of the `observed` rows apart, and `count` of them if given.

    Each is described between the neighbours that were found with it, so that leaving one out
    alters no other.
    """
    n, kept = len(reading.rows), list[Placed]()
    before = np.append(np.searchsorted(observed, reading.rows), len(observed))

    def has_room(position: int) -> bool:
        return bool(np.abs(before[position] - before[_edges(kept, n)]).min() >= least)

    @functools.cache
    def option(start: int, stop: int) -> tuple[tuple[int, int, int], Account] | None:
        split = reading.best_split(start, stop, least)
        if split is None or not has_room(split):
            return None
        return (start, split, stop), reading.account(start, split, stop)

    pairs = [(around, reading.account(*around)) for around in triples([0, *found, n])]
    changes = thread_map(lambda pair: _placed(reading, *pair, contrast), pairs)
    for change in sorted(changes, key=lambda change: -change.account.strength):
        if has_room(change.position) and (count is None or len(kept) < count):
            kept.append(change)
    while count is not None and len(kept) < count:
        options = [each for part in itertools.pairwise(_edges(kept, n)) if (each := option(*part))]
        if not options:
            raise fdiv.ConfigError(
                f"n_changes is {count}, but only {len(kept)} could be placed: what is left of the "
                "series is too short or too even to cut; ask for fewer"
            )
        around, account = max(options, key=lambda pair: pair[1].strength)
        change = _placed(reading, around, account, contrast)
        kept.append(change if has_room(change.position) else change._replace(position=around[1]))
    return sorted(kept, key=lambda change: change.position)


def _edges(changes: list[Placed], n: int) -> list[int]:
    return sorted([0, *(change.position for change in changes), n])


def _placed(
    reading: SeriesReading, around: tuple[int, int, int], account: Account, contrast: Contrast
) -> Placed:
    """The change at its final position, with the divergence between its two sides.

    The ratio is fitted on vectors whose side is not in doubt, and weighs those that are.
    """
    start, split, stop = around
    shortest = min(split - start, stop - split)
    # Both ends of a segment may move, and it must stay long enough.
    reach = int(max(0, min(_DOUBTS * account.doubt, shortest / 4, (shortest - reading.least) / 2)))
    vectors, span = reading.compared(start, stop, account)
    at, far = split - start, reach + _SIDE_SPANS * span
    before = np.arange(max(0, at - far), at - reach - span + 1)
    after = np.arange(at + reach, min(at + far, len(vectors)))
    between = np.arange(at - reach, at + reach) - span // 2
    before, after = (side[:: -(-len(side) // _SIDE_VECTORS) or 1] for side in (before, after))
    width = vectors[0].size
    parts = (before, after, between.clip(0, len(vectors) - 1))
    log_ratio, divergence = contrast(*(vectors[rows].reshape(len(rows), width) for rows in parts))
    # Vectors that overlap tell the same thing `span` times.
    odds = np.r_[0, np.clip(log_ratio, -_SURE, _SURE).cumsum() / span]
    odds -= np.abs(np.arange(-reach, reach + 1)) / account.doubt
    mass = np.exp(odds - odds.max()).cumsum()
    return Placed(split - reach + int(np.searchsorted(mass, mass[-1] / 2)), account, divergence)
