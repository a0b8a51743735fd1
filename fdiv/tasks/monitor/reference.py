"""The reference, cut into periods and cleared of what must not count as usual."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fdiv.contracts import IntArray, Sampling
from fdiv.support.errors import InputError
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import Note, Topic, counted, listed
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.outages import outages
from fdiv.tasks.monitor.periods import Periods
from fdiv.tasks.monitor.strays import Pace
from fdiv.tasks.monitor.volume import Volume

MIN_PERIODS = 4  # with fewer, their variation is too uncertain for any threshold to be passed
MAX_ROWS = 200_000  # of a reference, which a state holds; day effects outweigh sampling noise


class Reference(NamedTuple):
    rows: Log
    periods: IntArray
    volume: Volume | None
    notes: list[Note]


def _without_strays(whole: Log, shown: Callable[[float], str]) -> tuple[Log, list[Note]]:
    low, high = np.quantile(whole.times, [0.1, 0.9])
    is_stray = Pace(high - low or np.inf, len(whole) / 20).strays(whole.times)
    if not is_stray.any():
        return whole, []
    text = (
        f"left out of the reference: {counted(int(is_stray.sum()), 'row')} far from the others in "
        f"time, first at {shown(whole.calendar_times[is_stray][0])}"
    )
    return whole.take(np.flatnonzero(~is_stray)), [Note(text, Topic.DOUBT)]


def _usual_rows(periods: IntArray, every: int | str) -> IntArray:
    """Those of the periods that have at least half the usual size."""
    sizes = np.bincount(periods)
    usual = every if isinstance(every, int) else np.median(sizes[sizes > 0])
    is_kept = sizes >= max(usual / 2, MIN_ROWS)
    if (count := int(is_kept.sum())) < MIN_PERIODS:
        length = counted(every, "row") if isinstance(every, int) else repr(every)
        raise InputError(
            f"the reference has {counted(count, 'period')} of {length}, and needs at least "
            f"{MIN_PERIODS} to show how periods vary; give a longer reference, or shorter periods "
            f"with at least {MIN_ROWS} rows each"
        )
    return np.flatnonzero(is_kept[periods])


def _without_outages(
    own: Reference, names: Sequence[str], shown: Callable[[float], str], *, is_dated: bool
) -> Reference:
    found = outages(own.rows, own.periods, is_dated=is_dated)
    is_kept = ~np.any([np.zeros(len(own.rows), bool), *(each.rows for each in found)], axis=0)
    is_kept &= np.bincount(own.periods, is_kept)[own.periods] >= MIN_ROWS
    can_go = len(np.unique(own.periods[is_kept])) >= MIN_PERIODS - 1 and is_kept.mean() >= 0.5
    firsts = [int(each.rows.argmax()) for each in found]
    texts = []
    for first in sorted(set(firsts))[:5]:
        alike = [each for each, at in zip(found, firsts, strict=True) if at == first]
        count = np.any([each.rows for each in alike], axis=0).sum()
        outcome = "left out, so that such rows alarm" if can_go else "too many to leave out"
        texts.append(
            f"the reference's rows from {shown(own.rows.calendar_times[first])} are unlike the "
            f"others in {listed((names[each.column] for each in alike), 5)}; the {count} of them "
            f"are {outcome}"
        )
    own = own._replace(notes=[*own.notes, *(Note(text, Topic.DOUBT) for text in texts)])
    at = np.flatnonzero(is_kept | (not can_go))
    return own._replace(rows=own.rows.take(at), periods=own.periods[at])


def prepared(
    whole: Log, every: int | str, seed: int, shown: Callable[[float], str], *, is_dated: bool
) -> Reference:
    whole, notes = _without_strays(whole, shown) if is_dated else (whole, [])
    times, volume = whole.period_times, None
    periods, edges = Periods(every, times[0]).cut(times, 0, "reference")
    rows = _usual_rows(periods, every)
    if isinstance(every, str):
        volume, unusual = Volume.learn(whole, edges)
        if len(unusual):
            text = (
                f"the reference has far too few or too many rows in "
                f"{counted(len(unusual), 'period')}, first from {shown(unusual[0])}, which the "
                "usual number leaves out"
            )
            notes.append(Note(text))
    rows = rows[Sampling(len(rows)).subsample(MAX_ROWS, [seed, 15])]
    if len(rows) < len(whole):
        text = (
            f"{len(rows)} of the reference's {len(whole)} rows are used: none of a period under "
            f"half the usual size, and {MAX_ROWS} at most"
        )
        notes.append(Note(text))
    own = Reference(whole.take(rows), periods[rows], volume, notes)
    return _without_outages(own, list(whole.frame.columns), shown, is_dated=is_dated)
