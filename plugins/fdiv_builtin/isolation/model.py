"""Distances to the nearest rows, as a one-class model and as a ratio.

A log distance to the √n nearest rows is minus a log density, up to a factor and a constant.
Logistic regression on both samples' finds those, from rows that are each left out of their own.
"""

import math
from typing import Any

import attrs
import numpy as np

from fdiv.contracts import (
    Divergence,
    FloatArray,
    IntArray,
    OneClassFit,
    OneClassModel,
    Params,
    RatioFit,
    Samples,
    Sampling,
    State,
    StorableModel,
    WeightedModel,
    Weights,
)
from fdiv.numerics.logistic import Labels, fit_logistic
from fdiv.numerics.neighbours import NeighbourIndex
from fdiv_builtin.isolation.distances import Isolation


@attrs.frozen(eq=False)
class DistanceFit(RatioFit):
    """Each sample has an index and its number of `neighbours`. `limits` bound the log ratio."""

    divergence: Divergence
    indexes: list[NeighbourIndex]
    neighbours: IntArray
    floor: FloatArray
    coefficients: FloatArray
    limits: FloatArray

    def score(self, rows: FloatArray) -> FloatArray:
        pairs = zip(self.indexes, self.neighbours, strict=True)
        terms = _terms([_gap(index, rows, k) for index, k in pairs], self.floor)
        return self.divergence.to_score(np.clip(terms @ self.coefficients, *self.limits))


def _gap(index: NeighbourIndex, rows: FloatArray, k: int) -> FloatArray:
    return np.asarray(index.nearest(rows, k)[0].mean(axis=1)) if len(rows) else np.zeros(0)


def _terms(gaps: list[FloatArray], floor: FloatArray) -> FloatArray:
    """Their difference carries most of the ratio, so it has a ridge of its own."""
    first, second = np.log1p(np.array(gaps) / floor)
    return np.column_stack([np.ones(len(first)), second - first, second + first])


@attrs.frozen(kw_only=True)
class IsolationModel(OneClassModel, WeightedModel, StorableModel):
    """A ratio from the distances to each sample's nearest rows. A fit holds up to 4096 of each."""

    def fit_one_class(self, rows: FloatArray, sampling: Sampling, seed: int) -> OneClassFit:
        return Isolation.learn(rows, sampling)

    def restore_one_class(self, state: State) -> OneClassFit:
        return Isolation.restore(state)

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        indexes, own = [], []
        for rows, weight in zip(samples, weights or (None, None), strict=True):
            few = Sampling(len(rows)).subsample(4096, seed)
            drawn, sampling = Sampling(len(rows), weight).take(few).representative(seed)
            indexes.append(NeighbourIndex(rows[few[drawn]]))
            own.append(indexes[-1].nearest_unrelated(sampling, math.isqrt(len(drawn)))[0])
        (first, second), neighbours = indexes, np.array([each.shape[1] for each in own])
        gaps = [
            np.hstack([own[0].mean(axis=1), _gap(first, second.rows, neighbours[0])]),
            np.hstack([_gap(second, first.rows, neighbours[1]), own[1].mean(axis=1)]),
        ]
        floor = np.array(0.1 * np.mean(gaps) or 1.0)  # duplicates lie at 0
        labels = Labels((len(first.rows), len(second.rows)))
        posterior = fit_logistic(_terms(gaps, floor), np.arange(3), labels)
        # A straight line in the log ratio overshoots where few denominator rows lie.
        limits = np.quantile(posterior.log_ratio, [0, 0.99])
        return DistanceFit(divergence, indexes, neighbours, floor, posterior.coefficients, limits)

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, DistanceFit)
        state = attrs.asdict(fit, recurse=False)
        del state["divergence"], state["indexes"]
        return state | {"numerator": fit.indexes[0].rows, "denominator": fit.indexes[1].rows}

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        rest: dict[str, Any] = dict(state)
        indexes = [NeighbourIndex(rest.pop(side)) for side in Samples._fields]
        return DistanceFit(divergence, indexes, **rest)
