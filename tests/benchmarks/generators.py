"""How much nearer a Gaussian copula comes to real rows when it is resampled by the ratio.

Run: python tests/benchmarks/generators.py DATA [--cases NAME ...] [--seeds 3]

The generator and the ratio see half the real rows. Fresh fits then compare the other half with as
many generated rows, before and after.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from natural_pairs import table_of, wine
from printing import header, row
from scipy.special import ndtr, ndtri, softmax
from strong_peers import trees

import fdiv

POOL = 100  # generated rows for each that is kept
JUDGE = {"preset": "auto", "divergence": "jensen-shannon"}
TABLES = {
    "white": lambda data: wine(data).drop(columns="quality"),
    "red": lambda data: wine(data, "red").drop(columns="quality"),
    "abalone": lambda data: table_of(data, "shift/abalone.data").iloc[:, 1:],
    "vowels": lambda data: table_of(data, "outliers/vowels.npz").drop_duplicates(),
}


def copula(real, n, rng):
    """Rows with the real columns' values and rank correlations."""
    scores = ndtri((real.rank() - 0.5) / len(real))
    levels = ndtr(rng.multivariate_normal(np.zeros(real.shape[1]), scores.corr(), n))
    values = np.take_along_axis(np.sort(real, axis=0), (levels * len(real)).astype(int), 0)
    return pd.DataFrame(values, columns=real.columns)


def run(table, seed):
    rng = np.random.default_rng(seed)
    rows = table.astype(float).sample(frac=1, random_state=rng)
    real, held = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    fake, pool = copula(real, 5 * len(real), rng), copula(real, POOL * len(held), rng)

    def divergence(logs):
        kept = pool.iloc[rng.choice(len(pool), len(held), replace=False, p=softmax(logs))]
        return float(fdiv.fit(held, kept, JUDGE, seed=seed + 1).result["divergence"])

    ours = fdiv.fit(real, fake, JUDGE, seed=seed).log_ratio(pool).values
    return list(map(divergence, (np.zeros(len(pool)), trees(real, fake, seed)(pool), ours)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=100)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    header("table", "as generated", "resampled by LightGBM", "resampled by fdiv", "its worst share")
    for name in args.cases:
        seeds = range(args.first_seed, args.first_seed + args.seeds)
        runs = np.array([run(TABLES[name](args.data), seed) for seed in seeds])
        worst = (runs[:, 2] / runs[:, 0]).max()
        row(name, *(f"{mean:.3f}" for mean in runs.mean(axis=0)), f"{worst:.2f}")


if __name__ == "__main__":
    main()
