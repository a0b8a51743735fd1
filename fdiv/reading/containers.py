"""Other libraries' containers as a 2-D array or a pandas object, without importing them."""

import sys
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.reading.cells import Series
from fdiv.reading.integers import any_long, integer_column
from fdiv.reading.names import check_width, distinct_names
from fdiv.reading.sparse import SparseRows, too_dense
from fdiv.support.errors import FdivError, InputError
from fdiv.support.limits import MAX_DENSE_CELLS

_BOUNDS = ("bounds", "climatology")  # the attributes by which the CF conventions name them
FLOAT_FILL = 9.969209968386869e36  # netCDF's, which xarray masks only if a file declares it


def is_lazy(table: object) -> bool:
    graph = getattr(table, "__dask_graph__", None)
    return graph is not None and graph() is not None


def _is(table: object, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and isinstance(table, tuple(getattr(library, c) for c in classes))


def computed(collection: Any, name: str) -> Any:
    """A Dask collection in memory, unless it is too large."""
    if _is(collection, "xarray", "Dataset"):
        cells = sum(own.size for own in collection.data_vars.values())
    elif _is(collection, "dask.array", "Array"):
        cells = collection.size
        cells = collection.copy().compute_chunk_sizes().size if np.isnan(cells) else cells
    else:
        cells = collection.size.compute() if is_lazy(collection.size) else collection.size
    if cells > MAX_DENSE_CELLS:
        raise InputError(
            f"{name} is a Dask collection of {int(cells):,} cells, and a task that cannot stream "
            f"loads at most {MAX_DENSE_CELLS:,}; give it some of the rows, or compute it first"
        )
    return collection.compute()


def _from_polars(column: Any) -> Series:
    # Through NumPy, because Polars' own `to_pandas` needs pyarrow.
    kind = column.dtype.base_type().__name__
    if kind.endswith("Int128") or (kind.endswith("Int64") and column.null_count()):
        exact, column = column, column.cast(float)
        if any_long(column.to_numpy()):
            return integer_column(exact.to_list()).rename(column.name or None)
    if kind == "Array" and column.dtype.inner.is_numeric() and not column.null_count():
        values = list(column.to_numpy())
    else:
        values = column.to_list() if column.dtype.is_nested() else column.to_numpy()
    categorical = kind in ("Categorical", "Enum")
    found = pd.Series(values, name=column.name or None, dtype="category" if categorical else None)
    zone = getattr(column.dtype, "time_zone", None)
    return found.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else found


def from_arrow(table: Any) -> pd.DataFrame:
    """Arrow alone would make floats of long integers that have a gap."""
    frame = pd.DataFrame(table.to_pandas())
    for name, column in zip(table.schema.names, table.columns, strict=True):
        is_floated = column.null_count and str(column.type).endswith("int64") and name in frame
        if is_floated and any_long(column.to_numpy(zero_copy_only=False)):
            frame[name] = integer_column(column.to_pylist()).set_axis(frame.index)
    return frame


def _unpacked(column: Series) -> Series:
    """A sparse column as a dense one, and Arrow's dictionary as a categorical."""
    if isinstance(column.dtype, pd.SparseDtype):
        return pd.Series(np.asarray(column), column.index, name=column.name)
    return column.astype(object).astype("category")


def _is_packed(dtype: Any) -> bool:
    arrow = getattr(dtype, "pyarrow_dtype", None)
    return isinstance(dtype, pd.SparseDtype) or _is(arrow, "pyarrow", "DictionaryType")


def _from_pandas(table: "pd.DataFrame | Series", name: str) -> "pd.DataFrame | Series":
    if isinstance(table, pd.Series):
        return _unpacked(table) if _is_packed(table.dtype) else table
    dtypes = table.dtypes.tolist()
    if not any(map(_is_packed, set(dtypes))):
        return table
    if len(table) * sum(isinstance(own, pd.SparseDtype) for own in dtypes) > MAX_DENSE_CELLS:
        raise too_dense(name, table.shape, "unless it is given as a SciPy matrix")
    columns = (own for _, own in table.reset_index(drop=True).items())
    frame = pd.concat([_from_pandas(own, name) for own in columns], axis=1)
    frame.index, frame.columns, frame.attrs = table.index, table.columns, table.attrs
    return frame


def _measured(dataset: Any) -> dict[Any, Any]:
    """A Dataset's variables, without scalars and the bounds of its coordinates' cells."""
    every = dataset.variables.values()
    bounds = {own.get(key) for x in every for own in (x.attrs, x.encoding) for key in _BOUNDS}
    bounds |= {f"{name}_{end}" for name in dataset.dims for end in ("bnds", "bounds")}
    return {key: x for key, x in dataset.data_vars.items() if x.ndim and key not in bounds}


def row_dimensions(table: Any, name: str) -> list[Any]:
    """The dimensions of an xarray object whose points are its rows, the slowest first."""
    if _is(table, "xarray", "DataArray"):
        return list(table.dims[:1])
    variables = _measured(table)
    shapes = {frozenset(array.dims) for array in variables.values()}
    if len(shapes) == 1 and (len(variables) > 1 or len(min(shapes)) != 2):
        return list(next(iter(variables.values())).dims)  # variables on one grid
    if len(firsts := {array.dims[0] for array in variables.values()}) != 1:
        found = ", ".join(f"{key}{array.dims}" for key, array in variables.items()) or "none"
        raise InputError(f"{name} needs variables that share a first dimension; it has {found}")
    return list(firsts)


def _masked(table: Any) -> Any:
    """The values of one xarray variable, without any that a netCDF file left unset."""
    values = table.to_numpy()
    is_float = values.dtype.kind == "f"
    if is_float and float(np.fmax.reduce(values, axis=None, initial=0)) == FLOAT_FILL:
        return table.mask(values == FLOAT_FILL)
    return table


def _from_dataset(dataset: Any, name: str) -> "pd.DataFrame | Series":
    variables, rows = _measured(dataset), row_dimensions(dataset, name)
    if all(array.ndim == len(rows) for array in variables.values()):
        frame = dataset[list(variables)].to_dataframe(rows)
        return pd.DataFrame({key: _masked(frame[key]) for key in variables})
    parts = {key: pd.DataFrame(to_container(array, name)) for key, array in variables.items()}
    if len(parts) == 1:
        return parts.popitem()[1]
    return pd.concat(
        [part.add_prefix(f"{key} " * (variables[key].ndim > 1)) for key, part in parts.items()],
        axis=1,
    )


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) > 2:
        raise InputError(
            f"{name} has shape {shape}, but a sample is rows by features; "
            "flatten each row, as with x.reshape(len(x), -1)"
        )
    check_width(shape[1] if len(shape) == 2 else 1, name)


