"""Pairs of samples whose rows are grouped, serial, copied or weighted.

Each law is a function of a generator, and gives two arrays and the options that declare them.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

WIDTH = 4


def _noise(rng, n):
    return rng.standard_normal((n, WIDTH))


def _pair(sides, option):
    (a, first), (b, second) = sides
    return a, b, {option: (first, second)}


def shifted(law, amount):
    """`law`, with the first column of the first sample moved by so many standard deviations."""

    def draw(rng):
        a, b, options = law(rng)
        return a + amount * np.eye(a.shape[1])[0], b, options

    return draw


def independent(rng, n=200, m=200, rows=_noise):
    return rows(rng, n), rows(rng, m), {}


def ties(rng, n):
    return rng.integers(0, 3, (n, WIDTH)).astype(float)


def flags(rng, n):
    return (rng.random((n, 6)) < 0.03).astype(float)


def _subjects(rng, sizes, first, between=0.5):
    """`between` is the share of each column's variance that lies between the subjects."""
    ids = np.repeat(np.arange(len(sizes)), sizes)
    own, noise = _noise(rng, len(sizes))[ids], _noise(rng, len(ids))
    return np.sqrt(between) * own + np.sqrt(1 - between) * noise, first + ids


def subjects(rng, count=20, size=10, between=0.5):
    return _pair([_subjects(rng, [size] * count, first, between) for first in (0, count)], "groups")


def uneven_subjects(rng):
    sizes = rng.geometric(0.1, 15), rng.geometric(0.3, 60)
    a, b, options = _pair(map(partial(_subjects, rng), sizes, (0, 15)), "groups")
    return np.exp(a), np.exp(b), options


def trending_subjects(rng, count=20, size=12):
    """Each subject drifts along a line of its own."""
    ids, visits = np.divmod(np.arange(2 * count * size), size)
    rows = (
        _noise(rng, 2 * count)[ids] * (visits[:, None] / size - 0.5) * 3 + _noise(rng, len(ids)) / 3
    )
    return _pair(zip(np.split(rows, 2), np.split(ids, 2), strict=True), "groups")


def shared_subjects(rng, count=30, kept=30):
    """Before and after. The first `kept` subjects are in both samples."""
    effects, sides = _noise(rng, 2 * count), []
    for own in (np.arange(count), np.r_[:kept, count + kept : 2 * count]):
        ids = np.repeat(own, rng.integers(2, 9, count))
        sides.append(((effects[ids] + _noise(rng, len(ids))) / np.sqrt(2), ids))
    return _pair(sides, "groups")


def _series(rng, n, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], _noise(rng, n + 200), axis=0)[200:]


def serial(rng, n=1000, m=None, rho=0.9):
    return _pair([(_series(rng, k, rho), np.arange(k)) for k in (n, m or n)], "time")


def volatile(rng, n=800):
    """Rows are uncorrelated, and their spread follows their neighbours'."""
    sides = [(_noise(rng, n) * np.exp(_series(rng, n, 0.9)), np.arange(n)) for _ in range(2)]
    return _pair(sides, "time")


def copied(rng, n=170, count=10, times=4):
    repeats = np.where(np.arange(n) < count, times, 1)
    a, b = (_noise(rng, n)[rng.permutation(np.repeat(np.arange(n), repeats))] for _ in range(2))
    return a, b, {}


def biased(rng, n=500):
    """A sample that favours large values of two columns, with its true weights."""
    pool = _noise(rng, 4 * n)
    chance = 0.05 + 0.9 * expit(pool[:, 0] + pool[:, 1])
    rows = np.flatnonzero(rng.random(len(pool)) < chance)[:n]
    return pool[rows], _noise(rng, n), {"sample_weight": (1 / chance[rows], None)}


def survey(rng):
    """Households, drawn with chances that depend on them, against a plain sample."""
    rows, ids = _subjects(rng, [4] * 400, 0)
    chance = (0.05 + 0.5 * expit(2 * np.bincount(ids, rows[:, 0]) / 4))[ids]
    kept = rng.random(400)[ids] < chance
    options = {"groups": (ids[kept], None), "sample_weight": (1 / chance[kept], None)}
    return rows[kept], _noise(rng, 300), options


def counts_by_shop(rng, count=12, size=25):
    ids = np.repeat(np.arange(2 * count), size)
    rows = rng.poisson(rng.gamma(2, 2, (2 * count, WIDTH))[ids]).astype(float)
    return _pair(zip(np.split(rows, 2), np.split(ids, 2), strict=True), "groups")


