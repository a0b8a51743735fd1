"""Which rows to label: the excess error of a linear fit, as a share of that from random rows.

Run: python tests/benchmarks/active_learning.py DATA [--part tuned|held-out|real] [--seeds 3]

The excess error is the mean squared gap, over the pool, from the best linear fit of the whole pool.
On generated pools its mean over the noise is exact. What the model misses has a variance of 0, 0.05
(slight) or 1 (strong) times the noise's.
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from printing import header, row

import fdiv

MISFITS = {"none": 0.0, "slight": 0.05, "strong": 1.0}
RANDOM_DRAWS = 30
# Each part has its laws, its (columns, n, pool size), and the curves that the model misses.
TUNED = (
    {
        "Gaussian": lambda rng, shape: rng.standard_normal(shape),
        "uniform": lambda rng, shape: rng.uniform(-1, 1, shape),
        "exponential": lambda rng, shape: rng.exponential(size=shape),
        "Student, 4": lambda rng, shape: rng.standard_t(4, shape),
    },
    [(1, 10, 1000), (1, 100, 1000), (5, 15, 1000), (5, 60, 2000), (5, 300, 1000), (20, 200, 2000)],
    [
        lambda z: z[:, 0] ** 2,
        lambda z: z[:, 0] ** 3,
        lambda z: z[:, 0] * z[:, -1],
        lambda z: np.sin(2 * z[:, -1]),
        lambda z: np.square(z).sum(axis=1),
    ],
)
HELD_OUT = (
    {
        "correlated": lambda rng, shape: rng.standard_normal(shape).cumsum(axis=1),
        "two clumps": lambda rng, shape: rng.normal(
            3.0 * (rng.random((shape[0], 1)) < 0.2), 1, shape
        ),
        "log-normal": lambda rng, shape: rng.lognormal(0, 0.7, shape),
        "Laplace": lambda rng, shape: rng.laplace(size=shape),
        "beta": lambda rng, shape: rng.beta(2, 3, shape),
    },
    [(2, 6, 500), (3, 40, 3000), (10, 25, 1000), (10, 100, 5000), (8, 200, 500), (20, 50, 1000)],
    [
        lambda z: np.tanh(2 * z.sum(axis=1) / np.sqrt(z.shape[1])),
        lambda z: (z[:, 0] > 0.5) * 1.0,
        lambda z: np.exp(z[:, -1].clip(max=4) / 2),
        lambda z: np.exp(-np.square(z[:, :3]).sum(axis=1) / 2),
        lambda z: z.max(axis=1),
        lambda z: np.log1p(np.square(z)).sum(axis=1),
    ],
)


def orthonormal(x):
    left, values, _ = np.linalg.svd(np.column_stack([np.ones(len(x)), x]), full_matrices=False)
    return left[:, values > 1e-10 * values[0]] * np.sqrt(len(x))


def random_rows(x, basis, n, rng):
    return rng.choice(len(x), n, replace=False), np.ones(n)


def by_leverage(x, basis, n, rng, power=1.0):
    sizes = np.square(basis).sum(axis=1) ** power
    rows = rng.choice(len(x), n, replace=False, p=sizes / sizes.sum())
    return rows, 1 / sizes[rows]


def published(x, basis, n, rng):
    """Sugiyama and Nakajima's method: one draw for each λ, and the least variance."""
    draws = [by_leverage(x, basis, n, rng, power) for power in np.linspace(0, 1, 11)]
    return min(draws, key=lambda draw: np.square(learner(basis, *draw)).sum())


def greedy(x, basis, n, rng, is_a=True):
    moves, rows = basis * 1e3, []
    for _ in range(n):
        leverage = np.sum(moves * basis, axis=1)
        gains = np.square(moves).sum(axis=1) / (1 + leverage) if is_a else leverage.copy()
        gains[rows] = -1
        rows.append(best := gains.argmax())
        moves = moves - np.outer(moves @ basis[best], moves[best]) / (1 + leverage[best])
    return np.array(rows), np.ones(n)


def ours(x, basis, n, rng):
    result = fdiv.choose_rows(x, n, seed=int(rng.integers(1000)))
    return result["position"].to_numpy(), result["weight"].to_numpy()


METHODS = {
    "leverage": by_leverage,
    "the paper's": published,
    "D-optimal": lambda *given: greedy(*given, is_a=False),
    "A-optimal": greedy,
    "fdiv": ours,
}


