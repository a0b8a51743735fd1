"""A monitor's false alarms, its catches and its time, on generated logs and on real streams.

Run: python tests/benchmarks/monitoring.py [DATA] [--part NAME] [--seeds 20] [--peers]

The reference is eight weeks unless a case says otherwise. The peers compare each period with all
of it, and need lightgbm and evidently, whose version 0.7 does not import beside pandas 3.1.
The parts `flights` and `unseen` read the folder DATA.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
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


monitor = partial(fdiv.monitor, time="time", every="W", n_jobs=1)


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
    header("clean logs", "periods that alarm", "with follow", *peers)
    for name, case in (TUNED_ON | HELD_OUT).items():
        case = dict(case)
        every = case.pop("every", "W")
        shares, pairs = [], [tables(seed, **case) for seed in seeds]
        for follow in (False, True):
            runs = (monitor(*pair, every=every, follow=follow) for pair in pairs)
            shares.append(np.concatenate([run["alarm"] for run in runs]).mean())
        if peers and set(case) <= {"daily"} and every == "W":
            each = [peer_alarms(*tables(s, **case), range(8)) for s in seeds[:PEER_SEEDS]]
            shares += list(np.mean(each, axis=(0, 1)))
        row(name, *(f"{share:.1%}" for share in shares))


def changes(seeds, peers):
    header(
        "change", "caught within two periods", "and named", "with follow", *peers, "first finding"
    )
    for name, (column, change) in CHANGES.items():
        caught = named = followed = 0
        for seed in seeds:
            pair = tables(seed, n_weeks=3, change=change, onset=1)
            result = monitor(*pair).isel(period=[1, 2])
            followed += monitor(*pair, follow=True)["changed"].sel(feature=column).values[1]
            if result["alarm"].any():
                first = result.isel(period=int(result["alarm"].argmax("period")))
                caught += 1
                named += first["feature_importance"].idxmax().item() == column
        shares = [caught / len(seeds), named / len(seeds), followed / len(seeds)]
        if peers:
            pairs = (tables(s, n_weeks=3, change=change, onset=1) for s in seeds[:PEER_SEEDS])
            shares += list(np.mean([peer_alarms(*x, [1, 2]).any(axis=0) for x in pairs], axis=0))
        row(name, *(f"{share:.0%}" for share in shares), *result["text"].values[0, :1])


def timed(call, *args, **options):
    start = time.process_time()
    return call(*args, **options), time.process_time() - start


def timing(seeds, _):
    header("a year of weeks", "one week's fit, s", "monitor, s", "with follow, s", "in fits")
    for name, change in (("clean", None), ("26 alarms", CHANGES["amount × 1.8"][1])):
        times = []
        for seed in seeds[:3]:
            reference, stream = tables(seed, n_weeks=52, change=change, onset=26)
            week = stream[week_of(stream) == week_of(stream).max()]
            times.append([timed(fdiv.fit, week, reference, n_jobs=1)[1]])
            times[-1] += [timed(monitor, reference, stream, follow=on)[1] for on in (False, True)]
        fit, *year = np.median(times, axis=0)
        row(name, *(f"{own:.1f}" for own in (fit, *year, max(year) / fit)))


def methods(seeds, _):
    header("method", "clean weeks that alarm", "changed weeks that alarm", "seconds a week")
    for method in ("pairwise", "ulsif", "trees", "auto"):
        pairs = (tables(seed, change=CHANGES["amount × 1.8"][1], onset=10) for seed in seeds[:2])
        results, seconds = zip(*(timed(monitor, *pair, method) for pair in pairs), strict=True)
        alarms = np.array([own["alarm"] for own in results])
        shares = (f"{own.mean():.0%}" for own in (alarms[:, :10], alarms[:, 10:]))
        row(method, *shares, f"{sum(seconds) / alarms.size:.2f}")


def share_row(name, reference, stream, **options):
    results = [timed(monitor, reference, stream, follow=on, **options) for on in (False, True)]
    counts = (f"{int(own['alarm'].sum())} of {own.sizes['period']}" for own, _ in results)
    week = stream[week_of(stream) == week_of(stream).min() + 1].drop(columns="time")
    fit = timed(fdiv.fit, week, reference.drop(columns="time"), n_jobs=1)[1]
    row(name, *counts, *(f"{seconds / fit:.1f}" for _, seconds in results))


def flights(folder, *_):
    """January to March is the reference."""
    log = pd.read_csv(folder / "streams/flights.csv.gz", parse_dates=["when"])
    log = log.rename(columns={"when": "time"})
    reference, stream = log[log["time"] < "2013-04-01"], log[log["time"] >= "2013-04-01"]
    header("flights", "weeks that alarm", "with follow", "time, in fits", "with follow")
    share_row("every column", reference, stream)
    reference, stream = reference.iloc[:, :9], stream.iloc[:, :9]
    share_row("without the weather", reference, stream)

    header("kilometres from 15 April", "of six weeks, caught", "and named", "a finding")
    spring = stream[stream["time"] < "2013-05-27"]
    for carrier in ("US", "AA", "MQ", "9E", "WN", "DL"):  # the first two were tuned on
        is_faulty = (spring["carrier"] == carrier) & (spring["time"] >= "2013-04-15")
        faulty = spring.assign(distance=spring["distance"] * np.where(is_faulty, 1.609, 1))
        result = monitor(reference, faulty).isel(period=slice(2, None))
        texts = [
            [text for text in own if f"carrier is '{carrier}'" in text and "distance" in text]
            for own in result["text"].values
        ]
        caught = int(result["changed"].sel(feature="distance").sum())
        row(carrier, caught, sum(map(bool, texts)), *max(texts)[:1])

    header("two thirds of a week lost", "alarm", "its finding")
    is_lost = (week_of(spring) == week_of(spring).min() + 4) & (np.arange(len(spring)) % 3 > 0)
    for name, follow in (("fixed", False), ("with follow", True)):
        week = monitor(reference, spring[~is_lost], follow=follow).isel(period=4)
        row(name, week["alarm"].item(), *week["text"].values[:1])


def unseen(folder, *_):
    """Streams that no default was tuned on."""
    bikes = pd.read_csv(folder / "shift/bike_hour.csv", parse_dates=["dteday"])
    bikes["time"] = bikes["dteday"] + pd.to_timedelta(bikes["hr"], "h")
    bikes = bikes[["time", "weathersit", "temp", "hum", "windspeed", "casual", "registered"]]
    taxis = pd.read_csv(folder / "mixed/taxis.csv.gz", parse_dates=["pickup"])
    taxis = taxis.drop(columns="dropoff").rename(columns={"pickup": "time"})
    header("stream", "periods that alarm", "with follow", "time, in fits", "with follow")
    for name, log, start, every in (
        ("bicycle hires, by week", bikes, "2011-04-04", "W"),
        ("taxi rides, by day", taxis, "2019-03-15", "D"),
    ):
        share_row(name, log[log["time"] < start], log[log["time"] >= start], every=every)


def main():
    parts = {"clean": clean, "changes": changes, "time": timing, "methods": methods}
    real = {"flights": flights, "unseen": unseen}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--part", choices=parts | real, help="default: all")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--peers", action="store_true")
    args = parser.parse_args()
    if args.data:
        parts |= {name: partial(own, args.data) for name, own in real.items()}
    elif args.part in real:
        parser.error(f"{args.part} needs the folder of data")
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    peers = ["Evidently, any column", "Evidently, half of them", "LightGBM"] * args.peers
    for name in [args.part] if args.part else parts:
        parts[name](range(args.first_seed, args.first_seed + args.seeds), peers)


if __name__ == "__main__":
    main()
