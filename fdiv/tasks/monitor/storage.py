"""A `State` as one netCDF file of numbers and text. Every later release must read it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from fdiv._estimator import Estimator
from fdiv.findings.finding import from_json, to_json
from fdiv.storage import components
from fdiv.storage.files import Stored, opened, write_file
from fdiv.support.errors import StorageError
from fdiv.tables import Encoding
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.periods import Periods
from fdiv.tasks.monitor.state import PeriodScore, State

FORMAT = 2  # 1 has no local times
_PLAIN = ("seed", "options", "is_dated", "is_weighted", "fresh", "digest")
_LOGS = ("reference", "pending")


def _packed(name: str, log: Log) -> tuple[dict[str, Any], dict[int, list[str]]]:
    arrays: dict[str, Any] = {"times": log.times, "weights": log.weights, "groups": log.groups}
    arrays["local"], levels = log.local, {}
    for k, (_, column) in enumerate(log.frame.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            used = column.cat.remove_unused_categories().cat
            levels[k], column = used.categories.tolist(), used.codes
        arrays[f"column{k}"] = column.to_numpy()
    return {f"{name}_{key}": own for key, own in arrays.items() if own is not None}, levels


def _unpacked(name: str, arrays: Mapping[str, Any], levels: Any, encoding: Encoding) -> Log:
    def column(k: int) -> Any:
        values, known = arrays[f"{name}_column{k}"], levels.get(str(k))
        return (
            values
            if known is None
            else pd.Categorical.from_codes(values, pd.Index(known, dtype=object))
        )

    frame = pd.DataFrame({title: column(k) for k, title in enumerate(encoding.columns)})
    times, weights = arrays[f"{name}_times"], arrays[f"{name}_weights"]
    return Log(frame, times, weights, arrays.get(f"{name}_groups"), arrays.get(f"{name}_local"))


def write_state(path: Path, state: State) -> None:
    *figures, findings = zip(*state.history, strict=True)
    arrays = dict(zip(PeriodScore._fields, map(np.array, figures), strict=False))
    arrays["reference_periods"] = state.reference_periods
    header = {name: getattr(state, name) for name in _PLAIN} | {
        "monitor_format": FORMAT,
        "estimator": components.describe(state.recipe),
        "encoding": state.encoding.to_json(),
        "periods": attrs.asdict(state.periods),
        "findings": list(map(to_json, findings)),
    }
    for name in _LOGS:
        packed, header[f"{name}_levels"] = _packed(name, getattr(state, name))
        arrays |= packed
    write_file(path, Stored("monitor", header, arrays, xr.Dataset()))


def read_state(path: Path) -> State:
    with opened(path, "monitor") as (_, header, arrays, _):
        if header["monitor_format"] > FORMAT:
            raise StorageError("it was saved by a newer release, so upgrade fdiv")
        recipe = components.rebuild(header["estimator"], Estimator)
    encoding = Encoding.from_json(header["encoding"])
    figures = (arrays[name] for name in PeriodScore._fields[:-1])
    logs = {name: _unpacked(name, arrays, header[f"{name}_levels"], encoding) for name in _LOGS}
    return State(
        recipe=recipe,
        encoding=encoding,
        periods=Periods(**header["periods"]),
        reference=logs["reference"],
        reference_periods=arrays["reference_periods"],
        pending=logs["pending"],
        history=list(map(PeriodScore, *figures, map(from_json, header["findings"]))),
        **{name: header[name] for name in _PLAIN},
    )
