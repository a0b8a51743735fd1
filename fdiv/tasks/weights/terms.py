"""The functions of a row whose means the weights balance, in units of their pooled deviation.

They are the features, and an indicator for each level that is too rare to have a feature.
"""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.scales import Scaler
from fdiv.rows.scaling import pooled_scaling
from fdiv.tasks.two_tables import TwoTables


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

    def variance(self, weights: FloatArray) -> FloatArray:
        total = sum(self._sums(rows, block**2, weights[rows]) for rows, block in self._blocks())
        squares = total / weights.sum() * np.append(np.ones(len(self.scaling.active)), self.heights)
        return np.asarray(np.maximum(squares - self.mean(weights) ** 2, 0.0))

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


def terms_of(pair: TwoTables) -> tuple[Terms, Terms, IntArray]:
    """Those of the two samples, and each term's column."""
    inputs, encoding = pair.inputs(pair.recipe.max_rows), pair.encoding
    scaling = pooled_scaling(inputs.pilot, inputs.sources)
    columns, codes = [np.array(encoding.sources)[scaling.active]], []
    rules = encoding.rules
    parts = map(encoding.split, pair.values)
    count = sum(len(own.levels or own.codes) - own.indicated for own in rules if own.indicated)
    for column, (rule, *features) in enumerate(zip(rules, *parts, strict=True)):
        if rule.indicated:
            ranks = np.concatenate([own[:, rule.indicated + bool(rule.codes)] for own in features])
            places = np.rint(np.expm1(ranks)) - rule.indicated
            n_rare = len(rule.levels or rule.codes) - rule.indicated
            is_rare = (places >= 0) & (places < n_rare)
            codes.append(np.where(is_rare, places + sum(map(len, columns[1:])), count))
            columns.append(np.full(n_rare, column))
    sizes = list(map(len, pair.values))
    levels = np.array(codes, np.intp).reshape(-1, sum(sizes))
    shares = np.bincount(levels.ravel(), minlength=count + 1)[:-1].clip(1) / sum(sizes)
    heights = 1 / np.sqrt(shares * (1 - shares))
    first, second = np.hsplit(levels, sizes[:1])
    train, target = pair.values
    found = Terms(train, scaling, first, heights), Terms(target, scaling, second, heights)
    return *found, np.concatenate(columns)
