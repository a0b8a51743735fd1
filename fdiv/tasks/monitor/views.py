"""The functions of a row whose means a monitor watches. The reference alone decides them.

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
from fdiv.numerics.ranks import normal_positions
from fdiv.tables.columns import rounded
from fdiv.tasks.monitor.log import Log

_TAIL = 0.005  # a fault in a few percent of the rows then multiplies a tail's share
_HEAVY, _MOST_HEAVY = 0.05, 3  # a value in so many rows, such as a default, is watched alone
_MOST_LEVELS = 20  # the rarer ones are watched together
_MOST_PAIRED = 24  # scores, whose 276 products take as long as all the other views
_PAIRED_LEVELS = 3  # of a text column; rarer ones have too few rows to show a relation


class _NumberViews:
    def __init__(self, column: "pd.Series[Any]", weights: FloatArray) -> None:
        values = column.to_numpy()
        # Where nothing is lost by it, a batch in single precision has the reference's values.
        is_coarse = len(np.unique(rounded(values, "float32"))) >= 0.99 * len(np.unique(values))
        self._precision = "float32" if is_coarse else "float64"
        values, known = self._values(column), ~np.isnan(values)
        self._knots, places = np.unique(values[known], return_inverse=True)
        counts = np.bincount(places, weights[known] / weights.mean()).astype(float)
        if not len(counts):
            self._knots, counts = np.zeros(1), np.ones(1)
        self._scores, shares = normal_positions(counts), counts / counts.sum()
        ends = shares.cumsum()[:-1].searchsorted([_TAIL, 1 - _TAIL])
        common = np.argsort(-shares, kind="stable")[:_MOST_HEAVY]
        self._tails, self._heavy = self._knots[ends], self._knots[common[shares[common] >= _HEAVY]]

    def _values(self, column: "pd.Series[Any]") -> FloatArray:
        return rounded(column.to_numpy(), self._precision).astype(float)

    def scores(self, column: "pd.Series[Any]") -> list[FloatArray]:
        values = self._values(column)
        return [np.where(np.isnan(values), 0.0, np.interp(values, self._knots, self._scores))]

    def marks(self, column: "pd.Series[Any]", *, is_reference: bool) -> list[NDArray[Any]]:
        values, (low, high) = self._values(column), self._tails
        return [values < low, values > high, np.isnan(values), *(values == x for x in self._heavy)]


class _LevelViews:
    def __init__(self, column: "pd.Series[Any]", weights: FloatArray, periods: IntArray) -> None:
        rows = pd.DataFrame({"weight": weights, "period": periods}).groupby(
            column.array, observed=True
        )
        levels = rows.agg(weight=("weight", "sum"), periods=("period", "nunique"))
        levels = levels.set_axis(levels.index.astype(object)).sort_index()
        levels = levels.sort_values("weight", ascending=False, kind="stable")
        self._levels, self._common = levels.index, min(len(levels), _MOST_LEVELS)
        self._is_once = np.append(levels["periods"] == 1, False)
        shares = (levels["weight"] / weights.sum()).to_numpy()
        self._shares = shares[: min(len(levels) - 1, _PAIRED_LEVELS)]

    def _ranks(self, column: "pd.Series[Any]") -> IntArray:
        """-1 for a gap or a new level."""
        known = self._levels.get_indexer(column.cat.categories)
        return np.append(known, -1)[column.cat.codes.to_numpy()]

    def scores(self, column: "pd.Series[Any]") -> list[FloatArray]:
        ranks = self._ranks(column)
        return [
            ((ranks == k) - p) / np.sqrt(p * (1 - p) + 1e-9) for k, p in enumerate(self._shares)
        ]

    def marks(self, column: "pd.Series[Any]", *, is_reference: bool) -> list[NDArray[Any]]:
        ranks, gaps = self._ranks(column), column.isna().to_numpy()
        # A level of only one of the reference's periods would be new to all the others.
        new = self._is_once[ranks] if is_reference else (ranks < 0) & ~gaps
        common = [(ranks == k) & ~new for k in range(self._common)]
        return [gaps, new, (ranks >= self._common) & ~new, *common]


class Views:
    """`owners`, of shape (views, 2), has each view's two columns, which mostly are one."""

    def __init__(self, reference: Log, periods: IntArray) -> None:
        self._columns = [
            _LevelViews(column, reference.weights, periods)
            if isinstance(column.dtype, pd.CategoricalDtype)
            else _NumberViews(column, reference.weights)
            for _, column in reference.frame.items()
        ]
        each = list(self._each(reference.frame[:1]))
        counts, places = [len(own.scores(x)) for own, x in each], np.arange(len(each))
        sources = places.repeat(counts)
        self._is_number = np.repeat([isinstance(own, _NumberViews) for own, _ in each], counts)
        # Every column's first score comes before any second.
        depth = np.arange(len(sources)) - sources.searchsorted(sources)
        paired = np.argsort(depth, kind="stable")[:_MOST_PAIRED]
        pairs = paired[np.column_stack(np.triu_indices(len(paired), 1))]
        pairs = pairs[sources[pairs[:, 0]] != sources[pairs[:, 1]]]
        numbers = np.flatnonzero(self._is_number)
        self._products = np.vstack([np.column_stack([numbers, numbers]), pairs])
        marks = places.repeat([len(own.marks(x, is_reference=False)) for own, x in each])
        alone = np.concatenate([marks, sources[numbers]])
        self.owners = np.vstack([np.column_stack([alone, alone]), sources[self._products]])

    def _each(self, frame: pd.DataFrame) -> Iterator[tuple[Any, "pd.Series[Any]"]]:
        return zip(self._columns, (column for _, column in frame.items()), strict=True)

    def scores(self, frame: pd.DataFrame) -> FloatArray:
        each = [score for own, column in self._each(frame) for score in own.scores(column)]
        return np.array(each, float).reshape(-1, len(frame)).T

    def __call__(
        self, frame: pd.DataFrame, scores: FloatArray, centred: FloatArray, *, is_reference: bool
    ) -> FloatArray:
        """Shape (rows, views). Products are of the `centred` scores, which no mood has moved."""
        marks = [
            mark for own, x in self._each(frame) for mark in own.marks(x, is_reference=is_reference)
        ]
        first, second = self._products.T
        products = centred[:, first] * centred[:, second]
        return np.hstack([np.array(marks).T, scores[:, self._is_number], products])
