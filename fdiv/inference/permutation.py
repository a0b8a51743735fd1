"""Two-sample permutation tests whose cost does not grow with the rows times the permutations."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FeatureModel, FloatArray, PairSampling, Samples, Sampling
from fdiv.inference.features import FeatureSet
from fdiv.inference.resampling import Null, combined, p_value, resample, tail_share
from fdiv.rows.all_rows import AllRows
from fdiv.rows.batches import Batches, fills_batches
from fdiv.rows.relabelling import Relabelling, relabelling
from fdiv.rows.scaling import learn_scaling


@attrs.frozen(eq=False)
class Permutations:
    """`combined` has a value for each labelling, the observed one first.

    `importance` has each column's part in the statistics, which are weighted by their 1 / p.
    `row_scores(rows, side)` is each row's influence on the strongest statistic.
    """

    combined: FloatArray
    part_p_values: dict[str, float]
    feature_p_values: FloatArray | None
    importance: FloatArray
    rows_used: tuple[int, ...]
    row_scores: Callable[[NDArray[Any], int], FloatArray]

    @property
    def p_value(self) -> float:
        return p_value(self.combined)


def _statistics_under(labellings: Null, statistics: Callable[[FloatArray], Any]) -> Null:
    return lambda count, rng: statistics(labellings(count, rng))


def refitted_test(
    models: Sequence[FeatureModel],
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    permutations: int,
    rng: np.random.Generator,
    seed: int = 0,
    *,
    scale: bool = True,
    every: AllRows | None = None,
) -> Permutations | None:
    """Refit each model in every permutation, and combine them there. None if nothing varies.

    If the `samples` are a subsample of `every` row, they give only the features.
    """
    n_columns = samples[0].shape[1]
    labels: Relabelling = (
        Batches(every, rng)
        if every and fills_batches(every)
        else relabelling(sampling, n_columns, rng)
    )
    pilot = np.concatenate(
        [rows[at] for rows, at in zip(samples, labels.pilot, strict=True)], dtype=float
    )
    pilot = pilot[Sampling(len(pilot)).order(rng)[:2000]]
    scaling = learn_scaling(Samples(pilot, pilot[:0]), (), scale=scale)
    pilot = scaling(pilot)
    if not pilot.size or not (features := FeatureSet(models, pilot, seed)).width:
        return None
    n_statistics, parts = len(features.names), [name.partition(":")[0] for name in features.names]

    def means(batches: FloatArray) -> FloatArray:
        scaled = scaling(batches.reshape(-1, n_columns))
        return features.means(scaled.reshape(*batches.shape[:2], -1))

    def by_feature(values: FloatArray, fill: float) -> FloatArray:
        found = np.full(n_columns, fill)
        found[scaling.active] = values
        return found

    contrasts: Any = labels.contrasts(samples, means, features.width)
    (contrast,) = contrasts(labels.observed[None])
    alone = features.by_column(contrast[None])
    loadings = features.loadings(contrast, pilot[:200], np.random.default_rng(seed))
    step = float(np.sqrt(sum(1 / n for n in labels.rows_used)))

    def refit(labellings: FloatArray) -> FloatArray:
        """The statistics and, if the rows are grouped, each column's own after them."""
        each = contrasts(labellings)
        own = features.by_column(each) if sampling.is_grouped else None
        return np.hstack([features.statistics(each), own[1] if own else each[:, :0]])

    def test_under(null: Null) -> Permutations:
        permuted = resample(_statistics_under(null, refit), permutations, rng)
        values = np.vstack([refit(labels.observed[None]), permuted])
        values, columns = np.hsplit(values, [n_statistics])
        feature_p_values = None
        if alone:
            at, (by_column,) = alone
            if sampling.is_grouped:
                # A column that varies between units would drown those that vary within them, so
                # each is scaled by its own mean over the draws. The observed one counts among them.
                columns = columns / (columns.mean(axis=0) + 1e-12)
                values[:, at], by_column = columns.max(axis=1), columns[0]
            excess = np.maximum(by_column - np.median(values[1:, at]), 0.0)
            loadings[at] = excess / (excess.sum() or 1.0)
            # The largest over the columns is the null of each, which adjusts for their number.
            feature_p_values = by_feature(tail_share(by_column, values[:, at]), 1.0)
        p_values = np.array(list(map(p_value, values.T)))
        strongest = int(np.argmin(p_values / features.shares))

        def row_scores(rows: NDArray[Any], side: int) -> FloatArray:
            blocks = (scaling(rows[k : k + 512]) for k in range(0, len(rows), 512))
            return features.influence(strongest, contrast, (1 - 2 * side) * step, blocks)

        return Permutations(
            combined=combined(values, features.shares),
            part_p_values={
                part: p_value(combined(values[:, np.equal(parts, part)]))
                for part in dict.fromkeys(parts)
            },
            feature_p_values=feature_p_values,
            importance=by_feature(1 / p_values @ loadings, 0.0),
            rows_used=labels.rows_used,
            row_scores=row_scores,
        )

    each = list(map(test_under, labels.nulls))
    by_null = [own.feature_p_values for own in each if own.feature_p_values is not None]
    weakest = max(each, key=lambda own: own.p_value)
    return attrs.evolve(weakest, feature_p_values=np.max(by_null, axis=0) if by_null else None)


def score_test(
    first: FloatArray,
    second: FloatArray,
    sampling: PairSampling,
    permutations: int,
    rng: np.random.Generator,
) -> float:
    """The one-sided p-value of `first` having the higher scores."""
    return p_value(score_gaps(first, second, sampling, permutations, rng))


def mean_gaps(
    labels: Relabelling,
    samples: Sequence[NDArray[Any]],
    score: Callable[[FloatArray], FloatArray],
    permutations: int,
    rng: np.random.Generator,
) -> FloatArray:
    """As `score_gaps`, for the `score` of rows under any relabelling."""

    def means(batches: FloatArray) -> FloatArray:
        each = score(batches.reshape(-1, batches.shape[2])).reshape(len(batches), -1)
        return np.asarray(each.mean(axis=1, keepdims=True))

    gaps: Any = labels.contrasts(samples, means, 1)
    each = (resample(_statistics_under(own, gaps), permutations, rng) for own in labels.nulls)
    return max((np.append(gaps(labels.observed[None]), own) for own in each), key=p_value)


def score_gaps(
    first: FloatArray,
    second: FloatArray,
    sampling: PairSampling,
    permutations: int,
    rng: np.random.Generator,
) -> FloatArray:
    """How far `first` has the higher scores: as observed, and then in each permutation.

    The scores may come from any model that did not see these rows. Those of independent rows are
    rounded to 32 levels, which costs a thousandth of their variance. A permutation is then one
    hypergeometric draw of how many rows of each level it gives to the first sample.
    """
    pooled = np.concatenate([first, second])
    if np.ptp(pooled) < 1e-12:
        return np.zeros(1 + permutations)
    if not all(side.is_plain for side in sampling):
        scores = [first[:, None], second[:, None]]
        return mean_gaps(relabelling(sampling, 1, rng), scores, np.ravel, permutations, rng)
    levels = np.rint((pooled - pooled.min()) / np.ptp(pooled) * 31).astype(np.intp)
    counts = np.bincount(levels)
    centred = np.arange(len(counts))[:, None] - levels.mean()

    def null(count: int, rng: np.random.Generator) -> FloatArray:
        return np.asarray(rng.multivariate_hypergeometric(counts, len(first), count) @ centred)

    observed = centred[levels[: len(first)]].sum(axis=0)
    return np.append(observed, resample(null, permutations, rng, block=2000))
