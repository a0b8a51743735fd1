"""The segmenter that suits each group of channels.

- A season that leaves only noise is taken out, and the remainder is searched for steps.
- Recurring shapes are searched for changes between cycles.
- Any other channels are searched for steps, unless those steps themselves recur.
"""

from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.changes.channels import interpolated
from fdiv.tasks.changes.cycles import LEAST_ROWS, CycleSegmenter
from fdiv.tasks.changes.description import Segmenter, triples
from fdiv.tasks.changes.kinds import DYNAMICS, FEW_CHANNELS, LEVEL, TIMING
from fdiv.tasks.changes.recurrence import MANY_CHANGES, Shapes, find_shapes, recurring_changes
from fdiv.tasks.changes.remainder import remainder_is_noise, strongly_seasonal
from fdiv.tasks.changes.seasons import MANY_CYCLES, PATTERN_FLOOR, Season, find_season
from fdiv.tasks.changes.spectrum import CYCLES
from fdiv.tasks.changes.steps import StepSegmenter


class ChannelGroup(NamedTuple):
    """Some `columns` of a series, their segmenter, and the changes found in them.

    `cycle` is the length of what recurs in them, or 0.
    """

    columns: IntArray
    segmenter: Segmenter
    found: IntArray
    cycle: int = 0
    periods: tuple[float, ...] = ()


def channel_groups(
    series: FloatArray, rng: np.random.Generator, period: float | None
) -> list[ChannelGroup]:
    """The channels in which something recurs, and the others, so that neither hides the other."""
    every = np.arange(series.shape[1])
    if period == 0:
        return [ChannelGroup(every, steps := StepSegmenter(series, rng), steps.search())]
    # A stream apart, so that looking for recurrence does not alter a series that has none.
    (other,) = rng.spawn(1)
    # A little noise, so that rounding cannot decide which of equal shapes is nearest.
    values = interpolated(series) + 0.003 * other.standard_normal(series.shape)
    season, shapes = find_season(values, period), find_shapes(values, _smoothest(values))
    recurs = np.zeros(len(every), bool) | (season is not None and season.pattern.any(axis=0))
    if shapes:
        # Of many channels only some are tried, and if all of those have shapes, so may the rest.
        recurs[every if len(shapes.channels) == FEW_CHANNELS else shapes.channels] = True

    def cyclic(columns: IntArray, shapes: Shapes | None) -> ChannelGroup | None:
        own = season and attrs.evolve(season, pattern=season.pattern[:, columns])
        shaped = shapes and shapes._replace(channels=np.searchsorted(columns, shapes.channels))
        found = _with_recurrence(series[:, columns], values[:, columns], other, own, shaped, period)
        return found and found._replace(columns=columns)

    first = cyclic(every[recurs] if recurs.any() else every, shapes) if season or shapes else None
    if first is None:
        whole = _without_season(series, values, rng, every)
        if season and _steps_every_cycle(whole.found, len(series) / season.cycle):
            return [cyclic(every, Shapes(0, every[recurs][:FEW_CHANNELS])) or whole]
        return [whole]
    rest = np.setdiff1d(every, first.columns)
    if np.isnan(series[:, rest]).all():
        return [first]
    second = _without_season(series, values, rng, rest)
    # Channels whose shapes were too faint to show are cut up at the pace of the others' cycles.
    if isinstance(first.segmenter, CycleSegmenter) and _floods(
        second.found, len(series), first.cycle
    ):
        return [cyclic(every, shapes) or first]
    return [first, second]


def _smoothest(values: FloatArray) -> IntArray:
    """Shapes make a channel smooth, or at least unlike noise from one row to the next."""
    memory = np.abs((values[1:] * values[:-1]).mean(axis=0))
    return np.sort(np.argsort(-memory, kind="stable")[:FEW_CHANNELS])


def _floods(found: IntArray, n: int, cycle: int) -> bool:
    return len(found) >= max(MANY_CHANGES, n / cycle / 3)


def _steps_every_cycle(found: IntArray, n_cycles: float) -> bool:
    """Stricter than a flood, since a season too loose to take out is weak evidence of cycles."""
    return MANY_CYCLES <= n_cycles <= len(found)


def _without_season(
    series: FloatArray, values: FloatArray, rng: np.random.Generator, columns: IntArray
) -> ChannelGroup:
    series, values = series[:, columns], values[:, columns]
    steps = StepSegmenter(series, rng)
    found = steps.search()
    if not (shapes := recurring_changes(values, _smoothest(values), steps.rows[found])):
        return ChannelGroup(columns, steps, found)
    cycles = CycleSegmenter(series, values, rng, shapes, None)
    return ChannelGroup(columns, cycles, cycles.found, cycles.width)


def _with_recurrence(
    series: FloatArray,
    values: FloatArray,
    rng: np.random.Generator,
    season: Season | None,
    shapes: Shapes | None,
    known: float | None,
) -> ChannelGroup | None:
    """Of channels that have a season or shapes. None if the season is too loose to be of use."""
    every, periods = np.arange(series.shape[1]), season.periods if season else ()
    has_shapes, cycles = shapes is not None, None
    if not shapes and season and len(seasonal := strongly_seasonal(values, season, bool(known))):
        # Without a shape of its own, a cycle differs from another only as a whole.
        shapes = Shapes(season.cycle * 2 // 3, seasonal[:FEW_CHANNELS])
    if shapes and len(series) >= LEAST_ROWS:
        cycles = CycleSegmenter(series, values, rng, shapes, season)
    if season:
        # A few cycles of a known period cannot be compared with each other, only with the pattern.
        trusted = bool(known and (cycles is None or len(series) < CYCLES * known))
        plain = trusted or remainder_is_noise(values, ~np.isnan(series), season)
        if plain or not has_shapes:
            floor = PATTERN_FLOOR * season.pattern.std(axis=0) * rng.standard_normal(series.shape)
            adjusted = StepSegmenter(series + floor, rng, season)
            found = _explained(adjusted, season, plain, trusted)
            if found is not None and not (
                cycles and cycles.changes_apart_from(adjusted.rows[found])
            ):
                return ChannelGroup(every, adjusted, found, season.cycle, periods)
    return ChannelGroup(every, cycles, cycles.found, cycles.width, periods) if cycles else None


def _explained(
    adjusted: StepSegmenter, season: Season, plain: bool, trusted: bool
) -> IntArray | None:
    """The clear changes, if they are few and no misfit of the pattern that passes for dynamics.

    If the noise did not look `plain`, they must be the reason: jumps, and nothing else.
    """
    n, found = len(adjusted.rows), adjusted.search()
    if not trusted and _floods(found, n, season.cycle):
        return None
    descriptions = [adjusted.describe(*around) for around in triples([0, *found.tolist(), n])]
    clear = [k for k, description in enumerate(descriptions) if description.strength > 8.0]
    each = [description.kind for description in descriptions]
    explains = (
        each.count(DYNAMICS.name) + each.count(TIMING.name) < 2
        if plain
        else set(each) == {LEVEL.name}
    )
    return found[clear] if explains or trusted else None
