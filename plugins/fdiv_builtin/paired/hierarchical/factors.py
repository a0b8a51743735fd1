"""One feature's density in each task, given some columns: whether it differs, and what it is."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.logistic import Labels, fit_logistic
from fdiv_builtin.paired.hierarchical.regression import TaskMeans, TaskRegression
from fdiv_builtin.paired.hierarchical.terms import ColumnTerms

NO_COLUMNS: IntArray = np.zeros(0, np.intp)
_MIN_LOG_ODDS = 2.0  # from which a difference counts; the columns are many, and each adds noise


class NumberFactor(NamedTuple):
    """Student's t about each task's mean, which lets one stray cell decide little."""

    feature: int
    means: TaskMeans
    scale: FloatArray | float
    degrees: float

    def __call__(self, rows: FloatArray) -> FloatArray:
        """The log density, shape (rows, tasks)."""
        squares = np.square((rows[:, [self.feature]] - self.means(rows)) / self.scale)
        tails = -(self.degrees + 1) / 2 * np.log1p(squares / self.degrees)
        return np.asarray(tails - np.log(self.scale))


class IndicatorFactor(NamedTuple):
    """A logistic link from each task's linear mean. The feature is 1 above the `threshold`."""

    feature: int
    means: TaskMeans
    offset: float
    slope: float
    threshold: float
    is_level: bool

    def __call__(self, rows: FloatArray) -> FloatArray:
        """The log probability, shape (rows, tasks)."""
        chances = expit(self.offset + self.slope * self.means(rows))
        chances = chances.clip(1e-4, 1 - 1e-4)  # a few rows a task cannot rule a value out
        is_upper = rows[:, [self.feature]] > self.threshold
        if self.is_level:
            # One level of several. As Poisson counts, their factors multiply to the column's.
            return np.asarray(is_upper * np.log(chances) - chances)
        return np.asarray(np.log(np.where(is_upper, chances, 1 - chances)))


class TaskRows:
    """Standardised `rows`, of which a task's lie between two `edges`.

    `sources` gives each feature's column.
    """

    def __init__(self, rows: FloatArray, edges: IntArray, sources: IntArray, seed: int) -> None:
        self.rows, self._edges, self._sources, self._seed = rows, edges, sources, seed
        self._varying = np.flatnonzero(np.ptp(self.rows, axis=0))
        # The log evidence at even odds grows with the features that could show a difference.
        self._even_gain = 2.0 + np.log(rows.shape[1])

    def regress(
        self, y: FloatArray, columns: IntArray, order: IntArray | slice = slice(None)
    ) -> TaskRegression:
        given = self._varying[np.isin(self._sources[self._varying], columns)]
        rows, y = self.rows[order], y[order]
        terms = ColumnTerms.screen(rows, y, given, self._edges, self._seed)
        return TaskRegression(rows, y, terms, self._edges)

    def _probability(
        self, gain: float, y: FloatArray, columns: IntArray, min_log_odds: float
    ) -> float:
        orders = (Sampling(len(y)).order([self._seed, 23, k]) for k in range(8))
        shuffled = (self.regress(y, columns, at).gain for at in orders)
        if gain < self._even_gain + min_log_odds:
            return 0.0
        # Uneven noise feigns evidence, so a moderate gain must far exceed those of shuffles.
        is_real = gain > 60 or all(gain > 1.5 * each for each in shuffled)
        return float(is_real * expit(gain - self._even_gain))

    def differences(self, feature: int, columns: IntArray) -> tuple[TaskRegression, float]:
        """The feature's regression, and the chance that the tasks differ in it; 0 if slight."""
        fit = self.regress(y := self.rows[:, feature], columns)
        is_last = len(columns) == self._sources[-1]
        # Clusters can show where single tasks are too small to.
        if is_last or fit.gain > self._even_gain / 2:
            fit.refine(self.rows, y)
        # The last column is the likeliest to differ, so it gets the benefit of the doubt.
        min_log_odds = -_MIN_LOG_ODDS if is_last else _MIN_LOG_ODDS
        return fit, self._probability(fit.gain, y, columns, min_log_odds)

    def scales(self, fit: TaskRegression) -> FloatArray | None:
        """Each task's noise as a multiple of the common one, if they differ."""
        sizes = np.abs(fit.residuals) / (np.abs(fit.residuals).mean() + np.sqrt(fit.noise) / 100)
        spread = self.regress(sizes, NO_COLUMNS)
        if not self._probability(spread.gain, sizes, NO_COLUMNS, _MIN_LOG_ODDS):
            return None
        spread.refine(self.rows, sizes)
        return np.asarray(np.maximum(spread.means(self.rows[:1])[0], 0.1))

    def indicator_factor(self, feature: int, fit: TaskRegression) -> IndicatorFactor:
        y = self.rows[:, feature]
        # The fitted rows' residuals are too small, by about the share of the noise that they keep.
        kept = np.clip(np.mean(np.square(fit.residuals)) / fit.noise, 0.1, 1.0)
        order, upper = np.argsort(-y, kind="stable"), int(np.sum(y == y.max()))
        terms = np.column_stack([np.ones(len(y)), (y - fit.residuals / kept)[order]])
        labels = Labels((upper, len(y) - upper))
        offset, slope = fit_logistic(terms, np.zeros(2, np.intp), labels).coefficients
        link = labels.prior_log_odds + offset, max(slope, 0.0)
        is_level = bool(np.sum(self._sources == self._sources[feature]) > 2)
        return IndicatorFactor(feature, fit.means, *link, (y.min() + y.max()) / 2, is_level)
