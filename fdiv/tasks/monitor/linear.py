"""The fast road, for models that are linear in fixed features: a period needs only their sums.

Each feature's mean, less a ridge regression on the calendar, has a t-test with Bonferroni's
correction. So has each subgroup's gap from the rest.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fdiv.contracts import FloatArray, IntArray
from fdiv.inference.features import FeatureSet
from fdiv.registry.recipe import feature_models
from fdiv.tasks.monitor.design import Design
from fdiv.tasks.monitor.detector import Departure, Past, Usual, relative_pearson
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.state import State
from fdiv.tasks.monitor.subgroups import Subgroups
from fdiv.tasks.monitor.sums import CALENDAR, Layout, PeriodSums, period_sums
from fdiv.tasks.monitor.variation import TINY, Means, Variation, critical_value


def _recurrence(reference: Log, periods: IntArray) -> float:
    """The share of the other periods that a row's group is in, on average."""
    if reference.groups is None:
        return 0.0
    counts = pd.Series(periods).groupby(reference.groups).transform("nunique")
    return float((counts.mean() - 1) / (len(np.unique(periods)) - 1))


def _columns_read(features: FeatureSet, pilot: FloatArray, design: Design) -> NDArray[np.bool_]:
    """Shape (features, columns). Of many, or of all, those whose shuffling moves a feature most."""
    inputs = design.sources[:, None] == np.arange(design.sources.max() + 1)
    reads = features.columns() @ csr_array(inputs)
    if (is_wide := reads.sum(axis=1) > min(2, max(reads.shape[1] - 1, 1))).any():
        rows = pilot[-200:]
        before = features.transform(rows)
        each = (features.transform(np.where(own, rows[::-1], rows)) for own in inputs.T)
        moves = np.column_stack([np.square(own - before).mean(axis=0) for own in each])
        reads[is_wide] &= (moves >= moves.max(axis=1, keepdims=True) / 4)[is_wide]
    return np.asarray(reads)


