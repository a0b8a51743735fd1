"""The importance-weighted AIC of scikit-learn's linear and logistic models."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable

from fdiv.contracts import FloatArray
from fdiv.sklearn._routing import fit_weighted, rows_of
from fdiv.support.errors import ConfigError, InputError
from fdiv.support.limits import MAX_DENSE_CELLS
from fdiv.support.wording import brief, counted
from fdiv.tables.declarations import check_order
from fdiv.tasks.weighted_aic import criterion

MAX_COEFFICIENTS = 2_000  # their curvature is a square matrix, which is decomposed


def _number(model: Any, name: str) -> float | None:
    """A setting, unless this scikit-learn lacks it, or holds a word there to mark it deprecated."""
    value = getattr(model, name, None)
    return None if isinstance(value, str | None) else float(np.ravel(value)[0])


def _strength(model: Any) -> float:
    """Of the penalty. A logistic model's is 1/C, or from scikit-learn 1.10 its `alpha`."""
    if getattr(model, "penalty", "l2") is None:
        return 0.0
    inverse = _number(model, "C")
    return 1 / inverse if inverse else _number(model, "alpha") or 0.0


def _linear_step(model: Any) -> Any:
    """The model at the end of any pipelines, if the criterion holds for it."""
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    name = type(model).__name__
    if type(model) in (LinearRegression, Ridge, LogisticRegression):
        own = model.get_params()
        is_l1 = own.get("penalty") == "l1" or own.get("l1_ratio")
        flaws = {
            "positive=True": own.get("positive"),
            "class_weight": own.get("class_weight") is not None,
            "an L1 penalty": is_l1 and _strength(model),
            "multi_class='ovr'": own.get("multi_class") == "ovr",
        }
        if not any(flaws.values()):
            return model
        name += f" with {next(flaw for flaw, found in flaws.items() if found)}"
    raise ConfigError(
        "the weighted AIC is for LinearRegression, Ridge and LogisticRegression, alone or at the "
        f"end of a Pipeline, and not for {name}; use ImportanceWeightedCV with criterion='cv'"
    )


def _design(model: Any, X: Any) -> tuple[FloatArray, FloatArray]:
    """The features that a fitted model's last step sees, and the penalty on each coefficient."""
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    n_rows, width = np.shape(X)[0], model.n_features_in_
    if model.coef_.size > MAX_COEFFICIENTS or n_rows * width > MAX_DENSE_CELLS:
        raise InputError(
            f"the model has {model.coef_.size} coefficients for {n_rows} rows, and the weighted "
            f"AIC takes {MAX_COEFFICIENTS} in {MAX_DENSE_CELLS} cells; use criterion='cv'"
        )
    features = np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=float)
    strength, on_intercept = _strength(model), 0.0
    if getattr(model, "solver", None) == "liblinear":
        on_intercept = strength / (_number(model, "intercept_scaling") or 1.0) ** 2
    penalty = np.full(width, strength)
    if not model.fit_intercept:
        return features, penalty
    return np.column_stack([features, np.ones(n_rows)]), np.append(penalty, on_intercept)


def _by_row(name: str, values: object, X: Any) -> FloatArray:
    n_rows, labels = np.shape(X)[0], X.index if isinstance(X, pd.DataFrame) else None
    if isinstance(values, pd.Series):
        check_order(name, values.index, "X", labels)
    try:
        found = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold a number for each row, not {brief(values)}") from error
    if found.shape != (n_rows,):
        raise InputError(
            f"{name} has shape {found.shape}, but X has {counted(n_rows, 'row')}; give one number "
            "for each row"
        )
    if not (np.isfinite(found).all() and found.min() >= 0 and found.any()):
        raise InputError(f"{name} must be finite and at least 0, and not all zero")
    return found


