"""A recipe is four components and a few settings, checked to work together."""

import os
from collections.abc import Mapping
from typing import Any, Self, cast

import attrs
import numpy as np

from fdiv.contracts import settings
from fdiv.contracts.divergence import Divergence
from fdiv.contracts.features import FeatureModel
from fdiv.contracts.model import DifferentiableModel, LeaveOneOutModel, RatioModel
from fdiv.contracts.one_class import OneClassModel
from fdiv.contracts.optimizer import SubspaceOptimizer
from fdiv.contracts.scan import ScanModel
from fdiv.contracts.selector import ModelSelector
from fdiv.registry.checks import check_divergence
from fdiv.registry.config import component, mention, plain_settings, read_config, setting_names
from fdiv.storage.pickles import FillsDefaults
from fdiv.support.errors import CombinationError, ConfigError
from fdiv.support.limits import MIN_ROWS, is_whole
from fdiv.support.wording import listing

# Qualified, so that another plugin's use of these names cannot break the defaults.
_DEFAULT_DIVERGENCE: Any = "divergences:pearson"
_DEFAULT_MODEL: Any = "kernel:kernel"
# Each fold reruns the search, so they are few. Within a standard error, the simplest wins.
DEFAULT_OUTER_SELECTOR = {"name": "selection:kfold", "folds": 3, "tolerance": 1.0}


def _divergence(spec: Any) -> Divergence:
    check_divergence(divergence := component("divergence", spec))
    return cast(Divergence, divergence)


def _model(spec: Any) -> RatioModel:
    return cast(RatioModel, component("model", spec))


def _optional_model(spec: Any) -> RatioModel | None:
    return None if _is_off(spec) else _model(spec)


def _is_off(spec: Any) -> bool:
    """TOML has no null, so a file switches a preset's part off with "none"."""
    return spec is None or (isinstance(spec, str) and spec == "none")


def _models(specs: Any) -> tuple[RatioModel, ...] | None:
    given = specs if isinstance(specs, list | tuple) else [] if specs is None else [specs]
    return tuple(map(_model, given)) or None


def _optimizer(spec: Any) -> SubspaceOptimizer | None:
    return None if _is_off(spec) else component("optimizer", spec)


def _selector(spec: Any) -> ModelSelector | None:
    return None if spec is None else component("selector", spec)


def _dimensions(given: Any) -> tuple[int, ...] | None:
    if given is None:
        return None
    values = list(given) if np.iterable(given) else [given]
    if not values or not all(map(is_whole, values)):
        raise ConfigError(
            f"n_components must be a whole number of at least 0, or a list of them, not {given!r}"
        )
    return tuple(sorted({int(value) for value in values}))


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Recipe(FillsDefaults):
    """The fields of `fdiv.Estimator`, which is all that the stages of a fit need of it."""

    divergence: Divergence = attrs.field(default=_DEFAULT_DIVERGENCE, converter=_divergence)
    model: RatioModel = attrs.field(default=_DEFAULT_MODEL, converter=_model)
    optimizer: SubspaceOptimizer | None = attrs.field(default=None, converter=_optimizer)
    selector: ModelSelector | None = attrs.field(default=None, converter=_selector)
    outer_selector: ModelSelector | None = attrs.field(default=None, converter=_selector)
    other_models: tuple[RatioModel, ...] | None = attrs.field(default=None, converter=_models)
    extra_models: tuple[RatioModel, ...] | None = attrs.field(default=None, converter=_models)
    test_models: tuple[RatioModel, ...] | None = attrs.field(default=None, converter=_models)
    test_subgroups: bool | None = settings.flag(None)
    outlier_model: RatioModel | None = attrs.field(default=None, converter=_optional_model)
    n_components: tuple[int, ...] | None = attrs.field(default=None, converter=_dimensions)
    dimension_rule: str = settings.choice("nested", "paper")
    scale: bool = settings.flag(True)
    max_rows: int = settings.integer(10_000, minimum=MIN_ROWS)
    n_jobs: int | None = settings.integer(None, minimum=-1)

    def __attrs_post_init__(self) -> None:
        if reasons := self._refusals():
            raise CombinationError("; ".join(reasons))

    def _refusals(self) -> list[str]:
        model = mention("model", self.model)
        reasons = [
            f"{mention('model', each)} refuses {mention('divergence', self.divergence)}: {reason}"
            for each in models(self)
            for reason in each.refusals(self.divergence)
        ]
        reasons += [
            f"test_models are refitted in every permutation, but {mention('model', each)} is not "
            "a FeatureModel or a ScanModel; give it in extra_models"
            for each in self.test_models or ()
            if not isinstance(each, FeatureModel | ScanModel)
        ]
        if self.outlier_model and not isinstance(self.outlier_model, OneClassModel):
            reasons.append(f"{mention('outlier_model', self.outlier_model)} is not a OneClassModel")
        if self.optimizer is None:
            if self.n_components is not None:
                reasons.append("n_components needs an optimizer to find the subspace")
            if self.dimension_rule != "nested":
                reasons.append("dimension_rule needs an optimizer to find the subspace")
        elif self.optimizer.needs_objective and not isinstance(self.model, DifferentiableModel):
            reasons.append(
                f"{mention('optimizer', self.optimizer)} climbs a gradient, which {model} lacks"
            )
        if self.selector is not None:
            selector = mention("selector", self.selector)
            if self.selector.needs_leave_one_out and not isinstance(self.model, LeaveOneOutModel):
                reasons.append(f"{selector} needs leave-one-out scores, which {model} lacks")
            if self.selector.blends:
                reasons.append(f"{selector} blends subspaces, so give it as outer_selector")
        if self.outer_selector is not None and self.outer_selector.needs_leave_one_out:
            reasons.append(
                f"{mention('outer_selector', self.outer_selector)} needs leave-one-out scores, "
                "which a subspace search cannot give"
            )
        return reasons

    @classmethod
    def from_config(cls, method: "str | os.PathLike[str] | Mapping[str, Any] | Self") -> Self:
        """Build from a preset's name, a config mapping or a TOML file's path."""
        return method if isinstance(method, cls) else cls(**arguments_of(cls, method))

    def to_config(self) -> dict[str, Any]:
        """Every setting as plain data, from which `from_config` builds an equal estimator."""
        return plain_settings(self)


