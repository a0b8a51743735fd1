"""The reading that suits each group of channels.

- A season in plain noise is taken out, and what is left is read as steps.
- Recurring shapes are read as cycles.
- Any other channels are read as steps, unless those recur, or come with each cycle of a loose
  season.
"""

from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.changes.account import SeriesReading, triples
from fdiv.tasks.changes.analogues import MANY_CHANGES, Shapes, find_shapes, recurring
from fdiv.tasks.changes.channels import interpolated
from fdiv.tasks.changes.cycles import LEAST_ROWS, Cycles
from fdiv.tasks.changes.kinds import DYNAMICS, FEW_CHANNELS, LEVEL, TIMING
from fdiv.tasks.changes.plainness import dominated, is_plain
from fdiv.tasks.changes.seasons import MANY_CYCLES, PATTERN_FLOOR, Season, find_season
from fdiv.tasks.changes.spectrum import CYCLES
from fdiv.tasks.changes.steps import Steps

_BLUR = 0.003  # of a deviation, so that rounding cannot decide which of equal shapes is nearest
_CYCLES_PER_CHANGE = 3  # many changes that come more often belong to the cycles
_CLEAR = 8.0  # in log likelihood; a pattern is only estimated, and its errors make fainter changes
_MISFITS = 2  # changes of dynamics or timing; one may well be real


class Strand(NamedTuple):
    """Some `columns` of a series, how they are read, and the changes found in them.

    `cycle` is the length of what recurs in them, or 0.
    """

    columns: IntArray
    reading: SeriesReading
    found: IntArray
    cycle: int = 0
    periods: tuple[float, ...] = ()


def strands(series: FloatArray, rng: np.random.Generator, period: float | None) -> list[Strand]:
    """The channels in which something recurs, and the others, so that neither hides the other."""
    every = np.arange(series.shape[1])
    if period == 0:
        return [Strand(every, steps := Steps(series, rng), steps.search())]
    # A stream apart, so that looking for recurrence does not alter a series that has none.
    (other,) = rng.spawn(1)
    values = interpolated(series) + _BLUR * other.standard_normal(series.shape)
    season, shapes = find_season(values, period), find_shapes(values, _smoothest(values))
    recurs = np.zeros(len(every), bool) | (season is not None and season.pattern.any(axis=0))
    if shapes:
        # Of many channels only some are tried, and if all of those have shapes, so may the rest.
        recurs[every if len(shapes.channels) == FEW_CHANNELS else shapes.channels] = True

    def cyclic(columns: IntArray, shapes: Shapes | None) -> Strand | None:
        own = season and attrs.evolve(season, pattern=season.pattern[:, columns])
        shaped = shapes and shapes._replace(channels=np.searchsorted(columns, shapes.channels))
        found = _recurring(series[:, columns], values[:, columns], other, own, shaped, period)
        return found and found._replace(columns=columns)

    first = cyclic(every[recurs] if recurs.any() else every, shapes) if season or shapes else None
    if first is None:
        whole = _plain(series, values, rng, every)
        if season and _steps_every_cycle(whole.found, len(series) / season.cycle):
            return [cyclic(every, Shapes(0, every[recurs][:FEW_CHANNELS])) or whole]
        return [whole]
    rest = np.setdiff1d(every, first.columns)
    if np.isnan(series[:, rest]).all():
        return [first]
    second = _plain(series, values, rng, rest)
    # Channels whose shapes were too faint to show are cut up at the pace of the others' cycles.
    if isinstance(first.reading, Cycles) and _floods(second.found, len(series), first.cycle):
        return [cyclic(every, shapes) or first]
    return [first, second]


def _smoothest(values: FloatArray) -> IntArray:
    """Shapes make a channel smooth, or at least unlike noise from one row to the next."""
    memory = np.abs((values[1:] * values[:-1]).mean(axis=0))
    return np.sort(np.argsort(-memory, kind="stable")[:FEW_CHANNELS])


def _floods(found: IntArray, n: int, cycle: int) -> bool:
    return len(found) >= max(MANY_CHANGES, n / cycle / _CYCLES_PER_CHANGE)


def _steps_every_cycle(found: IntArray, n_cycles: float) -> bool:
    """Stricter than a flood, since a season too loose to take out is weak evidence of cycles."""
    return MANY_CYCLES <= n_cycles <= len(found)


def _plain(
    series: FloatArray, values: FloatArray, rng: np.random.Generator, columns: IntArray
) -> Strand:
    series, values = series[:, columns], values[:, columns]
    steps = Steps(series, rng)
    found = steps.search()
    if not (shapes := recurring(values, _smoothest(values), steps.rows[found])):
        return Strand(columns, steps, found)
    cycles = Cycles(series, values, rng, shapes, None)
    return Strand(columns, cycles, cycles.found, cycles.width)


def _recurring(
    series: FloatArray,
    values: FloatArray,
    rng: np.random.Generator,
    season: Season | None,
    shapes: Shapes | None,
    known: float | None,
) -> Strand | None:
    """Of channels that have a season or shapes. None if the season is too loose to be of use."""
    every, periods = np.arange(series.shape[1]), season.periods if season else ()
    has_shapes, cycles = shapes is not None, None
    if not shapes and season and len(seasonal := dominated(values, season, bool(known))):
        # Without a shape of its own, a cycle differs from another only as a whole.
        shapes = Shapes(season.cycle * 2 // 3, seasonal[:FEW_CHANNELS])
    if shapes and len(series) >= LEAST_ROWS:
        cycles = Cycles(series, values, rng, shapes, season)
    if season:
        # A few cycles of a known period cannot be compared with each other, only with the pattern.
        trusted = bool(known and (cycles is None or len(series) < CYCLES * known))
        plain = trusted or is_plain(values, ~np.isnan(series), season)
        if plain or not has_shapes:
            floor = PATTERN_FLOOR * season.pattern.std(axis=0) * rng.standard_normal(series.shape)
            adjusted = Steps(series + floor, rng, season)
            found = _explained(adjusted, season, plain, trusted)
            if found is not None and not (cycles and cycles.sees_more(adjusted.rows[found])):
                return Strand(every, adjusted, found, season.cycle, periods)
    return Strand(every, cycles, cycles.found, cycles.width, periods) if cycles else None


def _explained(adjusted: Steps, season: Season, plain: bool, trusted: bool) -> IntArray | None:
    """The clear changes, if they are few and no misfit of the pattern that passes for dynamics.

    If the noise did not look `plain`, they must be the reason: jumps, and nothing else.
    """
    n, found = len(adjusted.rows), adjusted.search()
    if not trusted and _floods(found, n, season.cycle):
        return None
    accounts = [adjusted.account(*around) for around in triples([0, *found.tolist(), n])]
    clear = [k for k, account in enumerate(accounts) if account.strength > _CLEAR]
    each = [account.kind for account in accounts]
    explains = (
        each.count(DYNAMICS.name) + each.count(TIMING.name) < _MISFITS
        if plain
        else set(each) == {LEVEL.name}
    )
    return found[clear] if explains or trusted else None
