"""The functions of a row whose means the weights balance, in units of their pooled deviation.

They are the features, and an indicator for each level that is too rare to have a feature.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from fdiv.contracts import FloatArray, IntArray, Samples
from fdiv.numerics.scales import Scaler
from fdiv.rows.scaling import pooled_scaling
from fdiv.tables import Encoding
from fdiv.tasks.two_tables import TwoTables


class Moments(NamedTuple):
    """The terms' weighted means and variances; the weights' sum and their effective size."""

    mean: FloatArray
    variance: FloatArray
    total: float
    size: float

    @classmethod
    def of(cls, sums: FloatArray) -> "Moments":
        mean, square = np.split(sums[2:] / sums[0], 2)
        return cls(mean, np.maximum(square - mean**2, 0.0), sums[0], sums[0] ** 2 / sums[1])


@attrs.frozen(eq=False)
class Terms:
    """One sample's terms. Its rows are scaled a block at a time, so they are never copied whole.

    `levels`, of shape (many-level columns, rows), points into `heights`, which are the values of
    the levels' indicators. A row with none of those levels points just past the end.
    """

    values: NDArray[Any]
    scaling: Scaler
    levels: IntArray = attrs.Factory(lambda self: np.zeros((0, len(self.values)), np.intp), True)
    heights: FloatArray = attrs.Factory(lambda: np.zeros(0))

    def _blocks(self) -> Iterator[tuple[slice, FloatArray]]:
        step = max(16, 2**16 // self.values.shape[1])  # half a megabyte, which stays in cache
        for start in range(0, len(self.values), step):
            yield slice(start, start + step), self.scaling(self.values[start : start + step])

    def _sums(self, rows: slice, block: FloatArray, weights: FloatArray) -> FloatArray:
        counts = np.zeros(len(self.heights) + 1)
        for codes in self.levels[:, rows]:
            counts += np.bincount(codes, weights, len(counts))
        return np.concatenate([weights @ block, counts[:-1] * self.heights])

    def _products(self, rows: slice, block: FloatArray, tilt: FloatArray) -> FloatArray:
        by_level = np.append(tilt[block.shape[1] :] * self.heights, 0.0)
        return np.asarray(block @ tilt[: block.shape[1]] + by_level[self.levels[:, rows]].sum(0))

    def mean(self, weights: FloatArray) -> FloatArray:
        total = sum(self._sums(rows, block, weights[rows]) for rows, block in self._blocks())
        return np.asarray(total / weights.sum())

    def sums(self, weights: FloatArray) -> FloatArray:
        """What `Moments` are made of, and what adds up over rows."""
        first = second = np.zeros(len(self.scaling.active) + len(self.heights))
        for rows, block in self._blocks():
            first = first + self._sums(rows, block, weights[rows])
            second = second + self._sums(rows, block**2, weights[rows])
        second = second * np.append(np.ones(len(self.scaling.active)), self.heights)
        return np.concatenate([[weights.sum(), weights @ weights], first, second])

    def tilted(self, log_weights: FloatArray, tilt: FloatArray) -> FloatArray:
        products = [self._products(rows, block, tilt) for rows, block in self._blocks()]
        return np.asarray(log_weights + np.hstack(products))

    def log_partition(self, log_weights: FloatArray, tilt: FloatArray) -> tuple[float, FloatArray]:
        """log Σ w exp(tiltᵀx) and its gradient, the tilted mean, in one pass."""
        logs, means = [], []
        for rows, block in self._blocks():
            exponent = log_weights[rows] + self._products(rows, block, tilt)
            weights = np.exp(np.maximum(exponent - exponent.max(), -200.0))
            logs.append(exponent.max() + np.log(weights.sum()))
            means.append(self._sums(rows, block, weights) / weights.sum())
        return float(np.logaddexp.reduce(logs)), softmax(logs) @ np.array(means)


def _rare_levels(encoding: Encoding, values: NDArray[Any]) -> IntArray:
    """The `levels` of `Terms`."""
    counts, codes = _n_rare(encoding), []
    for k, (rule, own) in enumerate(zip(encoding.rules, encoding.split(values), strict=True)):
        if rule.indicated:
            places = np.rint(np.expm1(own[:, rule.indicated + bool(rule.codes)])) - rule.indicated
            is_rare = (places >= 0) & (places < counts[k])
            codes.append(np.where(is_rare, places + sum(counts[:k]), sum(counts)))
    return np.array(codes, np.intp).reshape(-1, len(values))


def _n_rare(encoding: Encoding) -> list[int]:
    return [len(x.levels or x.codes) - x.indicated if x.indicated else 0 for x in encoding.rules]


@attrs.frozen(eq=False)
class TermMap:
    """From encoded rows to their `Terms`."""

    encoding: Encoding
    scaling: Scaler
    heights: FloatArray

    @classmethod
    def learn(cls, pair: TwoTables) -> "TermMap":
        """From all the rows of both samples."""
        (first, second), encoding = pair.sources, pair.encoding
        pilot = Samples(*pair.counted) if pair.every else pair.inputs(pair.recipe.max_rows).pilot
        shares = np.zeros(count := sum(_n_rare(encoding)))

        def tally(rows: NDArray[Any]) -> FloatArray:
            levels = _rare_levels(encoding, rows).ravel()
            return np.bincount(levels, minlength=count + 1)[:-1].astype(float)

        if count:
            shares = (first.total(tally) + second.total(tally)).clip(1)
            shares /= first.n_rows + second.n_rows
        scaling = pooled_scaling(pilot, (first, second))
        return cls(encoding, scaling, 1 / np.sqrt(shares * (1 - shares)))

    @property
    def columns(self) -> IntArray:
        """Each term's."""
        rare = np.repeat(np.arange(len(self.encoding.rules)), _n_rare(self.encoding))
        return np.concatenate([np.array(self.encoding.sources)[self.scaling.active], rare])

    def __call__(self, values: NDArray[Any]) -> Terms:
        return Terms(values, self.scaling, _rare_levels(self.encoding, values), self.heights)
