"""Two capabilities of a model on a series. Without them, the core fits it to each split."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs

from fdiv.contracts.divergence import Divergence
from fdiv.contracts.model import RatioModel
from fdiv.contracts.samples import FloatArray, IntArray


class Change(NamedTuple):
    """A new segment's first row, with a log likelihood ratio, and each channel's share of it."""

    position: int
    strength: float
    kind: str
    shares: FloatArray
    divergence: float


@attrs.frozen(eq=False)
class Segmentation:
    """The `changes` in order. `n_found` counts them before any was left out or added."""

    changes: Sequence[Change]
    n_found: int
    periods: Sequence[float] = ()
    notes: Sequence[str] = ()


@attrs.frozen(eq=False, kw_only=True)
class SegmentationProblem:
    """A series to cut, and what the user asks of the cuts.

    Attributes:
        series: Standardised, of shape (rows, channels), on an even clock, with NaN in its gaps.
            It is in logarithms if it grows by a percentage.
        min_length: The least number of rows with values in a segment.
        n_changes: Exactly so many are wanted, significant or not; None for those that stand out.
        period: A known season in rows, 0 if nothing is to count as recurring, or None.
        fit_ratio: Fits the whole method to vectors before and after a change. It gives the log
            ratio at a third set of vectors, and the divergence, which is NaN if they are too few.
    """

    series: FloatArray
    min_length: int
    n_changes: int | None
    period: float | None
    seed: int
    fit_ratio: Callable[[FloatArray, FloatArray, FloatArray], tuple[FloatArray, float]]


@attrs.frozen(kw_only=True)
class SegmentingModel(RatioModel):
    """A model that chooses among the partitions of a series itself."""

    @abstractmethod
    def segment(self, problem: SegmentationProblem) -> Segmentation:
        """Raise `fdiv.ConfigError` for what cannot be honoured."""


@attrs.frozen(kw_only=True)
class SlidingModel(RatioModel):
    """A model whose fits on overlapping windows of a series can share their work."""

    @abstractmethod
    def sliding_scores(
        self, divergence: Divergence, vectors: FloatArray, window: int
    ) -> tuple[IntArray, FloatArray] | None:
        """Increasing boundaries, and the bound across each, added over both directions.

        `vectors` has shape (steps, channels, lag). Boundary t has the `window` vectors before
        vector t on one side, and as many on the other. None means that each must be fitted alone.
        """
