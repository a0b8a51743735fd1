"""What the owner tells a monitor as it runs: `follow`, `accept` and `mute`. A state keeps them."""

from collections.abc import Iterator, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
import pandas as pd

from fdiv.reading.dates import days
from fdiv.reading.names import match
from fdiv.support.errors import ConfigError
from fdiv.support.wording import brief, listing
from fdiv.tables.alignment import as_names
from fdiv.tasks.monitor.state import State
from fdiv.tasks.monitor.volume import VOLUME

Names: TypeAlias = Sequence[str] | None


class Choices(NamedTuple):
    follow: bool
    accept: list[Any]
    mute: list[str]
    reset: list[str]

    @classmethod
    def of(cls, follow: object, accept: Any, mute: Names, reset: Names) -> "Choices":
        if not isinstance(follow, bool | np.bool_):
            raise ConfigError(f"follow must be True or False, not {brief(follow)}")
        given = accept if isinstance(accept, list | tuple | Set | Iterator) else [accept]
        periods = [each for own in given if own is not None for each in np.ravel(own)]
        mute, reset = (as_names(() if own is None else own) for own in (mute, reset))
        if unknown := [name for name in reset if name not in cls._fields[:3]]:
            raise ConfigError(f"reset takes 'follow', 'accept' or 'mute', not {brief(unknown[0])}")
        return cls(bool(follow), periods, mute, reset)


def _muted(state: State, names: list[str]) -> list[str]:
    valid = list(dict.fromkeys([*state.encoding.columns, VOLUME]))
    found = []
    for name in names:
        if (at := match([name], valid)[0]) is None:
            raise ConfigError(
                f"mute names {name!r}, which is not monitored; {listing(name, valid)}"
            )
        found.append(valid[at])
    return list(dict.fromkeys(found))


def _period(state: State, given: Any, starts: Sequence[float], end: float) -> int:
    """A date names the period that holds it, and a day the one that starts in it, if any does."""
    text = str(given)
    is_number = text.lstrip("-").replace(".", "", 1).isdecimal()
    if is_number and isinstance(state.periods.every, int):
        # The summary names such a period by its start, and the result by its number.
        if not state.is_dated and isinstance(given, str) and float(text) in starts:
            return starts.index(float(text))
        if float(text) in range(len(starts)):
            return int(float(text))
        if not state.is_dated and float(text) in starts:
            return starts.index(float(text))
    elif state.is_dated and not is_number:
        date = pd.to_datetime(pd.Series([text]), format="ISO8601", errors="coerce")
        time = days(date.dt.tz_localize(None))[0]
        # A label is the start, cut to the day or to the minute.
        slack = 1.0 if len(text) <= 10 else 1 / 1440
        at = int(np.searchsorted(starts, time - 1e-8))
        if at < len(starts) and starts[at] < time + slack - 1e-8:
            return at
        if at and time < end:
            return at - 1
    first, last = state.shown(starts[0]), state.shown(starts[-1])
    raise ConfigError(
        f"accept names {text!r}, which is no period of the stream; they start from {first} to "
        f"{last}"
    )


def with_settings(state: State, choices: Choices) -> tuple[State, int]:
    """With `reset`, `follow` and `mute`, and the first period whose score they change."""
    follow = None if "follow" in choices.reset and not choices.follow else state.follow
    kept = [] if "accept" in choices.reset else state.accepted
    muted = _muted(state, [*state.muted * ("mute" not in choices.reset), *choices.mute])
    is_same = (follow, kept, muted) == (state.follow, state.accepted, state.muted)
    first = len(state.history) if is_same else state.closed
    if choices.follow and follow is None:
        follow = max(len(state.history) - 1, 0)
        first = min(first, follow)
    gaps = state.gaps if muted == state.muted else {}
    return attrs.evolve(state, follow=follow, accepted=kept, muted=muted, gaps=gaps), first


def accepted(state: State, choices: Choices, starts: Sequence[float], end: float) -> list[int]:
    """The periods that are newly accepted, of those with these `starts`, up to the `end`."""
    given = {_period(state, own, starts, end) for own in choices.accept}
    return sorted(given - state.accepted_periods(list(starts)))
