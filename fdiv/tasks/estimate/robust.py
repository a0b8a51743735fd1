"""The doubly robust mean of an outcome on a target, and its standard error.

With m a cross-fitted regression on the source and r the held-out ratio of target to source, it is

    mean_target m + Σ_source r (y - m) / Σ_source r,

which is right if either m or r is.
"""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betainc

from fdiv.contracts import FloatArray, IntArray, PairSampling, Scores
from fdiv.rows.scaling import pooled_scaling
from fdiv.support.errors import FdivWarning, OverlapWarning, warn_of
from fdiv.support.wording import Note, Topic
from fdiv.tables.codes import with_codes
from fdiv.tasks.estimate.intervals import (
    Estimate,
    outcome_range,
    reweighting_gain,
    sampling_variance,
)
from fdiv.tasks.estimate.regression import Regression
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights.coverage import coverage
from fdiv.tasks.weights.shift import softened


def apportioned(total: float, parts: NDArray[Any], gaps: NDArray[Any]) -> FloatArray:
    """The `parts`, with what they leave of the `total` shared among them by their sizes.

    If they are all 0, it is shared by the columns' `gaps` between the samples.
    """
    sizes = next(own for own in (abs(parts), abs(gaps), np.ones(len(parts))) if own.any())
    return np.asarray(parts + (total - parts.sum()) * (sizes / sizes.sum()))


@attrs.frozen(eq=False)
class Fit:
    """The source's `outcome` and its regression, in units of its `size`.

    Predictions are held within the `bounds`. The target has `n_target` rows that count.
    """

    outcome: FloatArray
    regression: Regression
    size: float
    bounds: tuple[float, float]
    n_target: int

    def parts(self, predicted: FloatArray) -> list[FloatArray]:
        """Those of the source's rows, the target's, and the target's of weight 0."""
        return np.split(predicted, len(self.outcome) + np.array([0, self.n_target]), axis=-1)

    @property
    def expected(self) -> FloatArray:
        """At the target's rows."""
        return self.parts(self.regression.expected)[1].clip(*self.bounds)

    @property
    def residuals(self) -> FloatArray:
        """At the source's rows."""
        return np.asarray(self.outcome - self.parts(self.regression.expected)[0].clip(*self.bounds))

    @property
    def excess(self) -> FloatArray:
        """How far each target row's prediction lies beyond all the source's outcomes."""
        least, most = self.outcome.min(), self.outcome.max()
        low = 0 if least >= 0 else -np.inf
        high = self.bounds[1] if self.bounds[1] * self.size == 1 else np.inf
        expected = self.parts(self.regression.expected)[1].clip(low, high)
        return np.asarray(expected - expected.clip(least, most))


