"""Quick tests of whether a coordinate, or a pair of them, differs between the samples."""

import functools

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import blocks
from fdiv.numerics.logistic import Labels

_DEGREE = 8  # enough to see a few bumps


@functools.lru_cache(maxsize=4)
def _legendre(n: int) -> FloatArray:
    """Orthonormal polynomials of the ranks 1 to n, without the constant."""
    values = np.polynomial.legendre.legvander((2 * np.arange(n) + 1) / n - 1, _DEGREE)
    return np.asarray((values * np.sqrt(2 * np.arange(_DEGREE + 1) + 1))[:, 1:])


def smooth_test(
    coordinates: FloatArray, labels: Labels, log_ratio: FloatArray | float = 0.0
) -> FloatArray:
    """How much each row of `coordinates` differs between the samples, in any way, as a χ² value.

    This is Neyman's smooth test on ranks. A penalty picks the number of terms, so that a plain
    shift is not diluted by the terms that would see a finer shape. What a `log_ratio` explains
    does not count.
    """
    n = coordinates.shape[1]
    probability = labels.probability(np.zeros(n) + log_ratio)
    residuals = labels.residuals(probability)
    squares = np.empty((len(coordinates), _DEGREE))
    for at in blocks(len(coordinates), 64):  # a few at a time, which bounds memory
        block = np.ascontiguousarray(coordinates[at])
        order = np.argsort(block, axis=1)
        changes = np.diff(np.take_along_axis(block, order, axis=1), axis=1) > 0
        residual = residuals[order]
        for k in np.flatnonzero(~changes.all(axis=1)):
            # Tied rows have no order, so they share their mean label.
            runs = np.concatenate([[0], np.cumsum(changes[k])])
            residual[k] = (np.bincount(runs, residual[k]) / np.bincount(runs))[runs]
        squares[at] = (residual @ _legendre(n)) ** 2
    totals = np.cumsum(squares, axis=1) / labels.curvatures(probability).sum()
    penalty = 2.5 * np.arange(_DEGREE)  # a little more than AIC's
    # Rounding keeps equal columns in their own order, whatever their units.
    return np.asarray((totals - penalty).max(axis=1).round(8))


def count_significant(descending: FloatArray) -> int:
    """How many of these sorted χ² values stand above what their rank would reach by chance."""
    ranks = np.arange(1, len(descending) + 1)
    by_chance = 7 + 2 * np.log(len(ranks) / ranks)  # noise passes it a few times in a hundred
    return int(np.argmin(np.append(descending > by_chance, False)))


def paired_columns(rows: FloatArray, labels: Labels, max_pairs: int = 3) -> IntArray:
    """The columns of the pairs whose correlation differs most: the best, and any significant."""
    fisher = []
    for side in np.split(rows, labels.sizes[:1]):
        unit = side - side.mean(axis=0)
        unit /= np.sqrt(np.einsum("ij,ij->j", unit, unit)) + 1e-9
        fisher.append(np.arctanh(0.98 * (unit.T @ unit)))
    i, j = np.triu_indices(rows.shape[1], 1)
    strength = (fisher[0] - fisher[1])[i, j] ** 2 / sum(1 / size for size in labels.sizes)
    best = np.argsort(-strength.round(8), kind="stable")[:max_pairs]
    by_chance = 6 + 2 * np.log(len(i))
    best = best[(strength[best] > by_chance) | (best == best[0])]
    return np.array(list(dict.fromkeys(np.column_stack([i[best], j[best]]).ravel())))
