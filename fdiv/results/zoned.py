"""Results whose labels netCDF cannot hold as they are: zoned times, periods, tuples and others.

The labels stay the user's own, and are converted only on the way to a file.
"""

import json
from typing import Any, TypeVar

import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from fdiv.contracts import IntArray
from fdiv.results.netcdf_labels import encoded, is_foreign

_Result = TypeVar("_Result", xr.Dataset, xr.DataArray)


class ZonedDataset(xr.Dataset):  # type: ignore[no-untyped-call]
    """A Dataset like any other, which can write such labels."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        return writable(super().__getitem__(key))

    def to_netcdf(self, *args: Any, **options: Any) -> Any:
        parts = encoded(self.data_vars.variables), encoded(self.coords.variables)
        return xr.Dataset(*parts, self.attrs).to_netcdf(*args, **options)


class ZonedArray(xr.DataArray):  # type: ignore[no-untyped-call]
    """The same for a DataArray."""

    __slots__ = ()

    def to_dataset(self, *args: Any, **options: Any) -> xr.Dataset:
        return writable(super().to_dataset(*args, **options))

    def to_netcdf(self, *args: Any, **options: Any) -> Any:
        values, coordinates = encoded({"": self.variable})[""], encoded(self.coords.variables)
        return xr.DataArray(values, coordinates, name=self.name).to_netcdf(*args, **options)


def writable(result: _Result) -> _Result:
    """`result`, with a `to_netcdf` that takes its labels. Most need nothing, and stay plain."""
    if isinstance(result, xr.Dataset):
        if any(map(is_foreign, result.variables.values())):
            return ZonedDataset(result.data_vars.variables, result.coords, result.attrs)
    elif any(map(is_foreign, [result.variable, *result.coords.variables.values()])):
        return ZonedArray(result.variable, result.coords, name=result.name)
    return result


def label_variable(index: "pd.Index[Any]", name: str) -> Any:
    """An index as the coordinate `name`. Several levels become tuples, and their names are kept."""
    labels = index.to_flat_index().rename(name)
    if not isinstance(index, pd.MultiIndex):
        return labels
    levels = ["" if level is None else str(level) for level in index.names]
    return name, labels, {"levels": json.dumps(levels)}


def over_time(
    variables: dict[str, Any],
    times: "pd.Index[Any]",
    changes: IntArray,
    features: list[str],
    attributes: dict[str, Any],
) -> xr.Dataset:
    """A Dataset over "time" and "feature", with the `change_time` of each of the `changes`."""
    coordinate, times = label_variable(times, "time"), times.to_flat_index().rename("time")
    if not isinstance(times.dtype, pd.DatetimeTZDtype | pd.PeriodDtype):
        variables = variables | {"change_time": ("change", times[changes])}
        labelled = {"time": coordinate, "feature": features}
        return writable(xr.Dataset(variables, labelled, attributes))
    labels = times.to_numpy(object)
    coordinates = xr.Coordinates(
        {"time": xr.Variable("time", labels), "feature": xr.Variable("feature", features)},
        {"time": PandasIndex(times, "time"), "feature": PandasIndex(pd.Index(features), "feature")},
    )
    return ZonedDataset(
        variables | {"change_time": ("change", labels[changes])}, coordinates, attributes
    )
