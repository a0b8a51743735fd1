"""A monitor's rows as the numbers that a model sees. The reference alone decides how.

They are those of a fit, and then indicators of what a fit would never meet: gaps and new levels.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.findings.finding import Condition
from fdiv.tables.precision import DOUBLE_DIGITS, rounded
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.text import TextInputs, holds_summaries

_LEVELS = 20  # of a column, that have an indicator and are a subgroup


class _Encoded(NamedTuple):
    """`subgroups` has each row's position among the column's `conditions`, or -1."""

    usual: list[NDArray[Any]]
    further: list[NDArray[Any]]
    subgroups: IntArray


class _Number:
    def __init__(self, column: "pd.Series[Any]") -> None:
        values = column.to_numpy()
        # Where nothing is lost by it, a batch in single precision has the reference's values.
        self._is_coarse = len(np.unique(rounded(values, "float32"))) >= 0.99 * len(
            np.unique(values)
        )
        # Nor does 0.1 + 0.2 - 0.3 then differ from 0.
        self._clears_zeros = self._is_coarse and not (np.abs(values[values != 0]) < 1e-9).any()
        known = self._rounded(values)[~np.isnan(values)]
        self._fill = np.quantile(known, 0.5, method="lower") if len(known) else 0.0
        # A few whole numbers may be the codes of shops or segments.
        codes = np.unique(known)
        is_code = 1 < len(codes) <= _LEVELS and (codes == np.rint(codes)).all()
        self._codes = pd.Index(codes if is_code else [], dtype=float)
        self.conditions = [Condition(str(column.name), low=x, high=x) for x in self._codes]

    def _rounded(self, values: FloatArray) -> FloatArray:
        values = rounded(values, DOUBLE_DIGITS) if self._clears_zeros else values
        # Single precision would blur a long code, such as a build's number.
        is_short = self._is_coarse & (np.abs(values) < 1e5)
        return np.where(is_short, rounded(values, "float32"), values)

    def __call__(self, column: "pd.Series[Any]", *, is_reference: bool) -> _Encoded:
        values = self._rounded(column.to_numpy())
        gaps = np.isnan(values)
        subgroups = self._codes.get_indexer(pd.Index(values))
        return _Encoded([np.where(gaps, self._fill, values)], [gaps], subgroups)


class _Levels:
    def __init__(self, column: "pd.Series[Any]", weights: FloatArray, periods: IntArray) -> None:
        rows = pd.DataFrame({"weight": weights, "period": periods}).groupby(
            column.array, observed=True
        )
        levels = rows.agg(weight=("weight", "sum"), periods=("period", "nunique"))
        levels = levels.set_axis(levels.index.astype(object)).sort_index()
        levels = levels.sort_values("weight", ascending=False, kind="stable")
        self._levels, self._is_once = levels.index, np.append(levels["periods"] == 1, False)
        common = self._levels[: _LEVELS if len(levels) > 1 else 0]
        self.conditions = [Condition(str(column.name), [level]) for level in common]

    def __call__(self, column: "pd.Series[Any]", *, is_reference: bool) -> _Encoded:
        codes, count = column.array.codes, len(self.conditions)
        known = self._levels.get_indexer(column.dtype.categories)  # type: ignore[union-attr]
        ranks, gaps = np.append(known, -1)[codes], codes < 0
        # A level of only one of the reference's periods would be new to all the others.
        new = self._is_once[ranks] if is_reference else (ranks < 0) & ~gaps
        common = [(ranks == k) & ~new for k in range(count == 2, count)]
        rare = [(ranks >= _LEVELS) & ~new] * (len(self._levels) > _LEVELS)
        return _Encoded([*common, *rare], [gaps, new], np.where(ranks < count, ranks, -1))


class _Text:
    def __init__(self, column: "pd.Series[Any]") -> None:
        self._inputs = TextInputs(column)
        self.conditions: list[Condition] = []

    def __call__(self, column: "pd.Series[Any]", *, is_reference: bool) -> _Encoded:
        usual = self._inputs(column, is_reference=is_reference)
        return _Encoded(usual, [column.isna().to_numpy()], np.full(len(column), -1))


class Design:
    """`sources` has each input's column, and `subgroup_sources` that of each of the `subgroups`."""

    def __init__(self, reference: Log, periods: IntArray, *, scale: bool = True) -> None:
        self._columns = [
            _Text(column)
            if holds_summaries(column)
            else _Levels(column, reference.weights, periods)
            if isinstance(column.dtype, pd.CategoricalDtype)
            else _Number(column)
            for _, column in reference.frame.items()
        ]
        self.subgroups = [each for own in self._columns for each in own.conditions]
        counts, places = [len(own.conditions) for own in self._columns], range(len(self._columns))
        self.subgroup_sources, self._offsets = np.repeat(places, counts), np.cumsum([0, *counts])
        usual, further, _ = zip(*self._encoded(reference.take(slice(1)), True), strict=True)
        self.sources = np.repeat([*places, *places], list(map(len, usual + further)))
        self._centre, self._scale = np.zeros(1), np.ones(1)
        if scale:
            few = reference.take(reference.sampling.subsample(20_000, 0))
            inputs = self._inputs(self._encoded(few, True))
            size = np.maximum(np.abs(inputs).max(axis=0), 1e-300)  # so that no square overflows
            deviation = (inputs / size).std(axis=0) * size
            self._centre = inputs.mean(axis=0)
            self._scale = np.where(np.ptp(inputs, axis=0) > 0, deviation, 1.0)

    def _encoded(self, rows: Log, is_reference: bool) -> list[_Encoded]:
        each = zip(self._columns, rows.frame.items(), strict=True)
        return [own(column, is_reference=is_reference) for own, (_, column) in each]

    def _inputs(self, encoded: list[_Encoded]) -> FloatArray:
        parts = [own.usual for own in encoded] + [own.further for own in encoded]
        return np.array([each for own in parts for each in own], float).T

    def __call__(self, rows: Log, *, is_reference: bool) -> tuple[FloatArray, IntArray]:
        """The inputs, and the subgroups as an array of (subgroup, row) of shape (2, pairs)."""
        encoded = self._encoded(rows, is_reference)
        with np.errstate(over="ignore"):
            inputs = ((self._inputs(encoded) - self._centre) / self._scale).clip(-1e12, 1e12)
        labels = np.array([own.subgroups for own in encoded])
        columns, places = np.nonzero(labels >= 0)
        return inputs, np.array([self._offsets[columns] + labels[columns, places], places])

    def pilot(self, reference: Log, seed: int) -> FloatArray:
        """The rows that a model learns its features from.

        A model is promised inputs that vary, so one that never has is raised in one row.
        """
        rows = reference.take(reference.sampling.thinned(2000, np.random.default_rng([seed, 16])))
        inputs = self(rows, is_reference=True)[0]
        flat = np.flatnonzero(np.ptp(inputs, axis=0) == 0)
        inputs[np.arange(len(flat)) % len(inputs), flat] += 1
        return inputs