def learner(basis, rows, weights):
    """The matrix that takes the labels to the coefficients."""
    return np.linalg.pinv(basis[rows] * np.sqrt(weights)[:, None]) * np.sqrt(weights)


def errors(x, outcomes, n, rng, methods=METHODS):
    """For random rows and each method: the variance, and the mean squared bias."""
    basis = orthonormal(pd.get_dummies(pd.DataFrame(x)).to_numpy(float))
    missed = outcomes - basis @ (basis.T @ outcomes) / len(basis)
    missed /= missed.std(axis=0)

    def of(method):
        rows, weights = method(x, basis, n, rng)
        matrix = learner(basis, rows, weights)
        return np.square(matrix).sum(), np.square(matrix @ missed[rows]).sum(axis=0).mean()

    chance = np.mean([of(random_rows) for _ in range(RANDOM_DRAWS)], axis=0)
    return np.array([chance, *map(of, methods.values())])


def generated(laws, sizes, curves, seeds, methods=METHODS):
    """Shares of the random rows' error, of shape (laws, sizes, misfits, methods)."""
    found = []
    for k, (law, (d, n, size)) in enumerate(itertools.product(laws.values(), sizes)):
        total = 0
        for seed in range(seeds):
            x = law(rng := np.random.default_rng([k, seed]), (size, d))
            z = (x - x.mean(axis=0)) / x.std(axis=0)
            total += errors(x, np.column_stack([curve(z) for curve in curves]), n, rng, methods)
        each = np.array([total @ [1, misfit] for misfit in MISFITS.values()])
        found.append(each[:, 1:] / each[:, :1])
    return np.reshape(found, (len(laws), len(sizes), len(MISFITS), -1))


def report(part, case, seeds):
    shares = generated(*case, seeds)
    header(f"{part}: misfit", *METHODS)
    for name, own in zip(MISFITS, np.moveaxis(shares, 2, 0), strict=True):
        cells = zip(np.median(own, axis=(0, 1)), own.max(axis=(0, 1)), strict=True)
        row(name, *(f"{median:.2f} ({worst:.2f})" for median, worst in cells))
    header("fdiv, slight misfit: columns, n, pool", *case[0])
    for size, own in zip(case[1], shares[:, :, 1, -1].T, strict=True):
        row(", ".join(map(str, size)), *(f"{share:.2f}" for share in own))


def tables(data):
    wine = pd.read_csv(data / "shift/winequality-white.csv", sep=";")
    yield "white wine", wine.drop(columns="quality"), wine["quality"]
    abalone = pd.read_csv(data / "shift/abalone.data", header=None).rename(columns=str)
    yield "abalone", abalone.drop(columns="8"), abalone["8"]
    bikes = pd.read_csv(data / "shift/bike_hour.csv")
    yield "bikes", bikes[["hr", "workingday", "yr", "temp", "hum", "windspeed"]], bikes["cnt"]
    voice = pd.read_csv(data / "shift/parkinsons_updrs.data")
    yield "Parkinsons", voice.iloc[:, 6:], voice["total_UPDRS"]
    stones = pd.read_csv(data / "mixed/diamonds.csv.gz")
    yield "diamonds, log price", stones.drop(columns="price"), np.log(stones["price"])


def real(data, seeds):
    header("real, pools of 2000", "n", *METHODS)
    for (name, x, y), n in itertools.product(tables(data), (50, 200)):
        total = 0
        for seed in range(8 * seeds):
            at = (rng := np.random.default_rng(seed)).choice(len(x), 2000, replace=False)
            total += errors(x.iloc[at], y.to_numpy(float)[at, None], n, rng)[:, 1]
        row(name, n, *(f"{share:.2f}" for share in total[1:] / total[0]))


def speed():
    header("pool", "columns", "n", "CPU seconds")
    for size, d, n in [(2000, 10, 100), (1_000_000, 20, 1000), (5000, 200, 500)]:
        x, start = np.random.default_rng(0).standard_normal((size, d)), time.process_time()
        fdiv.choose_rows(x, n)
        row(size, d, n, f"{time.process_time() - start:.1f}")


def main():
    parts = {
        "tuned": lambda: report("tuned", TUNED, args.seeds),
        "held-out": lambda: report("held-out", HELD_OUT, args.seeds),
        "real": lambda: real(args.data, args.seeds),
        "speed": speed,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=parts, help="default: all")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    for part in [args.part] if args.part else parts:
        parts[part]()


if __name__ == "__main__":
    main()
