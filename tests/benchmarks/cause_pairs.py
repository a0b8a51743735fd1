"""Pairs of known causal direction, real and generated. Each is (cause, effect, weight)."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

# The odd-numbered Tübingen pairs by source. Every third source, from the second, is in the second
# part, which only the rule for floors was tuned on.
SOURCES = [
    (1, 3, 21), (5, 7, 9, 11), (13, 15), (17,), (19,), (23,), (25, 27, 29, 31), (33, 35, 37),
    (39, 41), (43, 45), (47,), (49, 51), (57, 59, 61, 63, 73, 75), (65, 67), (69,), (77,),
    (79, 81, 83), (85,), (87,), (89, 91), (93,), (95,), (97, 103), (99,), (101,), (107,),
]  # fmt: skip
SECOND_PART = {number for source in SOURCES[1::3] for number in source}


def tuebingen(data, second):
    pairs = np.load(data / "cause_effect/pairs.npz")
    for name, truth, weight in pd.read_csv(data / "cause_effect/truth.csv").to_numpy():
        if (int(name[4:]) in SECOND_PART) == second:
            yield (*pairs[name].T[:: 1 if truth == "x->y" else -1], weight)


def of_table(table, *pairs):
    """Pairs written as "cause>effect", which share a weight of 1."""
    for pair in pairs:
        yield (*table[pair.split(">")].dropna().to_numpy(float).T, 1 / len(pairs))


def from_tables(data):
    """Directions that are evident from what the columns mean. No table is a Tübingen source."""
    table = pd.read_csv(data / "shift/bike_day.csv")
    yield from of_table(table, "temp>cnt", "temp>casual", "windspeed>cnt", "hum>cnt", "mnth>temp")
    table = pd.read_csv(data / "shift/bike_hour.csv")
    yield from of_table(table, "hr>cnt", "hr>temp", "hr>hum", "temp>casual", "hum>casual")
    table = pd.read_csv(data / "shift/lalonde_cps.csv")
    yield from of_table(table, "age>re78", "education>re78", "re74>re78", "age>married")
    table = pd.read_csv(data / "shift/lalonde_psid.csv")
    yield from of_table(table, "age>re75", "education>re75", "re74>re78")
    for colour in ("red", "white"):
        table = pd.read_csv(data / f"shift/winequality-{colour}.csv", sep=";")
        yield from of_table(
            table, "alcohol>quality", "volatile acidity>quality", "alcohol>density",
            "residual sugar>density", "fixed acidity>pH",
        )  # fmt: skip
    table = pd.read_csv(data / "shift/parkinsons_updrs.data")
    yield from of_table(table, "age>total_UPDRS", "age>HNR", "age>Shimmer")
    table = pd.read_csv(data / "tables/AirQualityUCI.csv", sep=";", decimal=",")
    table = table.replace(-200, np.nan).assign(hour=table["Time"].str[:2].astype(float))
    yield from of_table(
        table, "hour>T", "hour>CO(GT)", "hour>NO2(GT)", "T>RH", "CO(GT)>PT08.S1(CO)",
        "NOx(GT)>PT08.S3(NOx)",
    )  # fmt: skip
    table = pd.read_csv(data / "mixed/adult.csv.gz")
    yield from of_table(
        table.assign(rich=table["income"] == ">50K"), "age>rich", "age>education_num"
    )
    table = pd.read_csv(data / "mixed/diamonds.csv.gz")
    yield from of_table(table, "carat>price", "x>price")
    table = pd.read_csv(data / "mixed/taxis.csv.gz", parse_dates=["pickup", "dropoff"])
    table["seconds"] = (table["dropoff"] - table["pickup"]).dt.total_seconds()
    yield from of_table(table, "distance>fare", "distance>seconds", "fare>tip", "distance>tolls")


def later_pairs(data):
    """More of the same, which no number was fitted to. Many have two values."""
    table = pd.read_csv(data / "tables/penguins_raw.csv")
    table = table[table["Sex"].isin(["MALE", "FEMALE"])].rename(columns=lambda c: c.split(" (")[0])
    table = table.assign(male=table["Sex"] == "MALE", gentoo=table["Species"].str[0] == "G")
    yield from of_table(
        table, "male>Body Mass", "male>Culmen Depth", "gentoo>Body Mass", "gentoo>Flipper Length",
        "gentoo>Culmen Depth",
    )  # fmt: skip
    table = pd.read_csv(data / "shift/bike_day.csv")
    yield from of_table(
        table, "workingday>casual", "workingday>registered", "yr>cnt", "weathersit>cnt",
        "mnth>cnt", "weekday>casual", "temp>atemp",
    )  # fmt: skip
    table = pd.read_csv(data / "shift/lalonde_nsw.csv")
    yield from of_table(table, "age>married", "age>re75", "re74>re75", "education>re78")
    table = pd.read_csv(data / "mixed/adult.csv.gz")
    table = table.assign(rich=table["income"] == ">50K", male=table["sex"] == "Male")
    yield from of_table(
        table, "age>capital_loss", "education_num>capital_gain", "male>hours_per_week",
        "education_num>rich", "hours_per_week>rich",
    )  # fmt: skip
    table = pd.read_csv(data / "mixed/taxis.csv.gz", parse_dates=["pickup", "dropoff"])
    table = table.assign(
        hour=table["pickup"].dt.hour,
        tolled=table["tolls"] > 0,
        pace=(table["dropoff"] - table["pickup"]).dt.total_seconds() / (table["distance"] + 0.1),
    )
    yield from of_table(table, "distance>tip", "distance>tolled", "hour>pace", "fare>total")
    table = pd.read_csv(data / "tables/AirQualityUCI.csv", sep=";", decimal=",")
    table = table.replace(-200, np.nan).assign(month=table["Date"].str[3:5].astype(float))
    yield from of_table(
        table, "month>T", "month>AH", "NO2(GT)>PT08.S4(NO2)", "NMHC(GT)>PT08.S2(NMHC)", "T>AH"
    )
    table = load_diabetes(as_frame=True, scaled=False).frame
    yield from of_table(table, "bmi>target", "bp>target", "age>bp", "age>s1", "sex>s3", "bmi>s3")
    table = pd.read_csv(data / "shift/parkinsons_updrs.data")
    yield from of_table(table, "sex>Jitter(Abs)", "total_UPDRS>PPE", "total_UPDRS>HNR")


def latest_pairs(data):
    """From three further tables, which no number was fitted to either."""
    table = pd.read_csv(data / "streams/flights.csv.gz")
    table["day"] = pd.to_datetime(table["when"]).dt.dayofyear
    yield from of_table(
        table, "distance>air_time", "dep_delay>arr_delay", "hour>dep_delay", "visib>arr_delay",
        "wind_speed>arr_delay", "precip>dep_delay",
    )  # fmt: skip
    yield from of_table(
        table, "day>temp", "hour>temp", "hour>humid", "hour>wind_speed", "humid>visib",
        "precip>visib", "day>wind_speed",
    )  # fmt: skip
    table = pd.read_csv(data / "outcomes/airfoil.csv")
    yield from of_table(
        table, "frequency>sound", "angle>sound", "chord>sound", "velocity>sound",
        "angle>thickness", "chord>thickness",
    )  # fmt: skip
    table = pd.read_csv(data / "outcomes/employment.csv.gz").query("year == 2018")
    table = table.assign(married=table["MAR"] == 1, disabled=table["DIS"] == 1)
    yield from of_table(
        table, "AGEP>SCHL", "AGEP>employed", "SCHL>employed", "AGEP>married", "AGEP>disabled",
        "AGEP>DEAR", "AGEP>predicted_probability", "SCHL>predicted_probability",
        "SEX>predicted_probability",
    )  # fmt: skip


LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.uniform(-(3**0.5), 3**0.5, n),
    "laplace": lambda rng, n: rng.laplace(0, 0.5**0.5, n),
    "exponential": lambda rng, n: rng.exponential(size=n) - 1,
    "student": lambda rng, n: rng.standard_t(5, n) * 0.6**0.5,
    "two modes": lambda rng, n: rng.choice([-0.9, 0.9], n) + rng.normal(0, 0.19**0.5, n),
}


def draw(rng, n, skip=0):
    return list(LAWS.values())[rng.integers(skip, len(LAWS))](rng, n)


def wiggle(rng, x):
    """A draw from a Gaussian process of bandwidth 1, by random waves."""
    waves = np.cos(np.outer(x, rng.normal(size=100)) + rng.uniform(0, 2 * np.pi, 100))
    return waves @ rng.normal(size=100) / 50**0.5


def sigmoid(rng, x):
    inner = rng.choice([-1, 1]) * rng.uniform(0.5, 2) * (x + rng.uniform(-2, 2))
    return (rng.exponential(0.25) + 1) * inner / (1 + abs(inner))


def curve(rng, x):
    shapes = [
        x**2, x**3, x + x**3 / 3, np.tanh(2 * x), np.exp(0.7 * x), np.sin(2 * x), abs(x),
        np.logaddexp(0, 3 * x), x + np.sin(2 * x), np.cbrt(x), wiggle(rng, x), sigmoid(rng, x),
    ]  # fmt: skip
    shape = shapes[rng.integers(len(shapes))]
    return rng.choice([-1, 1]) * (shape - shape.mean()) / shape.std()


def public(function, noise):
    """In the style of the sets of Tagasovska, Chavez-Demoulin and Vatter (2020)."""

    def pair(rng, n):
        x = rng.normal(0, 2**0.5, n)
        f, e = function(rng, x), rng.normal(0, rng.uniform(1, 2**0.5) / 5, n)
        return x, {"add": f + e, "scale": f + (f - f.min()) * e, "times": f * rng.random(n)}[noise]

    return pair


def additive(rng, n):
    x = draw(rng, n)
    return x, curve(rng, x) + rng.uniform(0.1, 0.8) * draw(rng, n)


def scaled(rng, n):
    x = draw(rng, n)
    spreads = [0.3 + abs(x), 0.5 + np.logaddexp(0, 2 * x), np.exp(0.5 * wiggle(rng, x))]
    spread = spreads[rng.integers(3)]
    return x, curve(rng, x) + rng.uniform(0.1, 0.8) * spread / spread.mean() * draw(rng, n)


def linear(rng, n):
    x = draw(rng, n)
    return x, rng.choice([-1, 1]) * x + rng.uniform(0.4, 1.5) * draw(rng, n, skip=1)


def censored(rng, n):
    x, y = additive(rng, n)
    return x, np.maximum(y, np.quantile(y, rng.uniform(0.1, 0.7)))


def switch(rng, n):
    x = rng.random(n) < rng.uniform(0.2, 0.5)
    return 1.0 * x, rng.uniform(1, 4) * x + np.exp(rng.normal(0, 0.3) * x) * draw(rng, n)


def threshold(rng, n):
    x = draw(rng, n)
    return x, 1.0 * (rng.logistic(rng.normal(0, 0.5), 1, n) < rng.uniform(1, 4) * x)


def graded(values, rng):
    """On a scale of 4 to 10 steps, whose ends take in the tails."""
    low, high = np.quantile(values, [0.05, 0.95])
    return ((values - low) / (high - low)).clip(0, 1).dot(rng.integers(3, 10)).round()


def count(rng, n):
    x = draw(rng, n)
    return x, 1.0 * rng.poisson(np.exp(rng.uniform(0, 2) + 0.7 * curve(rng, x).clip(-3, 3)))


def rating(rng, n):
    x, y = additive(rng, n)
    return x, graded(y, rng)


def levels(rng, n):
    x = graded(draw(rng, n), rng)
    return x, curve(rng, (x - x.mean()) / x.std()) + rng.uniform(0.1, 0.8) * draw(rng, n)


def gaussian(rng, n):
    x = rng.normal(size=n)
    return x, x + rng.uniform(0.3, 1.5) * rng.normal(size=n)


def confounded(rng, n):
    z = draw(rng, n)
    return tuple(curve(rng, z) + rng.uniform(0.1, 0.5) * draw(rng, n) for _ in "xy")


def independent(rng, n):
    return draw(rng, n), draw(rng, n)


DIRECTED = {
    "AN": public(wiggle, "add"),
    "AN-s": public(sigmoid, "add"),
    "LS": public(wiggle, "scale"),
    "LS-s": public(sigmoid, "scale"),
    "MN-U": public(sigmoid, "times"),
    "varied, additive": additive,
    "varied, scaled": scaled,
    "linear, not Gaussian": linear,
    "an effect with a floor": censored,
    "a count as the effect": count,
    "a rating as the effect": rating,
    "a cause of few levels": levels,
    "a two-valued cause": switch,
    "a two-valued effect": threshold,
}
UNDIRECTED = {
    "linear Gaussian": gaussian,
    "hidden common cause": confounded,
    "independent": independent,
}


def generated(law, count, seed):
    """Seed 0 was tuned on."""
    for k in range(count):
        yield (*law(np.random.default_rng([seed, k]), (200, 500, 1000)[k % 3]), 1.0)
