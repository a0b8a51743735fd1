"""Peak memory and time of the tasks on two Dask arrays of 10 columns, each in a fresh process.

python tests/benchmarks/all_rows.py [--rows 3000000 12000000] [--tasks verdict test weights]
"""

import argparse
import resource
import subprocess
import sys
import time

import dask.array as da
import numpy as np

import fdiv


def arrays(n_rows, shift, n_shifted):
    """The first `n_shifted` columns differ by `shift` standard deviations."""
    rng = da.random.default_rng(0)
    a, b = (rng.standard_normal((n_rows, 10), chunks=(250_000, 10)) for _ in range(2))
    return a + shift * (np.arange(10) < n_shifted), b


def verdict(a, b):
    return f"p = {fdiv.fit(a, b).result['p_value'].item():.3f}"


def test(a, b):
    return f"p = {fdiv.two_sample_test(a, b)['p_value'].item():.3f}"


def explain(a, b):
    return "; ".join(fdiv.explain(a, b)["text"].values[:1])


def weights(a, b):
    found = fdiv.importance_weights(b, a)
    before, after = (abs(found[f"balance_{when}"]).max().item() for when in ("before", "after"))
    return f"mean {float(found['weight'].mean()):.6f}; largest gap {before:.4f} to {after:.4f}"


def outliers(a, b):
    found = fdiv.outlier_scores(b, a)
    return f"{float((found['score'] > found['threshold']).mean()):.2%} above the threshold"


TASKS = {task.__name__: task for task in (verdict, test, explain, weights, outliers)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[3_000_000, 12_000_000])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["verdict", "test", "weights"])
    parser.add_argument("--shift", type=float, default=0.002)
    parser.add_argument("--shifted", type=int, default=1, help="the number of columns")
    args = parser.parse_args()
    if len(args.rows) * len(args.tasks) > 1:
        for task in args.tasks:
            for n_rows in args.rows:
                own = ["--tasks", task, "--rows", str(n_rows)]
                subprocess.run([sys.executable, __file__, *sys.argv[1:], *own], check=True)
        return
    (task,), (n_rows,), start = args.tasks, args.rows, time.process_time()
    answer = TASKS[task](*arrays(n_rows, args.shift, args.shifted))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    taken = time.process_time() - start
    print(f"| {task} | {n_rows:,} | {peak:.2f} GB | {taken:.0f} s | {answer} |")


if __name__ == "__main__":
    main()
