"""A netCDF file as a frame, with the same values under every version of xarray."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fdiv.reading.containers import FLOAT_FILL, to_container
from fdiv.reading.origin import Origin
from fdiv.support.wording import listed

SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")

# What the format puts in a cell that was never written. Bytes have no value to spare.
_FILLS = {"i2": -32767, "u2": 65535, "i4": -(2**31) + 1, "u4": 2**32 - 1}
_FILLS |= {"i8": -(2**63) + 2, "u8": 2**64 - 2}
_SPANS = ("days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds")


def _declare_fills(raw: Any) -> list[str]:
    """Declare the default fill value of each variable that holds it, and name those."""
    names = []
    for name, variable in raw.variables.items():
        dtype = variable.dtype
        fill = FLOAT_FILL if dtype.kind == "f" else _FILLS.get(dtype.str[1:])
        declared = variable.attrs.get("_FillValue", np.nan)  # xarray writes NaN unasked
        if fill and pd.isna(declared) and (variable.values == dtype.type(fill)).any():
            variable.attrs["_FillValue"] = dtype.type(fill)
            names.append(name)
    return names


def read(path: Path, origin: Origin) -> pd.DataFrame:
    """A number of days or hours stays that number, unless it was written as a duration."""
    import xarray as xr  # slow to import, and needed only here

    path.stat()
    raw = xr.load_dataset(path, decode_cf=False)
    if filled := _declare_fills(raw):
        origin.notes.append(f"netCDF's default fill value was read as missing in {listed(filled)}")
    # It warns of a `missing_value` beside the fill value, and masks both.
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        try:
            dataset = xr.decode_cf(raw.copy(), decode_timedelta=False).load()
        except (ImportError, OverflowError, ValueError):
            dataset = xr.decode_cf(raw, decode_times=False, decode_timedelta=False)
            origin.notes.append(
                "its times are kept as numbers, since their unit or calendar has no dates"
            )
        for name, variable in raw.data_vars.items():
            if str(variable.attrs.get("dtype")).startswith("timedelta64"):
                alone = xr.Dataset({name: variable.variable})
                dataset[name] = xr.decode_cf(alone, decode_timedelta=True)[name].variable
            elif (unit := str(variable.attrs.get("units"))) in _SPANS:
                origin.lost[str(name)] = {"unit": unit}
    return pd.DataFrame(to_container(dataset, str(path)))
