"""Whether the values of a column say more as categories than they do as quantities.

A smooth curve takes from the target what a quantity would explain. Then each unit's residuals are
predicted by those of the other units with the same value, which is validation with one unit left
out. It has a closed form, so it needs neither folds nor a seed.
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from fdiv.contracts import FloatArray, IntArray, Sampling


def level_products(levels: IntArray, residuals: FloatArray, units: IntArray | None) -> FloatArray:
    """By level: the sum of products of different units' residuals, its variance, their squares."""
    if units is not None:
        n_levels = levels.max() + 1
        cells, cell = np.unique(units * n_levels + levels, return_inverse=True)
        levels, residuals = cells % n_levels, np.bincount(cell, residuals).astype(float)
    squared = residuals * residuals
    total, squares, fourths = (np.bincount(levels, x) for x in (residuals, squared, squared**2))
    return np.array([total**2 - squares, 2 * np.maximum(squares**2 - fourths, 0), squares])


def category_evidence(levels: IntArray, target: FloatArray, sampling: Sampling) -> float:
    """What the levels add to a smooth curve, in standard errors; 0 if the curve has most of it.

    `levels` numbers each row's value from 0 in increasing order, and skips no number.
    """
    weights = sampling.row_weights
    mass = np.bincount(levels, weights)
    centred = target - sampling.mean(target)
    # Frequent values get more room, so that the curve can follow a pile of zeros.
    root = np.sqrt(mass)
    basis = legvander((2 * root.cumsum() - root) / root.sum() - 1, min(max(len(mass) // 3, 2), 7))
    sums = np.bincount(levels, weights * centred)
    curve = basis @ np.linalg.lstsq(basis * root[:, None], sums / root, rcond=None)[0]
    residuals = weights * (centred - curve[levels])
    products, variances, squares = level_products(levels, residuals, sampling.units)
    if not variances.any():
        return 0.0
    gains = products / mass
    together = gains.sum() / np.sqrt(np.sum(variances / mass**2))
    # One odd level is lost in the sum of many. Alone, it pays for having been picked among them.
    each = products / np.maximum(squares, mass * squares.sum() / mass.sum())
    alone = np.sqrt(max(each.max() - 2 * np.log(len(mass)), 0.0))
    # With enough rows any step or kink is significant, but it leaves the curve most of the gain.
    is_large = max(gains.sum(), gains.max()) > mass @ curve**2 / 3
    return float(max(together, alone)) if is_large else 0.0
