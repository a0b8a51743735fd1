"""A table on Dask: surveyed, fetched in part, summed over, and scored lazily."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.reading.containers import is_lazy, row_dimensions
from fdiv.reading.frames import Table, as_table
from fdiv.rows.chunks import Order, compute, in_order, is_frame, joined, split, task
from fdiv.rows.sources import ArraySource, BlockFunction, RowSource, SpanFunction, Statistic
from fdiv.support.extras import require
from fdiv.tables import Encoding
from fdiv.tables.codes import CodedRows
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
    """The `chunks` of a `collection`, which begin at the rows `starts`.

    A survey adds the rest. An encoding must see each level's `first_rows`, which a pilot may miss.
    """

    name: str
    collection: Any
    chunks: list[Any]
    starts: IntArray
    first_rows: IntArray = attrs.Factory(lambda: np.zeros(0, np.intp))
    infinities: dict[str, int] = attrs.Factory(dict)
    names: list[str] = attrs.Factory(list)
    keeps_spellings: bool = False

    @classmethod
    def of(cls, table: object, name: str) -> "LazyTable":
        """Without a survey. Chunks of known lengths are not computed at all."""
        chunks, lengths = split(table, name)
        if lengths is None:
            orders = list(compute(*map(task(Order.of), chunks)))
            chunks, lengths = in_order(chunks, orders, name), [order.n_rows for order in orders]
        return cls(name, table, chunks, np.cumsum([0, *lengths]))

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
        return cls(name, table, chunks, starts, rows, infinities, names)

    @property
    def n_rows(self) -> int:
        return int(self.starts[-1])

    def keeping_spellings(self) -> "LazyTable":
        return attrs.evolve(self, keeps_spellings=True)

    def view(self, rows: Any) -> Table:
        """Some of its rows, which are in memory."""
        table = as_table(rows, self.name)
        return table.keeping_spellings() if self.keeps_spellings else table

    def column(self, name: str) -> Table | None:
        """One column with all its rows, in memory."""
        parts = compute(*map(task(partial(_column, self.name, name)), self.chunks))
        if parts[0] is None:
            return None
        return attrs.evolve(self.view(joined(list(parts)).reset_index(drop=True)), names=[name])

    def lookup(self) -> Lookup:
        return Lookup(self.name, self.n_rows, self.names, self.column)

    def take(self, rows: IntArray) -> Any:
        """The rows at these increasing positions, as an array or a frame in memory."""
        pieces = np.split(rows, rows.searchsorted(self.starts[1:-1]))
        take = task(lambda chunk, rows: chunk.take(rows, axis=0))
        each = zip(self.chunks, pieces, self.starts, strict=False)
        parts = [take(chunk, piece - start) for chunk, piece, start in each if len(piece)]
        return joined(list(compute(*(parts or [take(self.chunks[0], rows)]))))

    def head(self, count: int) -> Table:
        return self.view(self.take(np.arange(min(count, self.n_rows))))

    def _tasks(self, function: Any, name: str, by_row: Sequence[Any]) -> list[Any]:
        """`function(chunk, its first row, its part of each array)` for every chunk."""
        call, ends = task(function, name), itertools.pairwise(self.starts.tolist())
        return [
            call(chunk, start, *(None if own is None else own[start:end] for own in by_row))
            for chunk, (start, end) in zip(self.chunks, ends, strict=True)
        ]

    def sum_chunks(self, function: Any, *by_row: Any) -> FloatArray:
        sums, add = self._tasks(function, "total", by_row), task(sum)
        while len(sums) > 1:
            sums = [add(sums[k : k + 4]) for k in range(0, len(sums), 4)]
        return np.asarray(compute(sums[0])[0])

    def map_chunks(self, function: Any, like: NDArray[Any], *by_row: Any) -> Any:
        """A Dask array with rows `like` those."""
        array = require("dask.array", "dask")
        parts = zip(self._tasks(function, "rows", by_row), np.diff(self.starts), strict=True)
        return array.concatenate(
            [array.from_delayed(x, (int(n), *like.shape[1:]), like.dtype) for x, n in parts]
        )

    def coordinates(self) -> dict[str, Any]:
        """Those that label the rows of a result."""
        table = self.collection
        if isinstance(table, xr.DataArray | xr.Dataset):
            dimensions = row_dimensions(table, self.name)
            if len(dimensions) == 1 and dimensions[0] not in table.indexes:
                return {}
            each = [table.get_index(dimension) for dimension in dimensions]
            labels = each[0] if len(each) == 1 else pd.MultiIndex.from_product(each)
            return {"row": labels.to_flat_index().rename("row")}
        if not is_frame(table):
            return {}
        # xarray would load a coordinate that is named as its dimension.
        dtype = table.index.dtype if isinstance(table.index.dtype, np.dtype) else object
        index = self.map_chunks(lambda rows, _: np.asarray(rows.index, dtype), np.empty(0, dtype))
        return {"index": ("row", index)}


def open_table(table: object, name: str) -> Table | LazyTable:
    """For a task that streams."""
    if isinstance(table, LazyTable):
        return table
    return LazyTable.survey(table, name) if is_lazy(table) else as_table(table, name)


@attrs.frozen(eq=False)
class LazySource:
    """Each worker encodes its own chunks, and reads them as an `ArraySource`."""

    table: LazyTable
    encoding: Encoding

    @property
    def n_rows(self) -> int:
        return self.table.n_rows

    def take(self, rows: IntArray) -> FloatArray:
        encoded = self.encoding.encode(self.table.take(rows), name=self.table.name)
        return np.asarray(encoded.values, float)

    def _on_chunk(self, method: Callable[..., Any], *args: object) -> Callable[..., Any]:
        read = partial(self.encoding.encode, name=self.table.name)
        return lambda rows, first, *own: method(ArraySource(read(rows).values, first), *args, *own)

    def total(self, statistic: Statistic, weights: FloatArray | None = None) -> FloatArray:
        return self.table.sum_chunks(self._on_chunk(ArraySource.total, statistic), weights)

    def apply(self, function: BlockFunction, row_shape: tuple[int, ...] = ()) -> Any:
        each = self._on_chunk(ArraySource.apply, function, row_shape)
        return self.table.map_chunks(each, np.empty((0, *row_shape)))

    def sum_spans(self, function: SpanFunction, *by_row: NDArray[Any] | None) -> FloatArray:
        return self.table.sum_chunks(self._on_chunk(ArraySource.sum_spans, function), *by_row)

    def map_spans(
        self, function: SpanFunction, like: NDArray[Any], *by_row: NDArray[Any] | None
    ) -> Any:
        each = self._on_chunk(ArraySource.map_spans, function, like)
        return self.table.map_chunks(each, like, *by_row)


def apply_lazily(
    table: Any, encoding: Encoding, function: BlockFunction, row_shape: tuple[int, ...]
) -> tuple[Any, dict[str, Any]]:
    """A Dask array of `function` of every row, and coordinates that label its rows."""
    query = LazyTable.of(table, "query")
    return LazySource(query, encoding).apply(function, row_shape), query.coordinates()


def with_codes(source: RowSource, encoding: Encoding) -> RowSource:
    """With the features that `encoding` adds for its codes."""
    if isinstance(source, LazySource):
        return attrs.evolve(source, encoding=encoding)
    assert isinstance(source, ArraySource)
    rows: Any = CodedRows(source.values, encoding)
    return ArraySource(rows)
