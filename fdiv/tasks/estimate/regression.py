"""An outcome's cross-fitted regression on the features.

Each fold fits a ridge with chosen terms, then an effect for each level of a many-level column, and
then boosted trees on what those leave.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from fdiv.contracts import FloatArray, IntArray, PairSampling, Sampling
from fdiv.numerics.boosting import boosting_library
from fdiv.numerics.ridge import ridge_solutions
from fdiv.numerics.scales import squash
from fdiv.numerics.whitening import spectrum
from fdiv.parallel import thread_map
from fdiv.tasks.estimate.splines import Factor, Term, design, select

_RIDGES = np.geomspace(1e-4, 100, 13)  # a row, for features of unit scale; the last is nearly flat
_TREE_SETTINGS = {
    "max_depth": 4,
    "eta": 0.08,
    "min_child_weight": 10,  # rows, since one large outcome would otherwise get a leaf
    "subsample": 0.8,
    "colsample_bynode": 0.7,
    "max_bin": 64,
    "base_score": 0.0,
    "nthread": 1,
}


class _Rows(NamedTuple):
    """`levels`, of shape (rows, many-level columns), numbers each row's level from 0."""

    x: FloatArray
    levels: IntArray
    y: FloatArray
    weights: FloatArray

    def take(self, at: IntArray) -> "_Rows":
        return _Rows(self.x[at], self.levels[at], self.y[at], self.weights[at])


