"""The one builder of a comparison's Dataset. It holds only what scipy's netCDF writer can store."""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr

from fdiv.comparison.cases import FOLDS, Description
from fdiv.comparison.methods import Axes
from fdiv.comparison.ranking import rank
from fdiv.comparison.table import format_table
from fdiv.comparison.trial import Record

# A problem's label, a method's label on each axis, and a seed.
Cell = tuple[str, tuple[str, ...], int]

_ATTRIBUTES = {
    "error": {"long_name": "ratio error"},
    "loss": {"long_name": "held-out loss"},
    "angle": {"long_name": "angle to the true subspace", "units": "rad"},
    "n_components": {"long_name": "chosen dimension"},
    # Older xarray would read a unit of "seconds" back as a timedelta.
    "time": {"long_name": "time to fit", "units": "s"},
}


def build_dataset(
    problems: Mapping[str, Description],
    axes: Axes,
    seeds: Sequence[int],
    records: Mapping[Cell, Record],
    configs: Sequence[str],
    attributes: Mapping[str, Any],
) -> xr.Dataset:
    """Lay the records out, and rank them. `configs` follows the product of the axes."""
    cells = itertools.product(problems, itertools.product(*axes.values()), seeds)
    ordered = [records.get(cell, Record()) for cell in cells]
    columns = {
        name: np.array([getattr(record, name) for record in ordered])
        for name in attrs.fields_dict(Record)
    }
    dimensions = ("problem", *axes, "repeat")
    shape = (len(problems), *map(len, axes.values()), len(seeds))
    variables: dict[str, Any] = {
        name: (dimensions, column.reshape(shape), _ATTRIBUTES.get(name))
        for name, column in columns.items()
    }

    generated = [about.data == "generated" for about in problems.values()]
    criterion = "error" if all(generated) else "loss"
    values, status = (columns[n].reshape(shape[0], -1, shape[-1]) for n in (criterion, "status"))
    overlaps = [0.0 if fresh else 1 / (FOLDS - 1) for fresh in generated]
    marks = zip(*map(rank, values, status, overlaps), strict=True)
    for name, mark in zip(("best", "comparable"), marks, strict=True):
        variables[name] = (dimensions[:-1], np.reshape(mark, shape[:-1]))
    variables["config"] = (tuple(axes), np.reshape(configs, shape[1:-1]))

    coordinates: dict[str, Any] = {"problem": list(problems), **axes, "repeat": list(seeds)}
    for name in attrs.fields_dict(Description):
        coordinates[name] = ("problem", [getattr(about, name) for about in problems.values()])
    heard = dict.fromkeys(record.warning for record in ordered if record.warning)
    summary = {"task": "compare", "criterion": criterion, "warnings": json.dumps(list(heard))}
    result = xr.Dataset(variables, coordinates, {**attributes, **summary})
    return result.assign_attrs(table=format_table(result))
