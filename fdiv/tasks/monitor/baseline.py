"""A random-effects model of the reference's periods, and the test of a new period against it.

A feature's mean in a period is a ridge regression on the calendar, plus sampling noise, a random
effect of each block (mostly a day), and one of the period. The variances come from cross-validated
residuals, so they include the regression's error. Each feature has a t-test, with Satterthwaite's
degrees of freedom and Bonferroni's correction.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.monitor.features import Features
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.sums import CALENDAR, PeriodSums, period_sums

_TINY = 1e-12  # a variance below it is rounding


class Departure(NamedTuple):
    """`excess` has each column's largest departure, in multiples of what would be an alarm."""

    divergence: float
    threshold: float
    excess: FloatArray


def _recurrence(reference: Log, periods: IntArray) -> float:
    """The share of the other periods that a row's group is in, on average."""
    if reference.groups is None:
        return 0.0
    counts = pd.Series(periods).groupby(reference.groups).transform("nunique")
    return float((counts.mean() - 1) / (len(np.unique(periods)) - 1))


class Baseline:
    def __init__(self, reference: Log, periods: IntArray, *, is_dated: bool) -> None:
        self._features, self._n_columns = Features(reference, periods), reference.frame.shape[1]
        each = np.split(np.arange(len(periods)), np.flatnonzero(np.diff(periods)) + 1)
        span = float(np.median([np.ptp(reference.times[rows]) for rows in each]))
        self._layout = {"is_dated": is_dated, "by_day": is_dated and span >= 2.5}
        # Past 20 periods, leaving out a twentieth is like leaving out one.
        n_folds, n_days = min(len(each), 20), len(np.unique(np.floor(reference.calendar_times)))
        hours = np.zeros((n_folds, len(CALENDAR)))
        moments = np.zeros((n_folds, CALENDAR.shape[1], len(self._features.columns)))
        sums, sizes = [], np.array(list(map(len, each))) / len(periods)
        for k, rows in enumerate(each):
            own = period_sums(
                reference.take(rows), self._features, **self._layout, is_reference=True
            )
            hours[k % n_folds] += sizes[k] * own.hours
            moments[k % n_folds] += sizes[k] * own.by_calendar
            sums.append(own._replace(by_calendar=np.zeros(0)))

        # Each term but the constant is shrunk as by one more day of rows in which it is 0.
        ridge = np.diag(np.r_[0.0, np.ones(CALENDAR.shape[1] - 1)]) / n_days

        def calendar_effects(used: FloatArray) -> FloatArray:
            gram = (CALENDAR.T * (used @ hours)) @ CALENDAR + ridge
            return np.asarray(np.linalg.solve(gram, np.tensordot(used, moments, 1)))

        self._calendar_effects = calendar_effects(np.ones(n_folds))
        others = list(map(calendar_effects, 1 - np.eye(n_folds)))
        errors = [own.means - own.calendar @ others[k % n_folds] for k, own in enumerate(sums)]
        self._variance = sizes @ np.array([own.variance for own in sums])
        self._correlation = self._within_groups(sums) * (1 - _recurrence(reference, periods))
        noise = np.array([self._row_noise(own)[-1] for own in sums])
        self._reference_noise = sizes**2 @ noise
        means = np.array([own.shares @ error for own, error in zip(sums, errors, strict=True)])
        self._fit_variance_components(sums, errors, means)
        self.outlying = self._outlying(means, noise)

    def _outlying(self, means: FloatArray, noise: FloatArray) -> dict[int, int]:
        """For each column in which one period is far from all the others, that period."""
        gaps, columns = np.abs(means - np.median(means, axis=0)), self._features.columns[:, 0]
        deviation = np.sqrt(self._variance + _TINY)
        usual = np.maximum(np.median(gaps, axis=0), deviation * np.sqrt(noise))
        is_outlying = (gaps > np.maximum(10 * usual, deviation)) & self._features.is_marginal
        return {int(columns[feature]): int(at) for at, feature in np.argwhere(is_outlying)[::-1]}

    def _within_groups(self, sums: list[PeriodSums]) -> FloatArray:
        """Each feature's intraclass correlation."""
        pairs = sum(own.pair_shares[-1] for own in sums) * self._variance
        return np.asarray(np.clip(sum(own.within_groups for own in sums) / (pairs + _TINY), 0, 1))

    def _row_noise(self, sums: PeriodSums) -> FloatArray:
        """The share of a feature's variance that is left in the mean of each block, then of all."""
        return np.asarray(
            sums.squared_shares[:, None] + sums.pair_shares[:, None] * self._correlation
        )

    def _fit_variance_components(
        self, sums: list[PeriodSums], errors: list[FloatArray], means: FloatArray
    ) -> None:
        """By an analysis of variance, within the periods and then between them."""
        sampling = [self._variance * self._row_noise(own) for own in sums]
        within = sum(
            own.shares @ np.square(error - mean) - (own.shares * (1 - own.shares)) @ noise[:-1]
            for own, error, mean, noise in zip(sums, errors, means, sampling, strict=True)
        )
        concentration = np.array([own.shares @ own.shares for own in sums])  # 1 / blocks, if equal
        self._degrees = np.array([max(np.sum(1 / concentration - 1), 1.0), len(sums) - 1])
        of_blocks = np.maximum(within, 0.0) / max(np.sum(1 - concentration), 1e-6)

        expected = np.array([own[-1] for own in sampling]) + np.outer(concentration, of_blocks)
        expected += _TINY
        f_ratio = np.mean(np.square(means) / expected, axis=0)
        self._period_variance = np.maximum(f_ratio - 1, 0.0) / np.mean(1 / expected, axis=0)
        # Blocks that differ in the same way in every period, as sorted rows do, are not random.
        upper_limit = f_ratio * self._degrees[1] / chdtri(self._degrees[1], 0.99)
        self._block_variance = of_blocks * np.minimum(upper_limit, 1)

    def _excess(self, sums: PeriodSums, gap: FloatArray, pooled: FloatArray) -> FloatArray:
        """Each feature's t statistic over its critical value."""
        # A count that has grown is noisier too, and one that the reference never had has only that.
        variance = np.maximum(self._variance, pooled)
        growth = (variance + _TINY) / (self._variance + _TINY)
        of_blocks = self._block_variance * (sums.shares @ sums.shares)
        effects = growth * np.array([of_blocks, self._period_variance])
        sampling = self._row_noise(sums)[-1] + self._reference_noise
        # Where every row has changed alike, neither side has any variance.
        noise = np.maximum(variance, np.square(gap) / 4) * sampling + effects.sum(axis=0) + _TINY
        degrees = 1 / (1 / self._degrees @ np.square(effects / noise) + 1e-4)  # Satterthwaite's

        # Day effects have heavier tails than a normal distribution, so the levels for single
        # columns and for pairs add up to well under the 5% that is promised.
        is_marginal = self._features.is_marginal
        family_size = np.where(is_marginal, is_marginal.sum(), (~is_marginal).sum())
        level = np.where(is_marginal, 0.01, 0.004) / family_size
        return np.asarray(np.abs(gap) / np.sqrt(noise) / -stdtrit(degrees, level / 2))

    def departure(self, rows: Log) -> Departure:
        sums = period_sums(rows, self._features, **self._layout)
        gap = sums.shares @ (sums.means - sums.calendar @ self._calendar_effects)
        pooled = (self._variance + sums.variance) / 2
        by_feature = self._excess(sums, gap, pooled)

        first, second = self._features.columns.T
        excess, is_marginal = np.zeros(self._n_columns), self._features.is_marginal
        np.maximum.at(excess, first[is_marginal], by_feature[is_marginal])
        # A column that moved takes its products along, and its partners are not to blame for that.
        counts = is_marginal | (np.maximum(excess[first], excess[second]) <= 1)
        for columns in (first, second):
            np.maximum.at(excess, columns[counts], by_feature[counts])
        # The relative Pearson divergence, at α = ½, of the best ratio linear in each feature.
        divergences = gap**2 / (8 * pooled + 2 * gap**2 + _TINY)
        divergence = float(divergences.max(where=counts, initial=0))
        is_seen = divergence > _TINY and excess.max() > 0
        return Departure(divergence, divergence / excess.max() ** 2 if is_seen else 0.5, excess)
