"""Dask arrays, Dask frames and chunked xarray objects, as chunks of rows that stay on the workers.

Dask is imported only once such an input is seen, and computes on whichever scheduler is current.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from fdiv.contracts import FloatArray, IntArray
from fdiv.parallel import threads
from fdiv.reading.frames import Table, as_frame, as_table
from fdiv.rows.sources import ArraySource, BlockFunction, Statistic
from fdiv.support.errors import InputError
from fdiv.support.extras import require
from fdiv.support.limits import MAX_LEVELS
from fdiv.tables import Encoding
from fdiv.tables.declarations import Lookup, column_of


def _task(function: Callable[..., Any], name: str = "fdiv") -> Any:
    """`function` as a delayed call. Dask ships it whole, without looking into what it holds."""
    return require("dask", "dask").delayed(_Opaque(function, name), pure=False)


@attrs.frozen(eq=False, slots=False)
class _Opaque:
    function: Callable[..., Any]
    name: str

    @property
    def __name__(self) -> str:
        return self.name

    def __call__(self, *args: object) -> Any:
        # Dask already runs a task on each core.
        with threads(1):
            return self.function(*args)


def _compute(*tasks: object) -> Any:
    return require("dask", "dask").compute(*tasks)


def _split(table: Any, name: str) -> tuple[list[Any], list[int] | None]:
    """Delayed chunks of whole rows, each an array or a pandas frame, and their known lengths."""
    if isinstance(table, xr.DataArray | xr.Dataset):
        dimension = next(iter(table.dims))
        lengths = list(table.unify_chunks().chunksizes[dimension])
        ends = np.cumsum(lengths)
        parts = (
            table.isel({dimension: slice(e - n, e)}) for e, n in zip(ends, lengths, strict=True)
        )
        return list(map(_task(as_frame), parts)), lengths
    if hasattr(table, "partitions") and hasattr(table, "index"):
        return list(map(_task(pd.DataFrame), table.to_delayed())), None
    if getattr(table, "ndim", None) not in (1, 2):
        raise InputError(f"{name} must be a Dask frame, or a Dask array of rows by features")
    table = table.rechunk({1: -1}) if table.ndim == 2 else table[:, None]
    known = not np.isnan(table.shape[0])
    return list(table.to_delayed().ravel()), list(table.chunks[0]) if known else None


def _survey(chunk: Any) -> tuple[int, dict[tuple[int, str | None], int], dict[str, int]]:
    """A chunk's length, and the first row of each (column, level) and each column's infinity.

    A missing cell counts as the level None.
    """
    frame = pd.DataFrame(chunk, copy=False)
    first_rows: dict[tuple[int, str | None], int] = {}
    infinite = {}
    for position, (name, column) in enumerate(frame.items()):
        if (missing := column.isna().to_numpy()).any():
            first_rows[position, None] = int(missing.argmax())
        if column.dtype.kind == "f":
            if (found := np.isinf(column.to_numpy(float, na_value=np.nan))).any():
                infinite[name if isinstance(name, str) else f"x{name}"] = int(found.argmax())
        elif column.dtype.kind not in "iumM":
            rows = np.flatnonzero(~column.duplicated().to_numpy() & ~missing)[: MAX_LEVELS + 1]
            for level, row in zip(column.iloc[rows], rows.tolist(), strict=True):
                first_rows[position, str(level)] = row
    return len(frame), first_rows, infinite


@attrs.frozen(eq=False)
class LazyTable:
    """A surveyed table. An encoding must see each level's `first_rows`, which a pilot may miss."""

    name: str
    chunks: list[Any]
    starts: IntArray
    first_rows: IntArray
    infinities: dict[str, int]
    names: list[str]

    @classmethod
    def survey(cls, table: object, name: str) -> "LazyTable":
        chunks, _ = _split(table, name)
        named = _task(lambda chunk: as_table(chunk, name).names)(chunks[0])
        names, *surveys = _compute(named, *map(_task(_survey), chunks))
        lengths, first_rows, infinite = zip(*surveys, strict=True)
        starts = np.cumsum([0, *lengths])
        infinities: dict[str, int] = {}
        for start, found in zip(starts, infinite, strict=False):
            infinities = {column: int(start + row) for column, row in found.items()} | infinities
        firsts: dict[int, dict[str | None, int]] = {}
        for start, shown in zip(starts, first_rows, strict=False):
            for (position, level), row in shown.items():
                own = firsts.setdefault(position, {})
                # One level past the limit is enough for the encoding to refuse or drop a column.
                if level is None or len(own) <= MAX_LEVELS + 1:
                    own.setdefault(level, start + row)
        rows = np.array([row for own in firsts.values() for row in own.values()], np.intp)
        return cls(name, chunks, starts, rows, infinities, names)

    @property
    def n_rows(self) -> int:
        return int(self.starts[-1])

    def lookup(self) -> Lookup:
        """For `groups`, `time` and `sample_weight`, whose columns are fetched whole."""

        def fetch(name: str, chunk: Any) -> Any:
            return getattr(column_of(as_table(chunk, self.name), name), "data", None)

        def find(name: str) -> Table | None:
            parts = _compute(*map(_task(partial(fetch, name)), self.chunks))
            if parts[0] is None:
                return None
            return attrs.evolve(
                as_table(pd.concat(parts, ignore_index=True), self.name), names=[name]
            )

        return Lookup(self.name, self.n_rows, self.names, find)

    def take(self, rows: IntArray) -> Any:
        """The rows at these increasing positions, as an array or a frame in memory."""
        pieces = np.split(rows, rows.searchsorted(self.starts[1:-1]))
        take = _task(lambda chunk, rows: chunk.take(rows, axis=0))
        each = zip(self.chunks, pieces, self.starts, strict=False)
        parts = _compute(*(take(chunk, piece - start) for chunk, piece, start in each))
        return pd.concat(parts) if isinstance(parts[0], pd.DataFrame) else np.concatenate(parts)


