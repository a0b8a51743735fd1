"""Importance weights: balance on the Lalonde samples, and test loss on shifted real tables.

Run: python tests/benchmarks/weights.py DATA [--part balance|loss|calibration|intervals] [--seeds 3]

DATA holds the folders `shift`, `mixed`, `tables` and `outcomes`.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from printing import header, row
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fdiv
from fdiv.sklearn import ImportanceWeighted, ImportanceWeightedCV, ShiftIntervals

COVARIATES = ["age", "education", "black", "hispanic", "married", "nodegree", "re74", "re75"]


def standardized(train, target):
    scaler = StandardScaler().fit(np.vstack([train, target]))
    return scaler.transform(train), scaler.transform(target)


def logistic_weights(train, target):
    labels = np.repeat([0, 1], [len(train), len(target)])
    model = LogisticRegression(max_iter=1000).fit(np.vstack([train, target]), labels)
    odds = np.exp(model.decision_function(train))
    return odds / odds.mean()


def entropy_balancing(train, target):
    gaps = train - target.mean(axis=0)
    return softmax(gaps @ minimize(lambda tilt: logsumexp(gaps @ tilt), 0 * gaps[0], tol=1e-9).x)


def densratio_weights(train, target, seed):
    from densratio import densratio

    np.random.seed(seed)  # noqa: NPY002 - densratio draws its centres from the global generator
    return densratio(target, train, verbose=False).compute_density_ratio(train)


def balance(folder, seeds, method):
    experiment = pd.read_csv(folder / "lalonde_nsw.csv")
    treated = experiment[experiment["treat"] == 1]
    truth = treated["re78"].mean() - experiment.loc[experiment["treat"] == 0, "re78"].mean()
    effect = f"effect on re78 (experiment: ${truth:,.0f})"
    header("sample", "weights", "largest mean gap", "worst seed", "effective rows", effect)
    for name in ("psid", "cps"):
        controls = pd.read_csv(folder / f"lalonde_{name}.csv")
        tables = controls[COVARIATES], treated[COVARIATES]
        train, target = standardized(*(table.to_numpy(float) for table in tables))

        def ours(tables=tables, **options):
            return [
                fdiv.importance_weights(*tables, method, seed=seed, **options)["weight"].values
                for seed in seeds
            ]

        for label, runs in {
            "none": [np.ones(len(train))],
            "densratio": [densratio_weights(train, target, seeds[0])],
            "logistic regression": [logistic_weights(train, target)],
            "entropy balancing": [entropy_balancing(train, target)],
            "fdiv, not calibrated": ours(calibrate=False),
            "fdiv": ours(),
        }.items():
            shares = np.array([weights / weights.sum() for weights in runs])
            gaps = np.abs(shares @ train - target.mean(axis=0)).max(axis=1)
            size = np.mean(1 / np.square(shares).sum(axis=1))
            gain = treated["re78"].mean() - np.mean(shares @ controls["re78"].to_numpy())
            figures = f"{gaps.mean():.3f}", f"{gaps.max():.3f}", f"{size:.0f}", f"{gain:,.0f}"
            row(name.upper(), label, *figures)


def shifts(folder):
    """Each case's name, features, outcome, and which rows are the target."""
    red, white = (pd.read_csv(folder / f"winequality-{c}.csv", sep=";") for c in ("red", "white"))
    wine = pd.concat([white, red]).to_numpy()
    yield "wine, white to red", wine[:, :11], wine[:, 11], np.arange(len(wine)) >= len(white)
    white = white.to_numpy()
    # A random choice by one column is a covariate shift and nothing else.
    chance = 1 / (1 + np.exp(-1.5 * (white[:, 10] - white[:, 10].mean()) / white[:, 10].std()))
    strong = np.random.default_rng(0).random(len(white)) < chance
    yield "white wine, drawn by alcohol", white[:, :11], white[:, 11], strong
    abalone = pd.read_csv(folder / "abalone.data", header=None)
    x, y, infant = abalone.iloc[:, 1:8].to_numpy(), abalone[8].to_numpy(), abalone[0] == "I"
    yield "abalone, adults to infants", x, y, infant.to_numpy()
    yield "abalone, infants to adults", x, y, ~infant.to_numpy()
    voice = pd.read_csv(folder / "parkinsons_updrs.data")
    x, y = voice.iloc[:, 6:].to_numpy(), voice["total_UPDRS"].to_numpy()
    yield "Parkinsons, men to women", x, y, (voice["sex"] == 1).to_numpy()
    yield "Parkinsons, under 65 to older", x, y, (voice["age"] >= 65).to_numpy()
    bikes = pd.read_csv(folder / "bike_hour.csv")
    x = bikes[["hr", "workingday", "weathersit", "temp", "hum", "windspeed"]].to_numpy()
    y = bikes["cnt"].to_numpy()
    yield "bikes, other seasons to season 3", x, y, (bikes["season"] == 3).to_numpy()
    yield "bikes, 2011 to 2012", x, y, (bikes["yr"] == 1).to_numpy()


