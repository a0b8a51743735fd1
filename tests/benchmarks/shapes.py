"""Samples that differ along a few oblique directions, mostly in shape, with the truth behind them.

Each case is a function of a generator, and gives a `Case`. There are 20 features unless it says so.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from fdiv import problems
from fdiv.search import random_basis

FRESH = 10_000


class Case(NamedTuple):
    numerator: np.ndarray
    denominator: np.ndarray
    fresh: np.ndarray
    ratio: np.ndarray  # at the fresh denominator rows
    basis: np.ndarray


def generated(name, n_rows, seed):
    problem = problems.make(name, 30, n_rows, seed=seed)
    rows = problem.fresh().denominator
    return Case(problem.numerator, problem.denominator, rows, problem.ratio(rows), problem.basis)


def _tilted(draw: Callable, weights, seed, n_rows=4000, columns=slice(None)):
    """The numerator is `draw`, reweighted by one of the `weights` along each random direction."""
    rng = np.random.default_rng([seed, 25])
    pool = draw(rng, 40 * n_rows)
    basis = np.zeros((len(weights), pool.shape[1]))
    basis[:, columns] = random_basis(len(weights), basis[:, columns].shape[1], rng)
    low, center, high = np.quantile(pool @ basis.T, [0.16, 0.5, 0.84], axis=0)

    def weight(rows):
        along = ((rows @ basis.T - center) / ((high - low) / 2)).T
        return np.prod([each(u) for each, u in zip(weights, along, strict=True)], axis=0)

    chances, fresh = weight(pool), draw(rng, FRESH)
    numerator = pool[rng.choice(len(pool), n_rows, p=chances / chances.sum())]
    return Case(numerator, draw(rng, n_rows), fresh, weight(fresh) / chances.mean(), basis)


def normal(rng, n, d=20):
    return rng.standard_normal((n, d))


def student(rng, n, df=3):
    return normal(rng, n) / np.sqrt(rng.chisquare(df, (n, 1)) / df)


def heavy_columns(rng, n):
    return rng.standard_t(2, (n, 20))


def skewed_columns(rng, n):
    return np.exp(0.7 * normal(rng, n))


def correlated(rng, n):
    return np.cumsum(normal(rng, n), axis=1) * 0.3 + normal(rng, n)


def mixed(rng, n):
    """Twelve numbers, four counts, and three categories of five levels."""
    levels = np.eye(5)[rng.choice(5, (n, 3), p=[0.4, 0.3, 0.2, 0.08, 0.02])].reshape(n, 15)
    return np.hstack([normal(rng, n, 12), rng.poisson(2.0, (n, 4)), levels])


def uniform(rng, n):
    return rng.uniform(-1, 1, (n, 20))


def bumps(u):
    return 0.15 + np.exp(-((np.abs(u) - 1) ** 2) / 0.3)


def three_peaks(u):
    return 1 + 0.85 * np.cos(3.2 * u)


def notch(u):
    return 1 - 0.95 * np.exp(-((u - 0.4) ** 2) / 0.3)


def ripple(u):
    return 1 + 0.8 * np.sin(2.5 * u)


def plateau(u):
    return 0.2 + ((np.abs(u) > 0.5) & (np.abs(u) < 1.5))


def spike(u):
    return 0.6 + 2 * np.exp(-(u**2) / 0.15) + 1.2 * stats.norm.cdf(3 * (np.abs(u) - 1.8))


def slope(u):
    return stats.norm.cdf(0.7 * u) + 0.05


def narrowing(u):
    return np.exp(-0.4 * u**2) + 0.02


TARGETS = {
    "many-sided, 5000 rows": partial(generated, "many-sided", 5000),
    "bumps, 10,000 rows": partial(generated, "bumps", 10_000),
    "bumps, 2000 rows": partial(generated, "bumps", 2000),
}
TUNED_ON = {
    "bumps on t rows": partial(_tilted, student, [bumps]),
    "bumps and a slope on heavy columns": partial(_tilted, heavy_columns, [slope, bumps]),
    "bumps and a slope in a mixed table": partial(
        _tilted, mixed, [slope, bumps], columns=slice(16)
    ),
}
HELD_OUT = {
    "three peaks": partial(_tilted, normal, [three_peaks]),
    "a notch beside a narrowing": partial(_tilted, normal, [narrowing, notch]),
    "a ripple on correlated columns": partial(_tilted, correlated, [ripple]),
    "a plateau on uniform columns": partial(_tilted, uniform, [plateau]),
    "a spike on skewed columns": partial(_tilted, skewed_columns, [spike]),
    "a ripple and a slope on t rows": partial(_tilted, partial(student, df=4), [slope, ripple]),
    "a notch across a mixed table": partial(_tilted, mixed, [notch]),
    "four shapes at once": partial(_tilted, normal, [slope, narrowing, notch, ripple]),
}
