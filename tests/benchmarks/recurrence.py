"""Change points in series that recur, beside claspy and ruptures, and in wide series.

    python tests/benchmarks/recurrence.py shapes DATA   # DATA/segmentation/tssb.npz
    python tests/benchmarks/recurrence.py unseen DATA   # DATA/usps_roweis.npz, and generated series
    python tests/benchmarks/recurrence.py motion DATA   # DATA/segmentation/motion.npz
    python tests/benchmarks/recurrence.py steady
    python tests/benchmarks/recurrence.py wide

Every call has its defaults. The series of `unseen`, and seeds from 1000, were not used in tuning.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from changes import FIRST_SEED, cover, detect, remembered, standardised, table, timed
from scipy.ndimage import gaussian_filter1d

import fdiv

HOURS = np.arange(12 * 168)
OFFICE = (HOURS % 24 >= 9) & (HOURS % 24 < 17) & (HOURS % 168 < 120)


def archive(path):
    with np.load(path) as arrays:
        names = [name for name in arrays if not name.endswith("__cps")]
        return {name: (arrays[name].astype(float), arrays[f"{name}__cps"]) for name in names}


def ours(series):
    return fdiv.change_points(series)["change_point"].values


def clasp(series):
    from claspy.segmentation import BinaryClaSPSegmentation

    return BinaryClaSPSegmentation().fit_predict(series)


def contest(cases, methods):
    """For each method and case: the cover, the number of changes and the seconds."""
    scores = {}
    for label, method in methods.items():
        method(next(iter(cases.values()))[0][:1000])  # imports and compiles
        for name, (series, truth) in cases.items():
            start = time.perf_counter()
            found = method(series)
            seconds = time.perf_counter() - start
            scores[label, name] = cover([truth], found, len(series)), len(found), seconds
    return scores


def report(cases, methods, groups):
    scores = contest(cases, methods)
    table(["cover", *methods], ([n, *(scores[m, n][0] for m in methods)] for n in cases))
    rows = []
    for group, names in groups.items():
        true = np.mean([len(cases[name][1]) for name in names])
        for label in methods:
            each = np.array([scores[label, name] for name in names])
            rows.append([group, label, *each[:, :2].mean(axis=0), true, each[:, 2].sum()])
    table(["series", "method", "cover", "changes", "true changes", "seconds"], rows)


def shapes(args):
    cases = archive(args.data / "segmentation" / "tssb.npz")
    report(cases, {"fdiv": ours, "claspy": clasp}, {"all": list(cases)})


def joined(rng, draw, classes):
    """Runs of instances of one class after another, each standardised as in the UCR archive."""
    order = rng.permutation(classes)[: rng.integers(1, min(classes, 5) + 1)]
    runs = [
        np.concatenate([standardised(draw(kind)) for _ in range(rng.integers(15, 50))])
        for kind in order
    ]
    return np.concatenate(runs), np.cumsum([len(run) for run in runs])[:-1]


def cylinder_bell_funnel(rng):
    """Saito (1994), at half the length."""

    def draw(kind):
        start, length = rng.integers(8, 17), rng.integers(16, 49)
        rise = (np.arange(64) - start) / length
        shape = [1, rise, 1 - rise][kind] * ((rise >= 0) & (rise <= 1))
        return (6 + rng.standard_normal()) * shape + rng.standard_normal(64)

    return joined(rng, draw, 3)


def warped(rng, length):
    """Classes that differ a little from one smooth curve, at an uneven pace and with noise."""
    curves = standardised(gaussian_filter1d(rng.standard_normal((200, 6)), 8, axis=0, mode="wrap"))

    def draw(kind):
        pace = np.exp(gaussian_filter1d(rng.standard_normal(200), 20))
        rows = np.linspace(0, pace.sum(), int(length * rng.uniform(0.85, 1.15)))
        curve = np.interp(rows, pace.cumsum(), curves[:, 5] + 0.5 * curves[:, kind])
        return curve + 0.15 * rng.standard_normal(len(curve))

    return joined(rng, draw, 5)


def unseen(args):
    with np.load(args.data / "usps_roweis.npz") as usps:
        images, digits = usps["x"].reshape(-1, 16, 16).astype(float), usps["y"]
    profiles = np.hstack([images.sum(axis=1), images.sum(axis=2)])
    by_digit = [profiles[digits == digit] for digit in np.unique(digits)]
    families = {
        "outlines of digits": lambda rng: joined(rng, lambda k: rng.choice(by_digit[k]), 8),
        "cylinder, bell, funnel": cylinder_bell_funnel,
        "warped curves of 30 rows": lambda rng: warped(rng, 30),
        "warped curves of 150 rows": lambda rng: warped(rng, 150),
    }
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    groups = {family: [f"{family} {seed}" for seed in seeds] for family in families}
    cases = {
        f"{family} {seed}": draw(np.random.default_rng(seed))
        for family, draw in families.items()
        for seed in seeds
    }
    report(cases, {"fdiv": ours, "claspy": clasp}, groups | {"all": list(cases)})


def motion(args):
    import ruptures

    def peer(kernel, penalty):
        def search(x):
            # The kernel's matrix of a long series does not fit in memory.
            step = 1 if len(x) < 10_000 or kernel == "linear" else 4
            x = standardised(x)[::step]
            found = ruptures.KernelCPD(kernel).fit(x).predict(pen=penalty * np.log(len(x)))
            return step * np.array(found[:-1], dtype=int)

        return search

    cases = archive(args.data / "segmentation" / "motion.npz")
    methods = {"fdiv": ours, "linear, 3 log n": peer("linear", 3), "rbf, 2 log n": peer("rbf", 2)}
    report(cases, methods, {k: [name for name in cases if k in name] for k in ("bee", "hasc")})


def beats(rng):
    lengths = rng.normal(60, 6, 45).astype(int)
    phase = np.concatenate([np.arange(length) / length for length in lengths])
    first, second = np.repeat(rng.normal(1, 0.1, (2, len(lengths))), lengths, axis=1)
    waves = first * np.exp(-(((phase - 0.3) / 0.03) ** 2))
    waves += 0.3 * second * np.exp(-(((phase - 0.6) / 0.08) ** 2))
    return (2 + waves + 0.03 * rng.standard_normal(len(phase)))[: len(HOURS)]


def shocks(rng, memory=0.0):
    return remembered(rng.standard_normal(len(HOURS) + 200), memory) * np.sqrt(1 - memory**2)


def phases(rng, shortest, longest):
    return (HOURS / rng.uniform(shortest, longest) + rng.random()) % 1


STEADY = {
    "square wave": lambda rng: 10 + 4 * (HOURS // rng.integers(10, 60) % 2) + shocks(rng),
    "square wave, any period, no noise": lambda rng: 10 + 4.0 * (phases(rng, 20, 120) < 0.5),
    "square wave of uneven period": lambda rng: (
        10 + 4 * (np.searchsorted(rng.normal(25, 2, 99).cumsum(), HOURS) % 2) + 0.4 * shocks(rng)
    ),
    "sine": lambda rng: 3 + np.sin(2 * np.pi * phases(rng, 8, 200)) + 0.3 * shocks(rng),
    "sine in AR(1) noise": lambda rng: (
        3 + np.sin(2 * np.pi * phases(rng, 8, 200)) + 0.4 * shocks(rng, 0.8)
    ),
    "sawtooth": lambda rng: 1 + phases(rng, 20, 120) + 0.05 * shocks(rng),
    "office hours": lambda rng: 10 + 10 * OFFICE + shocks(rng),
    "office hours in a trend": lambda rng: 10 + 10 * OFFICE + shocks(rng) + HOURS / 200,
    "office hours, relative noise": lambda rng: (10 + 10 * OFFICE) * (1 + 0.08 * shocks(rng, 0.6)),
    "office hours, busy and quiet days": lambda rng: (
        (10 + 10 * OFFICE) * np.repeat(rng.normal(1, 0.05, 84), 24) + 0.5 * shocks(rng)
    ),
    "office hours, counts": lambda rng: rng.poisson(10 + 30 * OFFICE),
    "100 weeks of days": lambda rng: (
        np.tile([15, 15, 15, 15, 16, 11, 10], 100) + rng.standard_t(4, 700)
    ),
    "15 years of growing months": lambda rng: (
        np.exp(HOURS / 100) * (3 + np.sin(HOURS * np.pi / 6)) * (1 + 0.03 * shocks(rng))
    )[:180],
    "uneven beats": beats,
}


def steady(args):
    def row(name):
        alarms = found = 0
        for seed in range(FIRST_SEED, FIRST_SEED + args.seeds):
            series = STEADY[name](rng := np.random.default_rng(seed))
            n, rise = len(series), int(len(series) * rng.uniform(0.3, 0.7))
            alarms += bool(detect(series))
            changes = detect(series * np.where(np.arange(n) < rise, 1, 1.3))
            found += len(changes) == 1 and abs(changes[0] - rise) <= 0.02 * n
        return [name, alarms, found]

    table([f"of {args.seeds} series", "alarms", "one change after a rise of 30%"], map(row, STEADY))


def wide(args):
    def row(width):
        series = np.random.default_rng(FIRST_SEED).standard_normal((2000, width))
        series[1200:, 7] += 2
        results = []
        seconds = timed(lambda: results.append(fdiv.change_points(series)))
        shares = results[0].get("feature_importance")
        named = [] if shares is None else shares.values.argmax(axis=1).tolist()
        return [width, seconds, results[0]["change_point"].values.tolist(), named]

    detect(np.arange(50.0))
    table(["channels", "seconds", "changes", "channel named"], map(row, (100, 200, 1000)))


if __name__ == "__main__":
    modes = {mode.__name__: mode for mode in (shapes, unseen, motion, steady, wide)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=modes)
    parser.add_argument("data", type=Path, nargs="?", default=Path("data"))
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    modes[arguments.mode](arguments)
