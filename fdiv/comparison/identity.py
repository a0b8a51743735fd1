"""Digests of what decides a trial's result, by which a checkpoint knows what still applies.

Code can be shown to be unchanged only if it is fdiv's, or was installed as a copy. What is in a
script, a notebook or an editable package may rest on anything, so it has no digest.
"""

import hashlib
import io
import json
import pickle
import site
import sys
from importlib.metadata import distributions
from pathlib import Path
from types import FunctionType
from typing import Any

import joblib

from fdiv.registry.catalog import registry

_first_seen: dict[str, str] = {}


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class _PackageFinder(pickle.Pickler):
    """Notes the package of every class and function inside a value."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.packages = {"fdiv"}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            self.packages.add(value.__module__.partition(".")[0])
        return NotImplemented


class CodeDigests:
    """Digests of values, with their code and all that is installed beside it."""

    def __init__(self) -> None:
        # A distribution's record changes with its files, even if its version does not.
        records = (x.read_text("RECORD") or f"{x.name} {x.version}" for x in distributions())
        self._environment = digest(sys.version, sorted(set(records)))
        self._sources: dict[str, str | None] = {}

    def of(self, value: object) -> str | None:
        """None if nothing could show that the value is the same next time."""
        finder = _PackageFinder()
        try:
            finder.dump(value)
        except Exception:  # such as a local class, or a lambda
            return None
        packages = sorted(finder.packages - sys.stdlib_module_names)
        self._sources |= {x: _source_digest(x) for x in packages if x not in self._sources}
        sources = [self._sources[name] for name in packages]
        return None if None in sources else digest(joblib.hash(value), sources, self._environment)


def _source_digest(package: str) -> str | None:
    file = getattr(sys.modules.get(package), "__file__", None)
    if file is None or package == "__main__":
        return None
    path, folders = Path(file), [*site.getsitepackages(), site.getusersitepackages()]
    built_in = (x.value for x in registry().entries if x.package == "fdiv" and callable(x.value))
    own = {"fdiv", *(value.__module__.partition(".")[0] for value in built_in)}
    if package not in own and not any(map(path.is_relative_to, folders)):
        return None
    files = sorted(path.parent.rglob("*.py")) if path.stem == "__init__" else [path]
    found = digest([hashlib.sha256(each.read_bytes()).hexdigest() for each in files])
    # Once the files have changed under a running process, it may hold either version.
    return found if _first_seen.setdefault(package, found) == found else None
