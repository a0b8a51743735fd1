"""Every installed component and preset, by name.

Plugins are loaded one at a time, so that a broken one is reported and the rest keep working.
"""

import functools
import inspect
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterable, Mapping
from importlib.metadata import Distribution, EntryPoint, entry_points
from typing import Any

import attrs
import pluggy

from fdiv.contracts import Divergence, ModelSelector, RatioModel, SubspaceOptimizer
from fdiv.registry.hooks import Hooks
from fdiv.support.errors import ConfigError, PluginError, PluginWarning
from fdiv.support.wording import listing

BLOCK_VARIABLE = "FDIV_BLOCK_PLUGINS"
_lock = threading.RLock()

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
    "problem": "fdiv_problems",
    "encoder": "fdiv_encoders",
}


@attrs.frozen
class Entry:
    kind: str
    name: str
    value: Any
    plugin: str
    origin: str
    package: str | None = None  # None if it was registered in code

    @property
    def qualified_name(self) -> str:
        return f"{self.plugin}:{self.name}"


def _fault(kind: str, name: object, value: object) -> str | None:
    if not isinstance(name, str) or not name or ":" in name:
        return "its name must be a non-empty string without a colon"
    if kind == "preset":
        is_config = isinstance(value, Mapping) and all(isinstance(key, str) for key in value)
        return None if is_config else "it is not a config mapping"
    if kind in ("problem", "encoder"):
        return None if callable(value) else "it is not callable"
    if not (isinstance(value, type) and issubclass(value, CONTRACTS[kind])):
        return f"it is not a subclass of fdiv.{CONTRACTS[kind].__name__}"
    if inspect.isabstract(value):
        missing = sorted(getattr(value, "__abstractmethods__", ()))
        return f"it does not implement {', '.join(missing)}"
    return None


def _error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


@functools.cache
def _name_and_version(distribution: Distribution) -> tuple[str, str]:
    """Each look at either parses the package's whole metadata."""
    return distribution.name, distribution.version


def _package(point: EntryPoint) -> str:
    return _name_and_version(point.dist)[0] if point.dist else point.module


