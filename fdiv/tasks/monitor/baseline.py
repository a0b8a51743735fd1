"""How far the reference's own periods stray from one another, and a new period against that.

A view's mean in a period is what the calendar predicts, plus three kinds of noise: that of its
rows, the mood of each of its pieces, and the mood of the whole period. Each reference period is
predicted from the others, so the errors of the prediction are in the noise too.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.sums import CALENDAR, PeriodSums, period_sums
from fdiv.tasks.monitor.views import Views

# The chance of a false alarm in a period, from single columns and from pairs. Moods have heavier
# tails than the normal law, so these are well under the 5% that is promised.
_LEVEL_ALONE, _LEVEL_PAIRED = 0.01, 0.004
_MOST_FOLDS = 20  # past so many periods, leaving out a twentieth is like leaving out one
_LEAST_DAYS = 2.5  # in a period, for its days to be its pieces
# Periods' worth of rows that hold each kind of the calendar's terms at 0: the weekend hardly, a
# weekday as two of its days would, and an hour as a quarter of one day's.
_PRIOR_DAYS = np.repeat([0.0, 0.01, 2.0, 0.01, 0.05], [1, 1, 7, 24, 24])
_ODD = 10.0  # times the median period's error, and a whole deviation too, is no mood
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
        self._views, self._n_columns = Views(reference, periods), reference.frame.shape[1]
        each = np.split(np.arange(len(periods)), np.flatnonzero(np.diff(periods)) + 1)
        span = float(np.median([np.ptp(reference.times[rows]) for rows in each]))
        self.by_day = is_dated and span >= _LEAST_DAYS
        self._layout = {"is_dated": is_dated, "by_day": self.by_day}
        n_folds, n_days = min(len(each), _MOST_FOLDS), len(np.unique(np.floor(reference.times)))
        hours = np.zeros((n_folds, len(CALENDAR)))
        moments = np.zeros((n_folds, CALENDAR.shape[1], len(self._views.owners)))
        sums, sizes = [], np.array(list(map(len, each))) / len(periods)
        for k, rows in enumerate(each):
            own = period_sums(reference.take(rows), self._views, **self._layout, is_reference=True)
            hours[k % n_folds] += sizes[k] * own.hours
            moments[k % n_folds] += sizes[k] * own.by_calendar
            sums.append(own._replace(by_calendar=np.zeros(0)))

        def calendar_effects(used: FloatArray) -> FloatArray:
            gram = (CALENDAR.T * (used @ hours)) @ CALENDAR + np.diag(_PRIOR_DAYS / n_days)
            return np.asarray(np.linalg.solve(gram, np.tensordot(used, moments, 1)))

        self._effects = calendar_effects(np.ones(n_folds))
        others = list(map(calendar_effects, 1 - np.eye(n_folds)))
        errors = [own.means - own.calendar @ others[k % n_folds] for k, own in enumerate(sums)]
        self._variance = sizes @ np.array([own.variance for own in sums])
        self._correlation = self._within_groups(sums) * (1 - _recurrence(reference, periods))
        noise = np.array([self._row_noise(own)[-1] for own in sums])
        self._own_noise = sizes**2 @ noise
        means = np.array([own.shares @ error for own, error in zip(sums, errors, strict=True)])
        self._learn_moods(sums, errors, means)
        self.odd = self._odd(means, noise)

    def _odd(self, means: FloatArray, noise: FloatArray) -> dict[int, int]:
        """For each column in which one period is far from all the others, that period."""
        gaps, (first, second) = np.abs(means - np.median(means, axis=0)), self._views.owners.T
        deviation = np.sqrt(self._variance + _TINY)
        usual = np.maximum(np.median(gaps, axis=0), deviation * np.sqrt(noise))
        is_odd = (gaps > np.maximum(_ODD * usual, deviation)) & (first == second)
        return {int(first[view]): int(at) for at, view in np.argwhere(is_odd)[::-1]}

    def _within_groups(self, sums: list[PeriodSums]) -> FloatArray:
        """Each view's correlation between the rows of one group."""
        pairs = sum(own.together[-1] for own in sums) * self._variance
        return np.asarray(np.clip(sum(own.within_groups for own in sums) / (pairs + _TINY), 0, 1))

    def _row_noise(self, sums: PeriodSums) -> FloatArray:
        """The share of a view's variance that is left in the mean of each piece, then of all."""
        return np.asarray(sums.alone[:, None] + sums.together[:, None] * self._correlation)

    def _learn_moods(
        self, sums: list[PeriodSums], errors: list[FloatArray], means: FloatArray
    ) -> None:
        """By an analysis of variance, within the periods and then between them."""
        rows = [self._variance * self._row_noise(own) for own in sums]
        beyond_rows = sum(
            own.shares @ np.square(error - mean) - (own.shares * (1 - own.shares)) @ noise[:-1]
            for own, error, mean, noise in zip(sums, errors, means, rows, strict=True)
        )
        narrow = np.array([own.shares @ own.shares for own in sums])
        self._freedom = max(float(np.sum(1 / narrow - 1)), 1.0), len(sums) - 1
        self._pieces = np.maximum(beyond_rows, 0.0) / max(np.sum(1 - narrow), 1e-6)
        expected = np.array([own[-1] for own in rows]) + np.outer(narrow, self._pieces) + _TINY
        factor = np.mean(np.square(means) / expected, axis=0)
        self._whole = np.maximum(factor - 1, 0.0) / np.mean(1 / expected, axis=0)
        # Pieces that differ in the same way in every period, as sorted rows do, are no mood.
        self._pieces *= np.minimum(factor * self._freedom[1] / chdtri(self._freedom[1], 0.99), 1)

    def departure(self, rows: Log) -> Departure:
        sums, (first, second) = period_sums(rows, self._views, **self._layout), self._views.owners.T
        gap = sums.shares @ (sums.means - sums.calendar @ self._effects)
        # A count that has grown is noisier too, and one that the reference never had has only that.
        both = (self._variance + sums.variance) / 2
        variance = np.maximum(self._variance, both)
        growth = (variance + _TINY) / (self._variance + _TINY)
        moods = growth * np.array([self._pieces * (sums.shares @ sums.shares), self._whole])
        counting = self._row_noise(sums)[-1] + self._own_noise
        # Where every row has changed alike, neither side has any variance.
        noise = np.maximum(variance, np.square(gap) / 4) * counting + moods.sum(axis=0) + _TINY
        freedom = 1 / (np.reciprocal(np.array(self._freedom)) @ np.square(moods / noise) + 1e-4)
        is_alone = first == second
        level = (
            np.where(is_alone, _LEVEL_ALONE, _LEVEL_PAIRED) / np.bincount(is_alone)[1 * is_alone]
        )
        by_view = np.abs(gap) / np.sqrt(noise) / -stdtrit(freedom, level / 2)

        excess = np.zeros(self._n_columns)
        np.maximum.at(excess, first[is_alone], by_view[is_alone])
        # A column that moved takes its products along, and its partners are not to blame for that.
        counts = is_alone | (np.maximum(excess[first], excess[second]) <= 1)
        for owner in (first, second):
            np.maximum.at(excess, owner[counts], by_view[counts])
        # The relative Pearson divergence, at α = ½, of the best ratio that is linear in one view.
        divergence = float(
            np.max(gap**2 / (8 * both + 2 * gap**2 + _TINY), where=counts, initial=0)
        )
        is_seen = divergence > _TINY and excess.max() > 0
        return Departure(divergence, divergence / excess.max() ** 2 if is_seen else 0.5, excess)
