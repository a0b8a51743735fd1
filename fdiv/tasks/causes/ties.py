"""Tied values made continuous again, so that the costs of two directions can be compared.

Left tied, a variable would cost next to nothing as the cause, and as much as ever as the effect.
"""

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.numerics.scales import standardised


def spread_ties(values: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Undo rounding: tied values are spread evenly, up to halfway to the nearest other value."""
    distinct, own, counts = np.unique(values, return_inverse=True, return_counts=True)
    gaps = np.pad(np.diff(distinct), 1, mode="edge")
    widths = np.minimum(gaps[:-1], gaps[1:]) * (counts > 1)
    return np.asarray(values + widths[own] * (rng.random(len(values)) - 0.5))


def uncensored(values: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Undo a floor and a ceiling: their rows become a tail, about as dense as the others.

    The result is standardised, if the values were.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(inner := counts[1:-1]) < 10:  # a rating, whose ends are ordinary values
        return values
    # The lowest value of a count or of a rounded exponential stays far below this.
    least, moved = max(4 * inner.max(), 0.02 * len(values)), values.copy()
    middle = np.median(values[(values > distinct[0]) & (values < distinct[-1])])
    for end in (0, -1):
        if counts[end] > least:
            reach = (distinct[end] - middle) * counts[end] / inner.sum()
            moved[values == distinct[end]] += reach * rng.exponential(size=counts[end])
    return standardised(moved) if counts[[0, -1]].max() > least else values
