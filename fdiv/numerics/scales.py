"""Columns put on one scale, on which heavy tails and a few wild rows cannot dominate."""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fdiv.contracts import FloatArray, IntArray

_KNEE = 3.5  # deviations: a normal column hardly reaches it
_KNOTS = 512  # a step of under 0.02 in normal scores
_HEAVY_KURTOSIS = 6.5  # just past a Laplace law's 6
_FAR = 1e6  # deviations: beyond every kernel, and safe to square twice


def quantiles(ordered: FloatArray, levels: FloatArray) -> FloatArray:
    """Order statistics of shape (levels, columns), from columns that are already sorted."""
    return ordered.take(np.rint(levels * (len(ordered) - 1)).astype(np.intp), axis=0)


def location_and_scale(ordered: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The median of each sorted column, and a scale that is its standard deviation if it is normal.

    A column that is mostly one value takes its standard deviation instead.
    """
    low, median, high = quantiles(ordered, np.array([0.1, 0.5, 0.9]))
    deviation = ordered.std(axis=0)
    spread = (high - low) / 2.563
    scale = np.where(spread > 1e-9 * deviation, spread, deviation)
    return median, np.where(scale > 1e-12 * np.abs(median) + 1e-280, scale, 1.0)


def squash(standardized: FloatArray) -> FloatArray:
    """Leave the bulk alone and let the tails grow only logarithmically. It works in place."""
    tail = np.abs(standardized) > _KNEE
    far = standardized[tail]
    standardized[tail] = np.copysign(_KNEE + np.log1p(np.abs(far) - _KNEE), far)
    return standardized


def squash_slope(standardized: FloatArray) -> FloatArray:
    return np.asarray(1 / (1 + np.maximum(np.abs(standardized) - _KNEE, 0.0)))


def unit_rows(directions: NDArray[Any]) -> NDArray[Any]:
    """Each row at length 1, in the same precision. A row of zeros stays so."""
    return np.asarray(directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30))


def tied_scores(column: FloatArray) -> tuple[FloatArray, FloatArray, IntArray]:
    """A column's distinct values, the normal quantile of each one's middle rank, and its count."""
    values, counts = np.unique(column, return_counts=True)
    return values, ndtri((counts.cumsum() - counts / 2) / len(column)), counts


def _interpolate(knots: FloatArray, scores: FloatArray, values: FloatArray) -> FloatArray:
    return np.asarray(np.interp(values, knots, scores))


def normal_scores(column: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """The increasing map that makes `column` standard normal, as far as its ties allow."""
    values, scores, _ = tied_scores(column)
    keep = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)))
    return partial(_interpolate, values[keep], scores[keep])


def is_heavy(standardized: FloatArray) -> NDArray[np.bool_]:
    """Whether a few rows hold most of each column's spread."""
    return np.asarray(np.square(np.square(standardized)).mean(axis=0) > _HEAVY_KURTOSIS)


@attrs.frozen(eq=False)
class Scaler:
    """Standardises columns. If `warp`, a heavy-tailed one is replaced by its normal scores.

    The other columns keep their shape, so that a linear combination of them stays linear.
    """

    center: FloatArray
    scale: FloatArray
    warps: dict[int, Callable[[FloatArray], FloatArray]]

    @classmethod
    def learn(cls, rows: NDArray[Any], *, warp: bool = True) -> "Scaler":
        rows = np.asarray(rows, dtype=float)
        # Relative to the range, so that no magnitude overflows or underflows when squared.
        low, high = rows.min(axis=0) / 2, rows.max(axis=0) / 2
        reach = np.where(high > low, high - low, 1.0)
        relative = (rows - (low + high)) / reach
        spread = np.where(high > low, relative.std(axis=0), np.inf)
        linear = cls(low + high + reach * relative.mean(axis=0), reach * spread, {})
        heavy = np.flatnonzero(is_heavy(linear(rows)) & warp)
        return attrs.evolve(linear, warps={int(j): normal_scores(rows[:, j]) for j in heavy})

    def __call__(self, rows: NDArray[Any]) -> FloatArray:
        with np.errstate(over="ignore"):
            scaled: FloatArray = np.clip((rows - self.center) / self.scale, -_FAR, _FAR)
        for j, warp in self.warps.items():
            scaled[:, j] = warp(rows[:, j])
        return scaled


def standardised(column: FloatArray) -> FloatArray:
    return np.asarray((column - column.mean()) / (column.std() or 1.0))


def range_scaler(x: NDArray[Any]) -> Scaler:
    """Suits columns that share their bounds, such as pixels, where rare values are not large."""
    standard = Scaler.learn(x, warp=False)
    return attrs.evolve(standard, scale=standard.scale * np.maximum(np.ptp(standard(x), axis=0), 1))
