"""The one builder of a comparison's Dataset. It holds only what scipy's netCDF writer can store."""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr

from fdiv.comparison.cases import Description, Place
from fdiv.comparison.draws import FOLDS
from fdiv.comparison.layout import ESTIMATE, FIELDS, method_labels
from fdiv.comparison.methods import Axes
from fdiv.comparison.ranking import duplicates, exceeds_level, rank, sign_of
from fdiv.comparison.table import format_table
from fdiv.comparison.trial import Record

# A problem's place, a method's label on each axis, and a seed.
Cell = tuple[Place, tuple[str, ...], int]

_ATTRIBUTES = {
    "error": {"long_name": "error"},
    "loss": {"long_name": "held-out loss"},
    "gain": {"long_name": "held-out gain"},
    "divergence": {"long_name": "estimated divergence"},
    "true_divergence": {"long_name": "true divergence"},
    "angle": {"long_name": "angle to the true subspace", "units": "rad"},
    "n_components": {"long_name": "chosen dimension"},
    # Older xarray would read a unit of "seconds" back as a timedelta.
    "time": {"long_name": "time to fit", "units": "s"},
    "cpu_seconds": {"long_name": "processor time", "units": "s"},
}
_OF_RATIOS = ("loss", "gain", "divergence", "true_divergence", "angle", "n_components")


def build_dataset(
    problems: Mapping[Place, Description],
    axes: Axes,
    seeds: Sequence[int],
    records: Mapping[Cell, Record],
    configs: Sequence[str],
    attributes: Mapping[str, Any],
    metrics: Sequence[str],
) -> xr.Dataset:
    """Lay the records out, and rank them. `configs` follows the product of the axes."""
    cells = itertools.product(problems, itertools.product(*axes.values()), seeds)
    ordered = [records.get(cell, Record()) for cell in cells]
    columns = {name: np.array([getattr(record, name) for record in ordered]) for name in FIELDS}
    columns |= {
        name: np.array([record.metrics.get(name, np.nan) for record in ordered]) for name in metrics
    }
    labels, sizes = (list(dict.fromkeys(each)) for each in zip(*problems, strict=True))
    places = {"problem": labels} | ({} if sizes == [None] else {"size": sizes})
    coordinates: dict[str, Any] = {**places, **axes, "repeat": list(seeds)}
    dimensions, shape = tuple(coordinates), tuple(map(len, coordinates.values()))
    criteria = [about.criterion for about in problems.values()]
    has_ratios = any(about.task == "ratio" for about in problems.values())
    unmeasured = set() if has_ratios else {*_OF_RATIOS, "error"} - {*criteria}
    variables: dict[str, Any] = {
        ESTIMATE if name in axes else name: (
            dimensions,
            column.reshape(shape),
            _ATTRIBUTES.get(name),
        )
        for name, column in columns.items()
        if name not in unmeasured
    }

    runs = {name: column.reshape(len(problems), -1, len(seeds)) for name, column in columns.items()}
    marks = []
    for k, about in enumerate(problems.values()):
        status, values = runs["status"][k].copy(), runs[about.criterion][k]
        if about.task == "test":
            status[list(map(exceeds_level, runs["false_alarms"][k]))] = ""
        marks.append(rank(sign_of(about.criterion) * values, status, about.folded / (FOLDS - 1)))
    for name, mark in zip(("best", "comparable"), zip(*marks, strict=True), strict=True):
        variables[name] = (dimensions[:-1], np.reshape(mark, shape[:-1]))
    methods, firsts = method_labels(axes), duplicates(np.hstack(list(runs["loss"])))
    same_as = [methods[first] if first < k else "" for k, first in enumerate(firsts)]
    for name, texts in (("config", configs), ("same_as", same_as)):
        variables[name] = (tuple(axes), np.reshape(texts, shape[len(places) : -1]))

    for name in attrs.fields_dict(Description):
        own = np.reshape(
            [getattr(about, name) for about in problems.values()], shape[: len(places)]
        )
        is_alike = own.ndim == 2 and (own == own[:, :1]).all()
        coordinates[name] = ("problem", own[:, 0]) if is_alike else (tuple(places), own)
    # Problems that are ranked in different ways all have a loss and a gain.
    criterion = next(name for name in ("loss", "gain", "error", *criteria) if name in criteria)
    caught = dict.fromkeys(record.warning for record in ordered if record.warning)
    summary = {"task": "compare", "criterion": criterion, "warnings": json.dumps(list(caught))}
    result = xr.Dataset(variables, coordinates, {**attributes, **summary})
    return result.assign_attrs(table=format_table(result))
