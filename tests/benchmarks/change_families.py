"""Change points in families of series on which no threshold was tuned.

    python tests/benchmarks/change_families.py DATA

A family draws a regime: a source of rows, with parameters of its own. A series is one regime, or
one whose level or scale jumps, or several regimes in a row. Rules were kept or dropped on seeds
below 100; the figures here use seeds from 1000.
"""

import argparse
import time
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from changes import FIRST_SEED, cover, detect, remembered, standardised, table
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

EDITS = ("steady", "level", "scale", "spliced")


def red(rng, n, memory):
    return remembered(rng.standard_normal(n + 200), memory) * np.sqrt(1 - memory**2)


def arma(rng, n):
    radius, angle = rng.uniform(0.3, 0.95), rng.uniform(0.2, 2.5)
    poles = [1, -2 * radius * np.cos(angle), radius**2]
    return lfilter([1, rng.uniform(-0.8, 0.8)], poles, rng.laplace(size=n + 99))[99:]


def garch(rng, n):
    y, variance, base = rng.standard_normal(n), 1.0, 0.3 * rng.lognormal()
    for t in range(n):
        y[t] *= np.sqrt(variance)
        variance = base + 0.2 * y[t] ** 2 + 0.5 * variance
    return y


def outliers(rng, n):
    wild = (rng.random(n) < 0.02) * 10 * rng.standard_normal(n)
    return rng.normal(0, 2) + red(rng, n, rng.uniform(0, 0.8)) + wild


def decays(rng, n):
    events = (rng.random(n) < rng.uniform(0.01, 0.04)) * rng.uniform(1, 2, n)
    return lfilter([1], [1, -rng.uniform(0.6, 0.93)], events) + 0.05 * rng.standard_normal(n)


def relay(rng, n):
    """On and off for uneven times, as a thermostat is, seen through a lag."""
    spells = rng.uniform(8, 30, 2) * rng.lognormal(0, rng.uniform(0.03, 0.2), (n, 2))
    state = np.searchsorted(spells.cumsum(), np.arange(n)) % 2
    memory = rng.choice([0, 0.5, 0.85])
    return lfilter([1 - memory], [1, -memory], state) + 0.07 * rng.standard_normal(n)


def mackey_glass(rng, n):
    delay, stride = rng.integers(15, 31), rng.integers(1, 4)
    y = list(rng.uniform(0.5, 1.3, delay + 1))
    for _ in range(stride * n + 300):
        y.append(0.9 * y[-1] + 0.2 * y[-delay] / (1 + y[-delay] ** 10))
    return np.array(y[::stride][-n:]) + 0.02 * rng.standard_normal(n)


def wave(rng, phase):
    harmonics = np.arange(1, rng.integers(2, 9))
    angles = 2 * np.pi * (np.outer(phase, harmonics) + rng.random(len(harmonics)))
    return standardised(np.sin(angles) @ (rng.uniform(0.3, 1, len(harmonics)) / harmonics))


def season(rng, n):
    period = rng.choice([7, 12, 24, 48, 52.18, 30.44, rng.uniform(5, n / 7)])
    return wave(rng, np.arange(n) / period)


def noisy_season(rng, n):
    return season(rng, n) + rng.choice([0.01, 0.1, 0.3, 1]) * red(rng, n, rng.uniform(0, 0.8))


