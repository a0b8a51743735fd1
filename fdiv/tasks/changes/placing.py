"""Each change at its final row, which the method's ratio between its two sides settles."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.parallel import thread_map
from fdiv.tasks.changes.account import Account, SeriesReading, triples
from fdiv.tasks.changes.readings import Strand

Contrast = Callable[[FloatArray, FloatArray, FloatArray], tuple[FloatArray, float]]
"""Of vectors before, after and between: the log ratio of before to after at the last, and the
divergence. It is NaN if there are too few to fit."""

DOUBTS = 3  # a position moves by at most so many of its doubts
_SIDE_VECTORS = 200  # on each side; the time of a fit grows with them, and the gain does not
_SIDE_SPANS = 200  # and they come from so near the change


class Placed(NamedTuple):
    position: int
    account: Account
    divergence: float


class Cut(NamedTuple):
    """A change that may be added. Placing it takes a fit, so only the chosen one is placed."""

    strength: float
    place: Callable[[], Placed]


class Placer:
    """Puts a strand's changes among the `observed` rows of a series with `width` channels."""

    def __init__(self, strand: Strand, observed: IntArray, width: int, contrast: Contrast) -> None:
        self._strand, self._width, self._contrast = strand, width, contrast
        self._reading = strand.reading
        self._outer = np.searchsorted(observed, self._reading.rows)
        self._inner = np.searchsorted(self._reading.rows, np.append(observed, np.inf))

    def found(self) -> list[Placed]:
        edges = [0, *self._strand.found.tolist(), len(self._reading.rows)]
        pairs = [(around, self._reading.account(*around)) for around in triples(edges)]
        return thread_map(lambda pair: self._place(*pair), pairs)

    def added(self, start: int, stop: int, least: int) -> Cut | None:
        """The likeliest change between these rows, significant or not."""
        first, last = int(self._inner[start]), int(self._inner[stop])
        if (split := self._reading.best_split(first, last, least)) is None:
            return None
        account = self._reading.account(first, split, last)
        cut = Cut(account.strength, partial(self._place, (first, split, last), account))
        return cut if start < self._outer[split] < stop else None

    def _place(self, around: tuple[int, int, int], account: Account) -> Placed:
        position, _, divergence = _placed(self._reading, around, account, self._contrast)
        shares = np.zeros(self._width)
        shares[self._strand.columns] = account.shares
        return Placed(int(self._outer[position]), attrs.evolve(account, shares=shares), divergence)


def _placed(
    reading: SeriesReading, around: tuple[int, int, int], account: Account, contrast: Contrast
) -> Placed:
    """The change at its final position, with the divergence between its two sides.

    The ratio is fitted on vectors whose side is not in doubt, and weighs those that are.
    """
    start, split, stop = around
    shortest = min(split - start, stop - split)
    # Both ends of a segment may move, and it must stay long enough.
    reach = int(max(0, min(DOUBTS * account.doubt, shortest / 4, (shortest - reading.least) / 2)))
    vectors, span, trust = reading.compared(start, stop, account)
    at, far = split - start, reach + _SIDE_SPANS * span
    before = np.arange(max(0, at - far), at - reach - span + 1)
    after = np.arange(at + reach, min(at + far, len(vectors)))
    between = np.arange(at - reach, at + reach) - span // 2
    before, after = (side[:: -(-len(side) // _SIDE_VECTORS) or 1] for side in (before, after))
    width = vectors[0].size
    parts = (before, after, between.clip(0, len(vectors) - 1))
    log_ratio, divergence = contrast(*(vectors[rows].reshape(len(rows), width) for rows in parts))
    # Vectors that overlap tell the same thing `span` times.
    odds = np.r_[0, log_ratio.cumsum() / span]
    # The search has seen the same rows, so the ratio prevails only where it sees more in them.
    odds = trust * odds - np.abs(np.arange(-reach, reach + 1)) / account.doubt
    return Placed(split - reach + int(odds.argmax()), account, divergence)
