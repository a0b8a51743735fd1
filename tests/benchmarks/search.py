"""How near `auto` comes to the true subspace's error, where samples differ in shape.

python tests/benchmarks/search.py [--parts targets tuned-on held-out] [--seeds 5]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import shapes
import strong_peers
from joblib import Parallel, delayed

import fdiv
from fdiv.contracts import Samples
from fdiv_builtin.pursuit import refine
from fdiv_builtin.pursuit.additive import fit_additive
from fdiv_builtin.pursuit.starts import Starts


def in_subspace(case, basis, seed):
    config = {"model": "adaptive", "selector": {"name": "kfold", "folds": 2}}
    fit = fdiv.fit(*(side @ basis.T for side in case[:2]), config, seed=seed, n_jobs=1)
    return fit.ratio(case.fresh @ basis.T).values


def refined_truth(case):
    """Where the likelihood leads from the true directions: a search that cannot get lost."""
    starts = Starts(Samples(*case[:2]), 1)
    model = fit_additive(starts.rows, starts.labels, case.basis * starts.scale)
    model, _ = refine.refine(starts.rows, starts.labels, model, refine.dense, 4)
    return model.directions / starts.scale


def measured(draw, seed):
    warnings.simplefilter("ignore")
    case, start = draw(seed), time.process_time()
    fit = fdiv.fit(*case[:2], seed=seed, n_jobs=1)
    seconds = time.process_time() - start
    *frames, fresh = (pd.DataFrame(rows).add_prefix("x") for rows in case[:3])
    ratios = (
        1.0,
        np.exp(strong_peers.trees(*frames, seed, n_jobs=1)(fresh)),
        in_subspace(case, case.basis, seed),
        in_subspace(case, refined_truth(case), seed),
        fit.ratio(case.fresh).values,
    )
    return *(np.mean((ratio - case.ratio) ** 2) / 2 for ratio in ratios), seconds


def main():
    parts = {"targets": shapes.TARGETS, "tuned-on": shapes.TUNED_ON, "held-out": shapes.HELD_OUT}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="unused: the problems are generated")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    for part in args.parts:
        print(
            "\n| case | constant | LightGBM | true subspace | refined truth | `auto` | worst | s |"
        )
        print("|---" * 8 + "|")
        for name, draw in parts[part].items():
            runs = np.array(Parallel(-1)(delayed(measured)(draw, s) for s in range(args.seeds)))
            *errors, seconds = runs.mean(axis=0)
            cells = " | ".join(f"{error:.4f}" for error in (*errors, runs[:, -2].max()))
            print(f"| {name} | {cells} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