def _filtered(rng, n, forward, back):
    rows = (lfilter(forward, back, rng.standard_t(4, (n + 200, WIDTH)), axis=0) for _ in range(2))
    return _pair([(each[200:], np.arange(n)) for each in rows], "time")


def smoothed(rng):
    return _filtered(rng, 600, np.ones(12), [1])


def cycling(rng):
    return _filtered(rng, 600, [1], [1, -1.6, 0.85])


def switching(rng, n=800):
    """Three states, each of which lasts ten rows on average."""
    spells = ((rng.random((n, WIDTH)) < 0.1).cumsum(axis=0) for _ in range(2))
    return _pair([(np.take_along_axis(ties(rng, n), at, 0), np.arange(n)) for at in spells], "time")


def resampled(rng, n=300):
    a, b = (_noise(rng, n)[rng.integers(0, n, n)] for _ in range(2))
    return a, b, {}


def stratified(rng):
    """Each sample has too many rows of another tail, by a factor of eight."""
    pools = _noise(rng, 1600), _noise(rng, 1600)
    chances = (np.where(pool[:, 2 * k] > 1, 0.8, 0.1) for k, pool in enumerate(pools))
    kept = [
        (pool, own, rng.random(len(own)) < own) for pool, own in zip(pools, chances, strict=True)
    ]
    return _pair([(pool[at], 1 / own[at]) for pool, own, at in kept], "sample_weight")


def undeclared(law, column=None, label=int):
    """`law` as frames, without its options. With a `column` for the groups, it is shuffled."""

    def draw(rng):
        *sides, options = law(rng)
        frames = [pd.DataFrame(side).add_prefix("v") for side in sides]
        if column:
            for frame, ids in zip(frames, options["groups"], strict=True):
                frame[column] = list(map(label, ids))
            frames = [frame.sample(frac=1, random_state=rng, ignore_index=True) for frame in frames]
        return *frames, {}

    return draw


def same_hours(rng, n=1000, common=1.0):
    """Two series over the same hours, which have a slow `common` part."""
    shared, hours = common * _series(rng, n, 0.98), pd.date_range("2024", periods=n, freq="h")
    return *(pd.DataFrame(shared + _series(rng, n, 0.8), hours) for _ in range(2)), {}


def same_days(rng, n=400):
    """Two arms of a trial over 14 days, each of which has its own effect."""
    effects, arms = _noise(rng, 14), []
    for days in rng.integers(0, 14, (2, n)):
        frame = pd.DataFrame(effects[days] + _noise(rng, n)).add_prefix("v")
        arms.append(frame.assign(date=pd.Timestamp("2024") + pd.to_timedelta(days, "D")))
    return *arms, {}


def split_series(rng, n=1000):
    """One series, whose rows are dealt out at random and keep their labels."""
    frame, chosen = pd.DataFrame(_series(rng, n, 0.95)), rng.random(n) < 0.5
    return frame[chosen], frame[~chosen], {}


def noisy_series(rng, n=500):
    return *(_series(rng, n, 0.98) + _noise(rng, n) for _ in range(2)), {}


def sorted_rows(rng, n=200):
    """Independent rows, sorted by a column that two others follow."""
    a, b = _noise(rng, n), _noise(rng, n)
    for rows in (a, b):
        rows[:, 2] += rows[:, 1]
        rows[:, 3] = np.sin(3 * rows[:, 1]) + rows[:, 3] / 4
    return a[a[:, 1].argsort()], b[b[:, 1].argsort()], {}


def coarse(rng, rounding, n=200):
    """Independent rows. In the first sample one column is shifted, and the next follows it."""
    a, b = _noise(rng, n), _noise(rng, n)
    a[:, 1] = 0.25 * a[:, 0] + np.sqrt(1 - 0.25**2) * a[:, 1]
    a[:, 0] += 0.35
    return rounding(a), rounding(b), {}


@cache
def _table(path, key, dropped):
    table = pd.read_csv(path)
    return table.drop(columns=[key, *dropped]).to_numpy(float), pd.factorize(table[key])[0]


def _random_groups(rng, values, ids, count):
    chosen = rng.permutation(ids.max() + 1)[: 2 * count].reshape(2, count)
    return _pair([(values[at], ids[at]) for at in (np.isin(ids, own) for own in chosen)], "groups")


def parkinsons(rng, data):
    return _random_groups(rng, *_table(data / "shift/parkinsons_updrs.data", "subject#", ()), 21)


def bikes(rng, data):
    return _random_groups(rng, *_table(data / "shift/bike_hour.csv", "dteday", ("instant",)), 60)