class DoublyRobust:
    """One ratio of the pair's target to its source, for the mean of any outcome.

    The source's `outcome` is `fitted` at once. It has a say in which integers are codes, and its
    residuals in which rows belong together.
    """

    def __init__(self, pair: TwoTables, outcome: FloatArray) -> None:
        pair, source = pair.with_codes(), pair.dependence.pair[0]
        self.pair = pair = pair.recoded(with_codes(pair.encoding, pair.counted[0], outcome, source))
        self.ratio = pair.fit(reverse=True)
        self._beyond, lacking = coverage(pair, self.ratio)
        warn_of(dict.fromkeys(lacking, OverlapWarning))
        self.doubts = [Note(text, Topic.DOUBT) for text in lacking]
        self._is_apart = bool(lacking) or OverlapWarning in self.ratio.warnings.values()
        log_ratio = pair.held_out_log_ratio(self.ratio, 0, reverse=True)[pair.declared[0].counted]
        inputs = pair.inputs(pair.recipe.max_rows)
        self._scaling = pooled_scaling(inputs.pilot, inputs.sources)
        rules = pair.encoding.rules
        self._many = [k for k, own in enumerate(rules) if len(own.levels or own.codes) > 10]
        self.fitted = self.fit(outcome)
        self.pair = pair.with_time_of(self.fitted.residuals)
        source, target = self.pair.dependence.pair
        # Relative weights are capped at 1/α, and this α's bias falls as fast as the standard error.
        alpha = min(8 / np.sqrt(source.effective_rows()), 0.5)
        self.weighted, self._nearly_plain = (
            source.reweighted(softened(log_ratio, np.ones(source.n_rows), own, 1.0))
            for own in (alpha, alpha / 8)
        )
        self.sampling = PairSampling(self.weighted, target)

    @property
    def uncovered(self) -> float:
        """The share of the target that is beyond the source, or 0 if chance would put it there."""
        source, target = (own.n_units for own in self.pair.dependence.pair)
        # Even the source's own top 0.2% count as beyond it.
        chance = betainc(self._beyond * target + 1e-9, source / 500 + 1, target / (source + target))
        return self._beyond if self._is_apart or chance < 0.001 else 0.0

    def doubt(self, message: str) -> None:
        warn_of({message: FdivWarning})
        self.doubts.append(Note(message, Topic.DOUBT))

    def _levels(self, values: Sequence[NDArray[Any]]) -> IntArray:
        """The levels of the many-level columns, each with a number of its own."""
        encoding, found = (
            self.pair.encoding,
            np.zeros((sum(map(len, values)), len(self._many)), int),
        )
        features = list(map(encoding.split, values))
        for k, column in enumerate(self._many):
            cells = np.concatenate([encoding.rules[column].read(own[column]) for own in features])
            found[:, k] = pd.factorize(cells, use_na_sentinel=False)[0] + found.max() + 1
        return found

    def fit(self, outcome: FloatArray) -> Fit:
        """`outcome` is that of the source's rows that count."""
        pair, size = self.pair, float(np.abs(outcome).max()) or 1.0  # so that no square overflows
        values = [*pair.counted, np.delete(pair.values[1], pair.declared[1].counted, axis=0)]
        rows, y = np.vstack(list(map(self._scaling, values))), outcome / size
        regression = Regression(rows, self._levels(values), y, pair.dependence.pair, pair.seed)
        # A prediction may pass the outcomes by half their range, but a sign or a share stays one.
        least, most = np.array(outcome_range(outcome)) / size
        low, high = least - (most - least) / 2, most + (most - least) / 2
        if least >= 0:
            low, high = max(low, 0), min(high, 1 / size) if outcome.max() <= 1 else high
        return Fit(y, regression, size, (low, high), len(values[1]))

    def every_expected(self, fit: Fit) -> FloatArray:
        """The expected outcome of each target row, with those of weight 0."""
        counted, found = self.pair.declared[1].counted, np.empty(len(self.pair.values[1]))
        order = np.append(counted, np.delete(np.arange(len(found)), counted))
        found[order] = fit.regression.expected[len(fit.outcome) :]
        return np.asarray(fit.size * found.clip(*fit.bounds))

    def mean(
        self, fit: Fit, factors: Scores | None = None, *, observed: FloatArray | None = None
    ) -> Estimate:
        """Of the outcome that these target rows would have had, times any `factors` of the rows.

        Their `observed` outcomes serve only the standard error.
        """
        (source, target), weighted = self.pair.dependence.pair, self.weighted
        factors = factors or Scores(np.ones(source.n_rows), np.ones(target.n_rows))
        residuals, expected = factors[0] * fit.residuals, factors[1] * fit.expected
        of_target = None if observed is None else factors[1] * observed / fit.size - expected
        by_fold = fit.parts(fit.regression.by_fold.clip(*fit.bounds))
        gaps = target.mean(by_fold[1] * factors[1]) - weighted.mean(by_fold[0] * factors[0])
        spread = weighted.mean(np.square(residuals - weighted.mean(residuals)))
        if self._is_apart:
            spread = spread + target.mean(np.square(expected - target.mean(expected)))
        else:  # past this size, the largest ratios still have ten source rows or more
            spread = spread * min(5000 / source.effective_rows(), 1.0)
        is_event = len(np.unique(fit.outcome)) <= 2
        reach = (np.ptp(fit.outcome) or 1.0) if is_event else np.ptp(fit.residuals)
        bias, clear_bias = reweighting_gain(weighted, self._nearly_plain, residuals, 4.0)
        errors = (
            math.sqrt(sampling_variance(self.sampling, residuals, of_target)),
            # The jackknife's error of what the regression adds to the weights.
            math.sqrt(len(gaps) - 1) * gaps.std(),
            # Where it has no rows, the regression may be wrong by half a standard deviation.
            0.5 * self._beyond * math.sqrt(spread),
            bias,
            target.mean(factors[1] * fit.excess),
            # One extreme outcome more, where they are rare, or so rare that none was seen.
            reach * np.abs(factors[1]).max() / weighted.effective_rows(),
        )
        value = float(target.mean(expected) + weighted.mean(residuals)) + clear_bias
        n_units = min(own.n_units for own in self.sampling)
        return Estimate(fit.size * value, fit.size * math.hypot(*errors), n_units)

    def contributions(self, fit: Fit, mix: float) -> FloatArray:
        """Each column's part of the `mix`, by how its Shapley values differ between the samples."""
        pair, (source, target) = self.pair, self.pair.dependence.pair
        at = [own.subsample(10_000, [pair.seed, 13]) for own in (source, target)]
        rows = np.append(at[0], source.n_rows + at[1])
        shares = np.concatenate(
            [
                sign * own.take(taken).row_weights / len(taken)
                for sign, own, taken in zip((-1, 1), (source, target), at, strict=True)
            ]
        )
        sources = np.array(pair.encoding.sources)[self._scaling.active]
        columns, count = np.append(sources, self._many).astype(np.intp), len(pair.encoding.rules)
        parts = np.bincount(columns, shares @ fit.regression.contributions(rows), count)
        scaled = np.vstack([self._scaling(x[own]) for x, own in zip(pair.counted, at, strict=True)])
        gaps = np.bincount(sources, np.square(shares @ scaled), count)
        return fit.size * apportioned(mix / fit.size, parts, gaps)
