"""Two-sample permutation tests whose cost does not grow with the rows times the permutations."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, PairSampling, Sampling
from fdiv.inference.resampling import Null, combined, p_value, resample, resampling_test, tail_share
from fdiv.inference.statistics import Statistics
from fdiv.rows.relabelling import relabelling


@attrs.frozen(eq=False)
class Permutations:
    """`combined` has a value for each labelling, the observed one first.

    `importance` has each column's part in the statistics, which are weighted by their 1 / p.
    """

    combined: FloatArray
    part_p_values: dict[str, float]
    feature_p_values: FloatArray
    importance: FloatArray
    rows_used: tuple[int, ...]

    @property
    def p_value(self) -> float:
        return p_value(self.combined)


def _statistics_under(labellings: Null, statistics: Callable[[FloatArray], Any]) -> Null:
    return lambda count, rng: statistics(labellings(count, rng))


def refitted_test(
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    permutations: int,
    rng: np.random.Generator,
) -> Permutations:
    """Refit each of the `Statistics` in every permutation, and combine them there."""
    labels = relabelling(sampling, samples[0].shape[1], rng)
    pilot = np.concatenate(
        [rows[at] for rows, at in zip(samples, labels.pilot, strict=True)], dtype=float
    )
    statistics = Statistics(pilot[Sampling(len(pilot)).order(rng)[:2000]])
    names, shares, parts = statistics.names, statistics.shares, np.array(statistics.parts)
    contrasts: Any = labels.contrasts(samples, statistics.features, statistics.width)
    (contrast,) = contrasts(labels.observed[None])
    observed = statistics.evaluate(contrast[None])

    def kept(values: FloatArray, by_column: FloatArray) -> FloatArray:
        """The statistics and, if the rows are grouped, each column's own after them."""
        return np.hstack([values, by_column]) if sampling.is_grouped else values

    def refit(labellings: FloatArray) -> FloatArray:
        return kept(*statistics.evaluate(contrasts(labellings)))

    def test_under(null: Null) -> Permutations:
        permuted = resample(_statistics_under(null, refit), permutations, rng)
        values, columns = np.hsplit(np.vstack([kept(*observed), permuted]), [len(names)])
        if sampling.is_grouped:
            # A column that varies between units would drown those that vary within them, so each
            # is scaled by its own mean over the draws. The observed one counts among them.
            columns = columns / (columns.mean(axis=0) + 1e-12)
            values[:, names.index("columns")], by_column = columns.max(axis=1), columns[0]
        else:
            by_column = observed[1][0]
        largest = values[:, names.index("columns")]
        loadings = statistics.loadings(contrast)
        loadings["columns"] = np.maximum(by_column - np.median(largest[1:]), 0.0)
        importance = [
            own / (own.sum() or 1.0) / p_value(values[:, names.index(name)])
            for name, own in loadings.items()
        ]
        return Permutations(
            combined=combined(values, shares),
            part_p_values={
                part: p_value(combined(values[:, parts == part]))
                for part in dict.fromkeys(statistics.parts)
            },
            # The largest over the columns is the null of each, which adjusts for their number.
            feature_p_values=tail_share(by_column, largest),
            importance=np.sum(importance, axis=0),
            rows_used=labels.rows_used,
        )

    each = list(map(test_under, labels.nulls))
    feature_p_values = np.max([own.feature_p_values for own in each], axis=0)
    return attrs.evolve(max(each, key=lambda own: own.p_value), feature_p_values=feature_p_values)


def score_test(
    first: FloatArray,
    second: FloatArray,
    sampling: PairSampling,
    permutations: int,
    rng: np.random.Generator,
) -> float:
    """The one-sided p-value of `first` having the higher scores.

    The scores may come from any model that did not see these rows. Those of independent rows are
    rounded to 32 levels, which costs a thousandth of their variance. A permutation is then one
    hypergeometric draw of how many rows of each level it gives to the first sample.
    """
    pooled = np.concatenate([first, second])
    if np.ptp(pooled) < 1e-12:
        return 1.0
    if not all(side.is_plain for side in sampling):
        labels = relabelling(sampling, 1, rng)
        gaps: Any = labels.contrasts([first[:, None], second[:, None]], lambda rows: rows[:, 0], 1)
        nulls = [_statistics_under(null, gaps) for null in labels.nulls]
        return resampling_test(gaps(labels.observed[None])[0], nulls, permutations, rng)
    levels = np.rint((pooled - pooled.min()) / np.ptp(pooled) * 31).astype(np.intp)
    counts = np.bincount(levels)
    centred = np.arange(len(counts))[:, None] - levels.mean()

    def null(count: int, rng: np.random.Generator) -> FloatArray:
        return np.asarray(rng.multivariate_hypergeometric(counts, len(first), count) @ centred)

    observed = centred[levels[: len(first)]].sum(axis=0)
    return resampling_test(observed, [null], permutations, rng, block=2000)
