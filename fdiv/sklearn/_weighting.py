"""Any scikit-learn model, fitted with the importance weights of its training rows."""

import copy
import inspect
import warnings
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
import sklearn
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray
from fdiv.parallel import threads
from fdiv.registry.recipe import jobs
from fdiv.support.errors import ConfigError, FdivWarning, InputError
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights import Shift, Softening, importance_weights, own_alpha, with_alpha

_OPTIONS = ("method", "alpha", "tau", "calibrate", "seed", "columns", "ignore", "n_jobs")


def _weight_keyword(model: Any) -> str | None:
    """The argument of `fit` that takes row weights; a pipeline gives them to its last step."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        keyword = _weight_keyword(last)
        routed = sklearn.get_config()["enable_metadata_routing"]
        return keyword if keyword is None or routed else f"{name}__{keyword}"
    parameters = inspect.signature(model.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        # A wrapper, such as a grid search, hands its keywords on.
        inner = getattr(model, "estimator", None) or getattr(model, "regressor", None)
        return "sample_weight" if inner is None else _weight_keyword(inner)
    return None


def _fit_weighted(model: Any, X: Any, y: Any, weights: FloatArray | None, seed: int) -> Any:
    """Fit a copy of `model`. One that takes no weights gets rows repeated in their proportion."""
    model = clone(model)
    if weights is None:
        return model.fit(X, y)
    if keyword := _weight_keyword(model):
        return model.fit(X, y, **{keyword: weights})
    # Evenly spaced draws keep each row's count within 1 of its weight.
    draws = (np.arange(len(weights)) + np.random.default_rng(seed).random()) / len(weights)
    rows = np.cumsum(weights / weights.sum())[:-1].searchsorted(draws, "right")
    return model.fit(*_rows(X, y, rows))


def _rows(X: Any, y: Any, rows: Any) -> tuple[Any, Any]:
    return _safe_indexing(X, rows), None if y is None else _safe_indexing(y, rows)


def _delegated(name: str) -> Callable[..., Any]:
    def method(self: Any, X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, name)(X)

    def is_offered(self: Any) -> bool:
        return hasattr(getattr(self, "estimator_", self.estimator), name)

    method.__name__, method.__doc__ = name, f"The weighted model's `{name}`."
    offered: Callable[..., Any] = available_if(is_offered)(method)
    return offered


class _Weighted(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts as its fitted `estimator_` does."""

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    classes_ = property(attrgetter("estimator_.classes_"))
    n_features_in_ = property(attrgetter("estimator_.n_features_in_"))
    feature_names_in_ = property(attrgetter("estimator_.feature_names_in_"))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted model's own score on these rows."""
        check_is_fitted(self)
        given = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self.estimator_.score(X, y, **given))

    def _target(self, given: object) -> object:
        target = self.target if given is None else given
        if target is None:
            message = "no target was given, here or to fit, so the model is fitted without weights"
            warnings.warn(message, FdivWarning, stacklevel=3)
        return target

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), copy.deepcopy(get_tags(self.estimator))
        for kind in ("classifier_tags", "regressor_tags", "target_tags", "input_tags"):
            setattr(tags, kind, getattr(inner, kind))
        tags.estimator_type = inner.estimator_type
        return tags


class ImportanceWeighted(_Weighted):
    """Fits `estimator` for the population that `target` was drawn from.

    Args:
        estimator: Any model or pipeline.
        target: Unlabelled rows with the columns of X. It may be given to `fit` instead.
        method, alpha, tau, calibrate, seed, n_jobs: As in `fdiv.importance_weights`.
        columns, ignore: Select the columns that are weighted on. The model still gets them all.

    Attributes:
        estimator_: The fitted copy of `estimator`.
        weights_: The Dataset of `fdiv.importance_weights`.
    """

    def __init__(
        self,
        estimator: Any,
        target: object = None,
        *,
        method: Method = "auto",
        alpha: float | None = None,
        tau: float = 1.0,
        calibrate: bool = True,
        seed: int = 0,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.method = method
        self.alpha = alpha
        self.tau = tau
        self.calibrate = calibrate
        self.seed = seed
        self.columns = columns
        self.ignore = ignore
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, target: object = None) -> Self:
        """Weight the rows of `X` toward the target, and fit a copy of the estimator."""
        self.weights_, weights = None, None
        if (target := self._target(target)) is not None:
            options = {name: getattr(self, name) for name in _OPTIONS}
            self.weights_ = importance_weights(X, target, **options)
            weights = self.weights_["weight"].values
        self.estimator_ = _fit_weighted(self.estimator, X, y, weights, self.seed)
        return self


