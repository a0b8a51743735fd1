"""Where values stand among others: distribution functions and normal scores."""

from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fdiv.contracts import FloatArray


def share_below(
    values: NDArray[Any], weights: NDArray[Any], at: NDArray[Any], side: Literal["left", "right"]
) -> FloatArray:
    """The weighted share of `values` below each of `at`. On the "right", ties count as below."""
    order = np.argsort(values)
    below = np.append(0.0, weights[order].cumsum())
    return np.asarray(below[values[order].searchsorted(at, side)] / below[-1])


def largest_gap(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The Kolmogorov-Smirnov distance between two sorted samples."""
    at = np.concatenate([first, second])
    gaps = first.searchsorted(at, "right") / len(first)
    gaps -= second.searchsorted(at, "right") / len(second)
    return float(np.abs(gaps).max())


def normal_positions(counts: NDArray[Any]) -> FloatArray:
    """Van der Waerden's normal score of each ordered cell: that of its middle rank.

    A count may be 0, or a sum of weights.
    """
    return np.asarray(ndtri((counts.cumsum() + (1 - counts) / 2) / (counts.sum() + 1)))


def normal_scores(values: NDArray[Any]) -> FloatArray:
    """Each value's normal score within its own column. Ties share one."""
    if values.ndim == 2:
        return np.apply_along_axis(normal_scores, 0, values)
    _, cells, counts = np.unique(values, return_inverse=True, return_counts=True)
    return normal_positions(counts)[cells]


@attrs.frozen(eq=False)
class NormalScores:
    """The increasing map that makes a column standard normal, as far as its ties allow.

    It is linear between its `knots`, and flat beyond them.
    """

    knots: FloatArray
    scores: FloatArray

    @classmethod
    def learn(cls, column: NDArray[Any], max_knots: int | None = 512) -> "NormalScores":
        """The knots are evenly spaced in score; 512 make steps of under 0.02. None keeps all."""
        values, counts = np.unique(column, return_counts=True)
        scores = normal_positions(counts)
        if max_knots is None or len(values) <= max_knots:
            return cls(values, scores)
        keep = np.unique(scores.searchsorted(np.linspace(scores[0], scores[-1], max_knots)))
        return cls(values[keep], scores[keep])

    def __call__(self, values: NDArray[Any]) -> FloatArray:
        return np.asarray(np.interp(values, self.knots, self.scores))
