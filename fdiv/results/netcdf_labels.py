"""Any labels in the types that netCDF has: numbers, times without a zone, and text."""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def is_foreign(variable: xr.Variable) -> bool:
    """Whether netCDF has no type for its values."""
    if variable.dtype != object:
        return not isinstance(variable.dtype, np.dtype)
    return pd.api.types.infer_dtype(variable.values.ravel(), skipna=False) != "string"


def encoded(variables: Mapping[Hashable, xr.Variable]) -> dict[Hashable, xr.Variable]:
    """What to write for these variables. One with several `levels` gains a variable for each."""
    found = dict(variables)
    for name, own in variables.items():
        if not is_foreign(own):
            continue
        labels = list(own.to_index() if own.ndim == 1 else own.values.flat)
        found[name] = _variable(own, labels, own.attrs)
        for k, level in enumerate(json.loads(own.attrs.get("levels", "[]"))):
            key = f"{name}_{level}"
            if not (level and key.isascii() and key.isidentifier()) or key in found:
                key = f"{name}_level_{k}"
            found[key] = _variable(own, [label[k] for label in labels], {})
    return found


def _variable(like: xr.Variable, labels: list[Any], attributes: dict[str, Any]) -> xr.Variable:
    index: pd.Index[Any] = pd.Index(labels, tupleize_cols=False)
    if index.inferred_type == "date":
        index = pd.DatetimeIndex(index)
    # A gap would turn whole numbers to floats, which round the largest.
    is_exact = index.dtype.kind != "f" or all(
        pd.isna(label) or label == number
        for label, number in zip(labels, index.tolist(), strict=True)
    )
    if isinstance(index.dtype, np.dtype) and index.dtype != object and is_exact:
        return xr.Variable(like.dims, index.to_numpy().reshape(like.shape), attributes)
    if isinstance(index, pd.DatetimeIndex):
        attributes = attributes | {"time_zone": str(index.tz)}
    if isinstance(index, pd.PeriodIndex):
        attributes = attributes | {"frequency": index.freqstr}
    texts = list(map(_text, labels))
    if len(set(texts)) < pd.Series(labels, dtype=object).nunique(dropna=False):  # as 1 and "1"
        texts = list(map(repr, labels))
    return xr.Variable(like.dims, np.array(texts, str).reshape(like.shape), attributes)


def _text(label: Any) -> str:
    if isinstance(label, tuple):
        return ", ".join(map(_text, label))
    return "" if pd.isna(label) else str(label)
