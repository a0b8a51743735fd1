"""Permutation tests whose cost does not grow with the rows times the permutations.

Every step treats the observed labelling as one of the permuted ones, which is all that a valid
p-value needs.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from fdiv.contracts import FloatArray, PairSampling, Sampling
from fdiv.parallel import thread_map
from fdiv.registry.engines import engines
from fdiv.rows.relabelling import Null, relabelling
from fdiv.support.progress import progress_bar

_PILOT_ROWS = 2000  # the features are learnt from these; more would change them little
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


def _under_permutations(
    null: Null,
    statistics: Callable[[FloatArray], FloatArray],
    permutations: int,
    rng: np.random.Generator,
) -> list[FloatArray]:
    """`statistics` of blocks of permuted labellings."""
    starts = range(0, permutations, _BLOCK_LABELLINGS)

    def permute(job: tuple[int, np.random.Generator]) -> FloatArray:
        count = min(_BLOCK_LABELLINGS, permutations - job[0])
        found = statistics(null(count, job[1]))
        bar.update(count)
        return found

    with progress_bar("Permuting", permutations) as bar:
        return thread_map(permute, zip(starts, rng.spawn(len(starts)), strict=True))


def refitted_test(
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    permutations: int,
    rng: np.random.Generator,
) -> Permutations:
    """Refit each of the engine's statistics in every permutation, and combine them there."""
    labels = relabelling(sampling, samples[0].shape[1], rng)
    pilot = np.concatenate(
        [rows[at] for rows, at in zip(samples, labels.pilot, strict=True)], dtype=float
    )
    engine = engines.two_sample_statistics(pilot[Sampling(len(pilot)).order(rng)[:_PILOT_ROWS]])
    contrasts: Any = labels.contrasts(samples, engine.features, engine.width)
    (contrast,) = contrasts(labels.observed[None])
    first, by_feature = engine.evaluate(contrast[None])

    def judged(null: Null) -> Permutations:
        permuted = _under_permutations(
            null, lambda each: engine.evaluate(contrasts(each))[0], permutations, rng
        )
        statistics = dict(zip(engine.shares, np.vstack([first, *permuted]).T, strict=True))
        # The log of a weighted sum of 1/p: any one strong statistic decides, and weak ones add up.
        evidence: dict[str, FloatArray] = {}
        for name, values in statistics.items():
            part, own = name.partition(":")[0], _evidence(values) + math.log(engine.shares[name])
            evidence[part] = np.logaddexp(evidence.get(part, -np.inf), own)
        stands_out = np.maximum(by_feature[0] - np.median(statistics["columns"][1:]), 0.0)
        return Permutations(
            combined=np.asarray(logsumexp(list(evidence.values()), axis=0)),
            part_p_values={part: float(tail_share(e[:1], e)[0]) for part, e in evidence.items()},
            # The largest over the columns is the null of each, which adjusts for their number.
            feature_p_values=tail_share(by_feature[0], statistics["columns"]),
            loadings=engine.loadings(contrast) | {"columns": stands_out},
            rows_used=labels.rows_used,
        )

    each = [judged(null) for null in labels.nulls]
    by_column = np.max([own.feature_p_values for own in each], axis=0)
    return attrs.evolve(max(each, key=lambda own: own.p_value), feature_p_values=by_column)


def score_test(
    first: FloatArray,
    second: FloatArray,
    sampling: PairSampling,
    permutations: int,
    rng: np.random.Generator,
) -> float:
    """The one-sided p-value of `first` having the higher scores.

    Independent rows' scores are rounded to a few levels, so that a permutation is one
    hypergeometric draw of how many rows of each level it gives to the first sample.
    """
    pooled = np.concatenate([first, second])
    if np.ptp(pooled) < 1e-12:
        return 1.0
    if not all(side.is_plain for side in sampling):
        labels = relabelling(sampling, 1, rng)
        gaps: Any = labels.contrasts([first[:, None], second[:, None]], lambda rows: rows[:, 0], 1)
        observed = gaps(labels.observed[None])
        drawn = (_under_permutations(null, gaps, permutations, rng) for null in labels.nulls)
        among = (np.vstack([observed, *each])[:, 0] for each in drawn)
        return max(float(tail_share(observed[0], each)[0]) for each in among)
    levels = np.rint((pooled - pooled.min()) / np.ptp(pooled) * (_LEVELS - 1)).astype(np.intp)
    counts = np.bincount(levels)
    given = rng.multivariate_hypergeometric(counts, len(first), permutations)
    as_large = np.count_nonzero(given @ np.arange(len(counts)) >= levels[: len(first)].sum())
    return float((1 + as_large) / (1 + permutations))
