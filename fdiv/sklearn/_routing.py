"""Row weights, brought to every fit and every inner score of any scikit-learn model."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import sklearn
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegressionCV, RANSACRegressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from fdiv.contracts import FloatArray, Sampling
from fdiv.support.errors import ConfigError


def rows_of(X: Any, y: Any, rows: Any) -> tuple[Any, Any]:
    X, y = indexable(X, y)
    return _safe_indexing(X, rows), None if y is None else _safe_indexing(y, rows)


def _members(model: Any) -> list[Any]:
    """The models directly inside it that the weights are for. In a pipeline that is the last."""
    if isinstance(model, FrozenEstimator):
        return []
    if isinstance(model, Pipeline):
        found = [model.steps[-1][1]]
    else:
        found = [each for _, each in getattr(model, "estimators", None) or ()]
        found += [getattr(model, x, None) for x in ("estimator", "regressor", "final_estimator")]
    return [each for each in (*found, *_swapped(model)) if hasattr(each, "fit")]


def _swapped(search: Any) -> Iterator[Any]:
    """A search's estimator, with each model that its grid puts in."""
    grids = getattr(search, "param_grid", getattr(search, "param_distributions", ()))
    for grid in [grids] if isinstance(grids, Mapping) else grids or ():
        for name, values in grid.items():
            for value in values if isinstance(values, list | tuple) else ():
                if hasattr(value, "fit"):
                    yield clone(search.estimator).set_params(**{name: value})


def _parts(model: Any) -> Iterator[Any]:
    yield model
    for member in _members(model):
        yield from _parts(member)


def _validates(model: Any) -> bool:
    return hasattr(model, "cv") and not isinstance(model, FrozenEstimator)


def _takes_weights(model: Any) -> bool:
    """Whether every model that learns inside it does."""
    members, is_named = _members(model), has_fit_parameter(model, "sample_weight")
    if isinstance(model, RANSACRegressor):
        return all(has_fit_parameter(each, "sample_weight") for each in members)
    if is_named and not _validates(model) and not getattr(model, "estimators", None):
        return True
    parameters = inspect.signature(model.fit).parameters.values()
    hands_on = any(each.kind is each.VAR_KEYWORD for each in parameters)
    if _validates(model) and not members:  # its keywords are for its splitter
        return bool(is_named)
    return (is_named or hands_on) and all(map(_takes_weights, members))


def _weighs(function: Any) -> bool:
    return "sample_weight" in inspect.signature(function).parameters


def _needs_routing(model: Any) -> bool:
    """Without it, a search or a calibration of a pipeline weights its fits or its scores alone."""
    return any(
        isinstance(member, RANSACRegressor) or not _weighs(member.fit)
        for part in filter(_validates, _parts(model))
        for member in _members(part)
        if not isinstance(member, FrozenEstimator)
    )


def _refusal(model: Any, reason: str) -> ConfigError:
    return ConfigError(f"{type(model).__name__} cannot be given importance weights: {reason}")


def _scorers(model: Any) -> dict[str | None, Any]:
    """Those that it was given, by name if they are several."""
    given = model.scoring
    if given is None or given == "warn":  # scikit-learn's mark of a default that will change
        return {}
    if isinstance(given, list | tuple | set):
        given = {name: name for name in given}
    named = given if isinstance(given, Mapping) else {None: given}
    return {name: get_scorer(scorer) for name, scorer in named.items()}


def _own_scores(model: Any) -> set[Any]:
    """The `score` methods by which it judges the models inside it, when it is given no scorer."""
    ends = (part for part in _parts(model) if part is not model and not _members(part))
    found = {type(end).score for end in ends if hasattr(type(end), "score")}
    return {RegressorMixin.score if each is RANSACRegressor.score else each for each in found}


def _check_scorers(model: Any) -> None:
    for part in _parts(model):
        if _validates(part) and hasattr(part, "scoring"):
            for scorer in _scorers(part).values() or _own_scores(part):
                if not _weighs(getattr(scorer, "_score_func", scorer)):
                    name = getattr(scorer, "__qualname__", scorer)
                    raise _refusal(part, f"{name} takes no sample_weight; choose another scoring")


