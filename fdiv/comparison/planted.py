"""A problem from a real table, whose rows are dealt into two samples with a known ratio.

A row goes to the numerator if f(x) plus logistic noise is above the median t of those sums. Its
chance of that is expit(f(x) - t), and the halves are equal, so the ratio is exp(f(x) - t). No row
is repeated or altered.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.comparison.draws import GivenPair, ReadOptions
from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.ranks import NormalScores
from fdiv.reading.frames import as_frame, as_table
from fdiv.registry.recipe import Recipe
from fdiv.support.errors import ConfigError, InputError
from fdiv.tables import Encoding
from fdiv.tasks.two_tables import TwoTables


@attrs.frozen(eq=False)
class Tilt:
    """A bounded function of two features' normal scores: a slope, a curve and an interaction."""

    features: IntArray
    scores: list[NormalScores]
    coefficients: FloatArray
    mean: float = 0.0
    sd: float = 1.0

    @classmethod
    def draw(cls, rows: NDArray[Any], variety: FloatArray, rng: np.random.Generator) -> "Tilt":
        """A feature's chance to be chosen is in proportion to its `variety`."""
        order = np.argsort(-variety / rng.exponential(size=len(variety)))
        features = np.resize(order[: min(2, np.count_nonzero(variety))], 2)
        raw = cls(features, [NormalScores.learn(rows[:, k]) for k in features], rng.normal(size=3))
        values = raw.polynomial(rows)
        return attrs.evolve(raw, mean=values.mean(), sd=values.std())

    def polynomial(self, rows: NDArray[Any]) -> FloatArray:
        u, v = (own(rows[:, k]) for k, own in zip(self.features, self.scores, strict=True))
        return np.asarray(self.coefficients @ [u, v**2 / np.sqrt(2), u * v])

    def __call__(self, rows: NDArray[Any]) -> FloatArray:
        return 2 * np.tanh((self.polynomial(rows) - self.mean) / (2 * self.sd))


@attrs.frozen(eq=False)
class Planted:
    """The samples, and the table's other rows, which are fresh."""

    numerator: pd.DataFrame
    denominator: pd.DataFrame
    _others: GivenPair
    _encoding: Encoding
    _tilt: Tilt
    _strength: float
    _offset: float

    def fresh(self) -> GivenPair:
        return self._others

    def log_ratio(self, x: object) -> FloatArray:
        return self._strength * self._tilt(self._encoding.encode(x).values) + self._offset


@attrs.frozen(eq=False)
class RealTable:
    """`variety` is each feature's share of rows that lack its commonest value."""

    frame: pd.DataFrame
    encoded: TwoTables
    variety: FloatArray

    @classmethod
    def open(cls, table: object, label: str, read_options: ReadOptions) -> "RealTable":
        given = read_options.options.sampling.values()
        if not all(x is None or x is False or isinstance(x, str) for x in given):
            raise ConfigError(
                f"the rows of {label!r} are dealt into two samples, so groups, time and "
                "sample_weight must name its columns"
            )
        view = as_table(table, label)
        encoded = TwoTables.open(Recipe(), 0, {label: view}, *read_options, 50)
        rows = encoded.counted[0]
        commonest = np.array([np.unique(x, return_counts=True)[1].max() for x in rows.T])
        if (commonest == len(rows)).all():
            raise InputError(f"no column of {label!r} varies, so no difference can be planted")
        frame = as_frame(view).iloc[encoded.declared[0].counted]
        return cls(frame, encoded, 1 - commonest / len(rows))

    @property
    def most_rows(self) -> int:
        """A fifth of each half is kept for scoring."""
        return len(self.frame) * 2 // 5

    def plant(self, strength: Callable[[int], float], sizes: list[int], *, seed: int) -> Planted:
        rows, rng = self.encoded.counted[0], np.random.default_rng([seed, 14])
        tilt, slope = Tilt.draw(rows, self.variety, rng), strength(sum(sizes))
        noisy = slope * tilt(rows) + rng.logistic(size=len(rows))
        cut, sampling = np.median(noisy), self.encoded.dependence.sampling[0]
        halves, fitted, others = (np.flatnonzero(noisy > cut), np.flatnonzero(noisy <= cut)), [], []
        for half, size in zip(halves, sizes, strict=True):
            own, rest = (half[at] for at in Sampling(len(half)).divide(size, rng))
            fitted.append(self.frame.iloc[np.sort(own)])
            # Fresh rows are scored without weights, so they are drawn by theirs.
            others.append(self.frame.iloc[rest[sampling.take(rest).thinned(10_000, rng)]])
        totals = [sampling.row_weights[half].sum() for half in halves]
        offset = float(np.log(totals[1] / totals[0]) - cut)
        truth = self.encoded.encoding, tilt, slope, offset
        return Planted(fitted[0], fitted[1], GivenPair(*others), *truth)
