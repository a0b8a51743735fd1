"""Mutual information on strong, curved, heavy-tailed and rare dependence, beside three peers.

    python tests/benchmarks/information.py main|tuned|held-out [--repeats N] [--rows N]

The defaults were chosen on the `main` and `tuned` laws with seeds below 200; the figures here use
seeds from 1000.
"""

import argparse
import time
import warnings

import numpy as np
from information_laws import HELD_OUT, MAIN, TUNED
from printing import header, row
from scipy.linalg import subspace_angles
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import digamma, ndtri
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

import fdiv

FIRST_SEED = 1000
NEIGHBOURS = 5
LAWS = {"main": MAIN, "tuned": TUNED, "held-out": HELD_OUT}


def numbers(values):
    """The peers get text as codes, and the better of standardised columns and normal scores."""
    values = np.unique(values, return_inverse=True)[1] if values.dtype.kind == "U" else values
    values = values.reshape(len(values), -1)
    scores = ndtri(rankdata(values, axis=0) / (len(values) + 1))
    return (values - values.mean(axis=0)) / values.std(axis=0), scores


def by_distances(x, y, at):
    """`neighbours` for the rows `at`, which have no ties."""
    apart = [cdist(side[at], side, "chebyshev") for side in (x, y)]
    radius = np.partition(np.maximum(*apart), NEIGHBOURS)[:, [NEIGHBOURS]]
    counts = sum(digamma(np.sum(each < radius, axis=1)) for each in apart)
    return np.mean(digamma(NEIGHBOURS) + digamma(len(x)) - counts)


def neighbours(x, y):
    """Kraskov, Stögbauer and Grassberger's estimate, with Gao and others' rule for ties."""
    both = np.hstack([x, y])
    if both.shape[1] > 12:  # too many for a tree to help
        return np.mean([by_distances(x, y, at) for at in np.array_split(np.arange(len(x)), 40)])
    radius = KDTree(both).query(both, [NEIGHBOURS + 1], p=np.inf, workers=-1)[0][:, 0]
    inside = np.nextafter(radius, 0)

    def count(rows):
        return KDTree(rows).query_ball_point(rows, inside, np.inf, workers=-1, return_length=True)

    near = np.where(radius > 0, NEIGHBOURS, count(both))
    return np.mean(digamma(near) + digamma(len(x)) - digamma(count(x)) - digamma(count(y)))


def canonical(x, y):
    """The information of the normal law with these canonical correlations."""
    sines = np.sin(subspace_angles(x - x.mean(axis=0), y - y.mean(axis=0)))
    return -np.log(np.maximum(sines, 1e-8)).sum()


@threadpool_limits.wrap(1, "openmp")  # its threads stall when a core is busy
def classifier(x, y):
    """The mean log odds of boosted trees, observed against shuffled pairs, on half of the rows."""
    half = len(x) // 2
    observed, shuffled = np.hstack([x, y]), np.hstack([x, np.roll(y, 1, axis=0)])
    model = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    model.fit(np.vstack([observed[:half], shuffled[:half]]), np.repeat([1, 0], half))
    return model.decision_function(observed[half:]).mean()


def trial(draw, seed, rows, method):
    """fdiv's nats and seconds, then each peer's nats on both scales."""
    x, y = draw(np.random.default_rng(seed), rows)
    start = time.perf_counter()
    own = float(fdiv.mutual_information(x, y, method=method, permutations=0)["mutual_information"])
    seconds, scales = time.perf_counter() - start, list(zip(numbers(x), numbers(y), strict=True))
    peers = [[peer(*each) for each in scales] for peer in (neighbours, canonical)]
    return [[own, seconds], *peers, [classifier(*scales[0])] * 2]


def summary(trials, truth):
    (own, seconds), *peers = np.mean(trials, axis=0)
    worst = max(np.array(trials)[:, 0, 0], key=lambda v: abs(v - truth))
    nearest = [min(each, key=lambda v: abs(v - truth)) for each in peers]
    digits = 4 if 0 < truth < 0.1 else 2
    return *(f"{v:z.{digits}f}" for v in (truth, own, worst, *nearest)), f"{seconds:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("laws", choices=LAWS)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--only", nargs="+", default=[""], help="the laws with this in their name")
    parser.add_argument("--method", default="lsmi")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "the squared-loss information")
    header("law", "truth", "fdiv mean", "fdiv worst", "k-NN", "CCA", "trees", "fdiv seconds")
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.repeats)
    for name, (draw, truth) in LAWS[arguments.laws].items():
        if any(text in name for text in arguments.only):
            trials = [trial(draw, seed, arguments.rows, arguments.method) for seed in seeds]
            row(name, *summary(trials, truth))