class LinearDetector:
    """The tests are those of the features, and then those of the subgroups."""

    def __init__(self, state: State, periods: Mapping[int, Log]) -> None:
        reference = [periods[k] for k in sorted(periods) if k < 0]
        self._periods, self._is_muted = periods, state.is_muted
        self._layout = Layout.of(reference, is_dated=state.is_dated)
        self._design = Design(state.reference, state.reference_periods, scale=state.recipe.scale)
        pilot = self._design.pilot(state.reference, state.seed)
        self._features = FeatureSet(feature_models(state.recipe), pilot, state.seed)
        self._reads = _columns_read(self._features, pilot, self._design)
        is_text = np.array([rule.kind == "text" for rule in state.encoding.rules])
        values = self._features.transform(pilot)
        max_tests = min(50_000, 2_000_000 // len(reference))  # each period's are held in memory
        self._subgroups = Subgroups(self._design, values, self._reads, is_text, max_tests)
        self._width = self._features.width + len(self._subgroups.residuals.features)

        # Past 20 periods, leaving out a twentieth is like leaving out one.
        folds = np.arange(len(reference)) % 20
        sizes = np.array(list(map(len, reference))) / len(state.reference)
        hours = np.zeros((folds.max() + 1, len(CALENDAR)))
        moments = np.zeros((len(hours), CALENDAR.shape[1], self._width))
        sums = []
        for rows, fold, size in zip(reference, folds, sizes, strict=True):
            own = self._sums(rows, is_reference=True)
            hours[fold] += size * own.hours
            moments[fold] += size * own.by_calendar
            sums.append(own._replace(by_calendar=np.zeros(0)))
        # Each term but the constant is shrunk as by one more day of rows in which it is 0.
        n_days = len(np.unique(np.floor(state.reference.calendar_times)))
        ridge = np.diag(np.r_[0.0, np.ones(CALENDAR.shape[1] - 1)]) / n_days

        def calendar_effects(used: FloatArray) -> FloatArray:
            gram = (CALENDAR.T * (used @ hours)) @ CALENDAR + ridge
            return np.asarray(np.linalg.solve(gram, np.tensordot(used, moments, 1)))

        self._calendar_effects = calendar_effects(np.ones(len(hours)))
        others = list(map(calendar_effects, 1 - np.eye(len(hours))))
        self._variance = sizes @ np.array([own.variance for own in sums])
        pairs = sum(own.pair_shares[-1] for own in sums) * self._variance
        # Each feature's intraclass correlation, as far as the groups change between periods.
        self._correlation = np.clip(sum(own.within_groups for own in sums) / (pairs + TINY), 0, 1)
        self._correlation *= 1 - _recurrence(state.reference, state.reference_periods)
        each = [self._means_of(own, others[fold]) for own, fold in zip(sums, folds, strict=True)]
        self._reference, self._variation = self._reference_model(each)
        self._of_reference = each
        self._thinned = state.thinned
        self._means = lru_cache(128)(self._means_in)
        self._error = lru_cache(64)(self._error_of)

    def _sums(self, rows: Log, *, is_reference: bool) -> PeriodSums:
        (inputs, pairs), subgroups = self._design(rows, is_reference=is_reference), self._subgroups

        def features(at: slice) -> FloatArray:
            values = self._features.transform(inputs[at])
            return np.hstack([values, values @ subgroups.residuals.weights])

        members = subgroups.members(pairs, len(rows))
        return period_sums(rows, features, self._width, self._layout, members, subgroups.followed)

    def _means_of(self, sums: PeriodSums, calendar_effects: FloatArray) -> Means:
        errors, shares = sums.means - sums.calendar @ calendar_effects, sums.shares
        # The share of a feature's variance that is left in the mean of each block, then of all.
        noise = sums.squared_shares[:, None] + sums.pair_shares[:, None] * self._correlation
        mean, ones = shares @ errors, np.ones(len(sums.variance))
        within = shares @ np.square(errors - mean)
        within -= shares * (1 - shares) @ noise[:-1] * self._variance
        whole = Means(mean, sums.variance, noise[-1], shares @ shares * ones, ones, within)
        parts = self._subgroups.means(sums, whole)
        return Means(*map(np.concatenate, zip(whole, parts, strict=True)))

    def _reference_model(self, each: list[Means]) -> tuple[Means, Variation]:
        """The regression has left each period out of its own errors, but not in the subgroups."""
        average = Means.average(each)
        is_subgroup = np.arange(len(average.mean)) >= self._width
        centre, nothing = average.mean * is_subgroup, np.zeros(len(is_subgroup))
        errors = []
        for own in each:
            others = np.maximum(1 - is_subgroup * average.noise / own.noise, 0.5)
            errors.append(own._replace(mean=(own.mean - centre) / others))
        usual = average._replace(mean=centre, blocks=nothing, periods=nothing)
        return usual, Variation(errors, np.array([own.blocks[:1].sum() or 1.0 for own in each]))

    def _means_in(self, period: int, is_thinned: bool) -> Means:
        if period < 0:
            return self._of_reference[period]
        rows = self._thinned(self._periods[period]) if is_thinned else self._periods[period]
        return self._means_of(self._sums(rows, is_reference=False), self._calendar_effects)

    def _earlier(self, period: int) -> Means:
        rows = self._periods[period]
        return self._means(period, self._thinned(rows) is not rows)

    def _usual(self, usual: Usual) -> Means:
        return Means.average(list(map(self._earlier, usual))) if usual else self._reference

    def _error_of(self, period: int, usual: Usual) -> Means:
        return self._earlier(period).less(self._usual(usual))

    def _variation_in(self, past: Sequence[Past]) -> Variation:
        errors = []
        for period, usual, by_column in past:
            own = self._error(period, usual)
            if by_column.max() > 1:
                reads = np.vstack([self._reads, self._subgroups.residuals.reads])
                shrink = (reads * by_column).max(axis=1, initial=1.0)
                shrink = np.append(shrink, shrink[self._subgroups.tested])
                own = own._replace(mean=own.mean / shrink, within=own.within / shrink**2)
            errors.append(own)
        return Variation(errors, np.array([self._earlier(own.period).blocks[0] for own in past]))

    def departure(self, period: int, usual: Usual, past: Sequence[Past]) -> Departure:
        width, reads, is_marginal = self._features.width, self._reads, self._reads.sum(axis=1) == 1
        if not width:
            return Departure(0.0, np.zeros(len(self._is_muted)))
        own, other = self._means(period, False), self._usual(usual)
        gap, variation = own.less(other), self._variation_in(past) if past else self._variation
        # The calendar's effects are the reference's, even where a feature has stopped varying.
        gap = gap._replace(variance=np.maximum(gap.variance, self._reference.variance))
        scores, inverse_degrees = variation.t_statistics(gap)
        # Day effects have heavier tails than a normal distribution, so the levels for single
        # columns, for several and for subgroups add up to well under the 5% that is promised.
        unused = np.full(self._width - width, -1)
        families = np.r_[~is_marginal, unused, 2 + self._subgroups.is_residual]
        for family, level in enumerate((0.01, 0.004, 0.003, 0.001)):
            if (at := families == family).any():
                scores[at] /= critical_value(level / at.sum() / 2, inverse_degrees[at])

        whole, parts = scores[:width], scores[self._width :]
        overall = (reads.T * (whole * is_marginal)).max(axis=1)
        score, subgroups = self._subgroups.blamed(parts, gap, overall, self._is_muted)
        # A column that moved takes its products along, and its partners are not to blame for that.
        counts = is_marginal | ~(reads @ ((score > 1) | self._is_muted))
        score = np.maximum(score, (reads.T * (whole * counts)).max(axis=1))
        pooled = (own.variance + np.maximum(other.variance, self._reference.variance)) / 2
        divergences = relative_pearson(gap.mean, pooled)[:width]
        divergence = divergences.max(where=counts & ~(reads @ self._is_muted), initial=0)
        return Departure(float(divergence), score, subgroups)
