"""Coordinates in which heavy tails and a few wild rows cannot dominate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray

_KNEE = 3.5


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


def unit_rows(directions: NDArray[Any]) -> NDArray[Any]:
    """Each row at length 1, in the same precision. A row of zeros stays so."""
    return np.asarray(directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30))