def nested_seasons(rng, n):
    day, rows = rng.choice([6, 8, 12, 24]), np.arange(n)
    week = 1 - rng.uniform(0.2, 0.7) * (rows // day % 7 > 4)
    return (3 + wave(rng, rows / day)) * week + 0.2 * rng.standard_normal(n)


def modulated_season(rng, n):
    size = np.exp(0.15 * red(rng, n, 0.95) + np.linspace(0, rng.uniform(0, 0.7), n))
    return season(rng, n) * size + 0.2 * rng.standard_normal(n)


def rhythm(rng, n):
    pace = np.exp(rng.uniform(0.03, 0.3) * red(rng, n, 0.9)) / rng.uniform(12, n / 14)
    return wave(rng, pace.cumsum()) + rng.uniform(0.05, 0.4) * rng.standard_normal(n)


def rhythm_in_channels(rng, n, noise=(0.1, 0.4, 0.8)):
    phase = (np.exp(0.15 * red(rng, n, 0.9)) / rng.uniform(15, 50)).cumsum()
    waves = np.column_stack([wave(rng, phase) for _ in noise])
    return waves + noise * rng.standard_normal(waves.shape)


def slow_rhythm(rng, n):
    pace = np.exp(0.2 * red(rng, n, 0.99)) / rng.uniform(100, 250)
    return wave(rng, pace.cumsum()) + rng.uniform(0.05, 0.6) * rng.standard_normal(n)


def drifting_rhythm(rng, n):
    phase, share = (np.exp(0.15 * red(rng, n, 0.9)) / 25).cumsum(), np.linspace(0, 1, n)
    return share * wave(rng, phase) + (1 - share) * wave(rng, phase) + 0.1 * rng.standard_normal(n)


def heavy_shocks(rng, n):
    sizes = rng.lognormal(0, rng.uniform(0.5, 1), n + 200)
    return remembered(sizes * rng.standard_normal(n + 200), rng.uniform(0.5, 0.98))


def factors(rng, n, width):
    common = np.column_stack([red(rng, n, 0.6), red(rng, n, 0)])
    return common @ rng.normal(0, 0.6, (2, width)) + rng.standard_normal((n, width))


def generated():
    """By name: the group, the usual length, and what draws a regime."""
    return {
        "ARMA": ("noise", 400, arma),
        "GARCH": ("noise", 400, garch),
        "heavy shocks": ("noise", 200, heavy_shocks),
        "outliers": ("noise", 300, outliers),
        "counts": ("noise", 300, lambda r, n: r.negative_binomial(2, r.uniform(0.1, 0.9), n)),
        "short": ("noise", 36, lambda r, n: r.normal(0, 3) + red(r, n, r.uniform(0, 0.6))),
        "10 channels": ("noise", 250, lambda r, n: factors(r, n, 10)),
        "40 channels": ("noise", 200, lambda r, n: factors(r, n, 40)),
        "decays": ("shapes", 900, decays),
        "relay": ("shapes", 900, relay),
        "Mackey-Glass": ("shapes", 1000, mackey_glass),
        "rhythm": ("shapes", 1400, rhythm),
        "rhythm in 3 channels": ("shapes", 800, rhythm_in_channels),
        "rhythm in 10": ("shapes", 600, lambda r, n: rhythm_in_channels(r, n, r.random(10) / 2)),
        "slow rhythm": ("shapes", 4000, slow_rhythm),
        "drifting rhythm": ("shapes", 1000, drifting_rhythm),
        "season": ("seasons", 600, noisy_season),
        "seasonal counts": ("seasons", 500, lambda r, n: r.poisson(9 * 2 ** season(r, n))),
        "nested seasons": ("seasons", 700, nested_seasons),
        "modulated season": ("seasons", 600, modulated_season),
    }


def recorded(data):
    """Stretches of real series, which may hold changes of their own, and real rows in any order."""
    air = pd.read_csv(data / "tables/AirQualityUCI.csv", sep=";", decimal=",", na_values=[-200])
    air = air.iloc[:, [3, 5, 8, 10, 11, 12, 13]].dropna()
    bikes = pd.read_csv(data / "shift/bike_hour.csv")[["cnt", "casual", "registered", "temp"]]
    flights = pd.read_csv(data / "streams/flights.csv.gz")
    patients = pd.read_csv(data / "shift/parkinsons_updrs.data").groupby("subject#")
    voices = [rows[["Jitter(%)", "Shimmer", "HNR"]].to_numpy() for _, rows in patients]
    carriers = [rows["arr_delay"].dropna().to_numpy() for _, rows in flights.groupby("carrier")]
    carriers = [rows for rows in carriers if len(rows) > 500]
    with np.load(data / "outliers/pendigits.npz") as pens:
        strokes = pens["x"].astype(float)

    def stretch(frame):
        def draw(rng, n):
            start = rng.integers(len(frame) - n)
            return 3 + standardised(frame.iloc[start : start + n, rng.integers(frame.shape[1])])

        return draw

    def shuffled(groups):
        return lambda rng, n: rng.choice(groups[rng.integers(len(groups))], n)

    def pen(rng, n):
        alike = np.square(strokes - rng.choice(strokes)).sum(axis=1).argsort()[:400]
        return strokes[rng.choice(alike, n // 16 + 1)].ravel()[:n]

    return {
        "air quality": ("recorded", 700, stretch(air)),
        "bicycle hire": ("recorded", 800, stretch(bikes)),
        "pen strokes": ("recorded", 800, pen),
        "voices": ("recorded", 250, shuffled(voices)),
        "flight delays": ("recorded", 400, shuffled(carriers)),
    }


def edited(rng, n, cuts, edit, regime):
    if edit == "spliced":
        return np.concatenate([regime(rng, length) for length in np.diff([0, *cuts, n])])
    series = np.array(regime(rng, n), float).reshape(n, -1)
    moved = series[:, : 1 + series.shape[1] // 8]
    spread = moved.std(axis=0)
    for cut in cuts:
        if edit == "level":
            moved[cut:] += rng.choice([-1, 1]) * rng.uniform(0.8, 3) * spread
        else:
            moved[cut:] *= rng.uniform(1.5, 2.5) ** rng.choice([-1, 1])
    return series


def trend(rng, n, cuts, edit, shape):
    """Here "scale" is a change of slope, and "spliced" one of slope and level."""
    segment, t = np.searchsorted(cuts, np.arange(n), "right"), np.linspace(0, 1, n)
    turns = rng.choice([-1, 1], (2, 4)) * rng.uniform(1, 2, (2, 4)) * [0, 1, 1, 1]
    slopes, levels = turns.cumsum(axis=1)[:, segment]
    bent = slopes.cumsum() / n * (edit in ("scale", "spliced"))
    line = t + bent + 0.15 * levels * (edit in ("level", "spliced"))
    noise = rng.choice([0.001, 0.01, 0.04]) * red(rng, n, rng.uniform(0, 0.6))
    if shape == "growth":
        return np.exp(rng.uniform(0.5, 4) * (line + noise))
    if shape == "walk":
        return line + 0.015 * rng.standard_t(5, n).cumsum()
    if shape == "curve":
        line += 0.1 * standardised(gaussian_filter1d(rng.standard_normal(n), n / 4))
    return line + noise


def cases(data, seeds):
    """The group, the name, the edit, the series and its true changes."""
    trends = dict.fromkeys(("line", "growth", "walk", "curve"), ("trends", 200, None))
    for name, (group, usual, regime) in (generated() | trends | recorded(data)).items():
        for seed in seeds:
            rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
            n, edit = int(usual * rng.uniform(0.6, 1.5)), EDITS[seed % len(EDITS)]
            count = 0 if edit == "steady" else rng.integers(1, 3 if edit == "spliced" else 4)
            lengths = rng.uniform(1, 2, count + 1).cumsum()
            cuts = (n * lengths[:-1] / lengths[-1]).astype(int)
            series = (
                edited(rng, n, cuts, edit, regime) if regime else trend(rng, n, cuts, edit, name)
            )
            yield group, name, edit, series.reshape(n, -1), cuts.tolist()


def f1(truth, found, n):
    """Row 0 counts as a change, and the margin is 2.5% of the series, or 3 rows."""
    hits = 1 + sum(any(abs(x - cut) <= max(3, n / 40) for x in found) for cut in truth)
    return 2 * min(hits, 1 + len(found)) / (2 + len(truth) + len(found))


def main(args):
    groups = {}
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    for group, _, _, series, truth in cases(args.data, seeds):
        start, n = time.process_time(), len(series)
        found = detect(series)
        scores = f1(truth, found, n), cover([truth], found, n), time.process_time() - start
        for name in (group, "all"):
            groups.setdefault(name, []).append((*scores, not truth, bool(found) and not truth))

    def row(name):
        each = np.array(groups[name])
        seconds, steady, alarms = each[:, 2:].sum(axis=0)
        return [name, *each[:, :2].mean(axis=0), f"{alarms:.0f}/{steady:.0f}", seconds]

    table(["series", "F1", "cover", "steady with an alarm", "seconds"], map(row, groups))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?", default=Path("data"))
    parser.add_argument("--seeds", type=int, default=12)
    main(parser.parse_args())
