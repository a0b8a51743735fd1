"""A recipe as plain data that says which package each component came from.

A bare name would stop meaning one thing as soon as another plugin reused it. Only the divergence
and the models are needed to score rows; any other component that cannot be built again is replaced
by a stand-in, which refuses to fit.
"""

from collections.abc import Mapping
from typing import Any, NoReturn, TypeVar

import attrs
import numpy as np

from fdiv.contracts import Component, ModelSelector, SubspaceOptimizer
from fdiv.registry.catalog import Entry, registry
from fdiv.registry.config import COMPONENT_KEYS, component, name_of
from fdiv.registry.recipe import Recipe
from fdiv.support.errors import ConfigError, PluginError, StorageError

# Only the search and the selectors have a stand-in.
_NEEDED = ("divergence", "model", "other_models", "extra_models", "test_models", "outlier_model")
_COMPONENT = "fdiv_component"
R = TypeVar("R", bound=Recipe)


@attrs.frozen(kw_only=True)
class Unavailable(SubspaceOptimizer, ModelSelector):
    """The stand-in. It keeps what was `stored`, so that saving the fit again loses nothing."""

    reason: str
    stored: Any = attrs.field(eq=False, repr=False)

    @property
    def needs_objective(self) -> bool:
        return False

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise PluginError(f"this loaded fit scores rows, but cannot be fitted again: {self.reason}")

    search = select = _refuse


def _settings(instance: Any) -> dict[str, Any]:
    return {
        field.alias: describe_setting(getattr(instance, field.name))
        for field in attrs.fields(type(instance))
        if field.init
    }


def describe_setting(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Unavailable):
        return value.stored
    if isinstance(value, Component):
        if (entry := registry().entry_of(type(value))) is None:
            raise StorageError(
                f"{name_of(value)} is not registered, so `fdiv.load` could not find it; offer it "
                "from a plugin, or with `fdiv.register_plugin`"
            )
        source = {"plugin": entry.plugin, "package": entry.package}
        return {_COMPONENT: entry.kind, "name": entry.name, **source, "settings": _settings(value)}
    if isinstance(value, list | tuple):
        return [describe_setting(item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: describe_setting(item) for key, item in value.items()}
    if isinstance(value, str | int | float | None):
        return value
    raise StorageError(f"the setting {value!r} is not a number, a text or a list of those")


def describe(recipe: Recipe) -> dict[str, Any]:
    """Every setting as JSON data. It is an error if scoring could not be set up from them."""
    described = {}
    for key, value in attrs.asdict(recipe, recurse=False).items():
        try:
            described[key] = describe_setting(value)
        except StorageError as error:
            if key in _NEEDED:
                raise StorageError(f"its {key} cannot be stored: {error}") from error
            described[key] = {"unavailable": f"its {key} was not stored, as {error}"}
    return described


def _find(stored: Mapping[str, Any]) -> Entry:
    kind, name, plugin, package = (stored[k] for k in (_COMPONENT, "name", "plugin", "package"))

    def likeness(entry: Entry) -> tuple[bool, bool]:
        # A package may regroup its plugins, and one registered in code may become a package.
        return package is not None and entry.package == package, entry.plugin == plugin

    named = [entry for entry in registry().entries if (entry.kind, entry.name) == (kind, name)]
    if named and any(likeness(best := max(named, key=likeness))):
        return best
    advice = f"install the package {package!r}" if package else "register it first"
    if plugin in registry().blocked:
        advice = "it is blocked by FDIV_BLOCK_PLUGINS"
    elif failure := dict(registry().failures).get(plugin):
        advice = f"that plugin {failure}"
    raise StorageError(
        f"it needs the {kind} {name!r} of the plugin {plugin!r}, which is missing; {advice}"
    )


def build_setting(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(build_setting(item) for item in stored)
    if not isinstance(stored, dict):
        return stored
    if _COMPONENT not in stored:
        return {key: build_setting(item) for key, item in stored.items()}
    entry = _find(stored)
    try:
        return component(
            entry.kind, {**build_setting(stored["settings"]), "name": entry.qualified_name}
        )
    except ConfigError as error:
        raise StorageError(
            f"the installed plugin {entry.plugin!r} ({entry.origin}) refuses its settings, and may "
            f"be older than the one that saved them: {error}"
        ) from error


def rebuild(described: Mapping[str, Any], cls: type[R]) -> R:
    """The inverse of `describe`."""
    settings = {}
    for key, stored in described.items():
        try:
            if key in COMPONENT_KEYS and "unavailable" in (stored or ()):
                raise StorageError(stored["unavailable"])
            settings[key] = build_setting(stored)
        except StorageError as error:
            if key in _NEEDED:
                raise
            settings[key] = Unavailable(reason=str(error), stored=stored)
    try:
        return cls.from_config(settings)
    except ConfigError as error:
        raise StorageError(f"this fdiv refuses its settings; try a newer one: {error}") from error
