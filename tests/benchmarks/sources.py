"""Distributions of independent sources, their mixtures, and the Amari index of an unmixing."""

import numpy as np


def normals(means, shares, deviations=1.0):
    def draw(rng, n):
        mode = rng.choice(len(means), n, p=np.divide(shares, sum(shares)))
        return rng.normal(np.take(means, mode), np.broadcast_to(deviations, len(means))[mode])

    return draw


def student(freedom):
    return lambda rng, n: rng.standard_t(freedom, n)


FIVE = [
    lambda rng, n: rng.uniform(size=n),
    lambda rng, n: rng.exponential(size=n),
    lambda rng, n: rng.laplace(size=n),
    lambda rng, n: rng.gamma(4, size=n),
    normals([-2, 2], [1, 1]),
]


def any_skewed(rng, n):
    distributions = (
        rng.gamma(2, size=n),
        rng.beta(2, 5, n),
        rng.lognormal(0, 0.5, n),
        rng.rayleigh(size=n),
    )
    return distributions[rng.integers(len(distributions))]


def any_two_modes(rng, n):
    gap, share = rng.uniform(1.5, 4), rng.uniform(0.2, 0.5)
    return normals([-gap, gap], [share, 1 - share])(rng, n)


AWKWARD = [
    lambda rng, n: rng.logistic(size=n),
    lambda rng, n: rng.lognormal(size=n),
    lambda rng, n: rng.integers(3, size=n),
    normals([-5, 5], [1, 2]),
    student(2),
]
# The kinds of Bach and Jordan (2002), with parameters of our own.
MODES = [
    lambda rng, n: rng.laplace(rng.choice([-3, 3], n)),
    *(normals([-gap, gap], shares) for gap in (3.3, 1.7, 1.1) for shares in ([1, 1], [1, 3])),
    *(normals(np.multiply([-3, -1, 1, 3], gap), [1, 2, 2, 1]) for gap in (2, 1.2, 0.8)),
    *(normals(np.multiply([-3, -1, 0.6, 3], gap), [1, 1, 3, 2]) for gap in (2, 1.2, 0.8)),
]
HEAVY = [student(1), student(1.5), student(3), student(5), lambda rng, n: rng.pareto(2.5, n)]
DISCRETE = [
    lambda rng, n: rng.integers(2, size=n),
    lambda rng, n: rng.poisson(3, n),
    lambda rng, n: rng.binomial(8, 0.3, n),
    lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.2),
]
NEAR_NORMAL = [
    student(10),
    lambda rng, n: rng.gamma(20, size=n),
    lambda rng, n: rng.beta(4, 4, n),
    normals([0, 0], [1, 1], [1, 1.7]),
]
WAVES = [
    lambda rng, n: np.sin(rng.uniform(0.05, 0.5) * np.arange(n)),
    lambda rng, n: (rng.uniform(0.01, 0.1) * np.arange(n)) % 1,
    lambda rng, n: np.sin(rng.uniform(0.05, 0.5) * np.arange(n)) ** 5,
]


def mixed(seed, distributions=FIVE, width=3, n=1000, wild=0, reach=5.0, noise=0.0):
    """Rows, and the mixing of sources of variance 1. `wild` rows move by `reach` in one column."""
    rng = np.random.default_rng(seed)
    sources = np.column_stack(
        [distributions[k](rng, n) for k in rng.integers(len(distributions), size=width)]
    )
    sources = sources / sources.std(axis=0) + noise * rng.normal(size=sources.shape)
    mixing = rng.normal(size=(width, width))
    x = sources @ mixing.T
    hit = rng.integers(width, size=wild)
    x[np.arange(wild), hit] += reach * rng.choice([-1, 1], wild) * x.std(axis=0)[hit]
    return x, mixing


def amari(unmixing, mixing):
    """0 if the product is a scaled permutation, and at most the number of sources less 1."""
    product = np.abs(unmixing @ mixing)
    excess = sum((product.sum(axis) / product.max(axis) - 1).sum() for axis in (0, 1))
    return excess / (2 * len(product))


TUNED = {
    "five kinds, 3 sources": {},
    "five kinds, 8 sources": {"width": 8},
    "awkward kinds": {"distributions": AWKWARD},
    "3 wild rows, at 100 deviations": {"wild": 3, "reach": 100},
}
HELD_OUT = {
    "five kinds, other skews and modes": {"distributions": [*FIVE[:3], any_skewed, any_two_modes]},
    "five kinds, 2 sources": {"width": 2},
    "five kinds, 16 sources, 4000 rows": {"width": 16, "n": 4000},
    "five kinds, 200 rows": {"n": 200},
    "five kinds, 20,000 rows": {"n": 20_000},
    "five kinds, blurred by 20% noise": {"noise": 0.2},
    "mixtures of 2 and 4 modes": {"distributions": MODES},
    "Student's t and Pareto": {"distributions": HEAVY},
    "discrete and sparse": {"distributions": DISCRETE},
    "nearly normal": {"distributions": NEAR_NORMAL},
    "waves": {"distributions": WAVES},
    "20 wild rows, at 5 deviations": {"wild": 20},
}
