"""Draw rows by a power of their leverage (Sugiyama and Nakajima 2009), then exchange them.

Five powers are tried, and each row is weighted by the inverse of its chance. The best draw is then
improved by exchanging rows and refitting their weights. The criterion is the expected error of the
fit: its variance, plus its bias if the model misses random curves with a fifth of the noise's
variance. It needs no label, and no ratio method takes part.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.gaussian import blocks
from fdiv.numerics.scales import Scaler
from fdiv.numerics.whitening import principal_whitening
from fdiv.support.errors import InputError
from fdiv.tasks.active.exchange import Design
from fdiv.tasks.active.misspecification import random_curves

_CANDIDATES = 30_000  # stand for a larger pool; their curves take 50 MB


def inclusion(sizes: FloatArray, count: int) -> FloatArray:
    """Chances that sum to `count`, in proportion to `sizes` but for those that reach 1."""
    ordered = np.sort(sizes)
    factors = (count - np.arange(count)) / ordered.cumsum()[::-1][:count]
    first = np.argmax(factors * ordered[::-1][:count] <= 1)
    return np.asarray(np.minimum(factors[first] * sizes, 1.0))


def draw_distinct(
    sizes: FloatArray, count: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """`count` different rows, and the chance that each had of being among them."""
    chances, order = inclusion(sizes, count), Sampling(len(sizes)).order(rng)
    is_sure = chances[order] > 1 - 1e-7
    rows, rest = order[is_sure], order[~is_sure]
    if len(rows) < count:
        drawn = Sampling(len(rest), chances[rest]).thinned(count - len(rows), rng)
        rows = np.append(rows, rest[drawn])
    return rows, chances[rows]


class _PoolBasis:
    """An intercept and the columns, made orthonormal on the pool."""

    def __init__(self, pool: NDArray[Any], shares: FloatArray) -> None:
        self.scaler, parts = Scaler.learn(pool, warp=False), blocks(len(pool))
        self._mean = sum(shares[at] @ self.scaler(pool[at]) for at in parts)
        centred = ((self.scaler(pool[at]) - self._mean, shares[at]) for at in parts)
        spread = np.asarray(sum((rows.T * own) @ rows for rows, own in centred))
        self._axes = principal_whitening(spread, least=1e-12)
        self.size = 1 + self._axes.shape[1]
        self.leverage = np.concatenate([np.square(self(pool[at])).sum(axis=1) for at in parts])

    def __call__(self, rows: NDArray[Any]) -> FloatArray:
        return np.column_stack([np.ones(len(rows)), (self.scaler(rows) - self._mean) @ self._axes])


def choose(
    pool: NDArray[Any], count: int, sampling: Sampling, seed: int
) -> tuple[IntArray, FloatArray, bool]:
    """The positions of `count` rows, their weights, and whether each had a turn to be exchanged."""
    rng, shares = np.random.default_rng([seed, 21]), sampling.row_weights / len(pool)
    orthonormal = _PoolBasis(pool, shares)
    if (size := orthonormal.size) == 1:
        raise InputError("the rows of pool are all the same; give columns that vary")
    if count < size:
        raise InputError(
            f"a linear model of pool has {size} coefficients with its intercept, which n={count} "
            f"rows cannot determine; ask for at least {size}, or leave columns out (ignore=)"
        )
    if count == len(pool):
        return np.arange(count), sampling.row_weights, True
    kept, leverage = np.arange(len(pool)), orthonormal.leverage
    if 2 * count > _CANDIDATES:
        # Among so many rows the criterion is at its limit, which is least at λ = ½.
        rows, chances = draw_distinct(shares * np.sqrt(leverage), count, rng)
        return rows, shares[rows] / chances, False
    if len(pool) > _CANDIDATES:
        kept, chances = draw_distinct(shares * (size + leverage), _CANDIDATES, rng)
        shares = shares[kept] / chances / np.sum(shares[kept] / chances)
    basis = orthonormal(pool[kept])
    # The model is taken to miss a fifth as much variance as the noise has.
    curves = np.sqrt(0.2) * random_curves(orthonormal.scaler(pool[kept]), basis, shares, rng)
    powers = np.linspace(0, 1, 5)  # λ, from random rows to leverage sampling
    draws = (draw_distinct(shares * leverage[kept] ** power, count, rng) for power in powers)
    starts = (Design(basis, curves, rows, shares[rows] / chances) for rows, chances in draws)
    best = min(starts, key=Design.error)
    # Four passes over the chosen rows, or a few seconds of work: each step inverts a matrix.
    steps = min(4 * count, 12_000, int(1e10 / size**3))
    best.exchange(steps, rng)
    if np.linalg.matrix_rank(basis[best.rows], tol=1e-6) < size:
        # Only a few rows have some direction, such as a rare label, and none of them was offered.
        spanning = np.asarray(qr(basis.T, mode="r", pivoting=True)[1][:size], np.intp)
        rows = np.append(spanning, best.rows[~np.isin(best.rows, spanning)])[:count]
        (best := Design(basis, curves, rows, np.ones(count))).exchange(steps, rng)
    return kept[best.rows], best.weights, steps >= count
