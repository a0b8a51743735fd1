"""How a comparison's Dataset is laid out, for all that reads one."""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs
import xarray as xr

from fdiv.comparison.cases import Description
from fdiv.comparison.trial import Record

PLACE = ("problem", "size")
TEXTS = ("status", "reason", "warning")
# Where divergences are varied, "divergence" is their dimension, so the estimate has this name.
ESTIMATE = "estimated_divergence"
FIELDS = tuple(name for name in attrs.fields_dict(Record) if name != "metrics")
RESERVED = {
    *PLACE,
    *FIELDS,
    *attrs.fields_dict(Description),
    *("estimator", "model", "optimizer", "selector", "outer_selector", "repeat", ESTIMATE),
    *("best", "comparable", "config", "same_as", "sd", "median", "runs", "reasons", "warnings"),
}


def method_axes(result: xr.Dataset) -> dict[str, list[str]]:
    axes = (str(axis) for axis in result["status"].dims if axis not in (*PLACE, "repeat"))
    return {axis: result[axis].values.tolist() for axis in axes}


def method_labels(axes: dict[str, list[str]]) -> list[str]:
    return [" + ".join(each) for each in itertools.product(*axes.values())]


def variable_of(field: str, result: xr.Dataset) -> str:
    return ESTIMATE if field == "divergence" and ESTIMATE in result else field


def measures(result: xr.Dataset) -> list[str]:
    """The numbers that each run has."""
    each = result.data_vars.items()
    return [
        str(name) for name, x in each if x.dims == result["status"].dims and x.dtype.kind == "f"
    ]


def metric_names(result: xr.Dataset) -> list[str]:
    return [name for name in measures(result) if name not in RESERVED]


def blocks(result: xr.Dataset) -> Iterator[tuple[dict[str, Any], Description, xr.Dataset]]:
    """Each problem at each size: its place, what it is, and its runs."""
    varied = [name for name in PLACE if name in result.dims]
    for at in itertools.product(*(range(result.sizes[name]) for name in varied)):
        block = result.isel(dict(zip(varied, at, strict=True)))
        place = {name: block[name].item() for name in PLACE if name in block.coords}
        # The first release's results lack the last fields, whose defaults then hold.
        known = (name for name in attrs.fields_dict(Description) if name in block.coords)
        yield place, Description(**{name: block[name].item() for name in known}), block
