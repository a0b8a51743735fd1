"""Findings on real drift: the main story, faults on top of it, and serial rows that do not differ.

Run: python tests/benchmarks/real_drift.py DATA [--part story|tuned|held-out|drawn|serial]

DATA holds the folders `streams`, `shift`, `tables` and `mixed`.
"""

import argparse
import json
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from planted_faults import Fault, set_to, shuffle, swap, times, upper
from printing import header, row
from scipy.signal import lfilter

import fdiv

CELSIUS = times(1 / 1.8, -32 / 1.8)


@cache
def _dated(data, name):
    if name == "flights":
        return pd.read_csv(data / "streams/flights.csv.gz", parse_dates=["when"])
    if name == "taxis":
        table = pd.read_csv(data / "mixed/taxis.csv.gz", parse_dates=["pickup"])
        return table.rename(columns={"pickup": "when"}).drop(columns="dropoff")
    if name == "bikes":
        table = pd.read_csv(data / "shift/bike_hour.csv", parse_dates=["dteday"])
        columns = ["hr", "workingday", "weathersit", "temp", "hum", "windspeed", "casual", "cnt"]
        return table[columns].assign(when=table["dteday"] + pd.to_timedelta(table["hr"], "h"))
    table = pd.read_csv(data / "tables/AirQualityUCI.csv", sep=";", decimal=",", na_values="-200")
    table = table.dropna(subset="Date").dropna(axis=1, how="all").replace(-200, np.nan)
    when = pd.to_datetime(table.pop("Date") + table.pop("Time"), format="%d/%m/%Y%H.%M.%S")
    table = table.rename(columns=lambda name: name.split("(")[0].replace(".", "_"))
    table = table[["CO", "PT08_S1", "C6H6", "NOx", "NO2", "T", "RH"]]
    return table.assign(when=when, hour=when.dt.hour, weekday=when.dt.day_name())


def drifted(data, name):
    """The rows after and before, of a `name` such as "flights 2013-06 2013-05"."""
    source, *periods = name.split()
    table = _dated(data, source)
    if source == "taxis":  # it has one month, so the hours of the day stand in for seasons
        is_late = table["when"].dt.hour >= int(periods[0])
        return [table[own].drop(columns="when") for own in (is_late, ~is_late)]
    stamps = ((table["when"].dt.to_period(pd.Period(own).freq), own) for own in periods)
    return [table[stamp == own].copy() for stamp, own in stamps]


def _on(table, *faults):
    return [Fault(table, column, where.split()[0], where, how) for column, where, how in faults]


JUNE = "flights 2013-06 2013-05"
TUNED_ON = [
    *_on(
        JUNE,
        ("temp", "origin == 'JFK'", CELSIUS),
        ("distance", "carrier == 'US'", times(1.61)),
        ("arr_delay", "carrier == 'DL'", times(1, 45)),
    ),
    *_on(
        "flights 2013-10 2013-09",
        ("temp", "origin == 'LGA'", times(1, 8)),
        ("wind_speed", "origin == 'EWR'", times(1.61)),
        ("air_time", "carrier == 'B6'", set_to(np.nan)),
    ),
    *_on(
        "bikes 2011-05 2011-03",
        ("temp", "hr <= 5", times(1.8, 0.32)),
        ("hum", "workingday == 0", set_to(0.5)),
    ),
    *_on(
        "bikes 2012Q2 2011Q2",
        ("cnt", "hr >= 18", times(0.4)),
        ("windspeed", "weathersit == 2", times(3.6)),
    ),
]
HELD_OUT = [
    *_on(
        "flights 2013-04 2013-03",
        ("temp", "origin == 'EWR'", CELSIUS),
        ("dep_delay", "carrier == 'UA'", times(60)),
        ("dest", "carrier == 'AA'", lambda values, rng: values.str.lower()),
    ),
    *_on(
        "flights 2013-12 2013-11",
        ("humid", "origin == 'LGA'", times(0.01)),
        ("air_time", "carrier == 'EV'", times(1.3)),
        ("origin", "carrier == 'B6'", swap("JFK", "LGA")),
    ),
    *_on(
        "flights 2013-08 2013-07",
        ("visib", "origin == 'JFK'", times(1.61)),
        ("arr_delay", "carrier == 'MQ'", shuffle),
    ),
    *_on(
        "bikes 2012-11 2012-09",
        ("temp", "workingday == 0", times(41)),
        ("casual", "hr >= 17", set_to(0)),
    ),
    *_on(
        "bikes 2012Q4 2012Q3",
        ("hum", "hr <= 6", times(0.6)),
        ("temp", "weathersit == 2", times(1, 0.3)),
    ),
    *_on(
        "air 2004-07 2004-05",
        ("T", "hour <= 5", times(1.8, 32)),
        ("C6H6", "weekday == 'Monday'", times(2)),
    ),
    *_on(
        "air 2004Q4 2004Q3",
        ("NOx", "weekday == 'Sunday'", times(1.91)),
        ("RH", "hour >= 18", set_to(50.0)),
    ),
    *_on(
        "taxis 18",
        ("distance", "color == 'green'", times(1.61)),
        ("fare", "payment == 'cash'", times(100)),
        ("pickup_zone", "pickup_borough == 'Brooklyn'", upper),
        ("total", "passengers >= 3", times(1, 5)),
    ),
]

