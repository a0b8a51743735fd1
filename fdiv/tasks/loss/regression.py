"""A row's expected loss from its features: a quadratic ridge, and trees on what it leaves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.boosting import boosting_library
from fdiv.numerics.ridge import ridge_solutions
from fdiv.numerics.scales import squash
from fdiv.numerics.whitening import spectrum
from fdiv.parallel import thread_map

_PRODUCT_SCALE = 0.5  # holds them back more than the features, since they are many
_RIDGES = np.geomspace(1e-4, 100, 13)  # a row, for features of unit scale; the last is nearly flat
_TREE_SETTINGS = {
    "max_depth": 4,
    "eta": 0.08,
    "min_child_weight": 10,  # rows, since one large loss would otherwise get a leaf
    "subsample": 0.8,
    "colsample_bynode": 0.7,
    "max_bin": 64,
    "base_score": 0.0,
    "nthread": 1,
}


class _QuadraticTerms(NamedTuple):
    """The features, then the products of the `first` with the `second`."""

    first: IntArray
    second: IntArray

    @classmethod
    def pairing(cls, features: IntArray) -> "_QuadraticTerms":
        return cls(*features[np.array(np.triu_indices(len(features)))])

    def products(self, rows: FloatArray) -> FloatArray:
        return _PRODUCT_SCALE * rows[:, self.first] * rows[:, self.second]

    def __call__(self, rows: FloatArray) -> FloatArray:
        return np.hstack([rows, self.products(rows)])


class _Quadratic(NamedTuple):
    terms: _QuadraticTerms
    offset: float
    slopes: FloatArray

    def predict(self, rows: FloatArray) -> FloatArray:
        linear, curved = np.split(self.slopes, [rows.shape[1]])
        return np.asarray(self.offset + rows @ linear + self.terms.products(rows) @ curved)

    def contributions(self, rows: FloatArray) -> FloatArray:
        """The two factors of a product have half of it each."""
        linear, curved = np.split(self.slopes, [rows.shape[1]])
        each, halves = rows * linear, self.terms.products(rows) * curved / 2
        for factors in self.terms:
            np.add.at(each.T, factors, halves.T)
        return np.asarray(each)


class _FoldModel(NamedTuple):
    start: _Quadratic
    booster: Any

    def predict(self, rows: FloatArray) -> FloatArray:
        return np.asarray(self.start.predict(rows) + self.booster.inplace_predict(rows))

    def contributions(self, rows: FloatArray) -> FloatArray:
        table = boosting_library().DMatrix(rows, nthread=1)
        of_trees = self.booster.predict(table, pred_contribs=True)[:, :-1]
        return np.asarray(self.start.contributions(rows) + of_trees)


def _ridge_path(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The offsets, and slopes of shape (features, ridges)."""
    shares = weights / weights.sum()
    x_mean, y_mean = shares @ x, shares @ y
    moments = (shares * (y - y_mean)) @ x
    used = np.argsort(-np.abs(moments), kind="stable")[:500]  # the solve is cubic in them
    centred = x[:, used] - x_mean[used]
    variances, axes = spectrum((centred.T * shares) @ centred)
    slopes = np.zeros((x.shape[1], len(_RIDGES)))
    slopes[used] = ridge_solutions(variances, axes, moments[used], _RIDGES)
    return y_mean - x_mean @ slopes, slopes


def _by_relevance(x: FloatArray, y: FloatArray, weights: FloatArray) -> IntArray:
    """The features, from the one whose value or square goes most with `y`."""
    centred = weights * (y - np.average(y, weights=weights))
    return np.argsort(-np.hypot(centred @ x, _PRODUCT_SCALE * centred @ x**2), kind="stable")


def _quadratics(
    rows: FloatArray, y: FloatArray, weights: FloatArray, splits: Sequence[Sequence[IntArray]]
) -> list[_Quadratic]:
    """One for each split, with the ridge and the number of paired features that predict best."""
    # Trees are flat past their rows, where a loss often curves up, so the ridge has products too.
    counts = np.unique(np.minimum([0, 4, 12], rows.shape[1]))

    def candidates(split: Sequence[IntArray]) -> tuple[list[_Quadratic], FloatArray]:
        (train, held), fits, errors = split, list[_Quadratic](), []
        order = _by_relevance(rows[train], y[train], weights[train])
        for terms in (_QuadraticTerms.pairing(order[:count]) for count in counts):
            offsets, slopes = _ridge_path(terms(rows[train]), y[train], weights[train])
            fits += [_Quadratic(terms, *own) for own in zip(offsets, slopes.T, strict=True)]
            misses = offsets + terms(rows[held]) @ slopes - y[held, None]
            errors.append(weights[held] @ np.square(misses))
        return fits, np.concatenate(errors)

    fits, errors = zip(*thread_map(candidates, splits), strict=True)
    return [own[int(np.argmin(sum(errors)))] for own in fits]


class LossRegression:
    """`held_out` has each row's prediction by a model that was not fitted on it or its group."""

    def __init__(self, rows: FloatArray, loss: FloatArray, sampling: Sampling, seed: int) -> None:
        rows, rng = squash(rows.copy()), np.random.default_rng([seed, 12])
        self._scale = float(np.abs(loss).max()) or 1.0
        self._scale *= float((loss / self._scale).std()) or 1.0
        y, weights, tree_seed = loss / self._scale, sampling.row_weights, rng.integers(2**31)
        splits = sampling.splits(5, rng)
        # The importance weights correct what more rows would have taught.
        subsamples = [
            [at[Sampling(len(at)).subsample(50_000, rng)] for at in own] for own in splits
        ]
        starts, xgboost = _quadratics(rows, y, weights, subsamples), boosting_library()

        def fitted(fold: int) -> _FoldModel:
            def table(at: IntArray) -> Any:
                residuals = y[at] - starts[fold].predict(rows[at])
                return xgboost.DMatrix(rows[at], residuals, weight=weights[at], nthread=1)

            train, validation = map(table, subsamples[fold])
            stop = xgboost.callback.EarlyStopping(rounds=15, save_best=True)
            booster = xgboost.train(
                _TREE_SETTINGS | {"seed": tree_seed},
                train,
                num_boost_round=400,
                evals=[(validation, "validation")],
                callbacks=[stop],
                verbose_eval=False,
            )
            return _FoldModel(starts[fold], booster)

        self._models = thread_map(fitted, range(len(subsamples)))
        self.held_out = np.empty(len(loss))
        for (_, held), model in zip(splits, self._models, strict=True):
            self.held_out[held] = self._scale * model.predict(rows[held])

    def predict(self, rows: FloatArray) -> FloatArray:
        rows = squash(rows.copy())
        each = [model.predict(rows) for model in self._models]
        return np.asarray(self._scale * np.mean(each, axis=0))

    def contributions(self, rows: FloatArray) -> FloatArray:
        """Each feature's Shapley value in each row, up to a constant for the feature."""
        rows = squash(rows.copy())
        each = thread_map(lambda model: model.contributions(rows), self._models)
        return np.asarray(self._scale * np.mean(each, axis=0))
