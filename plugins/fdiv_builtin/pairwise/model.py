"""Each column's normal score, spread, tails and commonest values, and products of the scores.

Every feature reads one column or two, so the one whose mean moves says what has changed.
"""

from itertools import pairwise

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import (
    Divergence,
    FeatureFit,
    FeatureModel,
    Features,
    FloatArray,
    IntArray,
    RatioFit,
    State,
    StorableModel,
    settings,
)
from fdiv.numerics.ranks import NormalScores


@attrs.frozen(eq=False)
class PairwiseFeatures(Features):
    """Column j has the `knots` and their normal `scores` from `ends[j]` to `ends[j + 1]`.

    An indicator is on where its column of `indicated` lies within its `bounds`. Each of the
    `products` multiplies two columns' scores.
    """

    knots: FloatArray
    scores: FloatArray
    ends: IntArray
    indicated: IntArray
    bounds: FloatArray
    products: IntArray
    scale: FloatArray

    def _normal_scores(self, rows: FloatArray) -> FloatArray:
        """Past the outer knots they grow as a logarithm, so that a second step shows too."""
        each = []
        for values, (start, end) in zip(rows.T, pairwise(self.ends), strict=True):
            knots, scores = self.knots[start:end], self.scores[start:end]
            beyond = values - values.clip(knots[0], knots[-1])
            each.append(np.interp(values, knots, scores) + np.arcsinh(beyond))
        return np.array(each)

    def transform(self, rows: FloatArray) -> FloatArray:
        scores, values = self._normal_scores(rows), rows.T[self.indicated]
        indicators = (self.bounds[:, :1] <= values) & (values <= self.bounds[:, 1:])
        first, second = self.products.T
        found = np.vstack([scores, indicators, scores[first] * scores[second]])
        return np.asarray(found.T / self.scale)

    def columns(self) -> NDArray[np.bool_]:
        own = np.eye(len(self.ends) - 1, dtype=bool)
        return np.vstack([own, own[self.indicated], own[self.products].any(axis=1)])

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        return np.asarray(np.square(contrasts, dtype=float).max(axis=1, keepdims=True))

    def loadings(self, contrast: FloatArray) -> FloatArray:
        return np.asarray((contrast[:, None] ** 4 * self.columns()).max(axis=0, keepdims=True))


def _intervals(values: FloatArray) -> list[tuple[float, float]]:
    """Tails so thin that a fault in a few percent of the rows multiplies them, and any modes."""
    distinct, counts = np.unique(values, return_counts=True)
    low, high = distinct[(counts.cumsum()[:-1] / len(values)).searchsorted([0.005, 0.995])]
    common = np.argsort(-counts, kind="stable")[:3]
    modes = distinct[common[counts[common] >= 0.05 * len(values)]]
    tails = [(-np.inf, np.nextafter(low, -np.inf)), (np.nextafter(high, np.inf), np.inf)]
    return [*tails, *zip(modes, modes, strict=True)]


@attrs.frozen(kw_only=True)
class Pairwise(FeatureModel, StorableModel):
    """Linear in each column's normal score, spread, tails and commonest values, and in products.

    The products are of `max_paired` columns: numbers, and then the most balanced indicators.
    """

    max_paired: int = settings.integer(24, minimum=0)

    def _pairs(self, rows: FloatArray, is_number: NDArray[np.bool_]) -> IntArray:
        is_on = rows > rows.min(axis=0)
        balance = np.where(is_number, 1.0, is_on.var(axis=0))
        # A rare indicator has too few rows to show a relation.
        chosen = np.argsort(-balance, kind="stable")[: min(self.max_paired, sum(balance > 0.05))]
        pairs = chosen[np.column_stack(np.triu_indices(len(chosen), 1))]
        # Two levels of one column are never on together.
        return np.asarray(pairs[is_on[:, pairs].all(axis=2).any(axis=0)])

    def features(self, rows: FloatArray, seed: int) -> PairwiseFeatures:
        maps = [NormalScores.learn(values, 128) for values in rows.T]
        is_number = np.array([len(own.knots) != 2 for own in maps])
        numbers = np.flatnonzero(is_number)
        intervals = [_intervals(rows[:, at]) for at in numbers]
        unscaled = PairwiseFeatures(
            knots=np.concatenate([own.knots for own in maps]),
            scores=np.concatenate([own.scores for own in maps]),
            ends=np.cumsum([0, *(len(own.knots) for own in maps)]),
            indicated=numbers.repeat(list(map(len, intervals))),
            bounds=np.reshape([bounds for own in intervals for bounds in own], (-1, 2)),
            products=np.vstack([np.column_stack([numbers, numbers]), self._pairs(rows, is_number)]),
            scale=np.ones(1),
        )
        variance = unscaled.transform(rows).var(axis=0)
        return attrs.evolve(unscaled, scale=np.sqrt(variance + 5 / len(rows)))

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, FeatureFit)
        assert isinstance(fit.features, PairwiseFeatures)
        solution = {"ridge": np.array(fit.ridge), "coefficients": fit.coefficients}
        return attrs.asdict(fit.features) | solution

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        features = PairwiseFeatures(**{k: state[k] for k in attrs.fields_dict(PairwiseFeatures)})
        ridge, source = float(state["ridge"]), type(self).__qualname__
        return FeatureFit(divergence, np.asarray, features, ridge, state["coefficients"], source)
