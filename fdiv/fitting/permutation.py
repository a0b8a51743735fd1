"""Exact permutation tests whose cost does not grow with the rows times the permutations.

Every step treats the observed labelling as one of the permuted ones, which is all that a valid
p-value needs.
"""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.parallel import thread_map
from fdiv.registry.engines import PermutedStatistics, engines
from fdiv.support.progress import progress_bar

_MAX_BATCHES = 4000  # every permutation is a product with all of them
_MAX_CELLS = 5_000_000  # batches times columns
_LEAST_BATCHES = 50  # in the smaller sample, so that its permutations stay many
_PILOT_ROWS = 2000  # the features are learnt from these; more would change them little
_BLOCK_ROWS = 512  # a row has up to thousands of features
_BLOCK_LABELLINGS = 125  # one thread's share at a time: eight of them make the default
_LEVELS = 32  # of a score; rounding this fine costs a thousandth of its variance
_TIE = 1e-4  # labellings that tie exactly may differ by the rounding of single-precision sums


def tail_share(values: FloatArray, among: FloatArray) -> FloatArray:
    """The share of `among` that is at least as large as each value, ties included."""
    below = np.sort(among).searchsorted(values - _TIE * (np.abs(values) + _TIE))
    return np.asarray((len(among) - below) / len(among))


def _evidence(values: FloatArray) -> FloatArray:
    """About -log p for each labelling. An exponential tail orders those too rare to count."""
    middle, top = np.quantile(values, [0.5, 0.99])
    excess = np.maximum(values - top, 0.0) / (top - middle if top > middle else 1.0)
    return np.asarray(math.log(50) * excess - np.log(np.maximum(tail_share(values, values), 0.01)))


@attrs.frozen(eq=False)
class Permutations:
    """`combined` has a value for each labelling, the observed one first."""

    combined: FloatArray
    part_p_values: dict[str, float]
    feature_p_values: FloatArray
    loadings: dict[str, FloatArray]
    rows_used: tuple[int, ...]

    @property
    def p_value(self) -> float:
        return float(tail_share(self.combined[:1], self.combined)[0])


def _batches(sizes: list[int], n_features: int, rng: np.random.Generator) -> list[IntArray]:
    """Each sample's rows in random batches of one size, shape (batches, size).

    Under the null, batches are as exchangeable as rows, and their mean features lose nothing.
    """
    most = max(4 * _LEAST_BATCHES, min(_MAX_BATCHES, _MAX_CELLS // n_features))
    size = max(1, min(math.ceil(sum(sizes) / most), min(sizes) // _LEAST_BATCHES))
    return [Sampling(n).order(rng)[: min(n // size, most) * size].reshape(-1, size) for n in sizes]


def _mean_features(
    engine: PermutedStatistics, values: NDArray[Any], batches: IntArray
) -> NDArray[np.float32]:
    step = max(1, _BLOCK_ROWS // batches.shape[1])
    features = np.empty((len(batches), engine.width), dtype=np.float32)

    def fill(start: int) -> None:
        rows = np.asarray(values[batches[start : start + step]], dtype=float)
        features[start : start + step] = engine.features(rows)

    thread_map(fill, range(0, len(batches), step))
    return features


def refitted_test(
    samples: list[NDArray[Any]], permutations: int, rng: np.random.Generator
) -> Permutations:
    """Refit each of the engine's statistics in every permutation, and combine them there."""
    batches = _batches([len(rows) for rows in samples], samples[0].shape[1], rng)
    pairs = list(zip(samples, batches, strict=True))
    pilot = np.concatenate([rows[chosen[:, 0]] for rows, chosen in pairs], dtype=float)
    engine = engines.two_sample_statistics(pilot[Sampling(len(pilot)).order(rng)[:_PILOT_ROWS]])
    features = np.concatenate([_mean_features(engine, *pair) for pair in pairs])
    features -= features.mean(axis=0, dtype=float)

    n, m = map(len, batches)
    observed = np.repeat([1 / n, -1 / m], [n, m]) * math.sqrt(batches[0].size * m / (n + m))
    starts = range(0, permutations, _BLOCK_LABELLINGS)

    def permute(job: tuple[int, np.random.Generator]) -> FloatArray:
        count = min(_BLOCK_LABELLINGS, permutations - job[0])
        labellings = Sampling(n + m).shuffled(observed, count, job[1])
        statistics = engine.evaluate(labellings.astype(np.float32) @ features)[0]
        bar.update(count)
        return statistics

    contrast = observed.astype(np.float32) @ features
    first, by_feature = engine.evaluate(contrast[None])
    with progress_bar("Permuting", permutations) as bar:
        permuted = thread_map(permute, zip(starts, rng.spawn(len(starts)), strict=True))
    statistics = dict(zip(engine.shares, np.vstack([first, *permuted]).T, strict=True))

    # The log of a weighted sum of 1/p: any one strong statistic decides, and weak ones add up.
    evidence: dict[str, FloatArray] = {}
    for name, values in statistics.items():
        part, own = name.partition(":")[0], _evidence(values) + math.log(engine.shares[name])
        evidence[part] = np.logaddexp(evidence.get(part, -np.inf), own)
    # The largest over the columns is the null of each, which adjusts for their number.
    feature_p_values = tail_share(by_feature[0], statistics["columns"])
    stands_out = np.maximum(by_feature[0] - np.median(statistics["columns"][1:]), 0.0)
    return Permutations(
        combined=np.asarray(logsumexp(list(evidence.values()), axis=0)),
        part_p_values={part: float(tail_share(e[:1], e)[0]) for part, e in evidence.items()},
        feature_p_values=feature_p_values,
        loadings=engine.loadings(contrast) | {"columns": stands_out},
        rows_used=tuple(chosen.size for chosen in batches),
    )


def score_test(
    first: FloatArray, second: FloatArray, permutations: int, rng: np.random.Generator
) -> float:
    """The one-sided p-value of `first` having the higher scores.

    Scores are rounded to a few levels, so that a permutation is one hypergeometric draw of how
    many rows of each level it gives to the first sample.
    """
    pooled = np.concatenate([first, second])
    if np.ptp(pooled) < 1e-12:
        return 1.0
    levels = np.rint((pooled - pooled.min()) / np.ptp(pooled) * (_LEVELS - 1)).astype(np.intp)
    counts = np.bincount(levels)
    drawn = rng.multivariate_hypergeometric(counts, len(first), permutations)
    as_large = np.count_nonzero(drawn @ np.arange(len(counts)) >= levels[: len(first)].sum())
    return float((1 + as_large) / (1 + permutations))
