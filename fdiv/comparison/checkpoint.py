"""Finished trials, a line of JSON each, so that a sweep can resume.

A line's key is a digest of all that decides its result. So one file can serve a sweep that grows or
changes: what still applies is reused, and the rest is passed over.
"""

import contextlib
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

import attrs
import joblib

from fdiv._errors import StorageError
from fdiv._results import stamp
from fdiv.comparison.trial import Record
from fdiv.contracts import Component

_HEADER = b'{"fdiv_checkpoint": 1}\n'


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def method_digest(estimator: Any, judge: Component) -> str:
    """Settings, versions, and the components' own code, which a researcher edits between runs."""
    versions = stamp(estimator, 0)
    return digest(_identity(estimator), _identity(judge), versions["versions"], versions["plugins"])


def _identity(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return sorted((str(key), _identity(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    if attrs.has(type(value)):
        code = list(_methods(type(value))) if isinstance(value, Component) else []
        return [type(value).__qualname__, _identity(attrs.asdict(value, recurse=False)), code]
    try:
        return joblib.hash(value)
    except Exception:
        # Nothing shows that such a setting is the same next time, so it never matches.
        return uuid.uuid4().hex


def _methods(cls: type) -> Iterator[Any]:
    for base in cls.__mro__:
        for name, member in vars(base).items():
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if not name.startswith("__") and hasattr(function, "__code__"):
                yield name, _compiled(function.__code__)


def _compiled(item: object) -> Any:
    """Code without its file name and line numbers. Unlike source, a notebook's class has it too."""
    if isinstance(item, CodeType):
        return [item.co_code.hex(), item.co_names, [_compiled(each) for each in item.co_consts]]
    return sorted(map(repr, item)) if isinstance(item, frozenset) else repr(item)


class Checkpoint:
    """The records in a file, and a way to add one. Without a path it keeps nothing."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.records: dict[str, Record] = {}
        self._path = None if path is None else Path(path).expanduser()
        if self._path is None:
            return
        with self._opened(self._path) as file:
            file.seek(0)
            start = file.read(len(_HEADER))
            if not _HEADER.startswith(start):
                raise StorageError(f"{path} exists and is not a checkpoint; choose another name")
            lines = file.read()
            file.write(_HEADER[len(start) :])
            if lines and not lines.endswith(b"\n"):
                file.write(b"\n")
        for line in lines.splitlines():
            # A line torn by an interruption only means that its trial runs again.
            with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
                fields = json.loads(line)
                key = fields.pop("key")
                self.records[key] = Record(**fields)

    @contextlib.contextmanager
    def _opened(self, path: Path) -> Iterator[Any]:
        try:
            with path.open("a+b") as file:
                yield file
        except OSError as error:
            raise StorageError(f"cannot keep a checkpoint in {path}: {error.strerror}") from error

    def add(self, key: str, record: Record) -> None:
        """Keep a success. A failure is tried again on resuming, as its cause may be gone."""
        if self._path is not None and record.status == "ok":
            with self._opened(self._path) as file:
                file.write(json.dumps({"key": key, **attrs.asdict(record)}).encode() + b"\n")