@attrs.frozen(eq=False)
class LazySource:
    """Each worker encodes its own chunks and sums a statistic over them."""

    table: LazyTable
    encoding: Encoding

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    def take(self, rows: IntArray) -> FloatArray:
        encoded = self.encoding.encode(self.table.take(rows), name=self.table.name)
        return np.asarray(encoded.values, float)

    def total(self, statistic: Statistic, weights: FloatArray | None = None) -> FloatArray:
        read, chunks = partial(self.encoding.encode, name=self.table.name), self.table.chunks
        each = _task(
            lambda rows, own: ArraySource(read(rows).values).total(statistic, own), "total"
        )
        parts = (
            [None] * len(chunks) if weights is None else np.split(weights, self.table.starts[1:-1])
        )
        sums, add = list(map(each, chunks, parts)), _task(sum)
        while len(sums) > 1:
            sums = [add(sums[k : k + 16]) for k in range(0, len(sums), 16)]
        return np.asarray(_compute(sums[0])[0])


def apply_lazily(
    table: Any, encoding: Encoding, function: BlockFunction, row_shape: tuple[int, ...]
) -> tuple[Any, dict[str, Any]]:
    """A Dask array of `function` of every row, and coordinates that label its rows."""
    array = require("dask.array", "dask")
    chunks, lengths = _split(table, "query")
    lengths = lengths or list(_compute(*map(_task(len), chunks)))
    each = _task(lambda rows: ArraySource(encoding.encode(rows).values).apply(function, row_shape))
    values = array.concatenate(
        [
            array.from_delayed(each(chunk), (n, *row_shape), float)
            for chunk, n in zip(chunks, lengths, strict=True)
        ]
    )
    if isinstance(table, xr.DataArray | xr.Dataset):
        labels = table.indexes.get(next(iter(table.dims)))
        return values, {} if labels is None else {"row": labels.to_flat_index().rename("row")}
    if hasattr(table, "index"):
        # xarray would load a coordinate that is named as its dimension.
        return values, {"index": ("row", table.index.to_dask_array(lengths=tuple(lengths)))}
    return values, {}
