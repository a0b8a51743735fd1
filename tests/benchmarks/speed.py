"""Wall-clock times beside densratio's, and growth with rows and features. Prints Markdown tables.

python tests/benchmarks/speed.py
"""

import argparse
import time
import tracemalloc

import numpy as np
from densratio import densratio

import fdiv
from fdiv import problems
from fdiv.parallel import thread_map, threads

GRID = np.logspace(-3, 1, 9)  # densratio's default, for both σ and λ
FIXED = {"preset": "ulsif", "model": {"sigma": 2.0, "regularization": 0.1}}


def seconds(work, repeats):
    """The median time of `work`. Imports and first-call costs are paid before any timing."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def draw(n_rows, n_features=10):
    problem = problems.make("overlapped", n_features, n_rows)
    return problem.numerator, problem.denominator


def against(label, n_rows, method, peer_options, repeats):
    a, b = draw(n_rows)
    peer = seconds(lambda: densratio(a, b, verbose=False, **peer_options), 3)
    fit = seconds(lambda: fdiv.fit(a, b, method), repeats)
    full = seconds(lambda: fdiv.fit(a, b, method).result, repeats)
    print(
        f"| {label} | {n_rows} | {peer:.2f} | {fit:.3f} | {peer / fit:.1f} | {full:.3f} "
        f"| {peer / full:.1f} |",
        flush=True,
    )


def peers():
    print("| work | rows | densratio, s | fit, s | ratio | with `.result`, s | ratio |")
    print("|---" * 7 + "|")
    same_grid = {"preset": "ulsif", "model": {"sigma": GRID, "regularization": GRID}}
    for n_rows in (1000, 5000):
        against("`ulsif`, densratio's 9 × 9 grid", n_rows, same_grid, {}, 15)
        against("`ulsif`, its own 9 × 9 grid", n_rows, "ulsif", {}, 15)
    against("`ulsif`, fixed σ and λ", 200_000, FIXED, {"sigma": 2.0, "lambda_": 0.1}, 7)
    against("`auto`, against densratio's default", 1000, "auto", {}, 7)
    against("`d3-lhss`, m = 1 given", 1000, {"preset": "d3-lhss", "n_components": 1}, {}, 3)


def growth():
    print("| preset | rows | d | seconds | peak MB beyond the input |\n" + "|---" * 5 + "|")
    for method in ("rulsif", "auto"):
        for n_rows, d in ((10**5, 10), (10**6, 10), (1000, 100), (1000, 300), (1000, 1000)):
            a, b = draw(n_rows, d)
            taken = seconds(lambda a=a, b=b, method=method: fdiv.fit(a, b, method).result, 1)
            tracemalloc.start()
            _ = fdiv.fit(a, b, method).result
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"| `{method}` | {n_rows} | {d} | {taken:.2f} | {peak:.0f} |", flush=True)


def floor():
    """The floor has the fit's precision, block size and threads, and nothing but bare kernels."""
    a, b = draw(10**6)
    centers = (a[:100].T / 20).astype(np.float32)

    def bare(dtype):
        samples, right = [side.astype(dtype) for side in (a, b)], centers.astype(dtype)

        def span(job):
            side, first = job
            for start in range(first, min(first + 16384, len(a)), 2048):
                kernels = samples[side][start : start + 2048] @ right
                np.exp(kernels, out=kernels)
                _ = kernels.T @ kernels if side else np.ones(len(kernels), dtype) @ kernels

        def run():
            with threads():
                thread_map(span, [(s, first) for s in (0, 1) for first in range(0, len(a), 16384)])

        return seconds(run, 7)

    single, double = bare(np.float32), bare(np.float64)
    print("| work, a million rows a sample | seconds | over the float32 floor |\n|---|---|---|")
    for label, taken in (
        ("floor in float32", single),
        ("floor in float64", double),
        ("`ulsif`, fixed σ and λ", seconds(lambda: fdiv.fit(a, b, FIXED), 7)),
        ("the same with `.result`", seconds(lambda: fdiv.fit(a, b, FIXED).result, 7)),
    ):
        print(f"| {label} | {taken:.3f} | {taken / single:.2f} |")


def main():
    parts = {"peers": peers, "growth": growth, "floor": floor}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    a, b = draw(100)
    densratio(a, b, verbose=False)
    _ = fdiv.fit(a, b).result
    for name in args.parts:
        parts[name]()
        print()


if __name__ == "__main__":
    main()
