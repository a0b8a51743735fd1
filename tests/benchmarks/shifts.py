"""The accuracy benchmark's cases. Each gives two samples, rows to judge on, and their ratio."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from fdiv import problems
from fdiv.search import random_basis

ROWS, FRESH = 1000, 10_000


def known(name, n_features, seed):
    problem = problems.make(name, n_features, seed=seed)
    rows = problem.fresh().denominator
    return problem.numerator, problem.denominator, rows, problem.ratio(rows)


def _table(data, name):
    shift = Path(data) / "shift"
    if name == "wine":
        return pd.read_csv(shift / "winequality-white.csv", sep=";").iloc[:, :11]
    if name == "abalone":
        return pd.read_csv(shift / "abalone.data", header=None).iloc[:, 1:8]
    if name == "parkinsons":
        return pd.read_csv(shift / "parkinsons_updrs.data").iloc[:, 6:]
    if name == "bike":
        columns = ["mnth", "hr", "weekday", "temp", "atemp", "hum", "windspeed", "casual", "cnt"]
        return pd.read_csv(shift / "bike_hour.csv")[columns]
    return np.load(Path(data) / "outliers" / f"{name}.npz")["x"]


def real_rows(data, name, selection, seed):
    """Real rows, sent to the numerator with a known chance that depends on three columns."""
    rng = np.random.default_rng(seed)
    table = np.asarray(_table(data, name), dtype=float)
    rows = table[rng.choice(len(table), 2 * ROWS, replace=False)]
    index = stats.zscore(rows[:, rng.choice(rows.shape[1], 3, replace=False)]) @ rng.normal(size=3)
    index = (index - np.median(index)) / index.std()
    chance = 0.1 + (0.8 * expit(2 * index) if selection == "tilt" else 0.7 * np.exp(-2 * index**2))
    chosen = rng.random(len(rows)) < chance
    ratio = chance / (1 - chance) * (1 - chance.mean()) / chance.mean()
    return rows[chosen], rows[~chosen], rows[~chosen], ratio[~chosen]


def _tilted(rng, draw, weight, sizes=(ROWS, ROWS)):
    """The denominator is `draw`, and the numerator is that distribution reweighted by `weight`."""
    pool = draw(200_000)
    weights = weight(pool)
    numerator = pool[rng.choice(len(pool), sizes[0], p=weights / weights.sum())]
    rows = draw(FRESH)
    return numerator, draw(sizes[1]), rows, weight(rows) / weights.mean()


def _along_one_direction(rng, n_features, weight):
    direction = random_basis(1, n_features, rng)[0]
    return _tilted(rng, lambda n: rng.normal(size=(n, n_features)), lambda x: weight(x @ direction))


def minority(rng):
    """A tight subgroup makes up 15% of the numerator; d = 20."""
    pdf = stats.norm.pdf
    return _along_one_direction(rng, 20, lambda u: 0.85 + 0.15 * pdf(u, 1.2, 0.3) / pdf(u))


def skew(rng):
    """One direction becomes skew-normal; d = 15."""
    return _along_one_direction(rng, 15, lambda u: stats.norm.cdf(3 * u))


def truncation(rng):
    """The numerator lacks everything past an oblique plane; d = 12."""
    return _along_one_direction(rng, 12, lambda u: (u > -0.5).astype(float))


def wave(rng):
    """The ratio is periodic along one direction; d = 6."""
    return _along_one_direction(rng, 6, lambda u: 1 + 0.8 * np.sin(3 * u))


def categories(rng):
    """One of four five-level categories changes its frequencies, beside five normal columns."""

    def draw(n):
        indicators = np.eye(5)[rng.integers(5, size=(n, 4))].reshape(n, 20)
        return np.hstack([indicators, rng.normal(size=(n, 5))])

    return _tilted(rng, draw, lambda x: x[:, :5] @ [2.2, 1.2, 0.8, 0.5, 0.3])


def counts(rng):
    """Three of 25 Poisson counts change their rates."""
    rates = rng.uniform(0.5, 4, 25)
    return _tilted(
        rng,
        lambda n: rng.poisson(rates, (n, 25)).astype(float),
        lambda x: np.exp(x[:, :3] @ np.log([1.25, 0.7, 0.8])),
    )


def tails(rng):
    """Normal rows against multivariate t rows with 4 degrees of freedom; d = 8."""
    light, heavy = stats.multivariate_normal(np.zeros(8)), stats.multivariate_t(np.zeros(8), df=4)
    rows = heavy.rvs(FRESH, rng)
    ratio = np.exp(light.logpdf(rows) - heavy.logpdf(rows))
    return light.rvs(ROWS, rng), heavy.rvs(ROWS, rng), rows, ratio


def factor(rng):
    """40 columns load on three factors, one of which moves and narrows."""
    loadings = rng.normal(size=(3, 40))
    first, second = (
        stats.multivariate_normal(
            mean * loadings[0], (loadings.T * [variance, 1, 1]) @ loadings + 0.3 * np.eye(40)
        )
        for mean, variance in ((0.5, 0.4), (0.0, 1.0))
    )
    rows = second.rvs(FRESH, rng)
    ratio = np.exp(first.logpdf(rows) - second.logpdf(rows))
    return first.rvs(ROWS, rng), second.rvs(ROWS, rng), rows, ratio


def spiral(rng):
    """The ratio follows the angle and the radius in a plane of two uniform columns; d = 10."""

    def weight(x):
        return 1 + 0.8 * np.cos(np.arctan2(x[:, 0], x[:, 1]) + 3 * np.hypot(x[:, 0], x[:, 1]))

    return _tilted(rng, lambda n: rng.uniform(-1, 1, (n, 10)), weight)


def logistic(rng):
    """Exactly logistic regression's model: 15 correlated columns, 300 against 3000 rows."""
    mixing = rng.normal(size=(15, 15)) / 15**0.5 + 0.5 * np.eye(15)
    slopes = rng.normal(size=15)
    slopes *= 0.7 / np.linalg.norm(mixing @ slopes)
    return _tilted(
        rng, lambda n: rng.normal(size=(n, 15)) @ mixing, lambda x: np.exp(x @ slopes), (300, 3000)
    )


UNSEEN = (minority, skew, truncation, wave, categories, counts, tails, factor, spiral, logistic)


def unseen(name, seed):
    return next(kind for kind in UNSEEN if kind.__name__ == name)(np.random.default_rng(seed))