class _Spline(NamedTuple):
    terms: list[Term]
    slopes: FloatArray

    def predict(self, x: FloatArray) -> FloatArray:
        blocks = np.array_split(x, 1 + len(x) * len(self.terms) // 2**22)
        return np.concatenate([self.slopes @ design(self.terms, own) for own in blocks])

    def contributions(self, x: FloatArray) -> FloatArray:
        """Shapley values, where a factor that is left out takes its mean over these rows."""
        found = np.zeros(x.shape)
        for term, slope in zip(self.terms, self.slopes, strict=True):
            values = design([(own,) for own in term], x)
            means = values.mean(axis=1, keepdims=True)
            # The integral along the line from the means, which two Gauss points give exactly.
            for share in 0.5 + np.array([-1, 1]) / np.sqrt(12):
                between = means + share * (values - means)
                for k, own in enumerate(term):
                    others = np.delete(between, k, axis=0).prod(axis=0)
                    found[:, own.feature] += slope / 2 * (values[k] - means[k]) * others
        return found


class _Model(NamedTuple):
    spline: _Spline
    effects: FloatArray
    booster: Any

    def predict(self, x: FloatArray, levels: IntArray) -> FloatArray:
        start = self.spline.predict(x) + self.effects[levels].sum(axis=1)
        return np.asarray(start + self.booster.inplace_predict(x))


def _ridge_path(rows: _Rows, scales: dict[Term, float]) -> list[_Spline]:
    """One for each ridge, which holds a term back by the inverse square of its scale."""
    terms, shares = list(scales), rows.weights / rows.weights.sum()
    factors, values = np.array(list(scales.values())), design(terms, rows.x)
    means, y_mean = values @ shares, shares @ rows.y
    values = (values - means[:, None]) * factors[:, None]
    variances, axes = spectrum((values * shares) @ values.T)
    paths = ridge_solutions(variances, axes, values @ (shares * (rows.y - y_mean)), _RIDGES).T
    return [_Spline([(), *terms], np.append(y_mean - means @ own, own)) for own in paths * factors]


def _candidates(rows: _Rows) -> list[list[_Spline]]:
    """Ridge paths: of the features alone, with the products of a few, and with chosen terms."""
    centred = rows.weights * (rows.y - np.average(rows.y, weights=rows.weights))
    relevance = np.hypot(centred @ rows.x, centred @ rows.x**2 / 2)
    order = np.argsort(-relevance, kind="stable")[:500]  # the solve is cubic in them
    features = [Factor(int(j)) for j in order]
    linear: dict[Term, float] = {(own,): 1.0 for own in features}
    paired = (combinations_with_replacement(features[:n], 2) for n in (4, 12))
    searched = order[:150]
    few = rows.take(Sampling(len(rows.y)).subsample(2_000_000 // max(len(searched), 100), 0))
    chosen = select(few.x[:, searched], few.y, few.weights)
    terms = [tuple(f._replace(feature=int(searched[f.feature])) for f in own) for own in chosen]
    # The many products are held back more than the features, and the chosen terms hardly at all.
    extras: list[dict[Term, float]] = [
        {},
        *(dict.fromkeys(list[Term](own), 0.5) for own in paired),
        dict.fromkeys(terms, 100.0),
    ]
    return [_ridge_path(rows, linear | own) for own in extras]


def _splines(train: Sequence[_Rows], held: Sequence[_Rows]) -> list[_Spline]:
    """For each fold, the blend of the paths, each at its best ridge, that predicts best."""

    def tried(fold: int) -> tuple[list[list[_Spline]], FloatArray]:
        paths, rows = _candidates(train[fold]), held[fold]
        each = [np.array([own.slopes for own in p]) @ design(p[0].terms, rows.x) for p in paths]
        return paths, (np.array(each) - rows.y) * np.sqrt(rows.weights)

    paths, by_fold = zip(*thread_map(tried, range(len(train))), strict=True)
    misses = np.concatenate(by_fold, axis=-1)
    ridges = np.square(misses).sum(axis=-1).argmin(axis=1)
    misses = misses[np.arange(len(ridges)), ridges].T / np.sqrt(misses.shape[-1])
    # Stacking: with this last equation, the shares are those of the best convex combination.
    shares = nnls(np.vstack([misses, np.ones(len(ridges))]), np.append(np.zeros(len(misses)), 1))[0]
    found = []
    for own in paths:
        slopes: dict[Term, float] = {}
        for path, ridge, share in zip(own, ridges, shares / shares.sum(), strict=True):
            for term, slope in zip(*path[ridge], strict=True) if share else ():
                slopes[term] = slopes.get(term, 0.0) + share * slope
        found.append(_Spline(list(slopes), np.array(list(slopes.values()))))
    return found


def level_effects(
    levels: IntArray, residuals: FloatArray, weights: FloatArray, count: int
) -> FloatArray:
    """Each level's mean residual, shrunk as a random effect is, by one-way analysis of variance."""
    effects = np.zeros(count)
    for codes in levels.T:
        mass, squares = (np.bincount(codes, own, count) for own in (weights, weights**2))
        left = residuals - effects[levels].sum(axis=1)
        left -= np.average(left, weights=weights)
        means = np.bincount(codes, weights * left, count) / mass.clip(1e-300)
        sizes = mass**2 / squares.clip(1e-300)
        seen, free = mass > 0, 1 - weights / mass[codes].clip(1e-300)
        within = weights @ (left - means[codes]) ** 2 / max(weights @ free, 1e-300)
        between = np.average(means[seen] ** 2 - within / sizes[seen].clip(1), weights=mass[seen])
        if between > 0 and weights @ free > 2:
            effects += means * between * sizes / (between * sizes + within + 1e-300)
    return effects


def _fitted(spline: _Spline, train: _Rows, held: _Rows, n_levels: int, seed: int) -> _Model:
    left = [own.y - spline.predict(own.x) for own in (train, held)]
    effects = level_effects(train.levels, left[0], train.weights, n_levels)
    xgboost = boosting_library()
    fitted, validation = (
        xgboost.DMatrix(own.x, y - effects[own.levels].sum(axis=1), weight=own.weights, nthread=1)
        for own, y in zip((train, held), left, strict=True)
    )
    booster = xgboost.train(
        _TREE_SETTINGS | {"seed": seed},
        fitted,
        num_boost_round=400,
        evals=[(validation, "validation")],
        callbacks=[xgboost.callback.EarlyStopping(rounds=15, save_best=True)],
        verbose_eval=False,
    )
    return _Model(spline, effects, booster)


class Regression:
    """The source's outcome `y` given the features.

    `rows` are the source's, the target's and then any others, on a unit scale. `levels` has a
    column of codes for each column of many levels. `by_fold` has each fold's prediction for every
    row, and `expected` the mean over the folds that saw neither the row nor its unit.
    """

    def __init__(
        self, rows: FloatArray, levels: IntArray, y: FloatArray, sampling: PairSampling, seed: int
    ) -> None:
        n, rng = len(y), np.random.default_rng([seed, 12])
        self._x = squash(np.pad(rows, [(0, 0), (0, int(not rows.shape[1]))]))  # trees need one
        self._levels, self._width, self._scale = levels, rows.shape[1], float(y.std()) or 1.0
        labelled = _Rows(self._x, levels, (y - y.mean()) / self._scale, sampling[0].row_weights)
        splits = sampling.splits(5, rng)
        # The importance weights correct what more rows would have taught.
        train, held = (
            [labelled.take(at[Sampling(len(at)).subsample(50_000, rng)]) for at, _ in own]
            for own in zip(*splits, strict=True)
        )
        splines = _splines(train, held)
        settings = int(levels.max(initial=0)) + 1, int(rng.integers(2**31))
        each = zip(splines, train, held, strict=True)
        self._models = thread_map(lambda own: _fitted(*own, *settings), each)
        predicted = thread_map(lambda model: model.predict(self._x, levels), self._models)
        self.by_fold = y.mean() + self._scale * np.array(predicted)
        units, n_shared = sampling.units()
        is_unseen = np.ones(self.by_fold.shape, bool)
        is_unseen[:, :n] = is_unseen[:, n + np.flatnonzero(units[1] < n_shared)] = False
        for own, (_, at) in zip(is_unseen, splits, strict=True):
            own[at[0]] = own[n + at[1]] = True
        self.expected: FloatArray = np.average(self.by_fold, 0, is_unseen)

    def contributions(self, at: IntArray) -> FloatArray:
        """The Shapley values of the features, then of the levels, in these rows, less constants.

        They are slow, so each fold's model takes a part of the rows.
        """
        count = len(self._models)
        found = np.empty((len(at), self._width + self._levels.shape[1]))

        def fill(fold: int) -> None:
            model, rows = self._models[fold], at[fold::count]
            table = boosting_library().DMatrix(x := self._x[rows], nthread=1)
            trees = model.booster.predict(table, pred_contribs=True)[:, :-1]
            features = (model.spline.contributions(x) + trees)[:, : self._width]
            found[fold::count] = np.hstack([features, model.effects[self._levels[rows]]])

        thread_map(fill, range(count))
        return self._scale * found
