"""A monitor's false alarms, its catches and its time, on generated logs.

Run: python tests/benchmarks/monitoring.py [--part clean|changes|time] [--seeds 20] [--peers]

The reference is eight weeks unless a case says otherwise. The peers compare each period with all
of it, and need lightgbm and evidently, whose version 0.7 does not import beside pandas 3.1.
"""

import argparse
import time
import warnings

import numpy as np
from logs import CHANGES, make_log, week_of
from printing import header, row

import fdiv

TUNED_ON = {
    "day effects of 0.15σ": {},
    "no day effects": {"daily": 0.0},
    "day effects of 0.3σ": {"daily": 0.3},
    "day effects that last for days": {"memory": 0.7},
    "week effects too": {"weekly": 0.1},
    "a reference of four weeks": {"n_reference": 4},
    "daily periods": {"every": "D", "n_reference": 4, "n_weeks": 4},
}
HELD_OUT = {
    "heavy-tailed day effects": {"tails": 4},
    "20 rows a day": {"rows_a_day": 20},
    "2000 rows a day": {"rows_a_day": 2000},
    "periods of 1000 rows": {"every": 1000},
    "months": {"every": "MS", "n_reference": 26, "n_weeks": 26},
}
PEER_SEEDS = 3  # they take seconds for each period


def tables(seed, n_reference=8, n_weeks=12, change=None, onset=4, **settings):
    rng = np.random.default_rng(seed)
    log = make_log(rng, n_reference + n_weeks, **settings)
    if change:
        change(log, week_of(log) >= n_reference + onset, rng)
    return log[week_of(log) < n_reference], log[week_of(log) >= n_reference]


def evidently_alarms(reference, period):
    """Whether any column drifts, and whether half do, which is its default for a whole table."""
    from evidently import Report
    from evidently.presets import DataDriftPreset

    counts = Report([DataDriftPreset()]).run(period, reference).dict()["metrics"][0]["value"]
    return counts["count"] > 0, counts["share"] >= 0.5


def trees_alarm(reference, period):
    """LightGBM is fitted on half the rows, and its ranks are tested at 5% on the others."""
    from scipy.stats import mannwhitneyu
    from strong_peers import trees

    score = trees(period[::2], reference[::2], 0)
    test = mannwhitneyu(score(period[1::2]), score(reference[1::2]), alternative="greater")
    return test.pvalue <= 0.05


def peer_alarms(reference, stream, weeks):
    """Shape (weeks, peers)."""
    own, reference = week_of(stream) - week_of(stream).min(), reference.drop(columns="time")
    periods = (stream[own == week].drop(columns="time") for week in weeks)
    return np.array([[*evidently_alarms(reference, x), trees_alarm(reference, x)] for x in periods])


def clean(seeds, peers):
    header("clean logs", "periods that alarm", *peers)
    for name, case in (TUNED_ON | HELD_OUT).items():
        case = dict(case)
        every = case.pop("every", "W")
        runs = (fdiv.monitor(*tables(s, **case), time="time", every=every) for s in seeds)
        shares = [np.concatenate([run["alarm"] for run in runs]).mean()]
        if peers and set(case) <= {"daily"} and every == "W":
            each = [peer_alarms(*tables(s, **case), range(8)) for s in seeds[:PEER_SEEDS]]
            shares += list(np.mean(each, axis=(0, 1)))
        row(name, *(f"{share:.1%}" for share in shares))


def changes(seeds, peers):
    header("change", "caught within two periods", "and named", *peers, "first finding")
    for name, (column, change) in CHANGES.items():
        caught = named = 0
        for seed in seeds:
            pair = tables(seed, n_weeks=3, change=change, onset=1)
            result = fdiv.monitor(*pair, time="time", every="W").isel(period=[1, 2])
            if result["alarm"].any():
                first = result.isel(period=int(result["alarm"].argmax("period")))
                caught += 1
                named += first["feature_importance"].idxmax().item() == column
        shares = [caught / len(seeds), named / len(seeds)]
        if peers:
            pairs = (tables(s, n_weeks=3, change=change, onset=1) for s in seeds[:PEER_SEEDS])
            shares += list(np.mean([peer_alarms(*x, [1, 2]).any(axis=0) for x in pairs], axis=0))
        row(name, *(f"{share:.0%}" for share in shares), *result["text"].values[0, :1])


def timing(seeds, _):
    header("a year of weeks", "one week's fit, s", "monitor, s", "ratio")
    for name, change in (("clean", None), ("26 alarms", CHANGES["amount × 1.8"][1])):
        times = []
        for seed in seeds[:3]:
            reference, stream = tables(seed, n_weeks=52, change=change, onset=26)
            marks = [time.perf_counter()]
            fdiv.fit(stream[week_of(stream) == week_of(stream).max()], reference)
            marks.append(time.perf_counter())
            fdiv.monitor(reference, stream, time="time", every="W")
            times.append(np.diff([*marks, time.perf_counter()]))
        fit, year = np.median(times, axis=0)
        row(name, f"{fit:.1f}", f"{year:.1f}", f"{year / fit:.1f}")


def main():
    parts = {"clean": clean, "changes": changes, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--peers", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    peers = ["Evidently, any column", "Evidently, half of them", "LightGBM"] * args.peers
    for name in [args.part] if args.part else parts:
        parts[name](range(args.first_seed, args.first_seed + args.seeds), peers)


if __name__ == "__main__":
    main()
