"""The hooks that a plugin implements. pluggy is used for discovery only."""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

_hookspec = pluggy.HookspecMarker("fdiv")
hookimpl = pluggy.HookimplMarker("fdiv")


class Hooks:
    """What a plugin may implement: functions of these names, marked with `fdiv.hookimpl`."""

    @_hookspec
    def fdiv_divergences(self) -> Mapping[str, type] | None:
        """Subclasses of `Divergence`, by name."""

    @_hookspec
    def fdiv_ratio_models(self) -> Mapping[str, type] | None:
        """Subclasses of `RatioModel`, by name."""

    @_hookspec
    def fdiv_subspace_optimizers(self) -> Mapping[str, type] | None:
        """Subclasses of `SubspaceOptimizer`, by name."""

    @_hookspec
    def fdiv_model_selectors(self) -> Mapping[str, type] | None:
        """Subclasses of `ModelSelector`, by name."""

    @_hookspec
    def fdiv_presets(self) -> Mapping[str, Mapping[str, Any]] | None:
        """Configs, by name."""

    @_hookspec
    def fdiv_problems(self) -> Mapping[str, Callable[..., Any]] | None:
        """Functions of `n_features`, `n_rows` and `seed` that draw a problem, by name."""

    @_hookspec
    def fdiv_encoders(self) -> Mapping[str, Callable[..., Any]] | None:
        """Functions from a list of texts to an array, or classes of such, by name."""
