"""Permutation tests whose cost does not grow with the rows times the permutations.

Every step treats the observed labelling as one of the permuted ones, which is all that a valid
p-value needs.

A ratio that was fitted on the seen rows cannot be refitted so often. It joins by the conditional
error principle: given the seen rows' labels, the test has some chance left of a false alarm, and
any test of the unseen rows may spend that chance. So the level is the same whether or not the
ratio joins, and the seen rows may decide that it does.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from fdiv.contracts import FloatArray, PairSampling, Rows, Sampling, Scores
from fdiv.inference.statistics import Statistics
from fdiv.parallel import thread_map
from fdiv.rows.relabelling import Null, relabelling
from fdiv.support.progress import progress_bar

_PILOT_ROWS = 2000  # the features are learnt from these; more would change them little
_BLOCK_LABELLINGS = 125  # one thread's share at a time: eight of them make the default
_LEVELS = 32  # of a score; rounding this fine costs a thousandth of its variance
# Of the chance that is left. A ratio joins only if it did well on the seen rows, and then it is
# as likely to be the best statistic as all the others together.
_RATIO_SHARE = 0.5
_TIE = 1e-4  # labellings that tie exactly may differ by the rounding of single-precision sums


def tail_share(values: FloatArray, among: FloatArray) -> FloatArray:
    """The share of `among` that is at least as large as each value, ties included."""
    below = np.sort(among).searchsorted(values - _TIE * (np.abs(values) + _TIE))
    return np.asarray((len(among) - below) / len(among))


def _p_value(values: FloatArray) -> float:
    """That of the first among them all."""
    return float(tail_share(values[:1], values)[0])


def _evidence(values: FloatArray, null: FloatArray) -> FloatArray:
    """About -log p for each labelling. An exponential tail orders those too rare to count."""
    middle, top = np.quantile(null, [0.5, 0.99])
    excess = np.maximum(values - top, 0.0) / (top - middle if top > middle else 1.0)
    return np.asarray(math.log(50) * excess - np.log(np.maximum(tail_share(values, null), 0.01)))


def _weighed(
    statistics: FloatArray, shares: dict[str, float], null: FloatArray | None = None
) -> FloatArray:
    """The log of share / p, shape (statistics, labellings), among themselves or the `null`'s.

    Their sum is the test's statistic: any one strong statistic decides, and weak ones add up.
    """
    each = zip(statistics.T, (statistics if null is None else null).T, shares.values(), strict=True)
    return np.array([_evidence(values, among) + math.log(share) for values, among, share in each])


def stand_in(refitted: FloatArray, ratio: FloatArray, rng: np.random.Generator) -> int:
    """The labelling that ranks by `refitted` alone where the first ranks by it and `ratio`.

    If the labellings are exchangeable, so that the first's rank is uniform, the stand-in is a
    random one of them: it has the law of the first, and may take its place in any test.
    """
    shares = {"refitted": 1 - _RATIO_SHARE, "ratio": _RATIO_SHARE}
    both = logsumexp(_weighed(np.column_stack([refitted, ratio]), shares), axis=0)
    ties = Sampling(len(refitted)).order(rng)
    return int(np.lexsort((ties, refitted))[np.lexsort((ties, refitted, both)).argmin()])


class Unseen(NamedTuple):
    """The rows that a ratio was not fitted on, and its scores of them if it joins the test."""

    rows: Rows
    scores: Scores | None

    def spread_over(self, sampling: PairSampling) -> list[FloatArray]:
        """A column for each sample, with the centred scores, and 0 for the seen rows."""
        assert self.scores is not None
        weights = [side.row_weights[at] for side, at in zip(sampling, self.rows, strict=True)]
        centre = np.average(np.concatenate(self.scores), weights=np.concatenate(weights))
        columns = [np.zeros((side.n_rows, 1)) for side in sampling]
        for column, at, own in zip(columns, self.rows, self.scores, strict=True):
            column[at, 0] = own - centre
        return columns


@attrs.frozen(eq=False)
class Permutations:
    """`combined` has a value for each labelling, the observed one or its stand-in first.

    `blame` has each column's part in the statistics, which are weighted by their 1 / p.
    """

    combined: FloatArray
    part_p_values: dict[str, float]
    feature_p_values: FloatArray
    blame: FloatArray
    rows_used: tuple[int, ...]

    @property
    def p_value(self) -> float:
        return _p_value(self.combined)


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
    unseen: Unseen | None = None,
) -> Permutations:
    """Refit each of the engine's statistics in every permutation, and combine them there."""
    labels = relabelling(sampling, samples[0].shape[1], rng, unseen.rows if unseen else None)
    pilot = np.concatenate(
        [rows[at] for rows, at in zip(samples, labels.pilot, strict=True)], dtype=float
    )
    engine = Statistics(pilot[Sampling(len(pilot)).order(rng)[:_PILOT_ROWS]])
    contrasts: Any = labels.contrasts(samples, engine.features, engine.width)
    (contrast,) = contrasts(labels.observed[None])
    first, by_feature = engine.evaluate(contrast[None])
    names, loadings = list(engine.shares), engine.loadings(contrast)
    parts = np.array([name.partition(":")[0] for name in names])

    def refit(labellings: FloatArray) -> FloatArray:
        return engine.evaluate(contrasts(labellings))[0]

    def with_ratio(given_seen: Null, permuted: FloatArray, scores: list[FloatArray]) -> FloatArray:
        """The statistics that stand in for the observed ones."""
        gaps: Any = labels.contrasts(scores, lambda rows: rows.mean(axis=1), 1)
        drawn = _under_permutations(
            given_seen, lambda each: np.hstack([refit(each), gaps(each)]), permutations, rng
        )
        given = np.vstack([np.hstack([first, gaps(labels.observed[None])]), *drawn])
        weighed = _weighed(given[:, :-1], engine.shares, permuted)
        return np.asarray(given[stand_in(logsumexp(weighed, axis=0), given[:, -1], rng), :-1])

    def judged(null: Null, given_seen: Null) -> Permutations:
        permuted = np.vstack(_under_permutations(null, refit, permutations, rng))
        statistics = np.vstack([first, permuted])
        weighed = deciding = _weighed(statistics, engine.shares)
        if unseen and unseen.scores:
            instead = with_ratio(given_seen, permuted, unseen.spread_over(sampling))
            deciding = _weighed(np.vstack([instead, permuted]), engine.shares)
        by_part = {str(part): logsumexp(weighed[parts == part], axis=0) for part in parts}
        columns = statistics[:, names.index("columns")]
        stands_out = np.maximum(by_feature[0] - np.median(columns[1:]), 0.0)
        alone = {name: _p_value(own) for name, own in zip(names, statistics.T, strict=True)}
        blamed = (loadings | {"columns": stands_out}).items()
        return Permutations(
            combined=np.asarray(logsumexp(deciding, axis=0)),
            part_p_values={part: _p_value(own) for part, own in by_part.items()},
            # The largest over the columns is the null of each, which adjusts for their number.
            feature_p_values=tail_share(by_feature[0], columns),
            blame=np.sum([own / (own.sum() or 1.0) / alone[name] for name, own in blamed], axis=0),
            rows_used=labels.rows_used,
        )

    each = list(map(judged, labels.nulls, labels.nulls_given_seen))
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