def _canonical(name: str) -> str:
    """A name as package installers compare them."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _is_half_imported(point: EntryPoint) -> bool:
    spec = getattr(sys.modules.get(point.value.partition(":")[0].strip()), "__spec__", None)
    return bool(getattr(spec, "_initializing", False))


class Registry:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.blocked: list[str] = []
        self._faults: list[tuple[str, str]] = []
        self._waiting: dict[str, EntryPoint] = {}
        self._warned: list[tuple[str, str]] = []

    @property
    def failures(self) -> list[tuple[str, str]]:
        """Each problem as it stands now: the plugin's name, and words that follow it."""
        first: dict[tuple[str, str], Entry] = {}
        clashes = [
            (
                entry.plugin,
                f"offers the {entry.kind} {entry.name!r}, as does {other.plugin!r}; ask for "
                f"{entry.qualified_name!r} or {other.qualified_name!r}",
            )
            for entry in self.entries
            if (other := first.setdefault((entry.kind, entry.name), entry)) is not entry
        ]
        return self._faults + clashes

    def discover(self, blocked: Iterable[str]) -> None:
        """Queue the installed plugins. The built-ins go first, so that others may build on them."""
        blocked, taken = set(map(_canonical, blocked)), set()
        points = entry_points(group="fdiv")
        for point in sorted(points, key=lambda p: (_package(p) != "fdiv", p.name, _package(p))):
            # Two packages may choose one entry-point name; both must stay reachable.
            name = f"{_package(point)}.{point.name}" if point.name in taken else point.name
            taken.add(name)
            if blocked & {_canonical(name), _canonical(_package(point))}:
                self.blocked.append(name)
            else:
                self._waiting[name] = point

    def load_waiting(self) -> None:
        """Import the queued plugins.

        One may itself ask for a component while it is imported. That call loads the others, and
        finds this one either off the queue or half imported, in which case it waits its turn.
        """
        if not self._waiting:
            return
        for name, point in list(self._waiting.items()):
            if _is_half_imported(point) or self._waiting.pop(name, None) is None:
                continue
            try:
                plugin = point.load()
            except (Exception, SystemExit) as error:
                self._fail(name, f"failed to import ({_error_text(error)})")
                continue
            version = f" {_name_and_version(point.dist)[1]}" if point.dist else ""
            self.add(plugin, name, _package(point) + version, _package(point))
        self.warn_of_new_failures()

    def warn_of_new_failures(self) -> None:
        """It comes after the loading, so that a warning turned into an error loses no plugin."""
        before, self._warned = self._warned, self.failures
        for plugin, reason in self._warned:
            if (plugin, reason) not in before:
                warnings.warn(f"plugin {plugin!r} {reason}", PluginWarning, stacklevel=3)

    def add(self, plugin: object, name: str, origin: str, package: str | None = None) -> None:
        manager = pluggy.PluginManager("fdiv")
        manager.add_hookspecs(Hooks)
        try:
            manager.register(plugin, name)
        except Exception as error:
            self._fail(name, f"cannot be registered ({_error_text(error)})")
            return
        for caller in manager.get_hookcallers(plugin) or ():
            is_optional = all(each.optionalhook for each in caller.get_hookimpls())
            if not (caller.has_spec() or is_optional):
                hooks = listing(caller.name, HOOKS.values())
                self._fail(name, f"implements an unknown hook {caller.name!r}; {hooks}")
        for word in dir(plugin):
            is_hook = word.startswith("fdiv_") and inspect.isroutine(getattr(plugin, word, None))
            if is_hook and manager.parse_hookimpl_opts(plugin, word) is None:
                self._fail(name, f"defines {word} but does not mark it with @fdiv.hookimpl")
        for kind, hook in HOOKS.items():
            self._collect(Entry(kind, "", None, name, origin, package), getattr(manager.hook, hook))
        if name not in self.plugins():
            self._fail(name, "offers nothing; are its hooks marked with @fdiv.hookimpl?")

    def plugins(self) -> set[str]:
        """The name of every plugin that was loaded or tried."""
        return {entry.plugin for entry in self.entries} | {name for name, _ in self._faults}

    def remove(self, name: str) -> None:
        self.entries = [entry for entry in self.entries if entry.plugin != name]
        self._faults = [fault for fault in self._faults if fault[0] != name]
        self._warned = [failure for failure in self._warned if failure[0] != name]
        self._waiting.pop(name, None)

    def _collect(self, blank: Entry, hook: pluggy.HookCaller) -> None:
        kind, plugin = blank.kind, blank.plugin
        try:
            offers = hook()
        except (Exception, SystemExit) as error:
            self._fail(plugin, f"raised in {hook.name} ({_error_text(error)})")
            return
        for offer in offers:
            if not isinstance(offer, Mapping):
                self._fail(
                    plugin, f"returned a {type(offer).__name__} from {hook.name}, not a dict"
                )
                continue
            for name, value in offer.items():
                entry = attrs.evolve(blank, name=name, value=value)
                if fault := _fault(kind, name, value):
                    self._fail(plugin, f"offers an unusable {kind} {name!r}: {fault}")
                elif self._matches(kind, entry.qualified_name):
                    self._fail(plugin, f"offers the {kind} {name!r} twice")
                else:
                    self.entries.append(entry)

    def _fail(self, plugin: str, reason: str) -> None:
        self._faults.append((plugin, reason))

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
        with _lock:
            self.load_waiting()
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
        for other in ("model", "optimizer") if kind == "preset" else ():
            if self._matches(other, name):
                message += (
                    f'; to use the {other} of that name, give a config with {other} = "{name}"'
                )
        message += "".join(f"; plugin {plugin!r} {reason}" for plugin, reason in self.failures)
        if self.blocked:
            message += f"; blocked by {BLOCK_VARIABLE}: {', '.join(self.blocked)}"
        raise ConfigError(message)

    def entry_of(self, cls: type) -> Entry | None:
        return next((entry for entry in self.entries if entry.value is cls), None)


@functools.cache
def _discovered() -> Registry:
    installed = Registry()
    installed.discover(os.environ.get(BLOCK_VARIABLE, "").replace(",", " ").split())
    return installed


@functools.cache
def registry() -> Registry:
    # A plugin may call this while it is being imported, and must get the same object.
    with _lock:
        installed = _discovered()
        installed.load_waiting()
        return installed


def register_plugin(plugin: object, name: str) -> None:
    """Add a module or object with hooks, without installing it. It replaces one of that name."""
    if not isinstance(name, str) or not name or ":" in name:
        raise ConfigError(f"a plugin's name must be a string without a colon, not {name!r}")
    with _lock:
        installed = registry()
        installed.remove(name)
        installed.add(plugin, name, f"registered in code as {name}")
        installed.warn_of_new_failures()


def unregister_plugin(name: str) -> None:
    """Withdraw everything that the plugin `name` offers, for the rest of this process."""
    with _lock:
        known = registry().plugins()
        if name not in known:
            raise ConfigError(f"unknown plugin {name!r}; {listing(name, known)}")
        registry().remove(name)
