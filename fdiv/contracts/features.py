"""A model that is linear in features which it learns from pooled rows, without their labels.

Its fit needs only the sums of the features. So a permutation, a period or a split of the rows
costs one contrast: the gap δ in the features' means, over its standard error for a unit variance.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import settings
from fdiv.contracts.divergence import Divergence
from fdiv.contracts.grid import Axis, Grid, Params
from fdiv.contracts.model import RatioFit, StreamingModel, WeightedModel
from fdiv.contracts.samples import FloatArray, Samples, Scores, Stream, Weights
from fdiv.contracts.sampling import Sampling, unweighted
from fdiv.support.errors import PluginError

RowMap: TypeAlias = Callable[[FloatArray], FloatArray]


class Features(ABC):
    """Functions of a row, each with a variance of about 1. Subclasses give `transform`.

    They must be picklable, and safe to call from several threads. A contrast is the gap in their
    means under one labelling of the rows, over its standard error for a unit variance.
    """

    @abstractmethod
    def transform(self, rows: FloatArray) -> FloatArray:
        """Finite values, shape (rows, width)."""

    def means(self, batches: FloatArray) -> FloatArray:
        """Each batch's mean: shape (batches, rows, columns) to (batches, width)."""
        each = self.transform(batches.reshape(-1, batches.shape[2]))
        return np.asarray(each.reshape(*batches.shape[:2], each.shape[1]).mean(axis=1))

    def columns(self) -> NDArray[np.bool_] | None:
        """Which columns each feature reads, shape (width, columns). None stands for all."""
        return None

    def shares(self) -> Mapping[str, float]:
        """Each statistic's name and relative share of a test's level. "" is the model's name.

        What precedes a colon in a name is its part of the test.
        """
        return {"": 1.0}

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        """Shape (labellings, width) to (labellings, statistics). Large means different."""
        return np.asarray(np.square(contrasts, dtype=float).sum(axis=1, keepdims=True))

    def by_column(self, contrasts: FloatArray) -> FloatArray | None:
        """If the one statistic is the largest of each column's own: (labellings, columns)."""
        return None

    def loadings(self, contrast: FloatArray) -> FloatArray | None:
        """Each column's part in each statistic, shape (statistics, columns), up to a factor.

        None leaves it to be measured, by shuffling each column.
        """
        return None


def _unchanged(_: FloatArray) -> RowMap:
    return np.asarray


@attrs.frozen(eq=False)
class _Design:
    """A constant and the features of each row. `source` names the model in an error."""

    prepare: RowMap
    features: Features
    source: str

    def __call__(self, rows: FloatArray) -> FloatArray:
        values = self.features.transform(self.prepare(rows))
        if np.ndim(values) != 2 or len(values) != len(rows) or not np.isfinite(values).all():
            raise PluginError(
                f"model {self.source!r} gave features that are not finite, or not of shape "
                f"({len(rows)}, width)"
            )
        return np.column_stack([np.ones(len(rows)), values])


@attrs.frozen(eq=False)
class FeatureFit(RatioFit):
    """`coefficients`, of a constant and the features, give (r - 1) / (r + 1) for the ratio r."""

    divergence: Divergence
    prepare: RowMap
    features: Features
    ridge: float
    coefficients: FloatArray
    source: str

    def score(self, rows: FloatArray) -> FloatArray:
        design = _Design(self.prepare, self.features, self.source)(rows)
        return _as_score(self.divergence, design @ self.coefficients)


def _as_score(divergence: Divergence, linear: FloatArray) -> FloatArray:
    # A linear function overshoots ±1, so past a ratio of 19 it does little more than rank rows.
    inside = linear.clip(-0.9, 0.9)
    return divergence.to_score(2 * np.arctanh(inside) + np.arcsinh(linear - inside).clip(-20, 20))


def _sums(
    design: RowMap, rows: FloatArray, is_numerator: bool, weights: FloatArray | None = None
) -> FloatArray:
    """The products of the design's columns, in the place of the rows' own sample."""
    rooted = design(rows) * (1.0 if weights is None else np.sqrt(weights)[:, None])
    return np.multiply.outer([is_numerator, not is_numerator], rooted.T @ rooted)


def _solve(sums: FloatArray, ridge: float) -> FloatArray:
    """Least squares of the labels ±1, with equal weight on both samples: relative Pearson."""
    first, second = sums / sums[:, :1, :1]
    penalty = np.diag(np.r_[0.0, np.full(len(first) - 1, 2 * ridge)])
    return np.asarray(np.linalg.solve(first + second + penalty, first[0] - second[0]))


@attrs.frozen(kw_only=True)
class FeatureModel(WeightedModel, StreamingModel):
    """Subclasses give `features`. The fit is ridge regression, under any divergence."""

    ridge: tuple[float, ...] = settings.positive_values((0.01, 0.1, 1.0, 10.0, 100.0))

    @abstractmethod
    def features(self, rows: FloatArray, seed: int) -> Features:
        """Learn from up to 2000 rows of both samples, in a random order."""

    @property
    def preparation(self) -> Callable[[FloatArray], RowMap]:
        """Learns a map of each column, such as to its ranks, that every row passes through first.

        Models that return the same function share its work.
        """
        return _unchanged

    def grid(self, samples: Samples) -> Grid:
        return Grid({"ridge": Axis(self.ridge)})

    def _summed(
        self, samples: Samples, seed: int, weights: Weights | None
    ) -> tuple[_Design, FloatArray]:
        pooled = np.concatenate(unweighted(samples, weights))
        pooled = pooled[Sampling(len(pooled)).order(np.random.default_rng(seed))[:2000]]
        prepare = self.preparation(pooled)
        features, source = self.features(prepare(pooled), seed), type(self).__qualname__
        if not isinstance(features, Features):
            raise PluginError(
                f"model {source!r} returned a {type(features).__name__}, not Features"
            )
        design = _Design(prepare, features, source)
        first, second = map(partial(_sums, design), samples, (True, False), weights or (None, None))
        return design, first + second

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        (design, sums), ridge = self._summed(samples, seed, weights), params["ridge"]
        solved = _solve(sums, ridge)
        return FeatureFit(divergence, design.prepare, design.features, ridge, solved, design.source)

    def holdout_scores(
        self,
        divergence: Divergence,
        train: Samples,
        test: Samples,
        grid: Grid,
        seed: int,
        weights: Weights | None = None,
    ) -> Scores:
        design, sums = self._summed(train, seed, weights)
        each = np.array([_solve(sums, point["ridge"]) for point in grid.points()])
        linear = (each @ design(rows).T for rows in test)
        return Scores(*(_as_score(divergence, own) for own in linear))

    def refit(self, divergence: Divergence, stream: Stream, pilot: RatioFit) -> RatioFit:
        assert isinstance(pilot, FeatureFit)
        sums = stream.total(partial(_sums, _Design(pilot.prepare, pilot.features, pilot.source)))
        return attrs.evolve(pilot, coefficients=_solve(sums, pilot.ridge))