def _default_scoring(model: Any) -> str | None:
    """The name of what it scores by when given nothing, since only a scorer can ask for weights."""
    if isinstance(model, LogisticRegressionCV) or _own_scores(model) == {ClassifierMixin.score}:
        return "accuracy"
    return "r2" if _own_scores(model) == {RegressorMixin.score} else None


def _request(model: Any, method: str, wanted: bool) -> None:
    """Answer for a model that has not answered itself."""
    routing = get_routing_for_object(model)
    request = getattr(getattr(routing, "_self_request", routing), method, None)
    if getattr(request, "requests", {}).get("sample_weight", False) is None:
        getattr(model, f"set_{method}_request")(sample_weight=wanted)


def _request_weights(model: Any, wanted: bool) -> None:
    if isinstance(model, FrozenEstimator):
        return
    if isinstance(model, RANSACRegressor):
        model.estimator = LinearRegression() if model.estimator is None else model.estimator
        _request(model.estimator, "score", False)  # a tie is broken as it is without routing
    for _, step in model.steps[:-1] if isinstance(model, Pipeline) else ():
        if hasattr(step, "fit"):
            _request_weights(step, False)
    for member in _members(model):
        _request_weights(member, wanted)
    for method in ("fit", "score"):
        _request(model, method, wanted)
    if not (_validates(model) and hasattr(model, "scoring")):
        return
    if not _scorers(model):
        model.scoring = _default_scoring(model)
    scorers = _scorers(model)
    for scorer in scorers.values():
        if hasattr(scorer, "set_score_request"):
            scorer.set_score_request(sample_weight=wanted)
        elif wanted:
            raise _refusal(model, "they reach no plain function as scoring; use make_scorer")
    model.scoring = scorers.get(None, scorers or None)


def _fit_routed(model: Any, X: Any, y: Any, weights: FloatArray) -> Any:
    # From scikit-learn 1.10 every step of a pipeline would otherwise seem to have asked.
    unasked = dict.fromkeys(sklearn.get_config().keys() & {"enable_metadata_auto_requests"}, False)
    with sklearn.config_context(enable_metadata_routing=True, **unasked):
        _request_weights(model := clone(model), True)
        return model.fit(X, y, sample_weight=weights)


def _weight_keyword(model: Any) -> str:
    """The argument of `fit` without metadata routing. A wrapper hands its keywords on."""
    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{_weight_keyword(model.steps[-1][1])}"
    members = [] if has_fit_parameter(model, "sample_weight") else _members(model)
    return _weight_keyword(members[0]) if len(members) == 1 else "sample_weight"


def fit_weighted(model: Any, X: Any, y: Any, weights: FloatArray | None, seed: int) -> Any:
    """Fit a copy of `model`. One that takes no weights gets rows repeated in their proportion.

    Some wrappers pass weights on only with metadata routing, and some only without it.
    """
    if weights is None:
        return clone(model).fit(X, y)
    if not _takes_weights(model):
        for part in filter(_validates, _parts(model)):
            reason = "a model in it takes no sample_weight, and repeated rows would leak between"
            raise _refusal(part, f"{reason} its folds; tune with ImportanceWeightedCV instead")
        drawn = Sampling(len(weights), weights).representative(seed)[0]
        return clone(model).fit(*rows_of(X, y, drawn))
    _check_scorers(model)
    if _needs_routing(model):
        try:
            return _fit_routed(model, X, y, weights)
        except (NotImplementedError, UnsetMetadataPassedError) as error:
            reason = "scikit-learn cannot route them through it; tune with ImportanceWeightedCV"
            raise _refusal(model, reason) from error
    if sklearn.get_config()["enable_metadata_routing"]:
        with contextlib.suppress(NotImplementedError, UnsetMetadataPassedError):
            return _fit_routed(model, X, y, weights)
    try:
        with sklearn.config_context(enable_metadata_routing=False):
            return clone(model).fit(X, y, **{_weight_keyword(model): weights})
    except ValueError:
        # If the fault is in the rows, it comes again.
        if _members(model):
            with contextlib.suppress(NotImplementedError, TypeError):
                return _fit_routed(model, X, y, weights)
        raise
