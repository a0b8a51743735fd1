"""KL divergences past what a held-out bound can show, by `auto` and `telescoping`.

python tests/benchmarks/large_divergences.py [--seeds 5] [--methods telescoping auto]
"""

import argparse
import warnings
from itertools import product

import numpy as np
from joblib import Parallel, delayed

import fdiv

ROWS = 3000


def shifted(kl, rng):
    a, b = rng.standard_normal((2, ROWS, 10))
    return a + np.sqrt(kl / 5), b


def correlated(kl, rng):
    (a, b), rest = rng.standard_normal((2, ROWS, 20)), np.exp(-kl / 5)
    a[:, 10:] = np.sqrt(1 - rest) * a[:, :10] + np.sqrt(rest) * a[:, 10:]
    return a, b


def curved(kl, rng):
    """Three columns follow the sine of three others, which no map of each column makes normal."""
    a, b = rng.standard_normal((2, ROWS, 6))
    noise = np.array([np.exp(-kl / 3)])
    for _ in range(20):  # each pair's KL is ½ (E sin² + noise² - 1) - ln noise
        noise = np.exp(((1 - np.exp(-8)) / 2 + noise**2 - 1) / 2 - kl / 3)
    a[:, 3:] = np.sin(2 * a[:, :3]) + noise * a[:, 3:]
    return a, b


def heavy(kl, rng):
    """Ten Laplace columns, each shifted by s, which has a KL of s - 1 + exp(-s)."""
    (a, b), shift = rng.laplace(size=(2, ROWS, 10)), 1.0
    for _ in range(50):
        shift = kl / 10 + 1 - np.exp(-shift)
    return a + shift, b


MAPS = {
    "none": np.asarray,
    "x + x³": lambda x: x + x**3,
    "exp": np.exp,
    "arctan": np.arctan,
}
CASES = [*product((shifted, correlated), MAPS), (curved, "none"), (heavy, "none")]


def estimates(law, name, kl, method, seed):
    warnings.simplefilter("ignore")
    samples = map(MAPS[name], law(kl, np.random.default_rng([seed, 14])))
    config = {"preset": method, "divergence": "kl"}
    result = fdiv.fit(*samples, config, seed=seed, n_jobs=1).result
    return float(result["divergence"]), float(result["divergence_uncapped"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["telescoping"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for method in args.methods:
        print(f"\n| `{method}` | map | KL 10: capped | uncapped | KL 20: capped | uncapped |")
        print("|---" * 6 + "|")
        for law, name in CASES:
            runs = (delayed(estimates)(law, name, kl, method, s) for kl in (10, 20) for s in seeds)
            means = np.reshape(Parallel(-1)(runs), (2, -1, 2)).mean(axis=1).ravel()
            print(
                f"| {law.__name__} | {name} | {' | '.join(f'{m:.1f}' for m in means)} |", flush=True
            )


if __name__ == "__main__":
    main()
