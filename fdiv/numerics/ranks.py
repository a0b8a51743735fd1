"""Where values stand among others: distribution functions and normal scores."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri


def share_below(
    values: NDArray[Any], weights: NDArray[Any], at: NDArray[Any], side: Literal["left", "right"]
) -> NDArray[np.float64]:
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


def _middle_quantile(below: NDArray[Any], up_to: NDArray[Any], total: float) -> NDArray[np.float64]:
    """Van der Waerden's score of ties that have so many rows `below`, and `up_to` themselves."""
    return np.asarray(ndtri((below + up_to + 1) / 2 / (total + 1)))


def normal_scores(values: NDArray[Any], ordered: NDArray[Any]) -> NDArray[np.float64]:
    """The normal quantile of each value's middle rank among the `ordered` ones."""
    below, up_to = ordered.searchsorted(values), ordered.searchsorted(values, "right")
    return _middle_quantile(below, up_to, len(ordered))


def normal_positions(counts: NDArray[Any]) -> NDArray[np.float64]:
    """The normal quantile of the middle of each of these ordered cells."""
    up_to = counts.cumsum()
    return _middle_quantile(up_to - counts, up_to, counts.sum())
