"""Any scikit-learn model, spoken for by the step that wraps it."""

import copy
import warnings
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import sklearn
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fdiv.support.errors import FdivWarning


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
