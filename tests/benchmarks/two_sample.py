"""The two-sample test's level and power, beside a permutation test of the MMD on the same rows.

Run: python tests/benchmarks/two_sample.py [--part level|power] [--null-runs 500] [--runs 50]
"""

import argparse
import time
import warnings

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import binom

import fdiv
from fdiv.search import random_basis

LEVEL = 0.05


def mmd_p_value(a, b, rng, permutations=999):
    """Gretton's test: a Gaussian kernel whose width is the median distance, after scaling."""
    rows = np.concatenate([a, b])
    distances = pdist(rows / np.maximum(rows.std(axis=0), 1e-12), "sqeuclidean")
    kernel = np.exp(-squareform(distances) / (2 * np.median(distances[distances > 0])))
    signs = np.repeat([1 / len(a), -1 / len(b)], [len(a), len(b)])
    signs = np.vstack([signs, rng.permuted(np.tile(signs, (permutations, 1)), axis=1)])
    statistics = ((signs @ kernel) * signs).sum(axis=1)
    return np.mean(statistics >= statistics[0] - 1e-12)


def mixed(rng, n):
    counts, flags = rng.poisson(1.0, (n, 2)), rng.random((n, 2)) < [0.5, 0.05]
    return np.column_stack([counts, flags, rng.lognormal(size=n) * (rng.random(n) < 0.3)])


NULLS = {
    "normal, d = 10, 100 and 100": (100, 100, lambda rng, n: rng.standard_normal((n, 10))),
    "ties (0 to 2), d = 4, 80 and 120": (80, 120, lambda rng, n: rng.integers(0, 3, (n, 4))),
    "Cauchy, d = 5, 100 and 60": (100, 60, lambda rng, n: rng.standard_cauchy((n, 5))),
    "counts, flags, zeros, 25 and 400": (25, 400, mixed),
    "t(2), d = 60, 20 and 40": (20, 40, lambda rng, n: rng.standard_t(2, (n, 60))),
}


def rotated(change, d=30):
    def draw(rng):
        a, b = rng.standard_normal((2, 500, d))
        a[:, 0] = change(a[:, 0], rng)
        rotation = random_basis(d, d, rng)
        return a @ rotation, b @ rotation

    return draw


def one_heavy_column(rng):
    a, b = rng.standard_t(2, (2, 500, 30))
    a[:, 0] += 0.4
    return a, b


def correlation(rng):
    a, b = rng.standard_normal((2, 500, 10))
    a[:, 1] = 0.35 * a[:, 0] + np.sqrt(1 - 0.35**2) * a[:, 1]
    return a, b


ALTERNATIVES = {
    "scale 0.6 in one of 30 directions": rotated(lambda u, rng: 0.6 * u),
    "shift 0.3 in one of 30 directions": rotated(lambda u, rng: u + 0.3),
    "shift 0.4 in one of 30 t(2) columns": one_heavy_column,
    "correlation 0.35 in one pair of 10 columns": correlation,
    "two bumps with equal moments, d = 5": rotated(
        lambda u, rng: 0.19**0.5 * u + rng.choice([-0.9, 0.9], len(u)), d=5
    ),
}


def run(draw, seeds, method, case):
    """Each run's rejection by fdiv and by the MMD, and the CPU seconds that each took."""
    outcomes = []
    for seed in seeds:
        rng = np.random.default_rng([seed, case])
        a, b = draw(rng)
        start = time.process_time()
        ours = float(fdiv.two_sample_test(a, b, method, seed=seed)["p_value"])
        middle = time.process_time()
        peer = mmd_p_value(a, b, rng)
        outcomes.append(
            [ours <= LEVEL, peer <= LEVEL, middle - start, time.process_time() - middle]
        )
    return np.array(outcomes)


def show(name, outcomes):
    ours, peer, our_time, peer_time = outcomes.mean(axis=0)
    cells = f"{len(outcomes)} | {ours:.3f} | {peer:.3f} | {our_time:.2f} | {peer_time:.2f}"
    print(f"| {name} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["level", "power"], help="default: both")
    parser.add_argument("--null-runs", type=int, default=500, help="over all the null cases")
    parser.add_argument("--runs", type=int, default=50, help="for each alternative")
    parser.add_argument("--cases", type=int, nargs="+", help="the alternatives' positions, from 0")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--method", default="auto")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    columns = "runs | fdiv rejects | MMD rejects | fdiv s | MMD s |\n|---|---|---|---|---|---|"

    if args.part != "power":
        print(f"| equal laws | {columns}")
        seeds, every = range(args.first_seed, args.first_seed + args.null_runs // len(NULLS)), []
        for case, (name, (n, m, law)) in enumerate(NULLS.items()):
            every.append(
                run(lambda r, n=n, m=m, law=law: (law(r, n), law(r, m)), seeds, args.method, case)
            )
            show(name, every[-1])
        show("all", total := np.vstack(every))
        low, high = np.array(binom.interval(0.95, len(total), LEVEL)) / len(total)
        print(f"\nAn exact test falls between {low:.3f} and {high:.3f} in 95% of such runs.\n")
    if args.part != "level":
        print(f"| difference, 500 rows a sample | {columns}")
        seeds = range(args.first_seed, args.first_seed + args.runs)
        for case, (name, draw) in enumerate(ALTERNATIVES.items()):
            if args.cases is None or case in args.cases:
                show(name, run(draw, seeds, args.method, 100 + case))


if __name__ == "__main__":
    main()
