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
        A Dataset with these variables.

        - `alarm(period)`, `onset(period)`: Whether it alarms, and whether it starts a run of
          alarms.
        - `text(period, finding)`: Each alarm's findings, padded with empty text.
        - `score(period, feature)`, `volume_score(period)`: Each column's departure over its
          threshold, and that of the number of rows.
        - `changed(period, feature)`, `volume_alarm(period)`: Where a score passes 1, unless it is
          muted or accepted.
        - `divergence(period)`, `threshold(period)`: The relative Pearson divergence (α = ½) of the
          best ratio that is linear in one feature, and its value at a score of 1.
        - `feature_importance(period, feature)`: Each column's share.
        - `step(period, feature)`, `volume_step(period)`, `has_drifted(feature)`: With `follow`,
          where a step stands, and what has drifted from the reference.
        - `is_accepted(period)`, `is_muted(feature)`: As they were given.
        - `start(period)`, `n_rows(period)`, `n_reference_periods`: Where each starts, and the
          sizes.
        - `is_new(period)`: Whether the last batch reached it, or made it alarm.

    Notes:
        Periods follow these rules:

        - A week starts on Monday. By a local clock, a day may have 23 or 25 hours.
        - If `every` is a length of time, numbers are read as seconds since 1970 in UTC, or as their
          thousandths, millionths or billionths, provided that they then fall from 1990 to 2100.
        - A reference period of under half the usual size is left out, and at most 200,000 rows of
          the reference are kept. There may be 10,000 periods.
        - In a period with under 5 rows the columns have no score. Most findings need 10 rows.

        These things alarm:

        - A column, a relation between two, or a new topic in free text.
        - A column within a subgroup, which is one of a text column's 20 commonest levels, or one
          value of a column with up to 20 whole numbers.
        - The number of rows, if periods are lengths of time. It is expected to follow the
          reference's weekdays and hours, and a part of a period counts only for its hours. If the
          stream has sampling weights and the reference has none, only a dead feed alarms.

        An outage in the reference does not become usual. One or two stretches in which a column is
        far from all its other days are left out, with a warning. What recurs three times stays.

        With `follow`, the threshold comes from the latest 12 to 28 periods, as many as the
        reference has. A step alarms at its onset, and again in the next period if it began late in
        the first. The summary lists it until it is accepted or its column is back where it was, and
        that return is no alarm. A dead feed alarms for as long as it lasts.

        After `accept`, a later column alarms only if it is unlike the accepted periods too. `mute`
        also holds for past periods.

        With a `state`, a call gives what the whole stream would have given:

        - Late rows go to their period, which is scored again. The latest 12 to 28 periods with rows
          are open, or fewer if they have over a million rows. A few rows of a closed period are set
          aside with a warning, and a batch with over a tenth of them is refused.
        - A batch that comes again changes nothing, even the first with its reference.
        - A batch that overlaps, or corrects values or weights, replaces those rows. They are paired
          by all their cells, by their time if times are unique, or by all cells but one. Where rows
          often equal one another by chance, a small overlap cannot be told from new rows.
        - A batch that repeats a stretch but lacks some of its rows, or cannot be paired, is
          refused.
        - A few rows dated over two periods from the rest, or a brief batch further off than the
          reference is long, are set aside with a warning until the stream reaches them.
        - Up to a tenth of the rows may have no time, or one such as 9999-12-31. They are left out.
        - A second job waits for the first, on the file `STATE.lock`.
        - A setting that is neither the default nor the state's is refused. A function in `encoders`
          must be given again with each batch.

        A model that is not linear in fixed features is fitted on half of each period's rows and of
        the reference's, 1000 a side at most. Its threshold is a 99% prediction limit from the same
        score on up to 12 reference periods, and subgroups show only in the findings. A method with
        both kinds of model, such as `auto`, alarms if either does.
    """
    path = None if state is None else Path(state).expanduser()
    if reference is not None and every is None and path and path.exists():
        raise ConfigError(
            f"the state {path} has its reference already, so give one batch at a time; to start "
            "again, remove it"
        )
    settings = Settings(
        recipe=Estimator.from_config(method),
        seed=whole_number("seed", seed),
        every=None if every is None and reference is None else checked_every(every),
        columns=None if columns is None else as_names(columns),
        ignore=as_names(() if ignore is None else ignore),
        options=RowOptions(groups, time, sample_weight, encoders),
    )
    choices = Choices.of(follow, accept, mute, reset)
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
