"""The two-sample test's level and power, beside two kernel tests and a classifier on the same rows.

Run: python tests/benchmarks/two_sample.py DATA [--part PART ...] [--runs 100] [--match TEXT]
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import attrs
import natural_pairs as real
import numpy as np
import pandas as pd
import two_sample_laws as laws
from joblib import Parallel, delayed
from printing import header, row
from scipy.stats import binom
from two_sample_peers import PEERS

import fdiv
from fdiv.contracts import RatioFit

LEVEL = 0.05


class Flat(RatioFit):
    def score(self, rows):
        return np.ones(len(rows))


@attrs.frozen(kw_only=True)
class NoRatio(fdiv.RatioModel):
    """Beside the `test_models`, it leaves the test only its refitted statistics."""

    def fit(self, divergence, samples, params, seed):
        return Flat()


def parts(data):
    """Each table's cases, and the number from which their random streams are counted."""
    level = {
        "normal, d = 10, 100 and 100": (100, 100, lambda rng, n: rng.standard_normal((n, 10))),
        "ties (0 to 2), d = 4, 80 and 120": (80, 120, lambda rng, n: rng.integers(0, 3, (n, 4))),
        "Cauchy, d = 5, 100 and 60": (100, 60, lambda rng, n: rng.standard_cauchy((n, 5))),
        "counts, flags, zeros, 25 and 400": (25, 400, laws.mixed),
        "t(2), d = 60, 20 and 40": (20, 40, lambda rng, n: rng.standard_t(2, (n, 60))),
    }
    smooth = {
        "scale 0.6 in one of 30 directions": laws.rotated(lambda u, rng: 0.6 * u),
        "shift 0.3 in one of 30 directions": laws.rotated(lambda u, rng: u + 0.3),
        "shift 0.4 in one of 30 t(2) columns": laws.one_heavy_column,
        "correlation 0.35 in one pair of 10 columns": laws.correlation,
        "two bumps with equal moments, d = 5": laws.rotated(
            lambda u, rng: 0.19**0.5 * u + rng.choice([-0.9, 0.9], len(u)), d=5
        ),
    }
    local = {
        "ripple, d = 2, 500": laws.ripple,
        "mixture, d = 10, 2000": laws.mixture,
        "nine blobs, d = 2, 150": partial(laws.blobs, n=150),
        "4% in a tight cluster, d = 3, 500": laws.spike,
        "white wine or its copula, 150": laws.few_of(real.wine_copula, 150, data),
    }
    ratio = {
        "stripes in one of 30 columns, 1000": laws.selected(
            lambda x: 0.7 * np.sign(np.sin(6 * x[0])), 1000, 30
        ),
        "40% rounded in one of 20 columns, 1000": laws.heaped,
        "adult, 30% of education_num shuffled, 1000": laws.shuffled_column(
            real.adult, "education_num", 1000, data, 0.3
        ),
    }
    held_out = {
        "ripple, turned": laws.turned(laws.ripple),
        "mixture, turned, 1000": laws.turned(partial(laws.mixture, n=1000)),
        "rings, d = 2, 500": laws.selected(lambda x: 0.55 * np.sin(5 * np.hypot(*x)), 500, 2),
        "a hole, d = 4, 500": laws.selected(
            lambda x: -3.0 * (np.square(x - 0.4).sum(axis=0) < 0.8), 500, 4
        ),
        "one of four modes is wider, d = 2, 500": laws.one_wide_mode,
        "a box in three of 25 columns, 1000": laws.selected(
            lambda x: 2.0 * (np.abs(x[:3] - 0.3) < 0.5).all(axis=0), 1000, 25
        ),
        "abalone or its copula, 150": laws.few_of(real.HELD_OUT["abalone, copula"], 150, data),
        "bike rentals by weather, 25": laws.few_of(real.bike_weather, 25, data),
        "taxis by night or day, 150": laws.few_of(real.taxis_night, 150, data),
        "bike rentals, half the hours shuffled, 400": laws.shuffled_column(
            real.bike_years, "hr", 400, data, 0.5
        ),
    }
    return {
        "level": (0, {name: laws.equal(*each) for name, each in level.items()}),
        "smooth": (100, smooth),
        "local": (200, local),
        "ratio": (300, ratio),
        "held-out": (400, held_out),
    }


def as_arrays(a, b):
    """For the peers: text becomes flags, and a gap the median."""
    table = pd.get_dummies(pd.concat([pd.DataFrame(a), pd.DataFrame(b)])).astype(float)
    return np.split(table.fillna(table.median()).to_numpy(), [len(a)])


def one_run(law, stream, method, peers, seed):
    """Whether each test rejects, and the CPU seconds that it took."""
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    rng = np.random.default_rng([seed, stream])
    a, b = law(rng)

    def ours(method):
        return float(fdiv.two_sample_test(a, b, method, seed=seed, n_jobs=1)["p_value"])

    refitted = fdiv.Estimator(preset="auto").test_models
    tests = [
        partial(ours, method),
        partial(ours, fdiv.Estimator(model=NoRatio(), test_models=refitted)),
    ]
    tests += [partial(PEERS[name], *as_arrays(a, b), rng) for name in peers]
    outcomes = []
    for test in tests:
        start = time.process_time()
        outcomes.append((test() <= LEVEL, time.process_time() - start))
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", nargs="+", choices=list(parts(None)), help="default: all")
    parser.add_argument("--runs", type=int, default=100, help="for each case")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--match", default="", help="only the cases with this in their names")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    peers = [] if args.no_peers else list(PEERS)
    low, high = np.array(binom.interval(0.95, args.runs, LEVEL)) / args.runs
    print(f"An exact test falls between {low:.3f} and {high:.3f} in 95% of such sets of runs.")
    seeds = range(args.first_seed, args.first_seed + args.runs)
    for part in args.part or parts(None):
        first, cases = parts(args.data)[part]
        header(part, "fdiv", "without the ratio", *peers, "seconds of each")
        for stream, (name, law) in enumerate(cases.items(), first):
            if args.match in name:
                run = delayed(partial(one_run, law, stream, args.method, peers))
                rejects, seconds = np.mean(Parallel(n_jobs=-1)(map(run, seeds)), axis=0).T
                times = ", ".join(f"{each:.2f}" for each in seconds)
                row(name, *(f"{share:.2f}" for share in rejects), times)


if __name__ == "__main__":
    main()
