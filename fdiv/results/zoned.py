"""Times with a zone, which xarray drops from values, and periods. netCDF holds neither."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from fdiv.contracts import IntArray


class ZonedDataset(xr.Dataset):  # type: ignore[no-untyped-call]
    """A Dataset like any other, which writes such times as text: "2024-03-11 00:00:00+01:00"."""

    __slots__ = ()

    def to_netcdf(self, *args: Any, **options: Any) -> Any:
        plain = xr.Dataset(self.data_vars, self.coords, self.attrs)
        for name in {"time", "change_time"} & {*self.variables}:
            own = self.variables[name]
            times = self.indexes[name] if name in self.indexes else own.values.ravel()
            plain[name] = own.dims, np.array(list(map(str, times)), str).reshape(own.shape)
        return plain.to_netcdf(*args, **options)


def over_time(
    variables: dict[str, Any],
    times: "pd.Index[Any]",
    changes: IntArray,
    features: list[str],
    attributes: dict[str, Any],
) -> xr.Dataset:
    """A Dataset over "time" and "feature", with the `change_time` of each of the `changes`."""
    times = times.to_flat_index().rename("time")
    if not isinstance(times.dtype, pd.DatetimeTZDtype | pd.PeriodDtype):
        variables = variables | {"change_time": ("change", times[changes])}
        return xr.Dataset(variables, {"time": times, "feature": features}, attributes)
    labels = times.to_numpy(object)
    coordinates = xr.Coordinates(
        {"time": xr.Variable("time", labels), "feature": xr.Variable("feature", features)},
        {"time": PandasIndex(times, "time"), "feature": PandasIndex(pd.Index(features), "feature")},
    )
    return ZonedDataset(
        variables | {"change_time": ("change", labels[changes])}, coordinates, attributes
    )