def arguments_of(cls: type[Recipe], method: object) -> dict[str, Any]:
    """The fields that a config stands for, with its preset filled in."""
    config = read_config(method)
    valid = ["preset", *setting_names(cls)]
    for key in config:
        if key not in valid:
            raise ConfigError(f"unknown config key {key!r}; {listing(key, valid)}")
    defaults = {
        "divergence": _DEFAULT_DIVERGENCE,
        "model": _DEFAULT_MODEL,
        "outer_selector": DEFAULT_OUTER_SELECTOR,
    }
    for key, default in defaults.items():
        if isinstance(given := config.get(key), Mapping) and "name" not in given:
            base = {"name": default} if isinstance(default, str) else default
            config[key] = {**base, **given}
    return config


def models(recipe: Recipe) -> list[RatioModel]:
    """The recipe's own model, then each different one that competes with it."""
    given = [recipe.model, *(recipe.other_models or ()), *(recipe.extra_models or ())]
    return [model for k, model in enumerate(given) if model not in given[:k]]


def feature_models(recipe: Recipe) -> list[FeatureModel]:
    """Those that a test can refit from sums: its `test_models`, and any such of its others."""
    given = [*(recipe.test_models or ()), *models(recipe)]
    each = (model for k, model in enumerate(given) if model not in given[:k])
    return [model for model in each if isinstance(model, FeatureModel)]


def scan_models(recipe: Recipe) -> list[ScanModel]:
    """Those of its models whose regions a test scans, the last of each class."""
    given = [*(recipe.test_models or ()), *models(recipe)]
    return list({type(own): own for own in given if isinstance(own, ScanModel)}.values())


def has_candidates(recipe: Recipe) -> bool:
    return recipe.optimizer is not None or len(models(recipe)) > 1


def jobs(recipe: Recipe | None, n_jobs: int | None) -> int | None:
    """A call's number of threads overrides its method's."""
    return recipe.n_jobs if recipe and n_jobs is None else n_jobs


def parts_lacking(recipe: Recipe, capability: str) -> list[str]:
    """The parts in use whose `takes_weights` or `takes_groups` is false. The defaults have both."""
    keys = ["selector", *["outer_selector"] * has_candidates(recipe)]
    parts = [(key, getattr(recipe, key)) for key in keys]
    if capability == "takes_weights":
        parts += [*(("model", each) for each in models(recipe)), ("optimizer", recipe.optimizer)]
    return [mention(key, part) for key, part in parts if part and not getattr(part, capability)]
