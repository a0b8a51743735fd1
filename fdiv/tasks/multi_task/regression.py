"""One feature given some others: a mean that the tasks share, and how each departs from it."""

from itertools import pairwise

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.multi_task.effects import Effects, TaskSums, averaged
from fdiv.tasks.multi_task.terms import ColumnTerms

# The priors that compete, as the variance that each block of terms brings: the intercept,
# every feature, the picked features, the picked products and curves, and the kernels.
_PRIORS = np.array(
    [
        (1.0, 0, 0, 0, 0),
        (0.1, 1, 0, 0, 0),
        (1.0, 0.15, 0, 0, 0),
        (0.1, 0, 1, 0, 0),
        (0.1, 0.5, 1, 0, 0),
        (0.2, 0, 0.5, 1, 0),
        (0.2, 1, 0, 0.5, 0),
        (0.2, 0.3, 0, 0.3, 1),
    ]
)


class TaskRegression:
    """Of `y` on the `terms` of `rows`, in which a task's rows lie between two `edges`.

    `gain` is the log evidence that the tasks differ. It is known at once, and `refine` costs more.
    """

    def __init__(
        self, rows: FloatArray, y: FloatArray, terms: ColumnTerms, edges: IntArray
    ) -> None:
        blocks = terms.blocks(rows)
        self._terms, self._edges, self._offset = terms, edges, y.mean()
        self._means = np.concatenate([[0.0], *(block.mean(axis=0) for block in blocks)])
        variances = np.array([1.0, *(block.var(axis=0).sum() for block in blocks)])
        priors = np.sqrt(_PRIORS / np.where(variances > 1e-12, variances, np.inf))
        scales = np.repeat(priors, [1, *(block.shape[1] for block in blocks)], axis=1)
        self._scales = np.unique(scales / scales.max(axis=1, keepdims=True), axis=0)
        self._task_effects = np.zeros(len(y))
        self._fit(self._design(rows), y - self._offset, is_clustered=False)

    def _design(self, rows: FloatArray) -> FloatArray:
        terms = np.hstack([np.ones((len(rows), 1)), *self._terms.blocks(rows)])
        return np.asarray(terms - self._means)

    def _effects(
        self, x: FloatArray, y: FloatArray, edges: IntArray, *, is_clustered: bool
    ) -> Effects:
        """The average of the priors with most evidence, as coefficients of every term."""
        parts = [slice(*ends) for ends in pairwise(edges)]
        grams = np.array([x[at].T @ x[at] for at in parts])
        moments = np.array([y[at] @ x[at] for at in parts])

        def sums(scale: FloatArray) -> TaskSums:
            own = scale[at := np.flatnonzero(scale)]
            scaled = grams[:, at[:, None], at] * np.outer(own, own)
            return TaskSums(scaled, moments[:, at] * own, float(y @ y), len(y))

        priors, fits = [(sums(scale), scale) for scale in self._scales], []
        # Clusters are costly, so they are sought only in the best few.
        for own, scale in sorted(priors, key=lambda prior: -prior[0].unclustered.gain)[:4]:
            effects = own.clustered() if is_clustered else own.unclustered
            coefficients = np.zeros_like(moments)
            coefficients[:, scale > 0] = effects.coefficients * scale[scale > 0]
            fits.append(effects._replace(coefficients=coefficients))
        return averaged(fits)

    def _fit(self, x: FloatArray, y: FloatArray, *, is_clustered: bool) -> None:
        as_one = self._edges[[0, -1]]
        (shared,) = self._effects(
            x, y - self._task_effects, as_one, is_clustered=False
        ).coefficients
        own = self._effects(x, y - x @ shared, self._edges, is_clustered=is_clustered)
        self.gain, self.noise, self._coefficients = own.gain, own.noise, shared + own.coefficients
        by_row = np.repeat(own.coefficients, np.diff(self._edges), axis=0)
        self._task_effects = np.sum(x * by_row, axis=1)
        self.residuals: FloatArray = y - x @ shared - self._task_effects

    def refine(self, rows: FloatArray, y: FloatArray) -> None:
        """Refit the shared mean without the tasks' effects, and look for clusters of tasks."""
        x = self._design(rows)
        self._fit(x, y - self._offset, is_clustered=False)
        self._fit(x, y - self._offset, is_clustered=True)

    def pool(self) -> None:
        """Give every task the same mean."""
        self._coefficients[:] = np.average(self._coefficients, 0, np.diff(self._edges))

    def means(self, rows: FloatArray) -> FloatArray:
        """Shape (rows, tasks)."""
        return np.asarray(self._offset + self._design(rows) @ self._coefficients.T)
