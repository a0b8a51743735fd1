"""Level and power on rows that are grouped, serial, copied or weighted.

Run: python tests/benchmarks/dependent_rows.py DATA [--part PART ...] [--runs 200] [--match TEXT]
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import dependent_laws as laws
import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom

import fdiv
from fdiv.registry.recipe import Recipe
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.two_tables import TwoTables

LEVEL = 0.05


def fit_differs(a, b, options, seed, method="auto"):
    result = fdiv.fit(a, b, method, seed=seed, n_jobs=1, **options).result
    return bool(result["differ"])


def rejects(a, b, options, seed, method="auto"):
    result = fdiv.two_sample_test(a, b, method, seed=seed, n_jobs=1, **options)
    return float(result["p_value"]) <= LEVEL


def unrelated(a, b, options):
    """x, a y that is independent of it, and their options.

    Generated columns are independent. A real group gets its y from a group of the other sample,
    started at a random row so that the two do not share the hour of the day.
    """
    a = np.asarray(a)
    if a.shape[1] == laws.WIDTH:
        return np.delete(a, 1, axis=1), a[:, 1], {key: pair[0] for key, pair in options.items()}
    (first, second), rng = options["groups"], np.random.default_rng(len(a))
    rows = [
        (np.flatnonzero(first == own), np.roll(np.flatnonzero(second == other), rng.integers(999)))
        for own, other in zip(np.unique(first), rng.permutation(np.unique(second)), strict=True)
    ]
    at, to = (np.concatenate([pair[k][: min(map(len, pair))] for pair in rows]) for k in (0, 1))
    return a[at], b[to, -1], {"groups": first[at]}


def finds_dependence(a, b, options, seed):
    x, y, own = unrelated(a, b, options)
    return float(fdiv.mutual_information(x, y, seed=seed, n_jobs=1, **own)["p_value"]) <= LEVEL


def flagged(a, b, options, seed):
    result = fdiv.outlier_scores(a, b, seed=seed, n_jobs=1, **options)
    return float((result["score"] > result["threshold"]).mean())


def is_inferred(a, b, options, seed):
    pair = TwoTables.open(Recipe(), seed, {"a": a, "b": b}, None, (), RowOptions())
    return pair.dependence.units != "rows"


def one_run(law, measures, seed):
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    drawn = law(np.random.default_rng([seed, 11]))
    return [measure(*drawn, seed) for measure in measures]


def parts(data):
    """Each table's measures and its laws."""
    # Up to max_rows, a fit's p-value is the test's, as tests/rows/test_declared.py checks.
    tests = {"test": rejects, "independence": finds_dependence}
    plain = {
        "independent": laws.independent,
        "ties (0 to 2)": partial(laws.independent, rows=laws.ties),
        "sorted": laws.sorted_rows,
    }
    listed = {
        "20 subjects × 10 rows": laws.subjects,
        "AR(1) with 0.9, 1000 rows": laws.serial,
        "10 of 170 rows appear four times": laws.copied,
        "Parkinson's subjects, split at random": partial(laws.parkinsons, data=data),
        "bike rentals, two sets of 60 days": partial(laws.bikes, data=data),
    }
    further = {
        "AR(1) with 0.9, 200 rows": partial(laws.serial, n=200),
        "AR(1) with 0.6, 300 and 1500 rows": partial(laws.serial, n=300, m=1500, rho=0.6),
        "volatility that lingers": laws.volatile,
        "15 and 60 skewed subjects of uneven size": laws.uneven_subjects,
        "20 subjects with trends of their own": laws.trending_subjects,
        "30 subjects, all in both samples": laws.shared_subjects,
        "30 subjects, half in both": partial(laws.shared_subjects, kept=15),
        "every row twice": partial(laws.copied, n=100, count=100, times=2),
        "a biased sample with its weights": laws.biased,
        "weighted households": laws.survey,
    }
    unseen = {
        "counts from 12 shops × 25 days": laws.counts_by_shop,
        "a moving average of 12 heavy-tailed rows": laws.smoothed,
        "AR(2) cycles": laws.cycling,
        "three lasting states": laws.switching,
        "rows drawn with replacement": laws.resampled,
        "two stratified samples with their weights": laws.stratified,
    }
    roundings = {
        "continuous": np.asarray,
        "one decimal": partial(np.round, decimals=1),
        "whole numbers": np.round,
        "skewed counts": lambda rows: np.floor(np.exp(rows)),
        "flags": lambda rows: 1.0 * (rows > 0),
    }
    coarse = {name: partial(laws.coarse, rounding=each) for name, each in roundings.items()}
    shifts = {
        "1.2σ, 40 subjects × 8 rows": laws.shifted(partial(laws.subjects, count=40, size=8), 1.2),
        "1σ, AR(1) with 0.9, 1000 rows": laws.shifted(laws.serial, 1.0),
        "0.4σ, 200 independent rows": laws.shifted(laws.independent, 0.4),
        "0.5σ, 30 subjects in both samples": laws.shifted(laws.shared_subjects, 0.5),
        "0.4σ, a biased sample with its weights": laws.shifted(laws.biased, 0.4),
    }
    rare = {"six 3% flags, 1000 and 20": partial(laws.independent, n=1000, m=20, rows=laws.flags)}
    grouped = {
        "20 subjects × 10 rows": laws.subjects,
        "40 subjects × 8 rows": partial(laws.subjects, count=40, size=8),
        "20 subjects × 10 rows, 90% of the variance between them": partial(
            laws.subjects, between=0.9
        ),
        "100 subjects × 5 rows": partial(laws.subjects, count=100, size=5),
        "AR(1) with 0.9, 1000 rows": laws.serial,
    }
    others = {
        name: (listed | further)[name]
        for name in listed | further
        if any(word in name for word in ("Parkinson", "bike", "uneven", "twice", "biased"))
    }
    bare = {
        "20 subjects × 10 rows, side by side": laws.subjects,
        "AR(1) with 0.9, 500 rows": partial(laws.serial, n=500),
        "AR(1) with 0.3, 200 rows": partial(laws.serial, n=200, rho=0.3),
        "volatility that lingers": laws.volatile,
        "three lasting states": laws.switching,
    }
    bare = {name: laws.undeclared(law) for name, law in bare.items()}
    undeclared = bare | {
        "20 subjects, as P0, P1, …": laws.undeclared(laws.subjects, "who", "P{}".format),
        "uneven subjects, as 0, 1, …": laws.undeclared(laws.uneven_subjects, "g"),
        "patient_id, half in both": laws.undeclared(
            partial(laws.shared_subjects, kept=15), "patient_id"
        ),
        "AR(1) with 0.98 under as much noise": laws.noisy_series,
        "two series over the same hours": laws.same_hours,
        "two arms over the same 14 days": laws.same_days,
        "one series, split at random": laws.split_series,
    }
    return {
        "level": (tests, listed),
        "further": (tests, further),
        "unseen": (tests, unseen),
        "independent": (tests, coarse),
        "power": ({"fit": fit_differs}, shifts),
        "flags": ({m: partial(fit_differs, method=m) for m in ("ulsif", "rulsif", "auto")}, rare),
        "outliers": ({"clean candidates flagged": flagged}, grouped | others),
        "undeclared": ({"test": rejects}, undeclared),
        "undeclared-pairs": ({"independence": finds_dependence}, bare),
        "mistaken": ({"taken as dependent": is_inferred}, plain),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", nargs="+", choices=list(parts(None)), help="default: all")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--match", default="", help="only the cases with this in their names")
    args = parser.parse_args()
    low, high = np.array(binom.interval(0.95, args.runs, LEVEL)) / args.runs
    print(f"An exact test falls between {low:.3f} and {high:.3f} in 95% of such sets of runs.")
    seeds = range(args.first_seed, args.first_seed + args.runs)
    for part in args.part or parts(None):
        measures, cases = parts(args.data)[part]
        print(f"\n| {part} | {' | '.join(measures)} |\n|---|{'---|' * len(measures)}")
        for name in (name for name in cases if args.match in name):
            run = partial(one_run, cases[name], list(measures.values()))
            means = np.mean(Parallel(n_jobs=-1)(map(delayed(run), seeds)), axis=0)
            print(f"| {name} | {' | '.join(f'{mean:.3f}' for mean in means)} |", flush=True)


if __name__ == "__main__":
    main()
