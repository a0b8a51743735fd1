"""Several saved comparisons as one, ranked afresh.

Sweeps may vary different components, so the merged one has a single dimension for them. Runs share
a row only if their task, settings and data are the same.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import attrs
import xarray as xr

from fdiv.comparison.cases import Description, Place
from fdiv.comparison.dataset import Cell, build_dataset
from fdiv.comparison.layout import (
    FIELDS,
    blocks,
    method_axes,
    method_labels,
    metric_names,
    variable_of,
)
from fdiv.comparison.methods import METHOD_AXIS
from fdiv.comparison.trial import Record
from fdiv.support.errors import StorageError

_ATTRIBUTES = ("loss", "versions", "plugins", "notes")


def read_results(paths: Iterable[str]) -> dict[str, xr.Dataset]:
    """The comparisons in these netCDF files. A folder stands for the .nc files in it."""
    results, variables = {}, {"status", "time", "case", "data", "config"}
    for given in map(Path, paths):
        files = sorted(given.glob("*.nc")) if given.is_dir() else [given]
        if not files or not given.exists():
            raise StorageError(f"there is no result at {given}; write one with `--out FILE.nc`")
        for path in files:
            try:
                result = xr.load_dataset(path)
            except Exception as error:
                raise StorageError(f"{path} is not a whole netCDF file; write it again") from error
            if not (variables <= {*result.variables} and {*_ATTRIBUTES} <= {*result.attrs}):
                raise StorageError(f"{path} is not the result of a comparison; leave it out")
            results[str(path)] = result
    return results


def _records(block: xr.Dataset) -> Iterator[Record]:
    """The runs on one problem. What an earlier release did not measure stays NaN."""
    names = {field: variable_of(field, block) for field in FIELDS}
    fields = {
        key: block[name].values.ravel().tolist()
        for key, name in names.items()
        if name in block.data_vars
    }
    metrics = {name: block[name].values.flat for name in metric_names(block)}
    for k in range(block["status"].size):
        own = {name: float(values[k]) for name, values in metrics.items()}
        yield Record(**{key: values[k] for key, values in fields.items()}, metrics=own)


def _problem_labels(problems: Iterable[Description]) -> dict[Description, str]:
    """The shortest form of label that tells all these problems apart."""
    distinct = list(dict.fromkeys(problems))
    form = "{task}: " * (len({about.task for about in distinct}) > 1)
    for part in (
        "{case}",
        ":{n_features}",
        " {numerator_rows}+{denominator_rows}",
        " {data}",
        " by {criterion}",
    ):
        form += part
        labels = {about: form.format(**attrs.asdict(about)) for about in distinct}
        if len(set(labels.values())) == len(distinct):
            break
    return labels


def merge(results: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Combine results, given by the names that errors call them. Of two equal runs, one is kept."""
    labels = _problem_labels(about for result in results.values() for _, about, _ in blocks(result))
    claims: dict[str, tuple[object, str]] = {}

    def agree(subject: str, value: object, name: str) -> None:
        first, claimant = claims.setdefault(subject, (value, name))
        if value != first:
            raise StorageError(
                f"{claimant} and {name} differ in {subject}; run one again, or leave it out"
            )

    records: dict[Cell, Record] = {}
    configs: dict[str, str] = {}
    plugins: dict[str, str] = {}
    notes: list[str] = []
    for name, result in results.items():
        if "loss" in result:
            agree("their held-out loss", result.attrs["loss"], name)
        version = json.loads(result.attrs["versions"])["fdiv"]
        plugins |= json.loads(result.attrs["plugins"])
        notes += json.loads(result.attrs["notes"])
        methods = method_labels(method_axes(result))
        for method, config in zip(methods, result["config"].values.ravel(), strict=True):
            agree(f"the settings of {method!r}", config, name)
            configs[method] = str(config)
        for _, about, block in blocks(result):
            # Only the runs on one problem are ranked together.
            agree(f"fdiv's version for {labels[about]!r}", version, name)
            runs = itertools.product(methods, result["repeat"].values.tolist())
            for (method, seed), record in zip(runs, _records(block), strict=True):
                cell = (labels[about], None), (method,), seed
                if record.status != "missing" and records.get(cell, Record()).status != "ok":
                    records[cell] = record

    first = max(results.values(), key=lambda result: "loss" in result)
    attributes = {key: first.attrs[key] for key in _ATTRIBUTES}
    attributes |= {"plugins": json.dumps(plugins), "notes": json.dumps(list(dict.fromkeys(notes)))}
    problems: dict[Place, Description] = {(label, None): about for about, label in labels.items()}
    seeds = sorted({seed for _, _, seed in records})
    axes = {METHOD_AXIS: list(configs)}
    metrics = list(dict.fromkeys(x for result in results.values() for x in metric_names(result)))
    return build_dataset(problems, axes, seeds, records, [*configs.values()], attributes, metrics)
