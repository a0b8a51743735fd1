"""A table's index as JSON data and back, for the labels that are neither numbers nor text."""

import datetime
from typing import Any

import pandas as pd

from fdiv.support.errors import StorageError

_PLAIN = ("string", "integer", "floating", "mixed-integer-float", "boolean", "empty")


def is_plain(index: "pd.Index[Any]") -> bool:
    """Whether `netcdf` gives these labels back unaided."""
    if index.dtype == object or isinstance(index.dtype, pd.StringDtype):
        return index.inferred_type in _PLAIN and not index.hasnans
    return not isinstance(index.dtype, pd.api.extensions.ExtensionDtype)


def _packed(label: Any) -> Any:
    match label:
        case str() | int() | float() | None:
            return label
        case tuple():
            return ["tuple", *map(_packed, label)]
        case _ if pd.isna(label):
            return None
        case datetime.datetime():
            return ["time", label.isoformat(), label.tzinfo and str(label.tzinfo)]
        case datetime.date():
            return ["date", label.isoformat()]
        case datetime.timedelta():
            return ["duration", str(label)]
        case pd.Period():
            return ["period", label.ordinal, label.freqstr]
        case pd.Interval():
            return ["interval", _packed(label.left), _packed(label.right), label.closed]
        case _ if hasattr(label, "item"):
            return _packed(label.item())
    raise StorageError(
        f"a row's label, {label!r}, is not a number, a text or a time; reset the table's index"
    )


def _unpacked(stored: Any) -> Any:
    match stored:
        case ["tuple", *parts]:
            return tuple(map(_unpacked, parts))
        case ["time", text, zone]:
            return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)
        case ["date", text]:
            return datetime.date.fromisoformat(text)
        case ["duration", text]:
            return pd.Timedelta(text)
        case ["period", ordinal, frequency]:
            return pd.Period(ordinal=ordinal, freq=frequency)
        case ["interval", left, right, closed]:
            return pd.Interval(_unpacked(left), _unpacked(right), closed)
    return stored


def pack_index(index: "pd.Index[Any]") -> dict[str, Any]:
    return {"dtype": str(index.dtype), "labels": [_packed(label) for label in index]}


def unpack_index(stored: dict[str, Any]) -> "pd.Index[Any]":
    labels = [_unpacked(label) for label in stored["labels"]]
    index: pd.Index[Any] = pd.Index(labels, dtype=stored["dtype"], tupleize_cols=False)
    return index