def other_shifts(folder):
    """As `shifts`, but none of these had a part in choosing a default."""
    stones = pd.read_csv(folder.parent / "mixed/diamonds.csv.gz")
    x, y = stones[["carat", "depth", "table", "x", "y"]].to_numpy(), stones["price"].to_numpy()
    yield "diamonds, other cuts to ideal", x, y, (stones["cut"] == "Ideal").to_numpy()
    yield "diamonds, to the clearest", x, y, stones["clarity"].isin(["IF", "VVS1"]).to_numpy()
    rides = pd.read_csv(folder.parent / "mixed/taxis.csv.gz")
    x, y = rides[["passengers", "distance", "tolls"]].to_numpy(), rides["fare"].to_numpy()
    yield "taxis, yellow to green", x, y, (rides["color"] == "green").to_numpy()
    cars = pd.read_csv(folder.parent / "tables/mpg.csv", na_values="?").dropna()
    x, y = cars.iloc[:, 1:7].to_numpy(), cars["mpg"].to_numpy()
    yield "cars, American to others", x, y, (cars["origin"] != 1).to_numpy()
    yield "cars, others to American", x, y, (cars["origin"] == 1).to_numpy()
    days = pd.read_csv(folder / "bike_day.csv")
    x, y = days[["yr", "workingday", "temp", "hum", "windspeed"]].to_numpy(), days["cnt"].to_numpy()
    yield "bikes by day, to season 1", x, y, (days["season"] == 1).to_numpy()


