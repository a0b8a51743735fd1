"""Faults planted in one of two random parts of a real table, each in a known subgroup.

A fault is a table's name, the changed column, the subgroup's column, and a function from a frame
to the subgroup's rows and a function of their values.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

REGIONS = {"north": 0.3, "south": 0.3, "east": 0.2, "west": 0.15, "islands": 0.05}
_DROPPED = {"adult": ["fnlwgt", "split", "education"], "taxis": ["pickup", "dropoff"]}


class Fault(NamedTuple):
    table: str
    column: str
    by: str
    where: str
    change: object


@cache
def _table(data, name):
    if name == "bikes":
        columns = ["season", "hr", "workingday", "weathersit", "temp", "hum", "windspeed", "cnt"]
        return pd.read_csv(data / "shift/bike_hour.csv")[columns]
    if name == "wine":
        return pd.read_csv(data / "shift/winequality-white.csv", sep=";").drop_duplicates()
    return pd.read_csv(data / f"mixed/{name}.csv.gz").drop(columns=_DROPPED.get(name, []))


def clean_pair(data, name, rng, n_rows=5000):
    table = _table(data, name)
    table = table.iloc[rng.permutation(len(table))[: 2 * n_rows]].reset_index(drop=True)
    table["region"] = rng.choice(list(REGIONS), len(table), p=list(REGIONS.values()))
    return table[: len(table) // 2].copy(), table[len(table) // 2 :].copy()


def planted(data, fault, rng):
    """The faulty table, the clean one, and which rows of the first are the subgroup."""
    faulty, clean = clean_pair(data, fault.table, rng)
    rows = faulty.eval(fault.where).to_numpy()
    changed = pd.Series(fault.change(faulty.loc[rows, fault.column], rng), faulty.index[rows])
    faulty[fault.column] = pd.concat([faulty.loc[~rows, fault.column], changed])
    return faulty, clean, rows


def times(factor, plus=0):
    return lambda values, rng: values * factor + plus


def set_to(value):
    return lambda values, rng: value


def swap(first, second):
    return lambda values, rng: values.replace({first: second, second: first})


def shuffle(values, rng):
    return rng.permutation(values.to_numpy())


def upper(values, rng):
    return values.str.upper()


_WEST, _ISLANDS = ("region", "region == 'west'"), ("region", "region == 'islands'")
_DRIVERS = "occupation", "workclass == 'Private' and occupation == 'Transport-moving'"
TUNED_ON = {
    "hours × 60 in 5%": Fault("adult", "hours_per_week", *_ISLANDS, times(60)),
    "hours ÷ 5 in 5%": Fault("adult", "hours_per_week", *_ISLANDS, times(1 / 5)),
    "a new work class for drivers": Fault("adult", "workclass", *_DRIVERS, set_to("Platform")),
    "no occupation for state staff": Fault(
        "adult", "occupation", "workclass", "workclass == 'State-gov'", set_to(np.nan)
    ),
    "education shuffled in 15%": Fault("adult", "education_num", *_WEST, shuffle),
    "marital status shuffled in 15%": Fault("adult", "marital_status", *_WEST, shuffle),
    "sexes swapped in 15%": Fault("adult", "sex", *_WEST, swap("Male", "Female")),
    "work class in capitals in 15%": Fault("adult", "workclass", *_WEST, upper),
    "price + 25% for one colour": Fault("diamonds", "price", "color", "color == 'H'", times(1.25)),
    "grams for carats in one cut": Fault("diamonds", "carat", "cut", "cut == 'Good'", times(0.2)),
    "no depth for large stones": Fault(
        "diamonds", "depth", "carat", "carat >= 1.5", set_to(np.nan)
    ),
    "length shuffled in 5%": Fault("diamonds", "x", *_ISLANDS, shuffle),
    "two cuts swapped in 15%": Fault("diamonds", "cut", *_WEST, swap("Ideal", "Premium")),
    "kilometres in green cabs": Fault(
        "taxis", "distance", "color", "color == 'green'", times(1.61)
    ),
    "no tips in Queens": Fault(
        "taxis", "tip", "pickup_borough", "pickup_borough == 'Queens'", set_to(0.0)
    ),
    "zones in capitals in 15%": Fault("taxis", "pickup_zone", *_WEST, upper),
    "fares in cents in two regions": Fault(
        "taxis", "fare", "region", "region in ['west', 'islands']", times(100)
    ),
}
HELD_OUT = {
    "Fahrenheit at night": Fault("bikes", "temp", "hr", "hr <= 4", times(1.8, 0.32)),
    "humidity stuck in one season": Fault("bikes", "hum", "season", "season == 2", set_to(0.5)),
    "rentals halved at rush hour": Fault("bikes", "cnt", "hr", "16 <= hr <= 19", times(0.5)),
    "hours shuffled in 15%": Fault("bikes", "hr", *_WEST, shuffle),
    "no wind on days off": Fault(
        "bikes", "windspeed", "workingday", "workingday == 0", set_to(np.nan)
    ),
    "density shuffled in 15%": Fault("wine", "density", *_WEST, shuffle),
    "pH + 0.2 in good wines": Fault("wine", "pH", "quality", "quality >= 7", times(1, 0.2)),
    "chlorides in mg in 5%": Fault("wine", "chlorides", *_ISLANDS, times(1000)),
    "sulphates × 1.5 in strong wines": Fault(
        "wine", "sulphates", "alcohol", "alcohol >= 12", times(1.5)
    ),
}
