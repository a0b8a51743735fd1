"""Monitor a stream, period by period, against a reference's own variation between periods."""

import os
from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.contracts import PairSampling
from fdiv.fitting.capabilities import check_capabilities
from fdiv.parallel import threads
from fdiv.registry.recipe import jobs
from fdiv.storage import components
from fdiv.support.errors import ConfigError
from fdiv.support.limits import whole_number
from fdiv.tables.alignment import as_names
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.monitor.inputs import Settings, resume, start
from fdiv.tasks.monitor.periods import checked_every
from fdiv.tasks.monitor.storage import read_state, write_state
from fdiv.tasks.monitor.timeline import timeline


def monitor(
    reference: object,
    stream: object,
    method: Method = "auto",
    *,
    time: object = None,
    every: object = None,
    state: str | os.PathLike[str] | None = None,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    groups: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Say in which periods `stream` departs from `reference`, by more than its own periods do.

    Args:
        reference: At least four ordinary periods, in any form that `fdiv.fit` takes. None goes on
            from the `state`.
        stream: The rows to monitor, with the same columns.
        method: Fits the ratio behind the findings, when a column first alarms.
        time: The column of dates, or a pair of arrays. Without it, the rows' order or their index;
            with False, their order alone. Times with a zone count by the local clock.
        every: A pandas frequency such as "W" or "7D", or a number of rows. A fixed length counts
            from the stream's first row.
        state: A file that keeps the reference, the settings and the history. It is made if there
            is a `reference`, and read and updated if there is none.
        seed, columns, ignore, groups, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset over `period`, with `divergence`, `threshold`, `alarm`, `onset`,
        `feature_importance(period, feature)` and each alarm's findings in `text(period, finding)`.
    """
    settings = Settings(
        recipe=Estimator.from_config(method),
        seed=whole_number("seed", seed),
        every=None if every is None and reference is None else checked_every(every),
        columns=None if columns is None else as_names(columns),
        ignore=as_names(() if ignore is None else ignore),
        options=RowOptions(groups, time, sample_weight),
    )
    path = None if state is None else Path(state).expanduser()
    if reference is None:
        if path is None:
            raise ConfigError("monitor needs a reference, or the state that an earlier call saved")
        current, batch, notes = resume(read_state(path), stream, settings)
    else:
        if path and path.exists():
            raise ConfigError(
                f"the state {path} exists already; to go on from it give only the new batch, and "
                "to start again remove it"
            )
        if path:
            components.describe(settings.recipe)  # which refuses a method that cannot be saved
        current, batch, notes = start(reference, stream, settings)
    sampling = PairSampling(batch.sampling, current.reference.sampling)
    check_capabilities(current.recipe, sampling, sampling.is_weighted)
    with threads(jobs(current.recipe, n_jobs)):
        current = current.after(batch)
    if path:
        write_state(path, current)
    return timeline(current, notes)