def weighted_aic(
    estimator: Any,
    X: Any,
    y: Any,
    ratio: object,
    *,
    sample_weight: object = None,
    corrected: bool = True,
) -> float:
    """Fit a copy of `estimator`, and estimate how badly it does on the target. Lower is better.

    Args:
        estimator: `LinearRegression`, `Ridge` or `LogisticRegression` with at most an L2 penalty,
            alone or at the end of a pipeline.
        X, y: The training rows, which must be independent, and one outcome for each.
        ratio: Each row's plain importance weight, at any scale, as `fdiv.importance_weights`
            gives it.
        sample_weight: The weights to fit with. By default they are `ratio`, scaled to mean 1.
        corrected: Allow for the few rows that a shift leaves. False gives Shimodaira's formula.

    Returns:
        The criterion on the scale of the AIC, or infinity if the rows are too few for the model.

    Notes:
        - It takes `LinearRegression`, `Ridge` and `LogisticRegression` with any number of classes,
          alone or at the end of a pipeline, with one outcome and up to 2000 coefficients. Other
          models, L1 penalties, `positive` and `class_weight` are refused by name.
        - Only the last step's coefficients are counted. If an earlier step learns from y, use
          cross-validation.
        - The rows must be independent, so `groups` and `time` are refused, as are `cv` and
          `scoring`.
        - The correction takes the noise as even. Where it is far from that and the rows are few,
          use cross-validation.
    """
    _linear_step(estimator)
    # Some solvers shuffle the rows, by NumPy's global generator unless they have a seed.
    if getattr(last := _linear_step(estimator := clone(estimator)), "random_state", 0) is None:
        last.random_state = 0
    if not isinstance(corrected, bool | np.bool_):
        raise ConfigError(f"corrected must be True or False, not {brief(corrected)}")
    X, y = indexable(X, y)
    if np.shape(y)[1:] not in ((), (1,)) or not np.size(y) or y is None:
        raise InputError("the weighted AIC needs y, as one column with a value for each row")
    plain = _by_row("ratio", ratio, X)
    given = plain if sample_weight is None else _by_row("sample_weight", sample_weight, X)
    if len(used := np.flatnonzero(plain + given)) < len(y):
        (X, y), plain, given = rows_of(X, y, used), plain[used], given[used]
    plain = (plain := plain / plain.max()) / plain.mean()
    weights = plain if sample_weight is None else given
    model, outcomes = fit_weighted(estimator, X, y, weights, 0), np.ravel(y)
    features, penalty = _design(model, X)
    if isinstance(_linear_step(model), LogisticRegression):
        outcomes, fitted = outcomes[:, None] == model.classes_, model.predict_proba(X)
    else:
        fitted = np.ravel(model.predict(X))
    return criterion.weighted_aic(
        features, outcomes.astype(float), fitted.astype(float), plain, weights, penalty, corrected
    )


def check_criterion(
    criterion: object, models: list[Any], is_usual: bool, groups: object, time: object
) -> None:
    """Refuse a search that it cannot honour. `is_usual` says that cv and scoring are unset."""
    if not isinstance(criterion, str) or criterion not in ("cv", "aic"):
        raise ConfigError(f"criterion must be 'cv' or 'aic', not {brief(criterion)}")
    if criterion == "cv":
        return
    if not is_usual:
        raise ConfigError("criterion='aic' has no folds or scorer; leave out cv and scoring")
    if any(own is not None and own is not False for own in (groups, time)):
        raise ConfigError(
            "criterion='aic' takes the rows as independent; with groups or time, use 'cv'"
        )
    for model in models:
        _linear_step(model)


def aic_score(
    model: Any, X: Any, y: Any, training: FloatArray | None, plain: FloatArray | None
) -> float:
    """As a search takes it: greater is better, NaN is no score, and None is equal weights."""
    ratio = np.ones(np.shape(y)[:1]) if plain is None else plain
    value = weighted_aic(model, X, y, ratio, sample_weight=training)
    return -value if np.isfinite(value) else np.nan
