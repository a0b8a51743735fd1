"""Any scikit-learn model, fitted with row weights and spoken for by the step that wraps it."""

import contextlib
import copy
import inspect
import re
import warnings
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import sklearn
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFECV
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fdiv.contracts import FloatArray, Sampling
from fdiv.support.errors import FdivWarning


def _takes_weights(model: Any) -> bool:
    """Whether every model that learns inside it does; in a pipeline, that is the last step."""
    if isinstance(model, Pipeline):
        return _takes_weights(model.steps[-1][1])
    parameters = inspect.signature(model.fit).parameters
    hands_on = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if members := _members(model):
        is_own = "sample_weight" in parameters and not isinstance(
            getattr(model, "estimators", None), list
        )
        return is_own or (
            (hands_on or "sample_weight" in parameters) and all(map(_takes_weights, members))
        )
    return hands_on or "sample_weight" in parameters


def _members(model: Any) -> list[Any]:
    named = [each for _, each in getattr(model, "estimators", None) or ()]
    lone = (getattr(model, name, None) for name in ("estimator", "regressor", "final_estimator"))
    return [each for each in (*named, *lone) if hasattr(each, "fit")]


def _weight_keyword(model: Any) -> str:
    """The argument of `fit` without metadata routing. A wrapper hands its keywords on."""
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{_weight_keyword(model.steps[-1][1])}"
    members = [] if has_fit_parameter(model, "sample_weight") else _members(model)
    return _weight_keyword(members[0]) if len(members) == 1 else "sample_weight"


def _request_weights(model: Any, *, wanted: bool = True) -> None:
    """Answer metadata routing for each model that has not answered itself."""
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            if hasattr(step, "fit"):
                _request_weights(step, wanted=wanted and step is model.steps[-1][1])
        return
    for member in _members(model):
        _request_weights(member, wanted=wanted)
    for method in ("fit", "score"):
        request = getattr(get_routing_for_object(model), method, None)
        if getattr(request, "requests", {}).get("sample_weight", False) is None:
            getattr(model, f"set_{method}_request")(sample_weight=wanted)
    if isinstance(model, RFECV) and model.scoring is None:  # it then makes a scorer of its own
        model.scoring = "accuracy" if is_classifier(model.estimator) else "r2"
    if isinstance(getattr(model, "scoring", None), str):
        model.scoring = get_scorer(model.scoring).set_score_request(sample_weight=wanted)


def _fit_routed(model: Any, X: Any, y: Any, weights: FloatArray) -> Any:
    with sklearn.config_context(enable_metadata_routing=True):
        _request_weights(model := clone(model))
        return model.fit(X, y, sample_weight=weights)


def fit_weighted(model: Any, X: Any, y: Any, weights: FloatArray | None, seed: int) -> Any:
    """Fit a copy of `model`. One that takes no weights gets rows repeated in their proportion.

    Some wrappers pass weights on only with metadata routing, and some only without it.
    """
    if weights is None:
        return clone(model).fit(X, y)
    if not _takes_weights(model):
        drawn = Sampling(len(weights), weights).representative(seed)[0]
        return clone(model).fit(*rows_of(X, y, drawn))
    if sklearn.get_config()["enable_metadata_routing"]:
        with contextlib.suppress(NotImplementedError, UnsetMetadataPassedError):
            return _fit_routed(model, X, y, weights)
    try:
        with sklearn.config_context(enable_metadata_routing=False):
            return clone(model).fit(X, y, **{_weight_keyword(model): weights})
    except ValueError as error:
        if not re.search("enable_metadata_routing|accept the sample_weight", str(error)):
            raise
    return _fit_routed(model, X, y, weights)


def rows_of(X: Any, y: Any, rows: Any) -> tuple[Any, Any]:
    X, y = indexable(X, y)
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


class Wrapper(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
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
        with sklearn.config_context(enable_metadata_routing=False):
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
