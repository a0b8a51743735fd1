"""A Parquet file, or a folder of them, as parts that all have the same columns and types.

One process joins the parts, and on a cluster each is a partition, so both see the same table.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import attrs
import numpy as np
import pandas as pd

from fdiv.reading.containers import from_arrow
from fdiv.reading.names import check_width
from fdiv.support.errors import InputError
from fdiv.support.extras import require
from fdiv.support.wording import counted, listed

SUFFIXES = (".parquet", ".pq", ".parq")


def _is_parquet(file: Path) -> bool:
    """Hive writes no suffix. A damaged file that has one is an error, and no stray file."""
    with file.open("rb") as opened:
        return file.suffix.lower() in SUFFIXES or opened.read(4) == b"PAR1"


def _files(folder: Path, notes: list[str]) -> list[Path]:
    disk = require("pyarrow.fs", "files")
    entries = disk.LocalFileSystem().get_file_info(disk.FileSelector(str(folder), recursive=True))
    files, others = list[Path](), list[str]()
    for file in map(Path, sorted(entry.path for entry in entries if entry.is_file)):
        inner = file.relative_to(folder)
        # Writers keep their own records under such names as _SUCCESS and .crc.
        if any(re.fullmatch(r"\..*|_[^=]*", name) for name in inner.parts):
            continue
        if _is_parquet(file):
            files.append(file)
        else:
            others.append(str(inner))
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet file; name one file of a table")
    if others:
        notes.append(f"skipped {counted(len(others), 'file')} not in Parquet: {listed(others, 3)}")
    return files


def _keys(files: Sequence[Path], folder: Path) -> list[dict[str, Any]]:
    """Each file's values from the names of its folders, such as year=2024, below `folder`."""
    found: list[dict[str, Any]] = []
    for file in files:
        pairs = (name.split("=", 1) for name in file.relative_to(folder).parts[:-1] if "=" in name)
        found.append(
            {unquote(k): unquote(x) for k, x in pairs if x != "__HIVE_DEFAULT_PARTITION__"}
        )
    for name in {name for own in found for name in own}:
        having = [own for own in found if name in own]
        if all(re.fullmatch(r"-?[0-9]{1,18}", own[name]) for own in having):
            for own in having:
                own[name] = int(own[name])
    return found


def _common_type(types: Sequence[Any]) -> Any:
    """One that holds them all. Failing that it is text, whose cells are then read as a CSV's."""
    arrow = require("pyarrow", "files")
    plain = [own.value_type if arrow.types.is_dictionary(own) else own for own in types]
    plain = [arrow.int8() if arrow.types.is_boolean(own) else own for own in plain]
    for tried in (types, plain):
        schemas = [arrow.schema({"x": own}) for own in tried]
        try:
            return arrow.unify_schemas(schemas, promote_options="permissive").types[0]
        except arrow.ArrowException:
            continue
    return arrow.large_string()


def _common_schema(schemas: Sequence[Any]) -> Any:
    types: dict[str, list[Any]] = {}
    for schema in schemas:
        for field in schema:
            types.setdefault(field.name, []).append(field.type)
    common = {
        name: own[0] if len(set(own)) == 1 else _common_type(own)
        for name, own in types.items()
        # pandas stores a nameless index only if it does not count the rows.
        if len(own) == len(schemas) or not name.startswith("__index_level_")
    }
    if not (about := schemas[0].pandas_metadata):
        return require("pyarrow", "files").schema(common)
    about["index_columns"] = [
        own for own in about["index_columns"] if isinstance(own, str) and own in common
    ] or about["index_columns"] * (len(schemas) == 1)
    for column in about["columns"]:
        if len(set(types.get(column.get("field_name"), ()))) > 1:
            column |= {"numpy_type": "object", "pandas_type": "object", "metadata": None}
    return require("pyarrow", "files").schema(common, {"pandas": json.dumps(about)})


@attrs.frozen
class Part:
    """Some row groups of one file, and the values that its path gives all its rows."""

    file: Path
    row_groups: list[int]
    keys: dict[str, Any] = attrs.field(hash=False)


@attrs.frozen(eq=False)
class Columns:
    """The `schema` of the stored columns, and the `levels` of those that only the paths give."""

    schema: Any
    levels: dict[str, list[Any]]

    def table(self, part: Part) -> Any:
        arrow = require("pyarrow", "files")
        with require("pyarrow.parquet", "files").ParquetFile(part.file) as file:
            stored = file.read_row_groups(part.row_groups)
        columns, names, rows = [], set(stored.schema.names), len(stored)
        for field in self.schema:
            own = stored[field.name] if field.name in names else None
            own = arrow.repeat(part.keys.get(field.name), rows) if own is None else own
            columns.append(own.cast(field.type, safe=not arrow.types.is_floating(field.type)))
        table = arrow.Table.from_arrays(columns, schema=self.schema)
        for name, levels in self.levels.items():
            code = levels.index(part.keys[name]) if name in part.keys else -1
            column = pd.Categorical.from_codes(np.full(rows, code), pd.Index(levels))
            table = table.append_column(name, arrow.array(column))
        return table

    def frame(self, part: Part) -> pd.DataFrame:
        return from_arrow(self.table(part))


@attrs.frozen(eq=False)
class Parts:
    columns: Columns
    parts: list[Part]

    @classmethod
    def of(cls, path: Path, notes: list[str]) -> "Parts":
        """Only the files' footers are read."""
        reader = require("pyarrow.parquet", "files")
        path.stat()
        files = _files(path, notes) if path.is_dir() else [path]
        keys, parts, schemas = _keys(files, path), [], []
        for file, own in zip(files, keys, strict=True):
            try:
                opened = reader.ParquetFile(file)
            except ValueError as error:
                raise InputError(f"cannot read {file}: {error}") from error
            with opened:
                schemas.append(opened.schema_arrow)
                groups = map(opened.metadata.row_group, range(opened.num_row_groups))
                sizes = np.array([group.num_rows * group.num_columns for group in groups], int)
            batches = (sizes.cumsum() - sizes) // 2**24  # cells: about 128 MB in memory
            for batch in np.unique(batches) if len(batches) else [0]:
                parts.append(Part(file, np.flatnonzero(batches == batch).tolist(), own))
        schema = _common_schema(schemas)
        names = dict.fromkeys(name for own in keys for name in own if name not in schema.names)
        check_width(len(schema) + len(names), str(path))
        levels = {name: sorted({own[name] for own in keys if name in own}) for name in names}
        return cls(Columns(schema, levels), parts)

    def empty(self) -> pd.DataFrame:
        return self.columns.frame(attrs.evolve(self.parts[0], row_groups=[]))

    def whole(self) -> pd.DataFrame:
        tables = list(map(self.columns.table, self.parts))
        return from_arrow(require("pyarrow", "files").concat_tables(tables))
