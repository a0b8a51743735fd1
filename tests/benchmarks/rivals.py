"""The rival presets against uLSIF and the constant ratio: python tests/benchmarks/rivals.py

Errors are ½ E_de (r̂ - r)² on `overlapped`, as shares of the constant ratio's error.
"""

import argparse
import time
import tracemalloc

import numpy as np

import fdiv

PRESETS = ("kliep", "lsif", "kmm", "kde", "logistic", "ulsif")


def run(preset, n_features, n_rows, seed):
    """The error as a share of the constant's, and the fit's CPU seconds."""
    problem = fdiv.problems.make("overlapped", n_features, n_rows, seed=seed)
    start = time.process_time()
    fit = fdiv.fit(problem.numerator, problem.denominator, preset, seed=seed)
    seconds = time.process_time() - start
    constant = np.mean((problem.ratio(problem.fresh().denominator) - 1) ** 2) / 2
    return problem.error(fit) / constant, seconds


def accuracy(presets, n_features, seeds):
    print(f"| preset, d = {n_features} | median error | mean | worst | CPU seconds a fit |")
    print("|---|---|---|---|---|")
    for preset in presets:
        errors, seconds = np.array([run(preset, n_features, 1000, seed) for seed in seeds]).T
        figures = " | ".join(f"{f(errors):.3f}" for f in (np.median, np.mean, np.max))
        print(f"| `{preset}` | {figures} | {np.median(seconds):.2f} |", flush=True)


def large(presets, n_features, seed):
    print(f"| preset, d = {n_features} | rows | error | CPU seconds | peak MB |")
    print("|---|---|---|---|---|")
    for preset in presets:
        for sizes in ((200_000, 500), (500, 200_000)):
            tracemalloc.start()
            error, seconds = run(preset, n_features, sizes, seed)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            figures = f"{error:.3f} | {seconds:.1f} | {peak:.0f}"
            print(f"| `{preset}` | {sizes[0]:,} and {sizes[1]:,} | {figures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="unused: the problems are generated")
    parser.add_argument("--presets", nargs="+", default=PRESETS)
    parser.add_argument("--features", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--large", action="store_true", help="200,000 against 500 rows")
    args = parser.parse_args()
    run("ulsif", 2, 50, 0)  # imports are not timed
    if args.large:
        large(args.presets, args.features, args.first_seed)
    else:
        accuracy(args.presets, args.features, range(args.first_seed, args.first_seed + args.seeds))


if __name__ == "__main__":
    main()
