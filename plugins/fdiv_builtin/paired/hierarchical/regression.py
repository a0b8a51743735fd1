"""One feature given some others: a mean that the tasks share, and how each departs from it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.paired.hierarchical.effects import Effects, TaskSums, averaged
from fdiv_builtin.paired.hierarchical.terms import ColumnTerms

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


def _design(terms: ColumnTerms, means: FloatArray, rows: FloatArray) -> FloatArray:
    return np.asarray(np.hstack([np.ones((len(rows), 1)), *terms.blocks(rows)]) - means)


class TaskMeans(NamedTuple):
    """Called on rows, it gives the fitted mean in each task, shape (rows, tasks)."""

    terms: ColumnTerms
    term_means: FloatArray
    offset: float
    coefficients: FloatArray

    def __call__(self, rows: FloatArray) -> FloatArray:
        design = _design(self.terms, self.term_means, rows)
        return np.asarray(self.offset + design @ self.coefficients.T)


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
        self._fit(_design(self._terms, self._means, rows), y - self._offset, is_clustered=False)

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
        x = _design(self._terms, self._means, rows)
        self._fit(x, y - self._offset, is_clustered=False)
        self._fit(x, y - self._offset, is_clustered=True)

    def pool(self) -> None:
        """Give every task the same mean."""
        self._coefficients[:] = np.average(self._coefficients, 0, np.diff(self._edges))

    @property
    def means(self) -> TaskMeans:
        return TaskMeans(self._terms, self._means, self._offset, self._coefficients)