def _from_array(table: Any, name: str) -> "NDArray[Any] | pd.DataFrame":
    array = table if isinstance(table, np.ndarray) else np.asarray(table)
    if array.dtype.kind in "US" and array is not table:
        array = np.array(table, dtype=object)  # keep the numbers of mixed rows as numbers
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim == 0 and array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} is a {type(table).__name__}; pass an array, a list, a frame or a file's path"
        )
    _check_shape(array.shape, name)
    if isinstance(array, np.ma.MaskedArray):
        kind = float if array.dtype.kind in "biuf" else object
        array = np.ma.filled(array.astype(kind), np.nan)
    elif isinstance(array, np.matrix):
        array = np.asarray(array)
    if array.dtype.kind in "biuf" and (array.dtype.char in "?eg" or not array.dtype.isnative):
        array = array.astype(float)
    return array if array.ndim == 2 else array.reshape(-1, 1)


def _convert(table: Any, name: str) -> "NDArray[Any] | pd.DataFrame | Series":
    table = computed(table, name) if is_lazy(table) else table
    if isinstance(table, np.ndarray):
        return _from_array(table, name)
    if isinstance(table, pd.DataFrame | pd.Series):
        _check_shape(table.shape, name)
        return _from_pandas(table, name)
    if _is(table, "polars", "LazyFrame"):
        table = table.collect()
    if isinstance(shape := getattr(table, "shape", None), tuple):
        _check_shape(shape, name)
    if _is(table, "polars", "Series"):
        return _from_polars(table)
    if _is(table, "polars", "DataFrame"):
        return pd.DataFrame({column.name: _from_polars(column) for column in table.get_columns()})
    if _is(table, "xarray", "Dataset"):
        return _from_dataset(table, name)
    if _is(table, "xarray", "DataArray") and table.ndim:
        converted = _masked(table.to_pandas())
        return converted.rename(table.name) if table.ndim == 1 else converted  # type: ignore[no-any-return]
    if _is(table, "pyarrow", "Table", "RecordBatch"):
        return from_arrow(table)
    if _is(table, "pyarrow", "Array", "ChunkedArray"):
        return from_arrow(sys.modules["pyarrow"].table({"x": table}))["x"].rename(None)
    if _is(table, "scipy.sparse", "sparray", "spmatrix"):
        rows = SparseRows.of(table, name)
        return _from_array(rows, name) if isinstance(rows, np.ndarray) else cast(Any, rows)
    if isinstance(table, pd.Index | pd.api.extensions.ExtensionArray):
        return _from_pandas(pd.Series(table), name)
    if isinstance(table, Mapping):
        check_width(len(table), name)
        return _from_pandas(pd.DataFrame(dict(table)), name)
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping):
        return _convert(pd.DataFrame(list(table)), name)
    return _from_array(table, name)


def to_container(table: object, name: str) -> "NDArray[Any] | pd.DataFrame | Series":
    """`table` as a 2-D array, a frame or a Series, sharing its memory where that is possible.

    A large sparse matrix becomes `SparseRows`, which can be indexed as an array can.
    """
    try:
        return _convert(table, name)
    except FdivError:
        raise
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"{name} is not a table whose rows all have the same length ({error})"
        ) from error


def column_names(frame: pd.DataFrame) -> tuple[list[str], bool]:
    """The frame's labels as distinct strings, and whether they are more than positions."""
    labels: list[Any] = frame.columns.tolist()
    if all(type(label) is int for label in labels) and sorted(labels) == list(range(len(labels))):
        return [f"x{label}" for label in labels], labels != sorted(labels)
    texts = (" ".join(map(str, x)).strip() if isinstance(x, tuple) else str(x) for x in labels)
    return distinct_names(texts), True


def labelled(frame: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """A shallow copy of `frame` with the names of `column_names`."""
    names, named = column_names(frame)
    frame = frame.copy(deep=False)
    frame.columns = pd.Index(names)
    return frame, named
