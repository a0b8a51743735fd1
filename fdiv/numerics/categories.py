"""Whether the values of a column say more as categories than they do as quantities.

A smooth curve takes from the target what a quantity would explain. Then each unit's residuals are
predicted by those of the other units with the same value, which is validation with one unit left
out. It has a closed form, so it needs neither folds nor a seed.
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from fdiv.contracts import FloatArray, IntArray, Sampling


def _validated(
    levels: IntArray, residuals: FloatArray, mass: FloatArray, units: IntArray | None
) -> tuple[float, float]:
    """The sum of products of weighted residuals in different units of a level, and its error."""
    if units is not None:
        cells, cell = np.unique(units * len(mass) + levels, return_inverse=True)
        levels, residuals = cells % len(mass), np.bincount(cell, residuals).astype(float)
    squared = residuals * residuals
    total, squares, fourths = (np.bincount(levels, x) for x in (residuals, squared, squared**2))
    variance = 2 * np.sum((squares**2 - fourths) / mass**2)
    return float(np.sum((total**2 - squares) / mass)), float(np.sqrt(max(variance, 0.0)))


def category_evidence(levels: IntArray, target: FloatArray, sampling: Sampling) -> float:
    """What the levels add to a smooth curve, in standard errors; 0 if the curve has most of it.

    `levels` numbers each row's value from 0 in increasing order, and skips no number.
    """
    weights = sampling.row_weights
    mass = np.bincount(levels, weights).astype(float)
    centred = target - sampling.mean(target)
    # Frequent values get more room, so that the curve can follow a pile of zeros.
    root = np.sqrt(mass)
    basis = legvander((2 * root.cumsum() - root) / root.sum() - 1, min((len(mass) - 1) // 2, 7))
    sums = np.bincount(levels, weights * centred)
    curve = basis @ np.linalg.lstsq(basis * root[:, None], sums / root, rcond=None)[0]
    rest, error = _validated(levels, weights * (centred - curve[levels]), mass, sampling.units)
    # With enough rows any step or kink is significant, but it leaves the curve most of the gain.
    return rest / error if error and rest > mass @ curve**2 / 3 else 0.0
