"""The functions of a row whose means a monitor tests. The reference alone decides them.

They are the basis of a linear model of the ratio, which needs only each period's means. A number
has its normal score, spread, tails, commonest values and gaps. Text has its commonest levels, new
levels and gaps. Products of the leading scores show a relation that breaks.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.ranks import NormalScores, normal_positions
from fdiv.tables.precision import DOUBLE_DIGITS, rounded
from fdiv.tasks.monitor.log import Log


class _NumberFeatures:
    def __init__(self, column: "pd.Series[Any]", weights: FloatArray) -> None:
        values = column.to_numpy()
        # Where nothing is lost by it, a batch in single precision has the reference's values.
        is_coarse = len(np.unique(rounded(values, "float32"))) >= 0.99 * len(np.unique(values))
        self._precision = "float32" if is_coarse else "float64"
        # Nor does 0.1 + 0.2 - 0.3 then differ from 0.
        self._clears_zeros = is_coarse and not (np.abs(values[values != 0]) < 1e-9).any()
        values, known = self._values(column), ~np.isnan(values)
        knots, places = np.unique(values[known], return_inverse=True)
        counts = np.bincount(places, weights[known] / weights.mean()).astype(float)
        if not len(counts):
            knots, counts = np.zeros(1), np.ones(1)
        self._scores, shares = NormalScores(knots, normal_positions(counts)), counts / counts.sum()
        # Tails so thin that a fault in a few percent of the rows multiplies their share.
        ends = shares.cumsum()[:-1].searchsorted([0.005, 0.995])
        # A common value, such as a default, has an indicator of its own.
        common = np.argsort(-shares, kind="stable")[:3]
        self._tails, self._modes = knots[ends], knots[common[shares[common] >= 0.05]]

    def _values(self, column: "pd.Series[Any]") -> FloatArray:
        values = column.to_numpy()
        if self._clears_zeros:
            values = rounded(values, DOUBLE_DIGITS)
        return rounded(values, self._precision).astype(float)

    def scores(self, column: "pd.Series[Any]") -> list[FloatArray]:
        values = self._values(column)
        return [np.where(np.isnan(values), 0.0, self._scores(values))]

    def indicators(self, column: "pd.Series[Any]", *, is_reference: bool) -> list[NDArray[Any]]:
        values, (low, high) = self._values(column), self._tails
        return [values < low, values > high, np.isnan(values), *(values == x for x in self._modes)]


class _LevelFeatures:
    def __init__(self, column: "pd.Series[Any]", weights: FloatArray, periods: IntArray) -> None:
        rows = pd.DataFrame({"weight": weights, "period": periods}).groupby(
            column.array, observed=True
        )
        levels = rows.agg(weight=("weight", "sum"), periods=("period", "nunique"))
        levels = levels.set_axis(levels.index.astype(object)).sort_index()
        levels = levels.sort_values("weight", ascending=False, kind="stable")
        self._levels, self._common = levels.index, min(len(levels), 20)
        self._is_once = np.append(levels["periods"] == 1, False)
        shares = (levels["weight"] / weights.sum()).to_numpy()
        # Rarer levels have too few rows to show a relation.
        self._shares = shares[: min(len(levels) - 1, 3)]

    def _ranks(self, column: "pd.Series[Any]") -> IntArray:
        """-1 for a gap or a new level."""
        known = self._levels.get_indexer(column.cat.categories)
        return np.append(known, -1)[column.cat.codes.to_numpy()]

    def scores(self, column: "pd.Series[Any]") -> list[FloatArray]:
        ranks = self._ranks(column)
        return [
            ((ranks == k) - p) / np.sqrt(p * (1 - p) + 1e-9) for k, p in enumerate(self._shares)
        ]

    def indicators(self, column: "pd.Series[Any]", *, is_reference: bool) -> list[NDArray[Any]]:
        ranks, gaps = self._ranks(column), column.isna().to_numpy()
        # A level of only one of the reference's periods would be new to all the others.
        new = self._is_once[ranks] if is_reference else (ranks < 0) & ~gaps
        common = [(ranks == k) & ~new for k in range(self._common)]
        return [gaps, new, (ranks >= self._common) & ~new, *common]


class Features:
    """`columns`, of shape (features, 2), has the two of a product, or else its own twice."""

    def __init__(self, reference: Log, periods: IntArray) -> None:
        self._by_column = [
            _LevelFeatures(column, reference.weights, periods)
            if isinstance(column.dtype, pd.CategoricalDtype)
            else _NumberFeatures(column, reference.weights)
            for _, column in reference.frame.items()
        ]
        each = list(self._each(reference.frame[:1]))
        counts, places = [len(own.scores(x)) for own, x in each], np.arange(len(each))
        sources = places.repeat(counts)
        self._is_number = np.repeat([isinstance(own, _NumberFeatures) for own, _ in each], counts)
        # The 276 products of 24 scores take as long as all the other features. Every column's
        # first score comes before any second.
        depth = np.arange(len(sources)) - sources.searchsorted(sources)
        paired = np.argsort(depth, kind="stable")[:24]
        pairs = paired[np.column_stack(np.triu_indices(len(paired), 1))]
        pairs = pairs[sources[pairs[:, 0]] != sources[pairs[:, 1]]]
        numbers = np.flatnonzero(self._is_number)
        self._products = np.vstack([np.column_stack([numbers, numbers]), pairs])
        indicators = places.repeat([len(own.indicators(x, is_reference=False)) for own, x in each])
        alone = np.concatenate([indicators, sources[numbers]])
        self.columns = np.vstack([np.column_stack([alone, alone]), sources[self._products]])
        self.is_marginal = self.columns[:, 0] == self.columns[:, 1]

    def _each(self, frame: pd.DataFrame) -> Iterator[tuple[Any, "pd.Series[Any]"]]:
        return zip(self._by_column, (column for _, column in frame.items()), strict=True)

    def scores(self, frame: pd.DataFrame) -> FloatArray:
        each = [score for own, column in self._each(frame) for score in own.scores(column)]
        return np.array(each, float).reshape(-1, len(frame)).T

    def __call__(
        self, frame: pd.DataFrame, scores: FloatArray, centred: FloatArray, *, is_reference: bool
    ) -> FloatArray:
        """Shape (rows, features). Products are of the `centred` scores, free of day effects."""
        indicators = [
            indicator
            for own, x in self._each(frame)
            for indicator in own.indicators(x, is_reference=is_reference)
        ]
        first, second = self._products.T
        products = centred[:, first] * centred[:, second]
        return np.hstack([np.array(indicators).T, scores[:, self._is_number], products])
