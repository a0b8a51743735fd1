"""Causal direction on real and generated pairs, beside peers.

Run: python tests/benchmarks/causes.py DATA [--part real|generated|verdicts|speed] [--count 100]

The columns are flipped at random. RESIT needs lingam, and is left out without it. IGCI and RECI
are a few lines each, and are written here from their formulas.
"""

import argparse
import time
import warnings
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from cause_pairs import (
    DIRECTED,
    UNDIRECTED,
    from_tables,
    generated,
    later_pairs,
    latest_pairs,
    tuebingen,
)
from printing import header, row

import fdiv

SEED = 1  # of the generated pairs, and never tuned on
RESIT_ROWS = 1000  # its test takes rows × rows
VERDICTS = [
    "x causes y", "y causes x", "both directions fit", "neither direction fits", "independent",
    "unclear",
]  # fmt: skip


def unit(values):
    return (values - values.min()) / np.ptp(values)


def igci(x, y):
    """With a uniform reference, the cause has the greater entropy."""

    def entropy(values):
        gaps = np.diff(np.unique(unit(values)))
        return np.log(gaps * len(gaps)).mean()

    return entropy(x) - entropy(y)


def reci(x, y):
    """On the unit square, a cubic predicts the effect better than the cause."""

    def error(cause, effect):
        powers = np.vander(unit(cause), 4)
        return np.var(unit(effect) - powers @ np.linalg.lstsq(powers, unit(effect), rcond=None)[0])

    return error(y, x) - error(x, y)


def resit(x, y):
    from lingam import RESIT
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import SplineTransformer, scale

    rows = np.random.default_rng(0).permutation(len(x))[:RESIT_ROWS]
    regressor = make_pipeline(SplineTransformer(10), RidgeCV(np.logspace(-4, 2, 7)))
    return 1 - 2 * RESIT(regressor).fit(scale(np.column_stack([x, y])[rows])).causal_order_[0]


METHODS = {
    "fdiv": lambda x, y: float(fdiv.causal_direction(x, y)["score"]),
    **({"RESIT": resit} if find_spec("lingam") else {}),
    "IGCI": igci,
    "RECI": reci,
}


def marks(method, pairs):
    """For each pair 1 if right, 0 if wrong and ½ if undecided."""
    flips = np.random.default_rng(0).choice([-1, 1], len(pairs))
    scores = [flip * method(*pair[:2][::flip]) for flip, pair in zip(flips, pairs, strict=True)]
    return (np.sign(scores) + 1) / 2


def accuracies(name, pairs, methods):
    found = np.array([marks(METHODS[method], pairs) for method in methods])
    weights = [pair[2] for pair in pairs]
    show(name, found, weights)
    return found, weights


def show(name, found, weights):
    row(name, len(weights), *(f"{each:.2f}" for each in np.average(found, 1, weights)))


def real(options):
    header("real pairs", "count", *options.methods)
    parts = [
        accuracies(f"Tübingen, {name}", list(tuebingen(options.data, second)), options.methods)
        for name, second in (("first part", False), ("second part", True))
    ]
    show("Tübingen, all", *map(np.hstack, zip(*parts, strict=True)))
    accuracies("from tables", list(from_tables(options.data)), options.methods)
    accuracies("from tables, held out", list(later_pairs(options.data)), options.methods)
    accuracies("from further tables", list(latest_pairs(options.data)), options.methods)


def synthetic(options):
    header("generated pairs", "count", *options.methods)
    for name, law in DIRECTED.items():
        accuracies(name, list(generated(law, options.count, SEED)), options.methods)


def verdicts(options):
    header("x is the cause, if any", *VERDICTS, "x → y rejected")
    for name, law in (DIRECTED | UNDIRECTED).items():
        results = [fdiv.causal_direction(x, y) for x, y, _ in generated(law, options.count, SEED)]
        counts = Counter(result["verdict"].item() for result in results)
        rejected = sum(result["p_value"].values[0] <= 0.05 for result in results)
        row(name, *(f"{n / options.count:.0%}" for n in [*(counts[v] for v in VERDICTS), rejected]))


def speed(options):
    header("rows", "CPU seconds", "with ties")
    for n in (1000, 1_000_000):
        pair, seconds = np.array(DIRECTED["AN"](np.random.default_rng(0), 1000)), []
        pair = np.tile(pair, n // 1000) + np.random.default_rng(1).normal(0, 0.05, (2, n))
        for each in (pair, pair, pair.round(1)):
            start = time.process_time()
            fdiv.causal_direction(*each, n_jobs=1)
            seconds.append(f"{time.process_time() - start:.1f}")
        row(n, *seconds[1:])


def main():
    parts = {"real": real, "generated": synthetic, "verdicts": verdicts, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=parts)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--count", type=int, default=100, help="generated pairs of each kind")
    options = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    for name in [options.part] if options.part else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
