"""Each task's density as a chain of regressions: p_t(z) = Π_j p_t(z_j | the columns before j).

A factor in which the tasks do not differ cancels from every ratio, so it is left out. The column
whose relation to the others differs most comes last: if it is the outcome, it is the only factor.
"""

import numpy as np

from fdiv.contracts import FloatArray, IntArray, Paired, Sampling
from fdiv.numerics.scales import Scaler, squash
from fdiv.parallel import thread_map
from fdiv.tasks.multi_task.factors import NO_COLUMNS, TaskRows

_MAX_ROWS = 10_000  # to fit on, shared out among the tasks; each column is fitted twice


class _Chain:
    """Differences are sought with the tails squashed, since a few far rows would feign them.

    They are then fitted in the columns' own shape if that leaves less noise, as in a linear model.
    """

    def __init__(self, data: Paired, own: list[IntArray], seed: int) -> None:
        fitted, self._sources = data.x[np.concatenate(own)], data.sources
        standardised = Scaler.learn(fitted, warp=False)(data.x)
        self._standardised = TaskRows(standardised, own, data.sources, seed)
        self._squashed = TaskRows(squash(Scaler.learn(fitted)(data.x)), own, data.sources, seed)
        counts = [np.unique(column, return_counts=True)[1] for column in self._squashed.rows.T]
        self._is_binary = [len(each) == 2 for each in counts]
        # A feature that nearly always has one value cannot be regressed.
        self._is_varied = np.array([each.sum() - each.max() >= 5 for each in counts])

    def features(self, column: int) -> list[int]:
        return [int(j) for j in np.flatnonzero(self._is_varied & (self._sources == column))]

    def conditional_gain(self, column: int) -> float:
        """How much more the tasks differ in a column given all the others than in it alone."""
        others, regress = np.setdiff1d(self._sources, column), self._squashed.regress
        each = (self._squashed.rows[:, j] for j in self.features(column))
        return sum(regress(y, others).gain - regress(y, NO_COLUMNS).gain for y in each)

    def factor(self, feature: int, before: IntArray) -> FloatArray | float:
        """The log density of each row's feature in each task, or 0 if the tasks are alike."""
        rows = self._squashed
        fit, probability = rows.differences(feature, before)
        if self._is_binary[feature]:
            return probability and probability * rows.log_probabilities(feature, fit)
        scales = rows.scales(fit)
        if not probability:
            fit.pool()
            return 0.0 if scales is None else rows.log_densities(feature, fit, scales)
        if len(before) and not np.array_equal(rows.rows, self._standardised.rows):
            other = self._standardised.regress(y := self._standardised.rows[:, feature], before)
            other.refine(self._standardised.rows, y)
            if other.noise / y.var() < fit.noise / rows.rows[:, feature].var():
                rows, fit = self._standardised, other
                scales = None if scales is None else rows.scales(fit)
        return (probability if scales is None else 1.0) * rows.log_densities(feature, fit, scales)


def _fitted_rows(codes: IntArray, seed: int) -> list[IntArray]:
    """Each task's. Only the largest tasks give any up."""
    counts = np.bincount(codes)
    min_quota = 30  # however many the tasks
    quotas = np.arange(min_quota, _MAX_ROWS)
    quota = min_quota + int(np.sum(np.minimum(counts, quotas[:, None]).sum(axis=1) < _MAX_ROWS))
    own = np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1])
    return [at[Sampling(len(at)).subsample(quota, [seed, 22, k])] for k, at in enumerate(own)]


def task_densities(data: Paired, seed: int) -> tuple[FloatArray, int]:
    """Each row's log density in each task, up to a constant for the row; and the rows fitted on.

    y numbers the tasks from 0.
    """
    own = _fitted_rows(data.y[:, 0].astype(np.intp), seed)
    chain, logs = _Chain(data, own, seed), np.zeros((len(data.x), len(own)))
    order = np.argsort(thread_map(chain.conditional_gain, np.unique(data.sources)), kind="stable")
    for place, column in enumerate(order):
        for feature in chain.features(column):
            logs += chain.factor(feature, order[:place])
    return logs, sum(map(len, own))
