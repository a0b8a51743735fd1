"""Monitor a stream, period by period, against a reference's own variation between periods."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import attrs
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.contracts import PairSampling
from fdiv.fitting.capabilities import check_capabilities
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.storage import components
from fdiv.support.errors import ConfigError
from fdiv.support.limits import whole_number
from fdiv.support.wording import Note
from fdiv.tables.alignment import as_names
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.monitor.choices import Choices
from fdiv.tasks.monitor.inputs import EmptyBatchError, Settings, check_same, resume, start
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.periods import checked_every
from fdiv.tasks.monitor.state import DEFAULT_METHOD, State
from fdiv.tasks.monitor.storage import locked, read_state, write_state
from fdiv.tasks.monitor.timeline import timeline
from fdiv.tasks.monitor.update import advanced


def _opened(
    reference: object, stream: object, path: Path | None, settings: Settings
) -> tuple[State, Log | None, list[Note]]:
    """The state before this call, its batch if it has one, and the notes on that."""
    if reference is None:
        if path is None:
            raise ConfigError("monitor needs a reference, or the state that an earlier call saved")
        check_same(saved := read_state(path), settings)
        return (saved, None, []) if stream is None else resume(saved, stream, settings)
    if path:
        components.describe(settings.recipe)  # which refuses a method that cannot be saved
    new, batch, notes = start(reference, stream, settings)
    if not (path and path.exists()):
        return new, batch, notes
    # The first call is being retried, if it would make the same state.
    saved, same = read_state(path), ("reference_digest", "recipe", "seed", "options")
    if saved.periods.every != new.periods.every or any(
        getattr(saved, name) != getattr(new, name) for name in same
    ):
        raise ConfigError(
            f"the state {path} exists already, with another reference or other settings; to go on "
            "from it give only the new batch, and to start again remove it"
        )
    first = 0.0 if saved.is_timed else saved.pending.times[-1] + 1
    return saved, attrs.evolve(batch, times=batch.times + first), notes


def monitor(
    reference: object,
    stream: object,
    method: Method = DEFAULT_METHOD,
    *,
    time: object = None,
    every: object = None,
    state: str | os.PathLike[str] | None = None,
    follow: bool = False,
    accept: object = (),
    mute: Sequence[str] = (),
    reset: Sequence[str] = (),
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    groups: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Say in which periods `stream` departs from `reference`, by more than its own periods do.

    Args:
        reference: At least four ordinary periods, in any form that `fdiv.fit` takes. None goes on
            from the `state`.
        stream: The rows to monitor, with the same columns. None only updates the `state`. A
            batch without rows alarms, as a dead feed.
        method: Decides the alarms. A model that is linear in fixed features needs only each
            period's sums, and any other is fitted for each period.
        time: The column of dates, or a pair of arrays. Without it, the rows' order or their index;
            with False, their order alone. Times with a zone count by the local clock.
        every: A pandas frequency such as "W" or "7D", or a number of rows. A fixed length counts
            from the stream's first row.
        state: A file that keeps the reference, the settings and the history. It is made if there
            is a `reference`, and read and updated if there is none.
        follow: Compare each period with the recent ones, and not with the reference.
        accept: Periods to take as usual from now on, by their labels or by a date in each.
        mute: Columns that never alarm; "n_rows" stands for the number of rows.
        reset: Which of the state's "follow", "accept" and "mute" to take back, before this call's.
        seed, columns, ignore, encoders, groups, sample_weight, n_jobs: As in `fdiv.fit`.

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
        options=RowOptions(groups, time, sample_weight, encoders),
    )
    choices = Choices.of(follow, accept, mute, reset)
    path = None if state is None else Path(state).expanduser()
    with locked(path, is_new=reference is not None) if path else nullcontext():
        is_empty = False
        try:
            current, batch, notes = _opened(reference, stream, path, settings)
        except EmptyBatchError:
            if not (is_empty := bool(path and path.exists())):
                raise
            current, batch, notes = _opened(None, None, path, settings)
        if batch is not None:
            sampling = PairSampling(batch.sampling, current.reference.sampling)
            check_capabilities(current.recipe, sampling, sampling.is_weighted)
        with threads(jobs(current.recipe, n_jobs)):
            current, drift = advanced(current, batch, choices)
        if path:
            write_state(path, current)
    return timeline(current, drift, notes, is_empty=is_empty)