class ImportanceWeightedCV(_Weighted):
    """Chooses α, τ and the model's own settings by importance-weighted cross-validation.

    Whatever a model was trained with, its held-out rows are scored with the plain weights, which
    estimates its score on the target.

    Args:
        estimator, target, method, calibrate, seed, columns, ignore, n_jobs: As in
            `ImportanceWeighted`.
        alphas, taus: Every pair is tried. τ = 0 is the unweighted fit.
        param_grid: The estimator's settings to try, as in `GridSearchCV`.
        cv: As in `GridSearchCV`.
        scoring: A scorer that takes `sample_weight`. By default it is minus the squared error for
            a regressor, and the estimator's own `score` for any other.

    Attributes:
        estimator_: The best model, refitted on all rows.
        alpha_, tau_, best_params_, best_score_: The choice, and its score.
        cv_results_: A frame with the alpha, tau, params and score of everything tried.
        weights_: The Dataset of `fdiv.importance_weights` at the choice.
    """

    def __init__(
        self,
        estimator: Any,
        target: object = None,
        *,
        alphas: Sequence[float] = (0.0, 0.1, 0.5),
        taus: Sequence[float] = (0.0, 0.5, 1.0),
        param_grid: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        method: Method = "auto",
        calibrate: bool = True,
        seed: int = 0,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.alphas = alphas
        self.taus = taus
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.method = method
        self.calibrate = calibrate
        self.seed = seed
        self.columns = columns
        self.ignore = ignore
        self.n_jobs = n_jobs

    def _settings(self) -> list[tuple[float, float]]:
        """The pairs to try, the gentlest first so that it wins a tie."""
        pairs = set()
        for alpha in np.ravel(self.alphas):
            for tau in np.ravel(self.taus):
                Softening(alpha=alpha, tau=tau, calibrate=self.calibrate)
                pairs.add((float(alpha or 0.0) if tau > 0 else 0.0, float(tau)))
        if not pairs:
            raise ConfigError("alphas and taus must each hold at least one number")
        return sorted(pairs, key=lambda pair: (pair[1], -pair[0]))

    def _shifts(self, X: Any, target: object, alphas: set[float]) -> dict[float, Shift]:
        """One fit serves every α, unless the method is relative and so fits each directly."""
        estimator, tables = Estimator.from_config(self.method), {"train": X, "target": target}
        with threads(jobs(estimator, self.n_jobs)):
            pair = TwoTables.open(estimator, self.seed, tables, self.columns, self.ignore)

            def shift(alpha: float) -> Shift:
                own = attrs.evolve(pair, recipe=with_alpha(estimator, alpha))
                return Shift(own, calibrated=self.calibrate)

            if own_alpha(estimator.divergence) == 0:
                return dict.fromkeys(alphas, shift(0.0))
            return {alpha: shift(alpha) for alpha in sorted(alphas)}

    def fit(self, X: Any, y: Any = None, target: object = None, groups: Any = None) -> Self:
        """Score every setting, and refit the best. `groups` goes to the splitter."""
        X, y, groups = indexable(X, y, groups)
        settings = self._settings()
        if (target := self._target(target)) is None:
            shifts, plain, weights = {}, None, dict[tuple[float, float], Any]({(0.0, 0.0): None})
        else:
            shifts = self._shifts(X, target, {0.0, *(alpha for alpha, _ in settings)})
            plain = shifts[0.0].weights(0.0, 1.0)
            weights = {(alpha, tau): shifts[alpha].weights(alpha, tau) for alpha, tau in settings}
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        folds = list(splitter.split(X, y, groups))
        tried = [
            (*setting, params, self._validate(params, X, y, folds, training, plain))
            for setting, training in weights.items()
            for params in ParameterGrid(self.param_grid or {})
        ]
        self.cv_results_ = pd.DataFrame(tried, columns=["alpha", "tau", "params", "score"])
        if self.cv_results_["score"].isna().all():
            raise InputError("no setting has a score, so none can be chosen; use fewer folds")
        best = tried[int(np.nanargmax(self.cv_results_["score"]))]
        self.alpha_, self.tau_, self.best_params_, self.best_score_ = best
        self.weights_ = shifts[self.alpha_].result(self.alpha_, self.tau_) if shifts else None
        model = clone(self.estimator).set_params(**self.best_params_)
        self.estimator_ = _fit_weighted(model, X, y, weights[best[:2]], self.seed)
        return self

    def _validate(
        self, params: Any, X: Any, y: Any, folds: Any, training: Any, plain: FloatArray | None
    ) -> float:
        """The folds' scores, each counted by its share of the target."""
        model = clone(self.estimator).set_params(**params)
        usual = "neg_mean_squared_error" if is_regressor(model) else None
        scorer = check_scoring(model, self.scoring or usual)
        scores, shares = [], []
        for train, test in folds:
            # A penalty must weigh against the fold's rows as it will against them all.
            own = None if training is None else training[train] / training[train].mean()
            fitted = _fit_weighted(model, *_rows(X, y, train), own, self.seed)
            given = {} if plain is None else {"sample_weight": plain[test]}
            scores.append(scorer(fitted, *_rows(X, y, test), **given))
            shares.append(len(test) if plain is None else plain[test].sum())
        return float(np.average(scores, weights=shares))
