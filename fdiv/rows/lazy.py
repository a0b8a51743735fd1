"""A table on Dask: surveyed, fetched in part, summed over, and scored lazily."""

from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from fdiv.contracts import FloatArray, IntArray
from fdiv.reading.containers import row_dimensions
from fdiv.reading.frames import Table, as_table
from fdiv.rows.chunks import Order, compute, in_order, is_frame, joined, split, task
from fdiv.rows.sources import ArraySource, BlockFunction, Statistic
from fdiv.support.extras import require
from fdiv.tables import Encoding
from fdiv.tables.declarations import Lookup, column_of

_SURVEYED_LEVELS = 1000  # of a column; one with more is fetched whole, or is an id


def _hashable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.astype(str) if column.dtype == np.dtype(object) else column


def _survey(chunk: Any) -> tuple[Order, dict[tuple[int, str | None], int], dict[str, int]]:
    """A chunk's order, and the first row of each (column, level) and each column's infinity.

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
            rows = np.flatnonzero(~_hashable(column).duplicated().to_numpy() & ~missing)[
                :_SURVEYED_LEVELS
            ]
            for level, row in zip(column.iloc[rows], rows.tolist(), strict=True):
                first_rows[position, str(level)] = row
    return Order.of(chunk), first_rows, infinite


def _column(table: str, name: str, chunk: Any) -> Any:
    return getattr(column_of(as_table(chunk, table), name), "data", None)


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
        chunks, _ = split(table, name)
        named = task(lambda chunk: as_table(chunk, name).names)(chunks[0])
        names, *surveys = compute(named, *map(task(_survey), chunks))
        orders, first_rows, infinite = zip(*surveys, strict=True)
        chunks = in_order(chunks, list(orders), name)
        starts = np.cumsum([0, *(order.n_rows for order in orders)])
        infinities: dict[str, int] = {}
        for start, found in zip(starts, infinite, strict=False):
            infinities = {column: int(start + row) for column, row in found.items()} | infinities
        firsts: dict[int, dict[str | None, int]] = {}
        for start, shown in zip(starts, first_rows, strict=False):
            for (position, level), row in shown.items():
                own = firsts.setdefault(position, {})
                if level is None or len(own) < _SURVEYED_LEVELS:
                    own.setdefault(level, start + row)
        rows = np.array([row for own in firsts.values() for row in own.values()], np.intp)
        return cls(name, chunks, starts, rows, infinities, names)

    @property
    def n_rows(self) -> int:
        return int(self.starts[-1])

    def column(self, name: str) -> Table | None:
        """One column with all its rows, in memory."""
        parts = compute(*map(task(partial(_column, self.name, name)), self.chunks))
        if parts[0] is None:
            return None
        frame = joined(list(parts)).reset_index(drop=True)
        return attrs.evolve(as_table(frame, self.name), names=[name])

    def lookup(self) -> Lookup:
        return Lookup(self.name, self.n_rows, self.names, self.column)

    def take(self, rows: IntArray) -> Any:
        """The rows at these increasing positions, as an array or a frame in memory."""
        pieces = np.split(rows, rows.searchsorted(self.starts[1:-1]))
        take = task(lambda chunk, rows: chunk.take(rows, axis=0))
        each = zip(self.chunks, pieces, self.starts, strict=False)
        parts = compute(*(take(chunk, piece - start) for chunk, piece, start in each))
        return joined(list(parts))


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
        each = task(lambda rows, own: ArraySource(read(rows).values).total(statistic, own), "total")
        parts = (
            [None] * len(chunks) if weights is None else np.split(weights, self.table.starts[1:-1])
        )
        sums, add = list(map(each, chunks, parts)), task(sum)
        while len(sums) > 1:
            sums = [add(sums[k : k + 16]) for k in range(0, len(sums), 16)]
        return np.asarray(compute(sums[0])[0])


def apply_lazily(
    table: Any, encoding: Encoding, function: BlockFunction, row_shape: tuple[int, ...]
) -> tuple[Any, dict[str, Any]]:
    """A Dask array of `function` of every row, and coordinates that label its rows."""
    array = require("dask.array", "dask")
    chunks, lengths = split(table, "query")
    if lengths is None:
        orders = list(compute(*map(task(Order.of), chunks)))
        chunks, lengths = in_order(chunks, orders, "query"), [order.n_rows for order in orders]

    def by_row(each: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        parts = zip(map(task(each), chunks), lengths, strict=True)
        return array.concatenate([array.from_delayed(x, (n, *shape), dtype) for x, n in parts])

    values = by_row(
        lambda rows: ArraySource(encoding.encode(rows).values).apply(function, row_shape),
        row_shape,
        float,
    )
    if isinstance(table, xr.DataArray | xr.Dataset):
        dimensions = row_dimensions(table, "query")
        if len(dimensions) == 1 and dimensions[0] not in table.indexes:
            return values, {}
        each = [table.get_index(dimension) for dimension in dimensions]
        labels = each[0] if len(each) == 1 else pd.MultiIndex.from_product(each)
        return values, {"row": labels.to_flat_index().rename("row")}
    if is_frame(table):
        # xarray would load a coordinate that is named as its dimension.
        dtype = table.index.dtype if isinstance(table.index.dtype, np.dtype) else object
        return values, {
            "index": ("row", by_row(lambda rows: np.asarray(rows.index, dtype), (), dtype))
        }
    return values, {}