# Each source's periods, the columns that may get a fault, and the subgroups that may have it.
_DRAWN_FROM = {
    "flights": (
        pd.period_range("2013-01", "2013-12", freq="M"),
        ["dep_delay", "arr_delay", "air_time", "distance", "temp", "humid", "wind_speed"],
        [f"origin == '{own}'" for own in ("EWR", "JFK", "LGA")]
        + [f"carrier == '{own}'" for own in ("UA", "B6", "EV", "DL", "AA")],
    ),
    "bikes": (
        pd.period_range("2011Q1", "2012Q4", freq="Q"),
        ["temp", "hum", "windspeed", "casual", "cnt"],
        ["workingday == 0", "weathersit == 2", "hr <= 5", "hr >= 18"],
    ),
    "air": (
        pd.period_range("2004Q2", "2005Q1", freq="Q"),
        ["CO", "PT08_S1", "C6H6", "NOx", "NO2", "T", "RH"],
        ["weekday == 'Tuesday'", "weekday == 'Saturday'", "hour <= 5", "hour >= 18"],
    ),
}
_CHANGES = [
    times(10),
    times(0.3),
    set_to(np.nan),
    set_to(0.0),
    lambda values, rng: values + 2 * values.std(),
]


def drawn(seed, count=30):
    """Faults that nobody chose, each on the drift from one period to the next."""
    rng, sources = np.random.default_rng(seed), list(_DRAWN_FROM)
    for k in range(count):
        periods, columns, subgroups = _DRAWN_FROM[source := sources[k % len(sources)]]
        at = rng.integers(1, len(periods))
        fault = str(rng.choice(columns)), str(rng.choice(subgroups)), _CHANGES[k % len(_CHANGES)]
        yield from _on(f"{source} {periods[at]} {periods[at - 1]}", fault)


def story(data, options):
    header("June against May", "novel_share", "processor seconds")
    start = time.process_time()
    result = fdiv.explain(*drifted(data, JUNE), **options)
    row("", f"{float(result['novel_share']):.2f}", f"{time.process_time() - start:.1f}")
    print(*result["text"].values, sep="\n")


def faults(data, cases, options):
    header(
        "after and before", "fault", "its place among the findings", "that finding, or the first"
    )
    passed = 0
    for fault in cases:
        after, before = drifted(data, fault.table)
        rows = after.eval(fault.where)
        values = fault.change(after.loc[rows, fault.column], np.random.default_rng(0))
        changed = pd.Series(values, after.index[rows])
        after[fault.column] = pd.concat([after.loc[~rows, fault.column], changed])
        found = json.loads(fdiv.explain(after, before, **options).attrs["findings"])
        places = [
            k
            for k, own in enumerate(found)
            if own["column"] == fault.column and fault.by in [x["column"] for x in own["where"]]
        ]
        passed += bool(places) and places[0] < 2
        text = found[places[0] if places else 0]["text"] if found else "nothing"
        row(
            fault.table,
            f"{fault.column} where {fault.where}",
            places[0] + 1 if places else "–",
            text,
        )
    print(f"among the first two: {passed} of {len(cases)}")


def _series(rng, n, memories, noise=0.0):
    """Stationary columns, each with its lag-1 autocorrelation, and a label."""
    each = [lfilter([(1 - own**2) ** 0.5], [1, -own], rng.normal(size=n + 500)) for own in memories]
    values = np.column_stack(each)[500:] + noise * rng.normal(size=(n, len(memories)))
    return pd.DataFrame(values).add_prefix("x").assign(site=rng.choice(list("ABC"), n))


def serial(runs, options):
    header("equal series", "the test rejects")
    kinds = {
        "four columns with 0.9, 500 rows": (500, [0.9] * 4),
        "0.99, 0.9, 0.5 and 0, 2000 rows": (2000, [0.99, 0.9, 0.5, 0.0]),
        "0.98, 0.95 and 0.7 under noise, 2000 rows": (2000, [0.98, 0.95, 0.7], 0.5),
    }
    for name, kind in kinds.items():
        pairs = ([_series(np.random.default_rng([run, k]), *kind) for k in (0, 1)] for run in runs)
        found = sum(bool(fdiv.two_sample_test(*own, **options)["differ"]) for own in pairs)
        row(name, f"{found} of {len(runs)}")


def main():
    parts = {
        "story": lambda: story(args.data, options),
        "tuned": lambda: faults(args.data, TUNED_ON, options),
        "held-out": lambda: faults(args.data, HELD_OUT, options),
        "drawn": lambda: faults(args.data, list(drawn(args.seed)), options),
        "serial": lambda: serial(range(args.runs), options),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--independent", action="store_true", help="ignore the order of time")
    parser.add_argument("--runs", type=int, default=100, help="of each kind of series")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    options = {"n_jobs": 1, "seed": args.seed} | ({"time": False} if args.independent else {})
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    for name in [args.part] if args.part else parts:
        parts[name]()


if __name__ == "__main__":
    main()
