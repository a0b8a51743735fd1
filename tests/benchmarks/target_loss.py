"""A model's loss on an unlabelled target, under known selections of real rows.

Run: python tests/benchmarks/target_loss.py DATA [--part tuned|held-out] [--seeds 10]

A model is fitted on a third of a table. Its other rows go to the target by a chance that depends
on their features, and the truth is the model's mean loss on those.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from printing import header, row
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from strong_peers import trees

import fdiv

ROWS = 3000
SELECTIONS = {
    "tilt": lambda g, h: 0.1 + 0.8 * expit(2 * g),
    "band": lambda g, h: 0.1 + 0.7 * np.exp(-2 * g**2),
    "steep": lambda g, h: 0.02 + 0.96 * expit(3 * g + 2 * (h > 0) - 1),
}


def squared(x, y, fitted):
    model = make_pipeline(StandardScaler(), Ridge()).fit(x[fitted], y[fitted])
    return (model.predict(x) - y) ** 2


def absolute(x, y, fitted):
    model = HistGradientBoostingRegressor(max_iter=40, random_state=0).fit(x[fitted], y[fitted])
    return np.abs(model.predict(x) - y)


def errors(x, y, fitted):
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[fitted], y[fitted])
    return (model.predict(x) != y).astype(float)


def tuned(data):
    wine = pd.read_csv(data / "shift/winequality-white.csv", sep=";").drop_duplicates()
    yield "wine, squared error", wine.drop(columns="quality"), wine["quality"], squared
    abalone = pd.read_csv(data / "shift/abalone.data", header=None).rename(columns=str)
    yield "abalone, squared error", abalone.drop(columns="8"), abalone["8"], squared
    adult = pd.read_csv(data / "mixed/adult.csv.gz").drop(columns=["fnlwgt", "split", "education"])
    yield "adult, error rate", adult.drop(columns="income"), adult["income"], errors


def held_out(data):
    bikes = pd.read_csv(data / "shift/bike_hour.csv")
    columns = ["hr", "workingday", "weathersit", "temp", "hum", "windspeed"]
    yield "bikes, absolute error", bikes[columns], bikes["cnt"], absolute
    stones = pd.read_csv(data / "mixed/diamonds.csv.gz")
    yield "diamonds, absolute error", stones.drop(columns="price"), stones["price"], absolute
    voice = pd.read_csv(data / "shift/parkinsons_updrs.data")
    voice.columns = voice.columns.str.replace(":", " ")  # which LightGBM refuses
    yield "Parkinsons, squared error", voice.iloc[:, 6:], voice["total_UPDRS"], squared


def draw(table, outcome, loss_of, chance, seed):
    """The training rows, the target, the loss on the first, and its mean on the second."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(table))[: ROWS * 3 // 2]
    table, is_fitted = table.iloc[rows], np.arange(len(rows)) < len(rows) // 3
    loss = loss_of(pd.get_dummies(table).to_numpy(float), outcome.to_numpy()[rows], is_fitted)
    table, loss = table[~is_fitted], loss[~is_fitted]
    numbers = StandardScaler().fit_transform(table.select_dtypes("number")).clip(-4, 4)
    numbers = numbers[:, rng.permutation(numbers.shape[1])]
    g = numbers[:, :3] @ rng.standard_normal(3)
    is_target = rng.random(len(g)) < chance(g / g.std(), numbers[:, 3])
    return table[~is_target], table[is_target], loss[~is_target], loss[is_target].mean()


def run(train, target, loss, truth, seed):
    """The errors of no correction, the trees' weights and fdiv, and fdiv's standard error."""
    result = fdiv.estimate_loss(train, target, loss, seed=seed)
    weights = np.exp(trees(target, train, seed)(train))
    estimates = np.array([loss.mean(), np.average(loss, weights=weights), result["loss"]])
    return np.append(estimates - truth, result["loss_se"]) / truth


def summary(name, runs):
    runs = np.array(runs)
    sizes = np.sqrt(np.square(runs).mean(axis=0))
    is_covered = np.abs(runs[:, 2]) <= 2 * runs[:, 3]
    row(name, *(f"{size:.1%}" for size in sizes), f"{is_covered.sum()} of {len(runs)}")


def main():
    parts = {"tuned": tuned, "held-out": held_out}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=parts, help="default: both")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for part in [args.part] if args.part else parts:
        header(part, "training loss", "LightGBM's weights", "fdiv", "`loss_se`", "within 2 SE")
        every = []
        for name, *case in parts[part](args.data):
            draws = (
                (draw(*case, chance, [seed, k]), seed)
                for k, chance in enumerate(SELECTIONS.values())
                for seed in seeds
            )
            every += (runs := [run(*drawn, seed) for drawn, seed in draws])
            summary(name, runs)
        summary("all", every)


if __name__ == "__main__":
    main()
