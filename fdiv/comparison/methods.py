"""The methods of a sweep: labelled axes, and an estimator or a refusal at each point of them."""

import itertools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from fdiv._estimator import Estimator
from fdiv.contracts import Component
from fdiv.registry.config import is_path, read_config, setting_names, short_name
from fdiv.support.errors import CombinationError, ConfigError

# Not "method": that is a keyword of xarray's `sel`, which would silently select nothing by it.
METHOD_AXIS = "estimator"

Axes = dict[str, list[str]]


@attrs.frozen
class Variant:
    """One point of the axes. A combination that cannot work has a `refusal` and no estimator."""

    labels: tuple[str, ...]
    estimator: Estimator | None
    refusal: str = ""

    @property
    def config(self) -> str:
        if self.estimator is None:
            return ""
        return json.dumps(self.estimator.to_config(), default=repr)


def method_variants(
    methods: Any, components: Mapping[str, Any], defaults: Iterable[str]
) -> tuple[Axes, list[Variant]]:
    """Every combination of a method with the listed components, in the order of the axes.

    A lone method or component applies to them all, and gets no axis. A mistake, such as an unknown
    name, is raised rather than recorded.
    """
    given = {kind: spec for kind, spec in components.items() if spec is not None}
    varied = {kind: spec for kind, spec in given.items() if _is_many(kind, spec)}
    if methods is None:
        methods = {} if varied else list(dict.fromkeys(defaults))
    if _is_many(METHOD_AXIS, methods):
        varied = {METHOD_AXIS: methods} | varied
    elif not varied:
        varied = {METHOD_AXIS: [methods]}
    options = {axis: _labelled(axis, specs) for axis, specs in varied.items()}

    found = []
    for labels in itertools.product(*options.values()):
        chosen = given | {
            axis: options[axis][label] for axis, label in zip(options, labels, strict=True)
        }
        base = _as_config(chosen.pop(METHOD_AXIS, methods))
        try:
            estimator = Estimator.from_config(base | chosen | {"n_jobs": None})
        except CombinationError as error:
            found.append(Variant(labels, None, error.args[0]))
        else:
            found.append(Variant(labels, estimator))
    return {axis: list(labelled) for axis, labelled in options.items()}, found


def _is_many(axis: str, spec: object) -> bool:
    if isinstance(spec, Mapping):
        # A mapping is either one config or a label for each of several.
        keys = ["preset", *setting_names(Estimator)] if axis == METHOD_AXIS else ["name"]
        return bool(spec) and not any(key in spec for key in keys)
    return isinstance(spec, Iterable) and not isinstance(spec, str | bytes)


def _labelled(axis: str, specs: Any) -> dict[str, Any]:
    kind = "method" if axis == METHOD_AXIS else axis
    if isinstance(specs, Mapping):
        pairs = [(str(label), spec) for label, spec in specs.items()]
    else:
        pairs = [(_label(spec), spec) for spec in specs]
    if not pairs:
        raise ConfigError(f"the list of {kind}s is empty; name at least one, or leave it out")
    labels = [label for label, _ in pairs]
    for label in labels:
        if labels.count(label) > 1:
            raise ConfigError(
                f"two {kind}s are both called {label!r}; drop one, or label them in a mapping"
            )
    return dict(pairs)


def _as_config(method: Any) -> dict[str, Any]:
    if isinstance(method, Estimator):
        return attrs.asdict(method, recurse=False)
    if isinstance(method, Mapping):
        return dict(method)
    config = read_config(method)
    # A preset stays a preset, so that naming one of its own components keeps that one's settings.
    return config if is_path(method) else {"preset": method}


def _label(spec: Any) -> str:
    """A name, then any settings that set it apart: "relative-pearson(alpha=0.1)"."""
    if isinstance(spec, Component | Estimator):
        changed = {
            field.name: value
            for field in attrs.fields(type(spec))
            if field.init and not _is_default(value := getattr(spec, field.name), field.default)
        }
        if isinstance(spec, Estimator):
            return _label(changed)
        return _label({"name": short_name(spec), **changed})
    if isinstance(spec, Mapping):
        rest = dict(spec)
        name = rest.pop("name", None) or rest.pop("preset", None)
        settings = ", ".join(f"{key}={_label(value)}" for key, value in rest.items())
        return f"{name}({settings})" if name and settings else str(name or settings or "default")
    if isinstance(spec, list | tuple):
        return _label(spec[0]) if len(spec) == 1 else f"[{', '.join(map(_label, spec))}]"
    if is_path(spec):
        return Path(spec).name
    return "none" if spec is None else " ".join(str(spec).split())


def _is_default(value: object, default: object) -> bool:
    if isinstance(value, Component) and isinstance(default, str):
        return _label(value) in (default, default.rpartition(":")[2])
    return repr(value) == repr(default)
