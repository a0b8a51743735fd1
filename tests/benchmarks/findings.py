"""Findings: planted faults, clean pairs, rows that are new in kind, and the time.

Run: python tests/benchmarks/findings.py DATA [--part tuned|held-out|clean|novel|time] [--seeds 5]

DATA holds the folders `mixed`, `shift` and `outliers`.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from planted_faults import HELD_OUT, TUNED_ON, clean_pair, planted
from printing import header, row
from strong_peers import trees

import fdiv


def overlap(found, wanted):
    return (found & wanted).sum() / (found | wanted).sum()


def scored(data, fault, seed):
    """Whether the first finding names both columns, its overlap, the trees' best, and its text."""
    faulty, clean, rows = planted(data, fault, np.random.default_rng(seed))
    result = fdiv.explain(faulty, clean, seed=seed)
    score = trees(faulty, clean, seed)(faulty)
    peer = max(overlap(score >= cut, rows) for cut in np.quantile(score, np.linspace(0, 1, 201)))
    if not result.sizes["finding"]:
        return False, 0.0, peer, "nothing"
    first = json.loads(result.attrs["findings"])[0]
    is_named = first["column"] == fault.column and fault.by in [c["column"] for c in first["where"]]
    return is_named, overlap(result["member"].values[0], rows), peer, first["text"]


def faults(data, seeds, cases):
    header("fault", "named, with overlap ≥ 0.6", "overlap", "LightGBM's best", "first finding")
    for name, fault in cases.items():
        is_named, own, peer, texts = zip(*(scored(data, fault, s) for s in seeds), strict=True)
        passed = np.sum(np.array(is_named) & (np.array(own) >= 0.6))
        row(
            name, f"{passed} of {len(own)}", f"{np.mean(own):.2f}", f"{np.mean(peer):.2f}", texts[0]
        )


def clean(data, seeds, n_rows):
    header("clean pairs", "with a finding")
    for name in ("adult", "diamonds", "taxis", "bikes", "wine"):
        runs = range(100 * seeds.start, 100 * seeds.start + 8 * len(seeds))
        pairs = ((clean_pair(data, name, np.random.default_rng(run), n_rows), run) for run in runs)
        found = sum(fdiv.explain(*pair, seed=run).sizes["finding"] > 0 for pair, run in pairs)
        row(name, f"{found} of {len(runs)}")


def novel(data, seeds):
    """The second sample lacks one class of a table of vectors."""
    header("table", "true share", "novel_share", "of the members, truly new", "first finding")
    for name in ("pendigits", "satimage2", "pageblocks"):
        with np.load(data / f"outliers/{name}.npz") as stored:
            x, is_new = stored["x"], stored["y"].ravel() > 0
        runs = []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            usual = rng.permutation(np.flatnonzero(~is_new))
            rows = rng.permutation(
                np.r_[usual[:1400], rng.permutation(np.flatnonzero(is_new))[:70]]
            )
            result = fdiv.explain(x[rows], x[usual[1400:2900]], seed=seed)
            members = result["member"].values[:1].any(axis=0)
            right = is_new[rows][members].sum() / max(members.sum(), 1)
            runs.append([is_new[rows].mean(), result["novel_share"], right])
        row(name, *(f"{x:.3f}" for x in np.mean(runs, axis=0)), *result["text"].values[:1])


def timing(data, seeds):
    header("fault", "fit, s", "explain, s", "ratio")
    for name in ("hours × 60 in 5%", "sexes swapped in 15%", "price + 25% for one colour"):
        times = []
        for seed in seeds:
            *pair, _ = planted(data, TUNED_ON[name], np.random.default_rng(seed))
            for task in (fdiv.fit, fdiv.explain):
                start = time.perf_counter()
                task(*pair, seed=seed)
                times.append(time.perf_counter() - start)
        fit, explain = np.median(np.reshape(times, (-1, 2)), axis=0)
        row(name, f"{fit:.1f}", f"{explain:.1f}", f"{explain / fit:.2f}")


def main():
    parts = {
        "tuned": lambda data, seeds: faults(data, seeds, TUNED_ON),
        "held-out": lambda data, seeds: faults(data, seeds, HELD_OUT),
        "clean": lambda data, seeds: clean(data, seeds, args.clean_rows),
        "novel": novel,
        "time": timing,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--clean-rows", type=int, default=5000, help="in each clean sample")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    for name in [args.part] if args.part else parts:
        parts[name](args.data, range(args.first_seed, args.first_seed + args.seeds))


if __name__ == "__main__":
    main()
