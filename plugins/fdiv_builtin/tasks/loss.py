"""A row's expected loss from its features: a ridge regression, and trees on what it leaves."""

from typing import Any, NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.parallel import thread_map
from fdiv_builtin.numerics.scales import squash
from fdiv_builtin.trees.model import boosting_library

_FOLDS = 5  # each model then has most of the rows
_MOST_ROWS = 50_000  # to fit on; the weights correct what more rows would have taught
_LINEAR_FEATURES = 500  # those most correlated with the loss; the solve grows with their cube
_RIDGES = np.geomspace(1e-4, 100, 13)  # a row, for features of unit scale; the last is nearly flat
_MOST_TREES, _PATIENCE = 400, 15  # losses are noisy, and mostly stop within a hundred trees
_TREES = {
    "max_depth": 4,
    "eta": 0.08,
    "min_child_weight": 10,  # rows, since one large loss would otherwise get a leaf
    "subsample": 0.8,
    "colsample_bynode": 0.7,
    "max_bin": 64,
    "base_score": 0.0,
    "nthread": 1,
}


class _FoldModel(NamedTuple):
    offset: float
    slopes: FloatArray
    booster: Any

    def predict(self, rows: FloatArray) -> FloatArray:
        return np.asarray(self.offset + rows @ self.slopes + self.booster.inplace_predict(rows))

    def contributions(self, rows: FloatArray) -> FloatArray:
        table = boosting_library().DMatrix(rows, nthread=1)
        return np.asarray(
            rows * self.slopes + self.booster.predict(table, pred_contribs=True)[:, :-1]
        )


def _ridge_path(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The offsets, and slopes of shape (features, ridges)."""
    shares = weights / weights.sum()
    x_mean, y_mean = shares @ x, shares @ y
    moments = (shares * (y - y_mean)) @ x
    used = np.argsort(-np.abs(moments), kind="stable")[:_LINEAR_FEATURES]
    centred = x[:, used] - x_mean[used]
    values, vectors = np.linalg.eigh((centred.T * shares) @ centred)
    slopes = np.zeros((x.shape[1], len(_RIDGES)))
    slopes[used] = vectors @ ((moments[used] @ vectors)[:, None] / (values[:, None] + _RIDGES))
    return y_mean - x_mean @ slopes, slopes


class LossRegression:
    """`held_out` has each row's prediction by a model that was not fitted on it or its group."""

    def __init__(self, rows: FloatArray, loss: FloatArray, sampling: Sampling, seed: int) -> None:
        rows, rng = squash(rows.copy()), np.random.default_rng([seed, 12])
        self._range, self._scale = (loss.min(), loss.max()), float(np.abs(loss).max()) or 1.0
        self._scale *= float((loss / self._scale).std()) or 1.0
        y, weights, tree_seed = loss / self._scale, sampling.row_weights, rng.integers(2**31)
        splits = sampling.splits(_FOLDS, rng)
        few = [[at[Sampling(len(at)).subsample(_MOST_ROWS, rng)] for at in own] for own in splits]
        paths = thread_map(lambda at: _ridge_path(rows[at[0]], y[at[0]], weights[at[0]]), few)
        errors = sum(
            weights[at] @ np.square(offsets + rows[at] @ slopes - y[at, None])
            for (_, at), (offsets, slopes) in zip(few, paths, strict=True)
        )
        best, xgboost = int(np.argmin(errors)), boosting_library()

        def fitted(fold: int) -> _FoldModel:
            offset, slopes = (own[..., best] for own in paths[fold])

            def table(at: IntArray) -> Any:
                left = y[at] - offset - rows[at] @ slopes
                return xgboost.DMatrix(rows[at], left, weight=weights[at], nthread=1)

            train, watched = map(table, few[fold])
            stop = xgboost.callback.EarlyStopping(rounds=_PATIENCE, save_best=True)
            booster = xgboost.train(
                _TREES | {"seed": tree_seed},
                train,
                _MOST_TREES,
                evals=[(watched, "held")],
                callbacks=[stop],
                verbose_eval=False,
            )
            return _FoldModel(float(offset), slopes, booster)

        self._models = thread_map(fitted, range(len(few)))
        self.held_out = np.empty(len(loss))
        for (_, held), model in zip(splits, self._models, strict=True):
            self.held_out[held] = np.clip(self._scale * model.predict(rows[held]), *self._range)

    def predict(self, rows: FloatArray) -> FloatArray:
        rows = squash(rows.copy())
        each = [model.predict(rows) for model in self._models]
        return np.asarray(np.clip(self._scale * np.mean(each, axis=0), *self._range))

    def contributions(self, rows: FloatArray) -> FloatArray:
        """Each feature's Shapley value in each row, up to a constant for the feature."""
        rows = squash(rows.copy())
        each = thread_map(lambda model: model.contributions(rows), self._models)
        return np.asarray(self._scale * np.mean(each, axis=0))
