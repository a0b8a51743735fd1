"""One feature's density in each task, given some columns: whether it differs, and what it is."""

import numpy as np
from scipy.special import expit

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.gaussian import blocks
from fdiv.numerics.logistic import Labels, fit_logistic
from fdiv.tasks.multi_task.regression import TaskRegression
from fdiv.tasks.multi_task.terms import ColumnTerms

NO_COLUMNS: IntArray = np.zeros(0, np.intp)
_EVEN_GAIN = 2.0  # log evidence at even odds, beyond the log of the features that could show it
_LAST_MARGIN = -2.0  # the log odds from which the last column counts: it is likeliest to differ
_MARGIN = 2.0  # and those for the others, which are many and would each add noise
# Uneven noise feigns evidence, so a gain must be well over that of a few shuffles of the tasks.
_SHUFFLES, _OVER_SHUFFLED = 8, 1.5
_SURE_GAIN = 60.0  # on tamed columns no shuffle comes near it
_FREEDOM = 12  # of Student's law for the residuals, so that one stray cell decides little
_LEAST_SCALE = 0.1  # of the mean scale, for a task in which a column is constant
_LEAST_CHANCE = 1e-4  # of an indicator's value, which a few rows a task cannot rule out
_LEAST_KEPT = 0.1  # of the noise in the residuals; below it the correction is a guess


class TaskRows:
    """`every` standardised row, and the `rows` to fit on, where a task's lie between two `edges`.

    `sources` gives each feature's column.
    """

    def __init__(
        self, every: FloatArray, own: list[IntArray], sources: IntArray, seed: int
    ) -> None:
        self._every, self._sources, self._seed = every, sources, seed
        self.rows, self._edges = every[np.concatenate(own)], np.cumsum([0, *map(len, own)])
        self._varying = np.flatnonzero(np.ptp(self.rows, axis=0))
        self._even = _EVEN_GAIN + np.log(every.shape[1])

    def regress(
        self, y: FloatArray, columns: IntArray, order: IntArray | slice = slice(None)
    ) -> TaskRegression:
        given = self._varying[np.isin(self._sources[self._varying], columns)]
        rows, y = self.rows[order], y[order]
        terms = ColumnTerms.screen(rows, y, given, self._edges, self._seed)
        return TaskRegression(rows, y, terms, self._edges)

    def _belief(self, gain: float, y: FloatArray, columns: IntArray, margin: float) -> float:
        orders = (Sampling(len(y)).order([self._seed, 23, k]) for k in range(_SHUFFLES))
        shuffled = (self.regress(y, columns, at).gain for at in orders)
        if gain < self._even + margin:
            return 0.0
        is_real = gain > _SURE_GAIN or all(gain > _OVER_SHUFFLED * each for each in shuffled)
        return float(is_real * expit(gain - self._even))

    def differences(self, feature: int, columns: IntArray) -> tuple[TaskRegression, float]:
        """The feature's regression, and the chance that the tasks differ in it; 0 if slight."""
        fit = self.regress(y := self.rows[:, feature], columns)
        is_last = len(columns) == self._sources[-1]
        # Clusters can show where single tasks are too small to.
        if is_last or fit.gain > self._even / 2:
            fit.refine(self.rows, y)
        return fit, self._belief(fit.gain, y, columns, _LAST_MARGIN if is_last else _MARGIN)

    def scales(self, fit: TaskRegression) -> FloatArray | None:
        """Each task's noise as a multiple of the common one, if they differ."""
        sizes = np.abs(fit.residuals) / (np.abs(fit.residuals).mean() + np.sqrt(fit.noise) / 100)
        spread = self.regress(sizes, NO_COLUMNS)
        if not self._belief(spread.gain, sizes, NO_COLUMNS, _MARGIN):
            return None
        spread.refine(self.rows, sizes)
        return np.asarray(np.maximum(spread.means(self.rows[:1])[0], _LEAST_SCALE))

    def _means(self, fit: TaskRegression) -> FloatArray:
        return np.vstack([fit.means(self._every[at]) for at in blocks(len(self._every))])

    def log_densities(
        self, feature: int, fit: TaskRegression, scales: FloatArray | None
    ) -> FloatArray:
        """Of a number, with shape (rows, tasks)."""
        scale = np.sqrt(fit.noise) * (1.0 if scales is None else scales)
        squares = np.square((self._every[:, [feature]] - self._means(fit)) / scale)
        return np.asarray(-(_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM) - np.log(scale))

    def log_chances(self, feature: int, fit: TaskRegression) -> FloatArray:
        """Of an indicator, by a logistic link from its linear means."""
        y = self.rows[:, feature]
        # The fitted rows' residuals are too small, by about the share of the noise that they keep.
        kept = np.clip(np.mean(np.square(fit.residuals)) / fit.noise, _LEAST_KEPT, 1.0)
        order, upper = np.argsort(-y, kind="stable"), int(np.sum(y == y.max()))
        terms = np.column_stack([np.ones(len(y)), (y - fit.residuals / kept)[order]])
        labels = Labels((upper, len(y) - upper))
        offset, slope = fit_logistic(terms, np.zeros(2, np.intp), labels).coefficients
        chances = expit(labels.prior_log_odds + offset + max(slope, 0.0) * self._means(fit))
        chances = chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        is_upper = self._every[:, [feature]] > (y.min() + y.max()) / 2
        if np.sum(self._sources == self._sources[feature]) > 2:
            # One level of several. As Poisson counts, their factors multiply to the column's.
            return np.asarray(is_upper * np.log(chances) - chances)
        return np.asarray(np.log(np.where(is_upper, chances, 1 - chances)))
