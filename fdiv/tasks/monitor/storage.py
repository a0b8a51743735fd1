"""A `State` as one netCDF file of numbers and text. Every later release must read it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr
from filelock import FileLock

from fdiv._estimator import Estimator
from fdiv.findings.finding import from_json, to_json
from fdiv.storage import components
from fdiv.storage.files import Stored, opened, write_file
from fdiv.support.errors import StorageError
from fdiv.tables import Encoding
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.periods import Periods
from fdiv.tasks.monitor.reference import MAX_ROWS
from fdiv.tasks.monitor.scoring import Score, Step
from fdiv.tasks.monitor.state import DEFAULT_METHOD, PeriodScore, State
from fdiv.tasks.monitor.volume import Count, Volume

FORMAT = 3  # 1 has no local times; 2 only the open period's rows, and no volume
_SINCE_1 = ("seed", "options", "is_dated", "is_weighted")
_SINCE_3 = (
    "is_upgraded",
    "time_unit",
    "reference_digest",
    "closed",
    "follow",
    "accepted",
    "muted",
    "fresh",
    "notes",
    "digests",
)
_LOGS = ("reference", "pending", "retained", "strays")


@contextmanager
def locked(path: Path, *, is_new: bool) -> Iterator[None]:
    """A second job waits for the first. The system frees the lock of one that is killed."""
    target = path.resolve()
    if not (target.parent.is_dir() if is_new else target.exists()):
        raise StorageError(f"cannot open {path}: No such file or directory")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(f"{target}.lock"))
        except OSError as error:
            raise StorageError(f"cannot lock {path}: {error.strerror or error}") from error
        yield


def _packed(name: str, log: Log) -> tuple[dict[str, Any], dict[int, list[str]]]:
    arrays: dict[str, Any] = {"times": log.times, "weights": log.weights, "groups": log.groups}
    arrays["local"], arrays["batches"], levels = log.local, log.batches, {}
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
    groups, local = arrays.get(f"{name}_groups"), arrays.get(f"{name}_local")
    batches = arrays.get(f"{name}_batches", np.zeros(len(times), np.intp))
    return Log(frame, times, weights, groups, local, batches)


def write_state(path: Path, state: State) -> None:
    starts, sizes, divergence, columns, findings, rows, volume, volume_findings = zip(
        *state.history, strict=True
    )
    arrays: dict[str, Any] = {"start": starts, "n_rows": sizes, "divergence": divergence}
    arrays |= {"rows": rows, "reference_periods": state.reference_periods}
    arrays["retained_periods"] = state.retained_periods
    if state.volume:
        arrays |= {f"usual_{name}": own for name, own in attrs.asdict(state.volume).items()}
    header = {name: getattr(state, name) for name in _SINCE_1 + _SINCE_3} | {
        "monitor_format": FORMAT,
        "estimator": components.describe(state.recipe),
        "encoding": state.encoding.to_json(),
        "periods": attrs.asdict(state.periods),
        "findings": list(map(to_json, findings)),
        "volume_findings": list(map(to_json, volume_findings)),
        "gaps": list(state.gaps.items()),
    }
    for name, scores in {"columns": columns, "volume": volume}.items():
        parts = zip(*scores, strict=True)
        arrays[f"{name}_score"], arrays[f"{name}_jump"], header[f"{name}_steps"] = parts
    for name in _LOGS:
        packed, header[f"{name}_levels"] = _packed(name, getattr(state, name))
        arrays |= packed
    write_file(path, Stored("monitor", header, arrays, xr.Dataset()))


def _scores(stored: Stored, name: str) -> Iterator[Score]:
    steps = (
        tuple(Step(column, onset, tuple(before)) for column, onset, before in own)
        for own in stored.header[f"{name}_steps"]
    )
    return map(Score, stored.arrays[f"{name}_score"], stored.arrays[f"{name}_jump"], steps)


def _upgraded(state: State, stored: Stored) -> State:
    """Before format 3 the alarms were those of today's default, whatever the method."""
    reference, periods, volume = state.reference, state.reference_periods, None
    # The usual number of rows is known only if none was left out.
    is_whole = len(reference) < MAX_ROWS and np.diff(periods).max() == 1
    if is_whole and isinstance(every := state.periods.every, str):
        times = reference.period_times
        volume = Volume.learn(reference, Periods(every, times[0]).cut(times, 0, "reference")[1])[0]
    return attrs.evolve(
        state,
        recipe=attrs.evolve(Estimator.from_config(DEFAULT_METHOD), n_jobs=state.recipe.n_jobs),
        is_upgraded=True,
        volume=volume,
        closed=len(state.history) - 1,
        fresh=list(range(stored.header["fresh"], len(state.history))),
    )


def read_state(path: Path) -> State:
    with opened(path, "monitor") as stored:
        header, arrays = stored.header, stored.arrays
        if header["monitor_format"] > FORMAT:
            raise StorageError("it was saved by a newer release, so upgrade fdiv")
        recipe = components.rebuild(header["estimator"], Estimator)
    encoding, is_old = Encoding.from_json(header["encoding"]), header["monitor_format"] < 3
    logs: dict[str, Any] = {
        name: _unpacked(name, arrays, header[f"{name}_levels"], encoding)
        for name in _LOGS[: 2 if is_old else None]
    }
    scores = map(Score.of, arrays["excess"]) if is_old else _scores(stored, "columns")
    figures = [arrays[name].tolist() for name in ("start", "n_rows", "divergence")]
    history = list(map(PeriodScore, *figures, scores, map(from_json, header["findings"])))
    state = State(
        recipe=recipe,
        encoding=encoding,
        periods=Periods(**header["periods"]),
        reference_periods=arrays["reference_periods"],
        volume=Volume(**usual) if (usual := stored.under("usual_")) else None,
        history=history,
        **dict.fromkeys(_LOGS, logs["pending"].take(slice(0))) | logs,
        **{name: header[name] for name in _SINCE_1},
    )
    if is_old:
        return _upgraded(state, stored)
    each = zip(
        history,
        arrays["rows"].tolist(),
        _scores(stored, "volume"),
        header["volume_findings"],
        strict=True,
    )
    return attrs.evolve(
        state,
        retained_periods=arrays["retained_periods"],
        history=[
            own._replace(rows=Count(*rows), volume=score, volume_findings=tuple(from_json(text)))
            for own, rows, score, text in each
        ],
        gaps={(period, tuple(usual)): tuple(gap) for (period, usual), gap in header["gaps"]},
        **{name: header[name] for name in _SINCE_3},
    )
