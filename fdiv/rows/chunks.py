"""Dask arrays, Dask frames and chunked xarray objects, as chunks of rows that stay on the workers.

Dask is imported only once such an input is seen, and computes on whichever scheduler is current.
"""

import math
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fdiv.parallel import threads
from fdiv.reading.containers import row_dimensions, to_container
from fdiv.reading.frames import as_frame
from fdiv.support.errors import InputError
from fdiv.support.extras import require


def task(function: Callable[..., Any], name: str = "fdiv") -> Any:
    """`function` as a delayed call. Dask ships it whole, without looking into what it holds."""
    return require("dask", "dask").delayed(_Opaque(function, name), pure=False)


@attrs.frozen(eq=False, slots=False)
class _Opaque:
    function: Callable[..., Any]
    name: str

    @property
    def __name__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        """So that a lazy result can be pickled, although its functions are closures."""
        return _unpickled, (require("cloudpickle", "dask").dumps(self.function), self.name)

    def __call__(self, *args: object) -> Any:
        # Dask already runs a task on each core.
        with threads(1):
            return self.function(*args)


def _unpickled(function: bytes, name: str) -> _Opaque:
    return _Opaque(pickle.loads(function), name)


def compute(*tasks: object) -> Any:
    return require("dask", "dask").compute(*tasks)


def is_frame(table: object) -> bool:
    return hasattr(table, "partitions") and hasattr(table, "index")


def split(table: Any, name: str) -> tuple[list[Any], list[int] | None]:
    """Delayed chunks of whole rows, each an array or a pandas frame, and their known lengths."""
    if isinstance(table, xr.DataArray | xr.Dataset):
        first, *others = row_dimensions(table, name) or [None]
        steps = list(table.unify_chunks().chunksizes.get(first, [table.sizes.get(first, 0)]))
        parts = (
            table.isel({first: slice(e - n, e)})
            for e, n in zip(np.cumsum(steps), steps, strict=True)
        )
        each = math.prod(table.sizes[other] for other in others)
        return list(map(task(as_frame), parts)), [each * n for n in steps]
    if is_frame(table):
        return list(map(task(as_frame), table.to_delayed())), None
    if getattr(table, "ndim", None) not in (1, 2):
        raise InputError(f"{name} must be a Dask frame, or a Dask array of rows by features")
    table = table.rechunk({1: -1}) if table.ndim == 2 else table[:, None]
    blocks = map(task(partial(to_container, name=name)), table.to_delayed().ravel())
    return list(blocks), None if np.isnan(table.shape[0]) else list(table.chunks[0])


def joined(parts: list[Any]) -> Any:
    """Chunks in memory as one table. A categorical column stays one, whatever each part has."""
    if not isinstance(parts[0], pd.DataFrame):
        return np.concatenate(parts)
    frame = pd.concat(parts)
    for name, dtype in parts[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            frame[name] = frame[name].astype("category")
    return frame


class Order(NamedTuple):
    """A partition's order of rows, which after a shuffle differs each time that it is computed.

    `keys` has a hash for each row, unless sorting by the index gives the order.
    """

    n_rows: int
    keys: NDArray[np.uint64] | None
    check: list[int]

    @classmethod
    def of(cls, chunk: Any) -> "Order":
        if not isinstance(chunk, pd.DataFrame):
            return cls(len(chunk), None, [])
        is_sorted = chunk.index.is_monotonic_increasing and chunk.index.is_unique
        return cls(len(chunk), None if is_sorted else _keys(chunk), _check(chunk))

    def restored(self, name: str, chunk: Any) -> Any:
        if isinstance(chunk, pd.DataFrame) and len(chunk) == self.n_rows:
            if self.keys is None:
                chunk = chunk if chunk.index.is_monotonic_increasing else chunk.sort_index()
            elif not np.array_equal(keys := _keys(chunk), self.keys):
                chunk = chunk.iloc[keys.argsort()[self.keys.argsort().argsort()]]
        if len(chunk) != self.n_rows or (self.check and _check(chunk) != self.check):
            raise InputError(
                f"{name} has other rows, or an order that its index does not show, each time that "
                "it is computed; call its .persist() first"
            )
        return chunk


def _keys(chunk: pd.DataFrame) -> NDArray[np.uint64]:
    return np.asarray(
        pd.util.hash_pandas_object(chunk.index if chunk.index.is_unique else _exact(chunk))
    )


def _check(chunk: pd.DataFrame) -> list[int]:
    # A new order would hardly leave 64 evenly spaced rows in place.
    some = _exact(chunk.iloc[:: len(chunk) // 64 + 1])
    return np.asarray(pd.util.hash_pandas_object(some)).tolist()  # type: ignore[no-any-return]


def _exact(chunk: pd.DataFrame) -> pd.DataFrame:
    """Cells that can be hashed, and that are the same if a sum is taken in another order."""
    floats = {name: "float32" for name, dtype in chunk.dtypes.items() if dtype == np.dtype(float)}
    objects = {name: str for name, dtype in chunk.dtypes.items() if dtype == np.dtype(object)}
    with np.errstate(over="ignore"):
        return chunk.astype(floats | objects)


def in_order(chunks: list[Any], orders: list[Order], name: str) -> list[Any]:
    """Chunks that have these orders in every later pass, so that rows keep labels and weights."""
    each = zip(chunks, orders, strict=True)
    return [task(partial(order.restored, name), "order")(chunk) for chunk, order in each]
