"""The terms on which one column is regressed: the others, curves and products of them, kernels."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import choose_centers, kernels_at, median_distance

_KNOTS = np.linspace(-2.4, 2.4, 7)  # deviations; the bumps on them are as wide as their spacing


def _bumps(columns: FloatArray) -> FloatArray:
    """Shape (rows, columns × knots)."""
    gaps = (columns[:, :, None] - _KNOTS) / (_KNOTS[1] - _KNOTS[0])
    return np.asarray(
        np.exp(-np.square(gaps) / 2).reshape(len(columns), columns.shape[1] * len(_KNOTS))
    )


def _p_values(terms: FloatArray, residuals: FloatArray, edges: IntArray) -> FloatArray:
    """Each term's p-value for going with the residuals, in all the tasks alike or in each its way.

    The scores are divided by their own spread, so uneven noise does not mislead them.
    """
    parts = (terms - terms.mean(axis=0)) * residuals[:, None]
    sums, squares = (
        np.array([each[start:end].sum(axis=0) for start, end in pairwise(edges)])
        for each in (parts, np.square(parts) + 1e-30)
    )
    alike = chdtrc(1, np.square(sums.sum(axis=0)) / squares.sum(axis=0))
    return np.asarray(np.minimum(alike, chdtrc(len(sums), (np.square(sums) / squares).sum(axis=0))))


def _most_significant(p_values: FloatArray, most: int, level: float = 0.05) -> IntArray:
    order = np.argsort(p_values, kind="stable")[:most]
    return order[p_values[order] < level]


class ColumnTerms(NamedTuple):
    """Positions among the features. `pairs` has shape (2, products)."""

    linear: IntArray
    single: IntArray
    pairs: IntArray
    curved: IntArray
    centers: FloatArray | None
    width: float

    @classmethod
    def screen(
        cls, rows: FloatArray, y: FloatArray, given: IntArray, edges: IntArray, seed: int
    ) -> "ColumnTerms":
        """The terms for `y` from the `given` features. A task's rows lie between two `edges`."""
        if not len(given):
            return cls(given, given, np.zeros((2, 0), np.intp), given, None, 1.0)
        # A fit costs the cube of the terms for each task, so each kind of term is limited.
        p_values = _p_values(rows[:, given], y - y.mean(), edges)
        linear = given[_most_significant(p_values, 48, level=np.inf)]
        x = np.column_stack([rows[:, linear], np.ones(len(y))])
        pseudo_inverse = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T)
        residuals = y - x @ (pseudo_inverse @ y)
        pairs = linear[np.array(np.triu_indices(min(len(linear), 32)))]
        bumps = _bumps(x[:, :-1])
        # With Bonferroni's correction over the three kinds.
        single, paired, curved = (
            _p_values(terms, residuals, edges) * 3 * terms.shape[1]
            for terms in (
                x[:, :-1],
                rows[:, pairs[0]] * rows[:, pairs[1]],
                bumps - x @ (pseudo_inverse @ bumps),
            )
        )
        centers = None
        if len(linear) <= 8:  # in more dimensions, so few kernels add nothing
            centers = x[choose_centers(len(x), 40, seed), :-1]
        return cls(
            linear,
            linear[_most_significant(single, 12)],
            pairs[:, _most_significant(paired, 12)],
            linear[_most_significant(curved.reshape(len(linear), -1).min(axis=1), 4)],
            centers,
            0.6 * median_distance(x),
        )

    def blocks(self, rows: FloatArray) -> list[FloatArray]:
        """The linear terms, the picked ones, the picked products and curves, and the kernels."""
        products, x = rows[:, self.pairs[0]] * rows[:, self.pairs[1]], rows[:, self.linear]
        return [
            x,
            rows[:, self.single],
            np.hstack([products / 2, _bumps(rows[:, self.curved])]),
            x[:, :0] if self.centers is None else kernels_at(x, self.centers, self.width),
        ]
