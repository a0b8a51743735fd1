"""Pairs of real tables that differ in many ways at once, and the `interactions` distribution.

Each pair is a function of the data folder and a generator, and gives two frames.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import rankdata


@cache
def table_of(data, name):
    if name.endswith(".npz"):
        return pd.DataFrame(np.load(data / name)["x"]).astype(float).rename(columns="x{}".format)
    if "abalone" in name:
        return pd.read_csv(data / name, header=None).rename(columns="x{}".format)
    return pd.read_csv(data / name, sep=";" if "wine" in name else ",")


def _bikes(data):
    return table_of(data, "shift/bike_hour.csv")


def wine(data, colour="white"):
    return table_of(data, f"shift/winequality-{colour}.csv").drop_duplicates()


def _split(table, chosen):
    return table[chosen], table[~chosen]


def _copula(table, rng):
    """Half the rows, and an imitation of the other half with its values and rank correlations."""
    rows = table.to_numpy(float)[rng.permutation(len(table))]
    real, model = np.array_split(rows, 2)
    spread = np.corrcoef(ndtri((rankdata(model, axis=0) - 0.5) / len(model)).T)
    draws = rng.multivariate_normal(np.zeros(len(spread)), spread, len(model))
    fake = np.take_along_axis(np.sort(model, axis=0), draws.argsort(0).argsort(0), 0)
    return pd.DataFrame(real, columns=table.columns), pd.DataFrame(fake, columns=table.columns)


def bike_years(data, rng):
    columns = ["hr", "weekday", "weathersit", "temp", "hum", "windspeed", "casual", "registered"]
    return _split(_bikes(data)[columns], _bikes(data)["yr"] == 0)


def bike_days_off(data, rng):
    columns = ["hr", "temp", "hum", "windspeed", "cnt"]
    return _split(_bikes(data)[columns], _bikes(data)["workingday"] == 0)


def wine_quality(data, rng, colour="white"):
    return _split(wine(data, colour).drop(columns="quality"), wine(data, colour)["quality"] > 5)


def wine_copula(data, rng):
    return _copula(wine(data).drop(columns="quality"), rng)


def copula_of(name, data, rng, columns=slice(None)):
    return _copula(table_of(data, name).iloc[:, columns], rng)


def usps_parity(data, rng):
    with np.load(data / "usps_roweis.npz") as digits:
        x, y = digits["x"], digits["y"]
    table = pd.DataFrame(x, dtype=float).rename(columns="x{}".format)
    return _split(table, rng.random(len(y)) < np.where(y % 2 == 0, 0.75, 0.25))


def adult(data, rng, column="income", value=">50K", dropped=()):
    table = table_of(data, "mixed/adult.csv.gz")
    return _split(table.drop(columns=["fnlwgt", "split", column, *dropped]), table[column] == value)


def diamonds(data, rng, column="cut", values=("Ideal",)):
    table = table_of(data, "mixed/diamonds.csv.gz")
    return _split(table.drop(columns=column), table[column].isin(values))


def taxis_cash(data, rng):
    table = table_of(data, "mixed/taxis.csv.gz").dropna(subset="payment")
    dropped = ["payment", "tip", "total", "pickup", "dropoff"]
    return _split(table.drop(columns=dropped), table["payment"] == "cash")


def taxis_night(data, rng):
    table = table_of(data, "mixed/taxis.csv.gz")
    hour = pd.to_datetime(table["pickup"]).dt.hour
    return _split(table.drop(columns=["pickup", "dropoff"]), (hour >= 20) | (hour < 6))


def bike_weather(data, rng):
    columns = ["mnth", "hr", "workingday", "temp", "hum", "windspeed", "casual", "registered"]
    return _split(_bikes(data)[columns], _bikes(data)["weathersit"] > 1)


def abalone_infants(data, rng):
    table = table_of(data, "shift/abalone.data")
    return _split(table.drop(columns="x0"), table["x0"] == "I")


def voices_by_sex(data, rng):
    table = table_of(data, "shift/parkinsons_updrs.data")
    return _split(
        table.iloc[:, 6:].set_axis([f"x{k}" for k in range(16)], axis=1), table["sex"] == 1
    )


def _flights(data):
    """Carriers and airports are numbered in no order, as a database would have them."""
    table = table_of(data, "streams/flights.csv.gz").dropna(subset="arr_delay")
    coded = {name: pd.factorize(table[name])[0] for name in ("carrier", "origin", "dest")}
    return table.assign(**coded, when=pd.to_datetime(table["when"]))


def flights_late(data, rng):
    table = _flights(data)
    schedule = table[["carrier", "origin", "dest", "hour", "distance"]]
    schedule = schedule.assign(month=table["when"].dt.month, weekday=table["when"].dt.weekday)
    return _split(schedule, table["arr_delay"] > 15)


def flights_morning(data, rng):
    table = _flights(data)
    return _split(table[["carrier", "origin", "dest", "distance", "air_time"]], table["hour"] < 12)


def flights_summer(data, rng):
    table = _flights(data)
    columns = ["carrier", "origin", "dest", "hour", "distance", "air_time", "dep_delay"]
    return _split(table[[*columns, "arr_delay"]], table["when"].dt.month.between(5, 9))


TUNED_ON = {
    "bike rentals, 2011 or 2012": bike_years,
    "bike rentals, day off or not": bike_days_off,
    "white wine, by quality": wine_quality,
    "white wine, copula": wine_copula,
    "pen digits, copula": partial(copula_of, "outliers/pendigits.npz"),
    "USPS digits, mostly by parity": usps_parity,
    "adult, by income": adult,
    "diamonds, ideal cut or not": diamonds,
    "taxis, cash or not": taxis_cash,
    "flights, late or not": flights_late,
    "flights, morning or not": flights_morning,
}
HELD_OUT = {
    "bike rentals, by weather": bike_weather,
    "red wine, by quality": partial(wine_quality, colour="red"),
    "abalone, infant or not": abalone_infants,
    "abalone, copula": partial(copula_of, "shift/abalone.data", columns=slice(1, None)),
    "satellite images, copula": partial(copula_of, "outliers/satimage2.npz"),
    "Parkinson's voices, by sex": voices_by_sex,
    "adult, by sex": partial(adult, column="sex", value="Female", dropped=["relationship"]),
    "diamonds, colourless or not": partial(diamonds, column="color", values=("D", "E", "F")),
    "taxis, night or day": taxis_night,
    "flights, summer or not": flights_summer,
}


def interactions(n_rows, rng):
    """Ten normal columns, whose rows join the numerator by a chance that mixes seven of them."""
    x = rng.standard_normal((int(2.6 * n_rows) + 500, 10))
    odds = 1.5 * np.sin(2 * x[:, 0]) * x[:, 1] + 2 * ((x[:, 2] > 0.5) & (x[:, 3] < 0))
    odds += np.cos(3 * x[:, 6]) - 1.5 * np.abs(x[:, 4]) * (x[:, 5] > 0)
    table = pd.DataFrame(x).rename(columns="x{}".format)
    return [side[:n_rows] for side in _split(table, rng.random(len(x)) < expit(odds))]
