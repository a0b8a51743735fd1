"""Outlier ranking by AUC, beside nearest neighbours, local outlier factor and isolation forest.

Run: python tests/benchmarks/outliers.py DATA [--part usps|tables|others|paper] [--seeds 3]

DATA holds `usps_roweis.npz` and the folders `outliers` and `shift`. The part `paper` repeats
Tables 1 and 2 of Sugiyama et al. (2011); it is slow, and runs only when named.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from printing import header, row
from sklearn import datasets
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.preprocessing import StandardScaler

import fdiv

DETECTORS = (
    "fdiv",
    "no candidates",
    "ratio alone",
    "5 nearest",
    "local outlier factor",
    "isolation forest",
)


def split(x, is_outlier, seed, most=1000):
    """A reference of n inliers, n other inliers with n/20 outliers, their labels, and the rest."""
    rng = np.random.default_rng(seed)
    inliers, outliers = (
        rng.permutation(x[rows].astype(float)) for rows in (~is_outlier, is_outlier)
    )
    n = min(most, len(inliers) // 2)
    k = min(n // 20, len(outliers))
    candidates = np.vstack([inliers[n : 2 * n], outliers[:k]])
    return inliers[:n], candidates, np.arange(n + k) >= n, (inliers[2 * n :], outliers[k:])


def usps(folder):
    data = np.load(folder / "usps_roweis.npz")
    x, y = data["x"], data["y"]
    for digit in (2, 3, 4, 5, 8, 9, 0):
        rows = (y == 1) | (y == digit)
        yield f"digit {digit}", x[rows], y[rows] != 1, 500


def tables(folder):
    for path in sorted((folder / "outliers").glob("*.npz")):
        data = np.load(path)
        yield path.stem, data["x"], data["y"] == 1, 1000


def others(folder):
    """Cases that were not tuned on, though some of their tables were, with other outliers."""
    x, y = datasets.load_digits(return_X_y=True)
    yield "8 × 8 digits: 0 to 4 against the rest", x, y > 4, 1000
    x, y = datasets.load_diabetes(return_X_y=True)
    yield "diabetes: the worst tenth", x, y > np.quantile(y, 0.9), 1000
    x, y = datasets.load_wine(return_X_y=True)
    yield "cultivars: the second", x, y == 1, 1000
    red, white = (
        pd.read_csv(folder / f"shift/winequality-{c}.csv", sep=";").to_numpy()
        for c in ("red", "white")
    )
    wine = np.vstack([red, white])[:, :11]
    yield "white wine among red", wine, np.arange(len(wine)) >= len(red), 1000
    abalone = pd.read_csv(folder / "shift/abalone.data", header=None)
    x = abalone.iloc[:, 1:].to_numpy()
    yield "infant abalone among adults", x, (abalone[0] == "I").to_numpy(), 1000
    bikes = pd.read_csv(folder / "shift/bike_hour.csv")
    x = bikes[["hr", "temp", "hum", "windspeed", "casual", "registered"]].to_numpy()
    yield "days off among working days", x, (bikes["workingday"] == 0).to_numpy(), 1000
    voice = pd.read_csv(folder / "shift/parkinsons_updrs.data")
    yield "women's voices among men's", voice.to_numpy()[:, 6:], voice["sex"].to_numpy() == 1, 1000

    rng, is_outlier = np.random.default_rng(0), np.arange(2200) >= 2000
    x = rng.standard_normal((2200, 50))
    x[is_outlier, :3] = 0.5 * x[is_outlier, :3] + 2
    yield "generated: a group in 3 of 50 columns", x, is_outlier, 1000
    angle = rng.uniform(0, 2 * np.pi, 2200)
    x = 0.1 * rng.standard_normal((2200, 4))
    x[:, :2] += (
        np.column_stack([np.cos(angle), np.sin(angle)]) * np.where(is_outlier, 0.6, 1)[:, None]
    )
    yield "generated: inside a ring", x, is_outlier, 1000
    x = rng.poisson(np.exp(rng.standard_normal((2200, 2)) @ rng.uniform(0, 0.8, (2, 12))))
    x[is_outlier] = rng.permuted(x[is_outlier], axis=0)
    yield "generated: counts, shuffled by column", x, is_outlier, 1000


def scores(reference, candidates, seed, method):
    scaler = StandardScaler().fit(reference)
    clean, rows = scaler.transform(reference), scaler.transform(candidates)
    result = fdiv.outlier_scores(reference, candidates, method, seed=seed)
    return [
        result["score"].values,
        fdiv.outlier_model(reference, None, method, seed=seed).score(candidates).values,
        -result["log_ratio"].values,
        NearestNeighbors(n_neighbors=5).fit(clean).kneighbors(rows)[0][:, -1],
        -LocalOutlierFactor(novelty=True).fit(clean).score_samples(rows),
        -IsolationForest(random_state=seed).fit(clean).score_samples(rows),
    ]


def rank(title, cases, seeds, method):
    header(title, *DETECTORS)
    means = []
    for name, x, is_outlier, most in cases:
        runs = []
        for seed in seeds:
            reference, candidates, labels, _ = split(x, is_outlier, seed, most)
            each = scores(reference, candidates, seed, method)
            runs.append([roc_auc_score(labels, score) for score in each])
        means.append(np.mean(runs, axis=0))
        row(name, *(f"{auc:.3f}" for auc in means[-1]))
    row("mean", *(f"{auc:.3f}" for auc in np.mean(means, axis=0)))


def paper(folder, seeds, presets):
    """The fitted ratio alone, on pixels as they are: the candidates, then 105 fresh rows."""
    header("preset", "outliers", "Table 1: AUC", "Table 2: AUC", "dimension")
    for preset in presets:
        config = {"preset": preset, "scale": False}
        if preset != "ulsif":
            config["n_components"] = [1, 2, 3, 4, 5]
        means = []
        for name, x, is_outlier, most in usps(folder):
            runs = []
            for seed in seeds:
                reference, candidates, labels, rest = split(x, is_outlier, seed, most)
                fit = fdiv.fit(reference, candidates, config, seed=seed)
                fresh = np.vstack([rest[0][:100], rest[1][:5]])
                seen = roc_auc_score(labels, -fit.ratio(candidates).values)
                unseen = roc_auc_score(np.arange(105) >= 100, -fit.ratio(fresh).values)
                runs.append([seen, unseen, fit.n_components])
            means.append(np.mean(runs, axis=0))
            row(preset, name, *"{:.3f} {:.3f} {:.1f}".format(*means[-1]).split())
        row(preset, "mean", *"{:.3f} {:.3f} {:.1f}".format(*np.mean(means, axis=0)).split())


def main():
    parts = {"usps": usps, "tables": tables, "others": others}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=[*parts, "paper"], help="default: all but paper")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--method", help="default: isolation, or the paper's three presets")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    if args.part == "paper":
        paper(args.data, seeds, [args.method] if args.method else ["ulsif", "d3-lfda", "d3-lhss"])
        return
    for name in [args.part] if args.part else parts:
        rank(name, parts[name](args.data), seeds, args.method or "auto")


if __name__ == "__main__":
    main()
