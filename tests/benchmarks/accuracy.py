"""The default method's ratio error beside the Python peers'. Prints Markdown tables.

python tests/benchmarks/accuracy.py DATA_FOLDER
"""

import argparse
import warnings
from functools import partial

import numpy as np
import shifts
from densratio import densratio
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV

import fdiv
from fdiv import problems

KNOWN = [
    ("separate", 10),
    ("dependent", 10),
    ("overlapped", 10),
    ("overlapped", 50),
    ("overlapped", 100),
    ("bumps", 10),
    ("one-column", 200),
]
# The cases that `auto` was developed on are reported on seeds that development never drew.
UNUSED_SEED = 5000
PEERS = ["densratio", "boosting", "logistic"]


def errors(case, seed, with_densratio):
    warnings.simplefilter("ignore")
    numerator, denominator, rows, truth = case(seed)
    ratios = {"auto": fdiv.fit(numerator, denominator, seed=seed, n_jobs=1).ratio(rows).values}
    ratios["constant"] = np.ones(len(rows))

    pooled = np.vstack([numerator, denominator])
    center, scale = pooled.mean(axis=0), pooled.std(axis=0)
    pooled, rows = (pooled - center) / scale, (rows - center) / scale
    labels = np.arange(len(pooled)) < len(numerator)
    boosting = HistGradientBoostingClassifier(max_iter=50, max_depth=3, random_state=seed)
    for name, classifier in (
        ("boosting", CalibratedClassifierCV(boosting, cv=3)),
        ("logistic", LogisticRegressionCV(scoring="neg_log_loss")),
    ):
        chances = classifier.fit(pooled, labels).predict_proba(rows)
        ratios[name] = chances[:, 1] / chances[:, 0] * len(denominator) / len(numerator)
    if with_densratio:
        peer = densratio(pooled[labels], pooled[~labels], verbose=False)
        ratios["densratio"] = peer.compute_density_ratio(rows)
    return {name: np.mean((ratio - truth) ** 2) / 2 for name, ratio in ratios.items()}


def table(title, cases, args):
    print(
        f"\n### {title}\n\n| case | constant | {' | '.join(PEERS)} | `auto` | best peer / `auto` |"
    )
    print("|---" * 7 + "|")
    factors, first = [], UNUSED_SEED if title in ("known", "real") else 0
    for name, case in cases.items():
        runs = Parallel(args.jobs)(
            delayed(errors)(case, first + k, k < args.densratio_seeds) for k in range(args.seeds)
        )
        mean = {key: np.mean([run[key] for run in runs if key in run]) for key in runs[0]}
        factors.append(min(mean[peer] for peer in PEERS) / mean["auto"])
        cells = " | ".join(f"{mean[key]:.3g}" for key in ("constant", *PEERS, "auto"))
        print(f"| {name} | {cells} | {factors[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean {gmean(factors):.1f}, smallest {min(factors):.2f}.")


def null_run(shape, seed):
    rng = np.random.default_rng(seed)
    fit = fdiv.fit(*rng.standard_normal((2, *shape)), seed=seed, n_jobs=1)
    error = np.mean((fit.ratio(rng.standard_normal((10_000, shape[1]))).values - 1) ** 2) / 2
    alarm = fit.result["divergence"] > 2 * fit.result["divergence_se"]
    return error, bool(alarm), fit.n_components > 0


def null_table(args):
    print("\n### Equal laws\n\n| rows | d | mean error | divergence > 2 SE | any subspace |")
    print("|---" * 5 + "|")
    for shape in ((60, 200), (200, 10), (500, 50)):
        runs = Parallel(args.jobs)(
            delayed(null_run)(shape, UNUSED_SEED + k) for k in range(5 * args.seeds)
        )
        error, alarms, found = np.mean(runs, axis=0)
        print(f"| {shape[0]} | {shape[1]} | {error:.4f} | {alarms:.0%} | {found:.0%} |", flush=True)


def estimate(divergence, seed):
    problem = problems.make("overlapped", seed=seed)
    config = {"preset": "auto", "divergence": divergence, "n_jobs": 1}
    result = fdiv.fit(problem.numerator, problem.denominator, config, seed=seed).result
    return float(result["divergence"]), float(result["divergence_se"])


def divergence_table(args):
    print(
        "\n### Divergence\n\n| divergence | truth | mean estimate | within 2 SE | not 2 SE above |"
    )
    print("|---" * 5 + "|")
    for name in ("pearson", "kl"):
        truth = problems.make("overlapped").divergence(name)
        runs = Parallel(args.jobs)(delayed(estimate)(name, s) for s in range(3 * args.seeds))
        value, se = np.transpose(runs)
        covered, below = np.mean(abs(value - truth) <= 2 * se), np.mean(value - 2 * se <= truth)
        print(f"| {name} | {truth:.3f} | {value.mean():.3f} | {covered:.0%} | {below:.0%} |")


def main():
    parts = ["known", "real", "other-real", "unseen", "null", "divergence"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds shift/ and outliers/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--densratio-seeds", type=int, default=3, help="it is slow")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()

    def real(*names):
        return {
            f"{name}, {how}": partial(shifts.real_rows, args.data, name, how)
            for name in names
            for how in ("tilt", "band")
        }

    tables = {
        "known": {f"{name}, d = {d}": partial(shifts.known, name, d) for name, d in KNOWN},
        "real": real("wine", "abalone", "parkinsons"),
        "other-real": real("bike", "pageblocks", "pendigits", "satimage2"),
        "unseen": {kind.__name__: partial(shifts.unseen, kind.__name__) for kind in shifts.UNSEEN},
    }
    for part in args.parts:
        if part in tables:
            table(part, tables[part], args)
        else:
            (null_table if part == "null" else divergence_table)(args)


if __name__ == "__main__":
    main()
