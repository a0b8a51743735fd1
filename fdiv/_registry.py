"""Every installed component and preset, by name.

Plugins are loaded one at a time, so that a broken one is reported and the rest keep working.
"""

import difflib
import functools
import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import entry_points
from typing import Any

import attrs
import pluggy

from fdiv._errors import ConfigError, PluginError, PluginWarning
from fdiv._hooks import Hooks
from fdiv.contracts import Divergence, ModelSelector, RatioModel, SubspaceOptimizer

BLOCK_VARIABLE = "FDIV_BLOCK_PLUGINS"

CONTRACTS: dict[str, type] = {
    "divergence": Divergence,
    "model": RatioModel,
    "optimizer": SubspaceOptimizer,
    "selector": ModelSelector,
}
HOOKS = {
    "preset": "fdiv_presets",
    "divergence": "fdiv_divergences",
    "model": "fdiv_ratio_models",
    "optimizer": "fdiv_subspace_optimizers",
    "selector": "fdiv_model_selectors",
    "engine": "fdiv_task_engines",
}


@attrs.frozen
class Entry:
    kind: str
    name: str
    value: Any
    plugin: str
    origin: str

    @property
    def qualified_name(self) -> str:
        return f"{self.plugin}:{self.name}"


def listing(word: object, valid: Iterable[str]) -> str:
    """The end of an error about an unknown `word`: the nearest valid one, then all of them."""
    valid = sorted(set(valid))
    nearest = difflib.get_close_matches(str(word), valid, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return f"{hint}valid: {', '.join(valid) or 'none'}"


def _fault(kind: str, name: object, value: object) -> str | None:
    if not isinstance(name, str) or not name or ":" in name:
        return "its name must be a non-empty string without a colon"
    if kind == "preset":
        return None if isinstance(value, Mapping) else "it is not a config mapping"
    if kind == "engine":
        return None if callable(value) else "it is not callable"
    if not (isinstance(value, type) and issubclass(value, CONTRACTS[kind])):
        return f"it is not a subclass of fdiv.{CONTRACTS[kind].__name__}"
    if inspect.isabstract(value):
        missing = sorted(getattr(value, "__abstractmethods__", ()))
        return f"it does not implement {', '.join(missing)}"
    return None


class Registry:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.failures: list[tuple[str, str]] = []
        self.blocked: list[str] = []

    def load_installed(self, blocked: Iterable[str]) -> None:
        blocked = set(blocked)
        for point in sorted(entry_points(group="fdiv"), key=lambda point: point.name):
            package = point.dist.name if point.dist else point.module
            if blocked & {point.name, package}:
                self.blocked.append(point.name)
                continue
            try:
                plugin = point.load()
            except (Exception, SystemExit) as error:
                self._fail(point.name, f"failed to import ({type(error).__name__}: {error})")
                continue
            # Two packages may choose one entry-point name; both must stay reachable.
            taken = any(entry.plugin == point.name for entry in self.entries)
            name = f"{package}.{point.name}" if taken else point.name
            self.add(plugin, name, f"{package} {point.dist.version}" if point.dist else package)

    def add(self, plugin: object, name: str, origin: str) -> None:
        manager = pluggy.PluginManager("fdiv")
        manager.add_hookspecs(Hooks)
        try:
            manager.register(plugin, name)
        except Exception as error:
            self._fail(name, f"cannot be registered ({' '.join(str(error).split())})")
            return
        before = len(self.entries), len(self.failures)
        for caller in manager.get_hookcallers(plugin) or ():
            if not caller.has_spec():
                hooks = listing(caller.name, HOOKS.values())
                self._fail(name, f"implements an unknown hook {caller.name!r}; {hooks}")
        for kind, hook in HOOKS.items():
            self._collect(kind, getattr(manager.hook, hook), name, origin)
        if before == (len(self.entries), len(self.failures)):
            self._fail(name, "offers nothing; are its hooks marked with @fdiv.hookimpl?")

    def remove(self, name: str) -> None:
        self.entries = [entry for entry in self.entries if entry.plugin != name]
        self.failures = [failure for failure in self.failures if failure[0] != name]

    def _collect(self, kind: str, hook: pluggy.HookCaller, plugin: str, origin: str) -> None:
        try:
            offers = hook()
        except Exception as error:
            self._fail(plugin, f"raised in {hook.name} ({type(error).__name__}: {error})")
            return
        for offer in offers:
            if not isinstance(offer, Mapping):
                self._fail(
                    plugin, f"returned a {type(offer).__name__} from {hook.name}, not a dict"
                )
                continue
            for name, value in offer.items():
                if fault := _fault(kind, name, value):
                    self._fail(plugin, f"offers an unusable {kind} {name!r}: {fault}")
                    continue
                for rival in self._matches(kind, name):
                    self._fail(
                        plugin,
                        f"offers the {kind} {name!r}, as does {rival.plugin!r}; ask for "
                        f"'{plugin}:{name}' or {rival.qualified_name!r}",
                    )
                self.entries.append(Entry(kind, name, value, plugin, origin))

    def _fail(self, plugin: str, reason: str) -> None:
        self.failures.append((plugin, reason))
        warnings.warn(f"plugin {plugin!r} {reason}", PluginWarning, stacklevel=2)

    def _matches(self, kind: str, name: str) -> list[Entry]:
        return [e for e in self.entries if e.kind == kind and name in (e.name, e.qualified_name)]

    def names(self, kind: str) -> list[str]:
        """The shortest name that reaches each entry of this kind."""
        return sorted(self.shortest_name(entry) for entry in self.entries if entry.kind == kind)

    def shortest_name(self, entry: Entry) -> str:
        unique = len(self._matches(entry.kind, entry.name)) == 1
        return entry.name if unique else entry.qualified_name

    def find(self, kind: str, name: str, *, prefer: str | None = None) -> Entry:
        """The entry of that name. Of several, the one from the origin `prefer` is taken."""
        matches = self._matches(kind, name)
        if len(matches) > 1:
            matches = [entry for entry in matches if entry.origin == prefer] or matches
        if len(matches) == 1:
            return matches[0]
        if matches:
            options = " or ".join(repr(entry.qualified_name) for entry in matches)
            raise ConfigError(f"several plugins offer the {kind} {name!r}; ask for {options}")
        if not (self.entries or self.failures or self.blocked):
            raise PluginError(
                "no plugins were found, not even the built-in ones; fdiv finds them through entry "
                "points, so install it (pip install .) rather than importing a bare checkout"
            )
        message = f"unknown {kind} {name!r}; {listing(name, self.names(kind))}"
        message += "".join(f"; plugin {plugin!r} {reason}" for plugin, reason in self.failures)
        if self.blocked:
            message += f"; blocked by {BLOCK_VARIABLE}: {', '.join(self.blocked)}"
        raise ConfigError(message)

    def entry_of(self, cls: type) -> Entry | None:
        return next((entry for entry in self.entries if entry.value is cls), None)


@functools.cache
def registry() -> Registry:
    installed = Registry()
    installed.load_installed(os.environ.get(BLOCK_VARIABLE, "").replace(",", " ").split())
    return installed


def register_plugin(plugin: object, name: str) -> None:
    """Add a module or object with hooks, without installing it. It replaces one of that name."""
    registry().remove(name)
    registry().add(plugin, name, f"registered in code as {name}")


def unregister_plugin(name: str) -> None:
    """Withdraw everything that the plugin `name` offers, for the rest of this process."""
    known = {entry.plugin for entry in registry().entries} | dict(registry().failures).keys()
    if name not in known:
        raise ConfigError(f"unknown plugin {name!r}; {listing(name, known)}")
    registry().remove(name)


def task_engine(name: str) -> Callable[..., Any]:
    engine: Callable[..., Any] = registry().find("engine", name).value
    return engine
