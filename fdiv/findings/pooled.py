"""Both samples in one table of their columns' own values, with the rows that may be searched."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, csr_array

from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows
from fdiv.findings.bins import ColumnCells, View
from fdiv.findings.finding import Mask, Subgroup, rows_in
from fdiv.inference.permutation import score_test
from fdiv.tables.columns import Column


class PooledSample:
    """The first sample's rows, then the second's. The search sees only the training rows.

    `weights` are on the scale of counts: they add up to the equal rows that they are worth.
    """

    def __init__(
        self, rules: Sequence[Column], values: FloatArray, sampling: PairSampling, is_train: Mask
    ) -> None:
        self.rules, self.values, self.sampling, self.is_train = rules, values, sampling, is_train
        self.names = [rule.name for rule in rules]
        self.side = np.repeat([0, 1], [own.n_rows for own in sampling])
        self.weights = np.concatenate(
            [own.row_weights * own.effective_rows() / own.n_rows for own in sampling]
        )
        columns = list(zip(rules, values.T, strict=True))
        self.bins = [ColumnCells.of(rule, *self.sides(own, is_train)) for rule, own in columns]
        self.marginals = list(map(ColumnCells.view, self.bins, values.T))
        self.subsets = csr_array(block_diag([own.subsets for own in self.bins], dtype=float))

    def inside(self, subgroup: Subgroup) -> Mask:
        return rows_in(subgroup, self.rules, self.values)

    def sides(self, values: NDArray[Any], rows: Mask) -> tuple[NDArray[Any], NDArray[Any]]:
        return values[rows & (self.side == 0)], values[rows & (self.side == 1)]

    def places(self, rows: Mask) -> Rows:
        return Rows(*(np.flatnonzero(rows[self.side == side]) for side in (0, 1)))

    def sampling_of(self, rows: Mask, factors: FloatArray | None = None) -> PairSampling:
        """With the weights multiplied by any `factors`."""
        sampling = self.sampling.take(self.places(rows))
        if factors is None:
            return sampling
        each = zip(sampling, self.sides(factors, rows), strict=True)
        return PairSampling(*(own.reweighted(factor) for own, factor in each))

    def unweighted_rows(self, rows: Mask) -> tuple[IntArray, IntArray]:
        """Each sample's positions among `rows`, repeated or dropped so as to need no weights."""
        each = zip(self.sides(np.arange(len(rows)), rows), self.sampling_of(rows), strict=True)
        first, second = (at[own.representative(0)[0]] for at, own in each)
        return first, second

    def counts(self, view: View, weights: FloatArray) -> FloatArray:
        """Each sample's weight in each cell, shape (2, cells)."""
        keys = self.side * view.size + view.cells
        return np.bincount(keys, weights, 2 * view.size).reshape(2, -1).astype(float)

    def gap(self, score: FloatArray, rows: Mask, factors: FloatArray | None = None) -> float:
        """The first sample's mean score less the second's."""
        first, second = self.sides(score, rows)
        if not (len(first) and len(second)):
            return 0.0
        sampling = self.sampling_of(rows, factors)
        return float(sampling[0].mean(first) - sampling[1].mean(second))

    def confirm(
        self, score: FloatArray, rows: Mask, factors: FloatArray, rng: np.random.Generator
    ) -> float:
        """The p-value of the first sample's higher score, among the held-out `rows`.

        It must hold both as the rows are, and with earlier findings weighted away by the `factors`.
        """
        rows = rows & ~self.is_train
        first, second = self.sides(score, rows)
        if min(len(first), len(second)) < 2:
            return 1.0
        each = [self.sampling_of(rows)]
        if min(len(own.separated()) for own in each[0]) < 2:
            return 1.0
        each += [self.sampling_of(rows, factors)] if (factors[rows] != 1).any() else []
        # So many that a p-value can stay under 0.01 when it is adjusted for every finding.
        return max(score_test(first, second, own, 1999, rng) for own in each)
