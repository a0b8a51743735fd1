"""Each change at its final row, refined by the method's ratio between its two sides.

The ratio is fitted both ways, on standardised rows or subsequences whose side is not in doubt. Its
log ratio weighs the rows that are in doubt, and the change moves if that outweighs the search's own
evidence. So the ratio moves a vague change by up to a subsequence's width or so, and a sharp one,
or one in a wandering channel, not at all. It neither adds nor removes changes.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.parallel import thread_map
from fdiv_builtin.segments.description import MAX_MOVE, Description, Segmenter, triples
from fdiv_builtin.segments.routing import ChannelGroup

FitRatio = Callable[[FloatArray, FloatArray, FloatArray], tuple[FloatArray, float]]
"""Of vectors before, after and between: the log ratio of before to after at the last, and the
divergence. It is NaN if there are too few to fit."""


class Refined(NamedTuple):
    position: int
    description: Description
    divergence: float


class Candidate(NamedTuple):
    """A change that may be added. Refining it takes a fit, so that is left until it is chosen."""

    strength: float
    refine: Callable[[], Refined]


class Refiner:
    """Puts a group's changes among the `observed` rows of a series with `width` channels."""

    def __init__(
        self, group: ChannelGroup, observed: IntArray, width: int, fit_ratio: FitRatio
    ) -> None:
        self._group, self._width, self._fit_ratio = group, width, fit_ratio
        self._segmenter = group.segmenter
        self._outer = np.searchsorted(observed, self._segmenter.rows)
        self._inner = np.searchsorted(self._segmenter.rows, np.append(observed, np.inf))

    def found(self) -> list[Refined]:
        edges = [0, *self._group.found.tolist(), len(self._segmenter.rows)]
        pairs = [(around, self._segmenter.describe(*around)) for around in triples(edges)]
        return thread_map(lambda pair: self._refine(*pair), pairs)

    def candidate(self, start: int, stop: int, least: int) -> Candidate | None:
        """The likeliest change between these rows, significant or not."""
        first, last = int(self._inner[start]), int(self._inner[stop])
        if (split := self._segmenter.best_split(first, last, least)) is None:
            return None
        description = self._segmenter.describe(first, split, last)
        refine = partial(self._refine, (first, split, last), description)
        return (
            Candidate(description.strength, refine) if start < self._outer[split] < stop else None
        )

    def _refine(self, around: tuple[int, int, int], description: Description) -> Refined:
        position, divergence = _refined(self._segmenter, around, description, self._fit_ratio)
        shares = np.zeros(self._width)
        shares[self._group.columns] = description.shares
        description = attrs.evolve(description, shares=shares)
        return Refined(int(self._outer[position]), description, divergence)


def _refined(
    segmenter: Segmenter,
    around: tuple[int, int, int],
    description: Description,
    fit_ratio: FitRatio,
) -> tuple[int, float]:
    """The change's final position, and the divergence between its two sides.

    The ratio is fitted on vectors whose side is not in doubt, and weighs those that are.
    """
    start, split, stop = around
    shortest = min(split - start, stop - split)
    # Both ends of a segment may move, and it must stay long enough.
    reach = int(
        max(
            0,
            min(MAX_MOVE * description.uncertainty, shortest / 4, (shortest - segmenter.least) / 2),
        )
    )
    vectors, span, weight = segmenter.ratio_input(start, stop, description)
    at, far = split - start, reach + 200 * span
    before = np.arange(max(0, at - far), at - reach - span + 1)
    after = np.arange(at + reach, min(at + far, len(vectors)))
    between = np.arange(at - reach, at + reach) - span // 2
    # More than 200 vectors a side cost time, and gain nothing.
    before, after = (side[:: -(-len(side) // 200) or 1] for side in (before, after))
    width = vectors[0].size
    parts = (before, after, between.clip(0, len(vectors) - 1))
    log_ratio, divergence = fit_ratio(*(vectors[rows].reshape(len(rows), width) for rows in parts))
    # Vectors that overlap tell the same thing `span` times.
    odds = np.r_[0, log_ratio.cumsum() / span]
    # The search has seen the same rows, so the ratio prevails only where it sees more in them.
    odds = weight * odds - np.abs(np.arange(-reach, reach + 1)) / description.uncertainty
    return split - reach + int(odds.argmax()), divergence
