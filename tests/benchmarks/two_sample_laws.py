"""Pairs of samples for the two-sample test. Each law is a function of a generator."""

import numpy as np
import pandas as pd
from scipy.special import expit

from fdiv.search import random_basis


def mixed(rng, n):
    counts, flags = rng.poisson(1.0, (n, 2)), rng.random((n, 2)) < [0.5, 0.05]
    return np.column_stack([counts, flags, rng.lognormal(size=n) * (rng.random(n) < 0.3)])


def equal(n, m, law):
    return lambda rng: (law(rng, n), law(rng, m))


def rotated(change, d=30, n=500):
    def draw(rng):
        a, b = rng.standard_normal((2, n, d))
        a[:, 0] = change(a[:, 0], rng)
        rotation = random_basis(d, d, rng)
        return a @ rotation, b @ rotation

    return draw


def one_heavy_column(rng):
    a, b = rng.standard_t(2, (2, 500, 30))
    a[:, 0] += 0.4
    return a, b


def correlation(rng):
    a, b = rng.standard_normal((2, 500, 10))
    a[:, 1] = 0.35 * a[:, 0] + np.sqrt(1 - 0.35**2) * a[:, 1]
    return a, b


def ripple(rng, n=500, amplitude=0.8, waves=2, axes=2, d=2):
    """Biggs, Schrab and Gretton's perturbed uniform law, in the first `axes` of `d` columns.

    Each of an axis's `waves` is a smooth bump of height 1 and then its negative.
    """
    signs, pool = rng.choice([-1, 1], (waves,) * axes), rng.random((4 * n, d))
    bump, within = np.divmod(2 * waves * pool[:, :axes], 1)
    g = (-1) ** bump * np.exp(1 - 1 / np.maximum(1 - (2 * within - 1) ** 2, 1e-9))
    density = 1 + amplitude * signs[*(bump // 2).astype(int).T] * g.prod(axis=1)
    return pool[2 * rng.random(len(pool)) < density][:n], rng.random((n, d))


def mixture(rng, n=2000, d=10):
    """Liu and others' two modes. In one sample, two columns correlate oppositely in them."""
    (a, b), modes = rng.standard_normal((2, n, d)), rng.integers(0, 2, (2, n, 1))
    a[:, 1] = (0.5 - modes[0, :, 0]) * a[:, 0] + np.sqrt(0.75) * a[:, 1]
    return a + 0.5 * modes[0], b + 0.5 * modes[1]


def blobs(rng, n=500):
    """A grid of nine tight modes, within each of which one sample has a correlation."""
    (a, b), modes = rng.standard_normal((2, n, 2)), rng.integers(0, 3, (2, n, 2))
    rho = 0.7 * (-1) ** modes[0].sum(axis=1)
    a[:, 1] = rho * a[:, 0] + np.sqrt(1 - rho**2) * a[:, 1]
    return 0.17 * a + modes[0], 0.17 * b + modes[1]


def spike(rng, n=500, d=3, share=0.04, spread=0.1):
    """A few rows of one sample lie in a tight cluster, inside the bulk."""
    a, b = rng.standard_normal((2, n, d))
    moved = rng.random(n) < share
    a[moved] = spread * a[moved] + 0.7 * rng.standard_normal(d)
    return a, b


def few_of(pair, n, data):
    """`n` rows a sample from a pair of real tables."""
    return lambda rng: tuple(side.sample(n, random_state=rng) for side in pair(data, rng))


def selected(log_odds, n, d):
    """Normal rows join the first sample with these log odds, and the second otherwise."""

    def draw(rng):
        rows = rng.standard_normal((4 * n, d))
        joins = rng.random(len(rows)) < expit(log_odds(rows.T))
        return rows[joins][:n], rows[~joins][:n]

    return draw


def turned(law):
    """`law`, rotated at random, so that nothing lines up with the columns."""

    def draw(rng):
        a, b = law(rng)
        rotation = random_basis(a.shape[1], a.shape[1], rng)
        return a @ rotation, b @ rotation

    return draw


def one_wide_mode(rng, n=500):
    (a, b), modes = rng.standard_normal((2, n, 2)), rng.choice([-20, 20], (2, n, 2))
    a[(modes[0] > 0).all(axis=1)] *= 1.4
    return a + modes[0], b + modes[1]


def heaped(rng, n=1000, d=20):
    """In one sample, some values of one column are rounded."""
    a, b = rng.standard_normal((2, n, d))
    a[:, 0] = np.where(rng.random(n) < 0.4, a[:, 0].round(), a[:, 0])
    return a, b


def shuffled_column(pair, column, n, data, share=1.0):
    """Two sets of rows of one real table. In some rows of one, a column's values change places."""

    def draw(rng):
        rows = pd.concat(pair(data, rng)).sample(2 * n, random_state=rng).reset_index(drop=True)
        moved = int(share * n)
        rows.loc[: moved - 1, column] = rng.permutation(rows[column].to_numpy()[:moved])
        return rows[:n].sample(frac=1, random_state=rng), rows[n:]

    return draw
