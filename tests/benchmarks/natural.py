"""`auto` beside boosted trees and a network, on shifts that have many sides. Prints Markdown.

python tests/benchmarks/natural.py DATA [--parts tuned-on held-out interactions] [--seeds 5]
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import natural_pairs
import numpy as np
import strong_peers
from joblib import Parallel, delayed
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import fdiv

ROWS, FRESH = 2000, 20_000


def gain(first, second):
    """A lower bound on the Jensen-Shannon divergence, from each sample's held-out log ratios."""
    return np.log(2) - (np.logaddexp(0, -first).mean() + np.logaddexp(0, second).mean()) / 2


def drawn(pair, data, seed):
    """The two samples to fit, and the two to score."""
    rng = np.random.default_rng([seed, 12])
    sides = [side.iloc[rng.permutation(len(side))] for side in pair(data, rng)]
    cuts = [min(ROWS, 2 * len(side) // 3) for side in sides]
    return (
        [side[:cut] for side, cut in zip(sides, cuts, strict=True)],
        [side[cut : cut + FRESH] for side, cut in zip(sides, cuts, strict=True)],
    )


def ours(numerator, denominator, seed, n_jobs=None, method="auto"):
    fit = fdiv.fit(numerator, denominator, method, seed=seed, n_jobs=n_jobs)
    return lambda rows: fit.log_ratio(rows).values


def measured(methods, train, test, seed, clock=time.perf_counter):
    """Each method's gain, and the seconds that it took to fit."""
    warnings.simplefilter("ignore")
    found = []
    for method in methods:
        start = clock()
        log_ratio = method(*train, seed)
        seconds = clock() - start
        found.append((gain(*map(log_ratio, test)), seconds))
    return found


def on_one_thread(methods, train, test, seed):
    with threadpool_limits(1):
        few = [side[:100] for side in train]
        measured(methods[:-1], few, few, seed)  # pays for the imports
        return measured(methods, train, test, seed, time.process_time)


def pairs_table(pairs, args, seeds):
    """The seconds are processor time, of the first method and of LightGBM."""
    own = [partial(ours, n_jobs=1, method=name) for name in args.methods]
    methods = [*own, partial(strong_peers.trees, n_jobs=1), strong_peers.network]
    names = " | ".join(f"`{name}`" for name in args.methods)
    print(f"\n| pair | {names} | LightGBM | network | / better peer | s | LightGBM, s | ratio |")
    print("|---" * (len(methods) + 5) + "|")
    factors, times = [], []
    for name, pair in pairs.items():
        runs = (delayed(on_one_thread)(methods, *drawn(pair, args.data, s), s) for s in seeds)
        gains, seconds = np.mean(Parallel(-1)(runs), axis=0).T
        factors.append(gains[0] / gains[-2:].max())
        times.append(seconds[[0, -2]])
        cells = [f"{gain:.3f}" for gain in gains] + [f"{x:.2f}" for x in (factors[-1], *times[-1])]
        print(f"| {name} | {' | '.join(cells)} | {seconds[0] / seconds[-2]:.1f} |", flush=True)
    taken, needed = np.transpose(times)
    print(f"\nGain: geometric mean {gmean(factors):.3f}, smallest {min(factors):.2f}.")
    print(
        f"Time: geometric mean {gmean(taken / needed):.1f}, in all {sum(taken) / sum(needed):.1f}."
    )


def interactions_table(args, seeds):
    """One run at a time, since each contender has every core."""
    print("\n| rows a sample | `auto` | LightGBM | ratio | `auto`, s | LightGBM, s | ratio |")
    print("|---" * 7 + "|")
    methods, test = (
        [ours, strong_peers.trees],
        natural_pairs.interactions(FRESH, np.random.default_rng(1)),
    )
    measured(methods, test, test, 0)  # pays for the imports
    for n_rows in (2000, 20_000, 200_000):
        draws = (natural_pairs.interactions(n_rows, np.random.default_rng([s, 13])) for s in seeds)
        runs = [measured(methods, train, test, s) for train, s in zip(draws, seeds, strict=True)]
        (own, taken), (peer, needed) = np.mean(runs, axis=0)
        cells = f"{own:.3f} | {peer:.3f} | {own / peer:.2f} | {taken:.1f} | {needed:.1f}"
        print(f"| {n_rows} | {cells} | {taken / needed:.2f} |", flush=True)


def main():
    parts = {
        "tuned-on": partial(pairs_table, natural_pairs.TUNED_ON),
        "held-out": partial(pairs_table, natural_pairs.HELD_OUT),
        "interactions": interactions_table,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--methods", nargs="+", default=["auto"], help="presets")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args, range(args.first_seed, args.first_seed + args.seeds))


if __name__ == "__main__":
    main()
