"""The default method's ratio error beside the Python peers'. Prints Markdown tables.

python tests/benchmarks/accuracy.py DATA_FOLDER
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
import shifts
import strong_peers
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
SLOW = ("densratio", "network")


def ours(numerator, denominator, rows, seed):
    return fdiv.fit(numerator, denominator, seed=seed, n_jobs=1).ratio(rows).values


def kernel_peer(numerator, denominator, rows, seed):
    return densratio(numerator, denominator, verbose=False).compute_density_ratio(rows)


def classified(make, numerator, denominator, rows, seed):
    labels = np.repeat([True, False], [len(numerator), len(denominator)])
    chances = make(seed).fit(np.vstack([numerator, denominator]), labels).predict_proba(rows)
    return chances[:, 1] / chances[:, 0] * len(denominator) / len(numerator)


def boosting(seed):
    trees = HistGradientBoostingClassifier(max_iter=50, max_depth=3, random_state=seed)
    return CalibratedClassifierCV(trees, cv=3)


def strong(peer, numerator, denominator, rows, seed):
    first, second, fresh = (pd.DataFrame(x).add_prefix("x") for x in (numerator, denominator, rows))
    return np.exp(peer(first, second, seed)(fresh))


PEERS = {
    "densratio": kernel_peer,
    "boosting": partial(classified, boosting),
    "logistic": partial(classified, lambda _: LogisticRegressionCV(scoring="neg_log_loss")),
    "LightGBM": partial(strong, partial(strong_peers.trees, n_jobs=1)),
    "network": partial(strong, strong_peers.network),
}


def errors(case, seed, peers):
    warnings.simplefilter("ignore")
    *given, truth = case(seed)
    pooled = np.vstack(given[:2])
    scaled = [(x - pooled.mean(axis=0)) / pooled.std(axis=0) for x in given]
    ratios = {"constant": 1.0} | {name: PEERS[name](*scaled, seed) for name in peers}
    ratios["`auto`"] = ours(*given, seed)
    return {name: np.mean((ratio - truth) ** 2) / 2 for name, ratio in ratios.items()}


def table(title, cases, args):
    columns = ["constant", *args.peers, "`auto`"]
    print(f"\n### {title}\n\n| case | {' | '.join(columns)} | best peer / `auto` |")
    print("|---" * (len(columns) + 2) + "|")
    factors, first = [], UNUSED_SEED if title in ("known", "real") else 0
    quick = [name for name in args.peers if name not in SLOW]
    for name, case in cases.items():
        runs = Parallel(args.jobs)(
            delayed(errors)(case, first + k, args.peers if k < args.slow_seeds else quick)
            for k in range(args.seeds)
        )
        mean = {key: np.mean([run[key] for run in runs if key in run]) for key in columns}
        factors.append(min(mean[peer] for peer in args.peers) / mean["`auto`"])
        cells = " | ".join(f"{value:.3g}" for value in mean.values())
        print(f"| {name} | {cells} | {factors[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean {gmean(factors):.1f}, smallest {min(factors):.2f}.")


def null_run(shape, seed):
    rng = np.random.default_rng(seed)
    fit = fdiv.fit(*rng.standard_normal((2, *shape)), seed=seed, n_jobs=1)
    error = np.mean((fit.ratio(rng.standard_normal((10_000, shape[1]))).values - 1) ** 2) / 2
    alarm = fit.result["divergence"] > 2 * fit.result["divergence_se"]
    return error, bool(alarm), fit.n_components > 0


def null_table(args):
    print(
        "\n### Equal distributions\n\n| rows | d | mean error | divergence > 2 SE | any subspace |"
    )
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
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--slow-seeds", type=int, default=3, help=f"for {' and '.join(SLOW)}")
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