def errors(x, y, is_target, seed, method):
    """Ridge regression's squared error on target rows that no weight or fit has seen."""
    rng = np.random.default_rng(seed)
    train, others = (rng.permutation(np.flatnonzero(rows)) for rows in (~is_target, is_target))
    train, (target, test) = train[:1500], np.split(others, [min(1000, len(others) // 2)])
    model, options = make_pipeline(StandardScaler(), Ridge()), {"method": method, "seed": seed}
    adapters = [
        ImportanceWeighted(model, x[target], **options),
        ImportanceWeighted(model, x[target], shrink=False, **options),
        ImportanceWeighted(model, x[target], shrink=False, calibrate=False, **options),
        ImportanceWeightedCV(model, x[target], **options),
    ]
    plain, logistic = (
        model.fit(x[train], y[train], ridge__sample_weight=weights).predict(x[test])
        for weights in (None, logistic_weights(*standardized(x[train], x[target])))
    )
    ours = [each.fit(x[train], y[train]).predict(x[test]) for each in adapters]
    return np.mean((np.array([plain, *ours, logistic]) - y[test]) ** 2, axis=1)


def loss(folder, seeds, method):
    names = "default", "not shrunk", "nor calibrated", "chosen by CV", "logistic"
    for title, cases in (("shift", shifts), ("shift, not tuned on", other_shifts)):
        header(title, "unweighted error", *names)
        ratios = []
        for name, *case in cases(folder):
            mean = np.mean([errors(*case, seed, method) for seed in seeds], axis=0)
            ratios.append(mean[1:] / mean[0])
            row(name, f"{mean[0]:.5g}", *(f"{ratio:.2f}" for ratio in ratios[-1]))
        row("geometric mean", "", *(f"{x:.2f}" for x in np.exp(np.log(ratios).mean(axis=0))))


def known_ratios(seed):
    """Each case's name, training rows, target rows and true weights."""
    rng = np.random.default_rng(seed)
    for d, shift in ((10, 0.0), (10, 0.3), (100, 0.1)):
        train, target = rng.standard_normal((2, 1000, d))
        truth = np.exp(shift * train.sum(axis=1))
        yield f"every mean shifted by {shift}, d = {d}", train, target + shift, truth
    for d in (10, 50):
        problem = fdiv.problems.make("overlapped", d, seed=seed)
        truth = problem.ratio(problem.denominator)
        yield f"overlapped, d = {d}", problem.denominator, problem.numerator, truth


def calibration(_, seeds, method):
    header(
        "known ratio", "error, not calibrated", "calibrated", "gap, not calibrated", "calibrated"
    )
    figures = {}
    for seed in seeds:
        for name, train, target, truth in known_ratios(seed):
            both = [
                fdiv.importance_weights(train, target, method, seed=seed, calibrate=on)
                for on in (False, True)
            ]
            figures.setdefault(name, []).append(
                [np.mean((r["weight"].values - truth / truth.mean()) ** 2) / 2 for r in both]
                + [np.abs(r["balance_after"].values).max() for r in both]
            )
    for name, runs in figures.items():
        row(name, *(f"{x:.3f}" for x in np.mean(runs, axis=0)))


def intervals(folder, seeds, method):
    """Half of the rows train and calibrate. The target is drawn from the rest by a known ratio."""
    table = pd.read_csv(folder.parent / "outcomes/airfoil.csv").to_numpy()
    x, y = table[:, :5].copy(), table[:, 5]
    x[:, [0, 4]] = np.log(x[:, [0, 4]])
    ratio, runs = np.exp(x[:, 4] - x[:, 0]), []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        fitted, held, rest = np.split(rng.permutation(len(y)), [len(y) // 4, len(y) // 2])
        target = rng.choice(rest, len(rest) // 4, p=ratio[rest] / ratio[rest].sum())
        model = FrozenEstimator(LinearRegression().fit(x[fitted], y[fitted]))
        residuals, errors = (abs(y[rows] - model.predict(x[rows])) for rows in (held, target))

        def known(weights, held=held, target=target, residuals=residuals):
            values = np.append(residuals, np.inf)
            each = (np.append(weights[held], own) for own in weights[target])
            return [np.quantile(values, 0.9, weights=w, method="inverted_cdf") for w in each]

        ours = ShiftIntervals(model, method=method, seed=seed, n_jobs=1)
        ends = ours.fit(x[held], y[held], target=x[target]).predict_interval(x[target])
        halves = known(np.ones(len(y))), known(ratio), (ends[:, 1] - ends[:, 0]) / 2
        runs.append([(np.mean(errors <= h), 2 * np.median(h), np.isinf(h).mean()) for h in halves])
    header("weights", "coverage", "its standard error", "median length", "infinite")
    names = "none", "the true ratio", "`ShiftIntervals`"
    for name, own in zip(names, np.swapaxes(runs, 0, 1), strict=True):
        (covered, length, infinite), error = own.mean(0), own[:, 0].std() / np.sqrt(len(own))
        row(name, f"{covered:.3f}", f"{error:.3f}", f"{length:.1f}", f"{infinite:.1%}")


def main():
    parts = {"balance": balance, "loss": loss, "calibration": calibration, "intervals": intervals}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--method", default="auto")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for name in [args.part] if args.part else parts:
        parts[name](args.data / "shift", seeds, args.method)


if __name__ == "__main__":
    main()
