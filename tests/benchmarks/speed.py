"""Wall-clock times beside densratio's, and growth with rows and features. Prints Markdown tables.

python tests/benchmarks/speed.py
"""

import argparse
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import psutil
from densratio import densratio
from natural_pairs import interactions

import fdiv
from fdiv import problems
from fdiv.parallel import thread_map, threads

GRID = np.logspace(-3, 1, 9)  # densratio's default, for both σ and λ
FIXED = {"preset": "ulsif", "model": {"sigma": 2.0, "regularization": 0.1}}


def seconds(*works, rounds):
    """Each work's median time. They take turns, so that a machine's slow spells hit them alike.

    In each turn a work repeats for a quarter of a second. Imports are paid before any timing.
    """
    times = [[] for _ in works]
    for _ in range(rounds):
        for work, own in zip(works, times, strict=True):
            until = time.perf_counter() + 0.25
            while (start := time.perf_counter()) < until:
                work()
                own.append(time.perf_counter() - start)
    return [float(np.median(own)) for own in times]


def draw(n_rows, n_features=10):
    problem = problems.make("overlapped", n_features, n_rows)
    return problem.numerator, problem.denominator


def against(n_rows, methods, peer_options, rounds):
    a, b = draw(n_rows)
    works = [lambda: densratio(a, b, verbose=False, **peer_options)]
    for method in methods.values():
        works.append(lambda method=method: fdiv.fit(a, b, method))
        works.append(lambda method=method: fdiv.fit(a, b, method).result)
    peer, *ours = seconds(*works, rounds=rounds)
    for label, fit, full in zip(methods, ours[::2], ours[1::2], strict=True):
        cells = f"{peer:.2f} | {fit:.3f} | {peer / fit:.1f} | {full:.3f} | {peer / full:.1f}"
        print(f"| {label} | {n_rows} | {cells} |", flush=True)


def peers():
    print("| work | rows | densratio, s | fit, s | ratio | with `.result`, s | ratio |")
    print("|---" * 7 + "|")
    grids = {
        "`ulsif`, densratio's 9 × 9 grid": {"model": {"sigma": GRID, "regularization": GRID}},
        "`ulsif`, its own 9 × 9 grid": "ulsif",
    }
    searches = {"`auto`": "auto", "`d3-lhss`, m = 1": {"preset": "d3-lhss", "n_components": 1}}
    against(1000, grids | searches, {}, 7)
    against(5000, grids, {}, 3)
    against(200_000, {"`ulsif`, fixed σ and λ": FIXED}, {"sigma": 2.0, "lambda_": 0.1}, 3)


def growth():
    print("| preset | rows | d | seconds | peak MB beyond the input |\n" + "|---" * 5 + "|")
    for method in ("rulsif", "auto"):
        for n_rows, d in ((10**5, 10), (10**6, 10), (1000, 100), (1000, 300), (1000, 1000)):
            a, b = draw(n_rows, d)
            [taken] = seconds(lambda a=a, b=b, m=method: fdiv.fit(a, b, m).result, rounds=1)
            tracemalloc.start()
            _ = fdiv.fit(a, b, method).result
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"| `{method}` | {n_rows} | {d} | {taken:.2f} | {peak:.0f} |", flush=True)


def resident():
    """The process's own peak, which counts native libraries too. It must run first."""
    a, b = (side.to_numpy() for side in interactions(10**6, np.random.default_rng(0)))
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(lambda: fdiv.fit(a, b).result)
        while wait([job], timeout=0.01).not_done:
            peak = max(peak, process.memory_info().rss)
    job.result()
    print(f"`auto` on a million rows a sample grows the process by {(peak - before) / 1e6:.0f} MB.")


def floor():
    """The floor has the fit's precision, block size and threads, and nothing but bare kernels."""
    a, b = draw(10**6)
    centers = (a[:100].T / 20).astype(np.float32)

    def bare(dtype):
        samples, right = [side.astype(dtype) for side in (a, b)], centers.astype(dtype)

        def span(job):
            side, first = job
            for start in range(first, min(first + 16384, len(a)), 4096):
                kernels = samples[side][start : start + 4096] @ right
                np.exp(kernels, out=kernels)
                _ = kernels.T @ kernels if side else np.ones(len(kernels), dtype) @ kernels

        def run():
            with threads():
                thread_map(span, [(s, first) for s in (0, 1) for first in range(0, len(a), 16384)])

        return run

    works = {
        "floor in float32": bare(np.float32),
        "floor in float64": bare(np.float64),
        "`ulsif`, fixed σ and λ": lambda: fdiv.fit(a, b, FIXED),
        "the same with `.result`": lambda: fdiv.fit(a, b, FIXED).result,
    }
    times = seconds(*works.values(), rounds=11)
    print("| work, a million rows a sample | seconds | over the float32 floor |\n|---|---|---|")
    for label, taken in zip(works, times, strict=True):
        print(f"| {label} | {taken:.3f} | {taken / times[0]:.2f} |")


def main():
    parts = {"resident": resident, "peers": peers, "growth": growth, "floor": floor}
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
