"""Finished trials, a line of JSON each, so that a sweep can resume.

A line's key is a digest of all that decides its result. So one file can serve a sweep that grows or
changes: what still applies is reused, and the rest is passed over. So is a line that fails its
checksum, or has none.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from fdiv.comparison.identity import digest
from fdiv.comparison.trial import Record
from fdiv.support.errors import StorageError

_HEADER = b'{"fdiv_checkpoint": 1}\n'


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
                if fields.pop("checksum") == digest(fields):
                    key = fields.pop("key")
                    self.records[key] = Record(**fields)

    @contextlib.contextmanager
    def _opened(self, path: Path) -> Iterator[Any]:
        try:
            with path.open("a+b") as file:
                yield file
        except OSError as error:
            raise StorageError(f"cannot keep a checkpoint in {path}: {error.strerror}") from error

    def add(self, key: str | None, record: Record) -> None:
        """Keep a success. A failure is tried again on resuming, as its cause may be gone."""
        if self._path is not None and key is not None and record.status == "ok":
            fields = {"key": key, **attrs.asdict(record)}
            with self._opened(self._path) as file:
                file.write(json.dumps(fields | {"checksum": digest(fields)}).encode() + b"\n")
