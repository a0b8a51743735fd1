"""The methods and problems that show where the installed third-party plugins rank."""

from typing import Any

from fdiv.comparison.tasks import task_named
from fdiv.registry.catalog import Entry, registry
from fdiv.registry.config import component
from fdiv.support.errors import ConfigError


def _methods(entry: Entry, label: str) -> dict[str, Any]:
    """The part with the defaults around it, and inside `auto`."""
    name, kind = entry.qualified_name, entry.kind
    if kind == "preset":
        return {label: name}
    alone: dict[str, Any] = {kind: name}
    inside: dict[str, Any] = {kind: name}
    if kind == "optimizer":
        inside = {kind: {"extra": [name]}}
    elif kind == "model":
        inside = {"extra_models": [name]}
    elif kind == "selector":
        inside = {"outer_selector": name}
        if component(kind, name).blends:
            alone = {"preset": "d3-lhss", **inside}
    return {f"{label} alone": alone, f"auto with {label}": {"preset": "auto", **inside}}


def plugin_sweep(task: str = "ratio") -> tuple[dict[str, Any], list[str]]:
    installed = registry()
    entries = [e for e in installed.entries if e.package != "fdiv"]
    if not entries:
        faults = "".join(f"; plugin {name!r} {reason}" for name, reason in installed.failures)
        raise ConfigError(f"there is no plugin to rank beside fdiv's own; install one{faults}")
    own = task_named(task).default_method, "auto", "d3-lhss", "trees"
    methods: dict[str, Any] = {name: name for name in own}
    problems = ["overlapped", "bumps", "many-sided", "diffuse"]
    names = [e.name for e in entries if e.kind != "problem"]
    for entry in entries:
        label = installed.shortest_name(entry)
        if entry.kind == "problem":
            problems.append(entry.qualified_name)
        else:
            methods |= _methods(entry, f"{entry.kind} {label}" if names.count(label) > 1 else label)
    return methods, problems
