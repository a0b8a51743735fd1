"""How a batch joins a state's rows, whenever it comes and however often."""

from typing import NamedTuple

import attrs
import numpy as np

from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import counted
from fdiv.tasks.monitor.batches import overlap
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.state import State
from fdiv.tasks.monitor.strays import Pace


class Intake(NamedTuple):
    """The `state` has the new rows but the old scores. The rows from `first` on have changed."""

    state: State
    first: int
    batch: int


def stray_note(state: State) -> str:
    first, last = map(state.shown, state.strays.calendar_times[[0, -1]])
    return (
        f"{counted(len(state.strays), 'row')} with a date far from the stream's "
        f"({first if first == last else f'{first} to {last}'}) set aside, until the stream reaches "
        "it; give such a row again with its date corrected"
    )


def _in_time(state: State, batch: Log) -> tuple[Log, list[str]]:
    """Without the rows of closed periods, if they are few."""
    if not (state.closed and state.is_timed):
        return batch, []
    start = state.history[state.closed].start
    is_old = (batch.calendar_times < start - 1e-8) & (batch.times < state.pending.times[0])
    if not (count := int(is_old.sum())):
        return batch, []
    cause = (
        f"{counted(count, 'row')} from {state.shown(batch.calendar_times[0])} on, but the periods "
        f"before {state.shown(start)} are closed"
    )
    if count == len(batch) or count > max(MIN_ROWS, len(batch) / 10):
        raise InputError(f"the batch has {cause}; give only later rows, or start a new state")
    note = f"the batch has {cause}, so those are set aside"
    warn_of({note: FdivWarning})
    return batch.take(np.flatnonzero(~is_old)), [note]


def _pace(state: State) -> Pace:
    times, n_periods = state.reference.times, state.n_reference_periods
    length = np.median(
        [np.ptp(own.times) for own in state.reference.split(state.reference_periods).values()]
    )
    # The reference may itself pause, as at weekends, but its longest pauses may be outages.
    pause = np.sort(np.diff(times))[-3]
    return Pace(2 * (length + pause) or np.inf, len(times) / n_periods / 10, np.ptp(times))


def take_in(state: State, batch: Log) -> Intake | None:
    """None if the batch has been given before."""
    digest = batch.digest(is_timed=state.is_timed)
    # Without times, a few rows may well be the same again by chance.
    is_known = state.is_timed or len(batch) >= MIN_ROWS
    if digest in (state.digests if is_known else state.digests[-1:]):
        is_open = state.is_timed & (batch.times >= state.pending.times[0])
        known = np.append(state.pending.hashes(), state.strays.hashes())
        if count := int((is_open & ~np.isin(batch.hashes(), known)).sum()):
            text = (
                "the batch came before, so it changes nothing, though a later one replaced "
                f"{count} of its rows; to go back to them, give it together with the next batch"
            )
            warn_of({text: FdivWarning})
        return None
    number, old = len(state.digests) + 1, state.pending
    batch, notes = _in_time(state, attrs.evolve(batch, batches=np.full(len(batch), number)))
    held = Log.joined([old, state.strays]).ordered()
    paired = overlap(held, batch, state.reference, state.shown if state.is_timed else None)
    if len(paired.old):
        notes.append(f"the batch replaces {counted(len(paired.old), 'row')} that came before")
    if not state.is_timed:  # so a repeated row keeps its place, and the others are numbered on
        times = np.empty(len(batch))
        times[paired.new] = held.times[paired.old]
        added = np.delete(np.arange(len(batch)), paired.new)
        times[added] = batch.times[: len(added)]
        batch = attrs.evolve(batch, times=times)
    rows = Log.joined([held.take(np.delete(np.arange(len(held)), paired.old)), batch]).ordered()
    is_stray = np.zeros(len(rows), bool)
    if state.is_dated:
        is_stray = _pace(state).strays(rows.times, old.times if state.closed else None)
    pending, strays = (rows.take(np.flatnonzero(own)) for own in (~is_stray, is_stray))

    periods = state.periods
    if not state.closed:
        periods = attrs.evolve(periods, origin=float(pending.period_times[0]))
    before, after = (own.take(slice(min(len(old), len(pending)))) for own in (old, pending))
    differs = (before.hashes() != after.hashes()) | (before.times != after.times)
    first = int(np.append(differs | (before.weights != after.weights), True).argmax())
    has_new_strays = not np.isin(strays.times, state.strays.times).all()
    state = attrs.evolve(
        state,
        periods=periods,
        pending=pending,
        strays=strays,
        notes=notes,
        digests=[*state.digests, digest],
    )
    if has_new_strays or number in strays.batches:
        warn_of({stray_note(state): FdivWarning})
    # A row that is gone may have been the last of the period before.
    return Intake(state, first - (len(pending) - len(old) < len(batch) and first > 0), number)
