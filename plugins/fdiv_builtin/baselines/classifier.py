"""Any probabilistic classifier as a ratio model: r = (D/N) P(numerator | x) / P(denominator | x).

A config can name only scikit-learn's own classifiers, so that reading one never imports other code.
"""

import difflib
import functools
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import fdiv
from fdiv.contracts import (
    Divergence,
    FloatArray,
    Params,
    RatioFit,
    Samples,
    WeightedModel,
    Weights,
)
from fdiv.numerics.links import as_score, floored_log

# Trees work in single precision, where a larger coordinate would overflow.
_FAR = 1e18


@functools.cache
def _known_classifiers() -> dict[str, type]:
    utils = fdiv.require("sklearn.utils", "sklearn")
    return dict(utils.all_estimators(type_filter="classifier"))


def _from_table(table: Mapping[str, Any]) -> Any:
    """A classifier from its "name" and settings. A setting may be such a table too."""
    options, known = dict(table), _known_classifiers()
    name = options.pop("name", None)
    if not isinstance(name, str) or name not in known:
        nearest = difflib.get_close_matches(str(name), known, n=1)
        raise fdiv.ConfigError(
            f"scikit-learn has no classifier named {name!r}; "
            + (f"did you mean {nearest[0]!r}? " if nearest else "")
            + "Give any other classifier as an object, in Python"
        )
    for key, value in options.items():
        if isinstance(value, Mapping) and "name" in value:
            options[key] = _from_table(value)
    return known[name](**options)


def _build(spec: Any) -> Any:
    """A fresh, unfitted classifier that shares nothing with `spec`."""
    base = fdiv.require("sklearn.base", "sklearn")
    spec = {"name": spec} if isinstance(spec, str) else spec
    try:
        classifier = base.clone(_from_table(spec) if isinstance(spec, Mapping) else spec)
    except TypeError as error:
        raise fdiv.ConfigError(f"cannot build the classifier {spec!r}: {error}") from error
    if not hasattr(classifier, "predict_proba"):
        raise fdiv.ConfigError(
            f"{type(classifier).__name__} has no predict_proba; wrap it in CalibratedClassifierCV"
        )
    return classifier


def _seeded(classifier: Any, seed: int) -> Any:
    """Give `seed` to every part that has none, so that none draws on NumPy's global generator."""
    seed %= 2**32
    for name, value in classifier.get_params().items():
        if name.split("__")[-1] == "random_state" and value is None:
            classifier.set_params(**{name: seed})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            value.random_state = seed  # a cross-validation splitter has no set_params
    return classifier


def _as_given(spec: Any) -> Any:
    """A table as it would be read back from a config, with lists for tuples."""
    if isinstance(spec, Mapping):
        return {key: _as_given(value) for key, value in spec.items()}
    return [_as_given(item) for item in spec] if isinstance(spec, list | tuple) else spec


def _identity(spec: Any) -> Any:
    """What makes two classifiers the same. scikit-learn's objects are equal only to themselves."""
    return (type(spec), repr(spec.get_params())) if hasattr(spec, "get_params") else spec


@attrs.frozen(eq=False)
class ClassifierFit(RatioFit):
    divergence: Divergence
    classifier: Any
    sizes: tuple[int, int]

    def score(self, rows: FloatArray) -> FloatArray:
        if len(rows) == 0:
            return np.zeros(0)
        below, above = np.asarray(self.classifier.predict_proba(rows.clip(-_FAR, _FAR)), float).T
        # Trees and neighbours give probabilities of exactly 0, which n rows cannot establish.
        odds = above / np.maximum(below, 1 / sum(self.sizes))
        return as_score(self.divergence, floored_log(odds * self.sizes[1] / self.sizes[0]))


@attrs.frozen(kw_only=True)
class ClassifierModel(WeightedModel):
    """`classifier` is an object, a scikit-learn class's name, or a table of "name" and settings.

    The ratio is (D/N) P(numerator | x) / P(denominator | x) for samples of N and D rows, with the
    last probability held above 1/(N + D). The classifier is cloned, and each `random_state` that is
    None gets the fit's seed. A config can name only scikit-learn's own classifiers, so that reading
    one never imports other code. It gets all its rows in memory.
    """

    classifier: Any = attrs.field(
        default="LogisticRegression", converter=_as_given, eq=_identity, hash=False
    )

    def __attrs_post_init__(self) -> None:
        _build(self.classifier)

    @property
    def takes_weights(self) -> bool:
        validation = fdiv.require("sklearn.utils.validation", "sklearn")
        able = validation.has_fit_parameter(_build(self.classifier), "sample_weight")
        return bool(able) and super().takes_weights

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        classifier = _seeded(_build(self.classifier), seed)
        # Each sample keeps its size, which the odds are corrected for.
        given = {"sample_weight": np.hstack([w / w.mean() for w in weights])} if weights else {}
        try:
            classifier.fit(np.concatenate(samples), np.repeat([1, 0], samples.sizes), **given)
        except ValueError as error:
            raise fdiv.ConfigError(
                f"{type(classifier).__name__} cannot be fitted on {samples.sizes[0]} and "
                f"{samples.sizes[1]} rows: {error}"
            ) from error
        return ClassifierFit(divergence, classifier, samples.sizes)
