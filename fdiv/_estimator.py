"""An estimator is four components and a few settings, checked to work together."""

import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from fdiv._config import component, mention, plain_settings, read_config, setting_names
from fdiv._errors import ConfigError
from fdiv._fitted import Fitted
from fdiv._limits import MIN_ROWS
from fdiv._pipeline import DEFAULT_OUTER_SELECTOR, fit_tables
from fdiv._registry import listing
from fdiv.contracts import (
    DifferentiableModel,
    Divergence,
    LeaveOneOutModel,
    ModelSelector,
    RatioModel,
    SubspaceOptimizer,
    settings,
)
from fdiv.parallel import threads

Method: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Estimator"

# Qualified, so that another plugin's use of these names cannot break the defaults.
_DEFAULT_DIVERGENCE: Any = "divergences:pearson"
_DEFAULT_MODEL: Any = "kernel:kernel"


def _divergence(spec: Any) -> Divergence:
    built: Divergence = component("divergence", spec)
    return built


def _model(spec: Any) -> RatioModel:
    built: RatioModel = component("model", spec)
    return built


def _optimizer(spec: Any) -> SubspaceOptimizer | None:
    # TOML has no null, so a file switches a preset's search off with "none".
    is_off = spec is None or (isinstance(spec, str) and spec == "none")
    return None if is_off else component("optimizer", spec)


def _selector(spec: Any) -> ModelSelector | None:
    return None if spec is None else component("selector", spec)


def _is_count(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 0


def _dimensions(given: Any) -> tuple[int, ...] | None:
    if given is None:
        return None
    values = list(given) if np.iterable(given) else [given]
    if not values or not all(map(_is_count, values)):
        raise ConfigError(
            f"n_components must be a whole number of at least 0, or a list of them, not {given!r}"
        )
    return tuple(sorted({int(value) for value in values}))


def check_seed(seed: object) -> int:
    if not isinstance(seed, numbers.Integral) or not _is_count(seed):
        raise ConfigError(f"seed must be a whole number of at least 0, not {seed!r}")
    return int(seed)


@attrs.frozen(kw_only=True)
class Estimator:
    """A way of comparing two samples. Its arguments are the config keys.

    Each component is a name, a mapping of "name" and settings, or an object. Without an optimizer
    the ratio is fitted on all the features.
    """

    divergence: Divergence = attrs.field(default=_DEFAULT_DIVERGENCE, converter=_divergence)
    model: RatioModel = attrs.field(default=_DEFAULT_MODEL, converter=_model)
    optimizer: SubspaceOptimizer | None = attrs.field(default=None, converter=_optimizer)
    selector: ModelSelector | None = attrs.field(default=None, converter=_selector)
    outer_selector: ModelSelector | None = attrs.field(default=None, converter=_selector)
    n_components: tuple[int, ...] | None = attrs.field(default=None, converter=_dimensions)
    dimension_rule: str = settings.choice("nested", "paper")
    scale: bool = settings.flag(True)
    max_rows: int = settings.integer(10_000, minimum=MIN_ROWS)
    n_jobs: int | None = settings.integer(None, minimum=-1)

    def __attrs_post_init__(self) -> None:
        if reasons := self._refusals():
            raise ConfigError("this combination cannot work: " + "; ".join(reasons))

    def _refusals(self) -> list[str]:
        model = mention("model", self.model)
        reasons = [
            f"{model} refuses {mention('divergence', self.divergence)}: {reason}"
            for reason in self.model.refusals(self.divergence)
        ]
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
    def from_config(cls, method: Method) -> "Estimator":
        """Build from a preset's name, a config mapping or a TOML file's path."""
        if isinstance(method, Estimator):
            return method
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
        return cls(**config)

    def to_config(self) -> dict[str, Any]:
        """Every setting as plain data, from which `from_config` builds an equal estimator."""
        return plain_settings(self)

    def fit(
        self,
        numerator: object,
        denominator: object,
        *,
        seed: int = 0,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        n_jobs: int | None = None,
    ) -> Fitted:
        """Estimate the density ratio of two samples. See `fdiv.fit` for the arguments."""
        seed = check_seed(seed)
        with threads(self.n_jobs if n_jobs is None else n_jobs):
            return fit_tables(self, numerator, denominator, seed, columns, ignore, n_jobs)


def fit(
    numerator: object,
    denominator: object,
    method: Method = "auto",
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    n_jobs: int | None = None,
) -> Fitted:
    """Estimate p_numerator / p_denominator, the divergence, and where the samples differ.

    Args:
        numerator: Rows by features: an array, a frame, an xarray object or a file's path.
        denominator: The same, with the same columns.
        method: A preset's name, a config mapping, the path of a TOML file, or an `Estimator`.
        seed: The same seed gives the same result.
        columns: Use only these columns, even ones that would be left out.
        ignore: Leave these columns out.
        n_jobs: The number of threads, for scoring too; by default, every core.
    """
    return Estimator.from_config(method).fit(
        numerator, denominator, seed=seed, columns=columns, ignore=ignore, n_jobs=n_jobs
    )
