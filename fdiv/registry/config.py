"""Between plain data and components: names, settings, presets and TOML files."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeGuard

import attrs

from fdiv.contracts import Component
from fdiv.registry.catalog import CONTRACTS, registry
from fdiv.support.errors import ConfigError
from fdiv.support.wording import brief, listing

# The config keys that hold a component, and the kind of each.
COMPONENT_KEYS = {**{kind: kind for kind in CONTRACTS}, "outer_selector": "selector"}


def setting_names(cls: type) -> list[str]:
    return [field.alias or field.name for field in attrs.fields(cls) if field.init]


def component(kind: str, spec: Any) -> Any:
    """Build a registered "divergence", "model", "optimizer" or "selector".

    `spec` is a name, or a mapping of "name" and settings. A component is returned as it is.
    """
    if kind not in CONTRACTS:
        raise ConfigError(f"unknown kind of component {kind!r}; {listing(kind, CONTRACTS)}")
    if isinstance(spec, CONTRACTS[kind]):
        return spec
    options = _as_table(spec)
    if options is None or not isinstance(name := options.pop("name", None), str):
        raise ConfigError(
            f"a {kind} must be a name, a mapping with a 'name', or an instance of "
            f"fdiv.{CONTRACTS[kind].__name__}, not {brief(spec)}"
        )
    entry = registry().find(kind, name)
    cls, name = entry.value, registry().shortest_name(entry)
    valid = setting_names(cls)
    for key in options:
        if key not in valid:
            raise ConfigError(f"{kind} {name!r} has no setting {key!r}; {listing(key, valid)}")
    try:
        return cls(**options)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"{kind} {name!r}: {error}") from error


def _as_table(spec: object) -> dict[str, Any] | None:
    if isinstance(spec, str):
        return {"name": spec}
    return dict(spec) if isinstance(spec, Mapping) else None


def name_of(part: Component) -> str:
    """A component's registered name; for an unregistered one, its class's full name."""
    entry = registry().entry_of(type(part))
    if entry is None:
        return f"{type(part).__module__}.{type(part).__qualname__}"
    return registry().shortest_name(entry)


def short_name(part: Component) -> str:
    """The same for a label, in which an unregistered class needs no module."""
    return name_of(part) if registry().entry_of(type(part)) else type(part).__name__


def parts_of(value: Any) -> Iterator[Component]:
    """Every component among these settings, and among theirs in turn."""
    if isinstance(value, Component):
        yield value
    if attrs.has(type(value)):
        value = attrs.astuple(value, recurse=False)
    for item in value if isinstance(value, list | tuple) else ():
        yield from parts_of(item)


def mention(kind: str, part: Component) -> str:
    """How an error names a component and, if it has one, its plugin."""
    entry = registry().entry_of(type(part))
    return f"{kind} {name_of(part)!r}" + (f" (plugin {entry.plugin!r})" if entry else "")


def plain_settings(instance: Any) -> dict[str, Any]:
    """An attrs instance's settings as plain data. Those that are None by default and now go."""
    return {
        field.alias or field.name: _plain(value)
        for field in attrs.fields(type(instance))
        if field.init and not ((value := getattr(instance, field.name)) is None is field.default)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Component):
        return {"name": name_of(value), **plain_settings(value)}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value


def read_config(method: object) -> dict[str, Any]:
    """The flat config that a preset's name, a mapping or a TOML file's path stands for."""
    if isinstance(method, Mapping):
        return _expand(method, ())
    if is_path(method):
        try:
            return _expand(tomllib.loads(Path(method).read_text(encoding="utf-8-sig")), ())
        except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
            raise ConfigError(f"cannot read the config file {method}: {error}") from error
    if isinstance(method, str):
        return _expand({"preset": method}, ())
    raise ConfigError(
        "method must be a preset's name, a config mapping, the path of a TOML file or an "
        f"fdiv.Estimator, not {brief(method)}; a call compares two samples, and method comes third"
    )


def is_path(method: object) -> TypeGuard[str | os.PathLike[str]]:
    if isinstance(method, str):
        return method.lower().endswith(".toml") or "/" in method or os.sep in method
    return isinstance(method, os.PathLike)


def _expand(config: Mapping[str, Any], parents: tuple[str, ...]) -> dict[str, Any]:
    overrides = dict(config)
    name = overrides.pop("preset", None)
    if name is None:
        return overrides
    if not isinstance(name, str):
        raise ConfigError(f"preset must be a preset's name, not {name!r}")
    if name in parents:
        raise ConfigError(f"the preset {name!r} is defined in terms of itself")
    preset = registry().find("preset", name)
    merged = _expand(preset.value, (*parents, name))
    for key, kind in COMPONENT_KEYS.items():
        inherited = _as_table(merged.get(key))
        if inherited is None or "name" not in inherited:
            continue
        given = _as_table(overrides.get(key, {}))
        # A preset means its own package's components, even if another plugin reuses their names.
        if given is not None and given.get("name", inherited["name"]) == inherited["name"]:
            own = registry().find(kind, inherited["name"], prefer=preset.origin)
            overrides[key] = inherited | given | {"name": own.qualified_name}
    return merged | overrides
