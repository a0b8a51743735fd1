"""The segmenter that suits each group of channels.

- A season that leaves only noise is taken out, and the remainder is searched for steps.
- Recurring shapes are searched for changes between cycles.
- Any other channels are searched for steps, unless those steps themselves recur.
- Steps into and out of recurring episodes give way to changes of those, and of their background.

Cycles are tried in the place of steps if ten or more are found and most can be predicted from each
other, or if a loose season of 16 cycles or more has a step for each.

A season gives way to cycles if the shapes change, or if what it leaves repeats from cycle to cycle,
has a step every three cycles, or changes twice in dynamics or timing. It also gives way if the
cycles show a change that it does not.
"""

from typing import NamedTuple

import attrs
import numpy as np
from scipy.ndimage import maximum_filter1d

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.series import interpolated
from fdiv_builtin.segments.cycles import CycleSegmenter
from fdiv_builtin.segments.description import Segmenter, triples
from fdiv_builtin.segments.episodes import EpisodeSegmenter, mostly_at_rest, recurring_episodes
from fdiv_builtin.segments.kinds import DYNAMICS, FEW_CHANNELS, LEVEL, SPREAD, TIMING
from fdiv_builtin.segments.recurrence import MANY_CHANGES, recurring_changes, shaped_channels
from fdiv_builtin.segments.remainder import remainder_repeats, strongly_seasonal
from fdiv_builtin.segments.seasons import Season, find_season
from fdiv_builtin.segments.spectrum import CYCLES
from fdiv_builtin.segments.steps import StepSegmenter

_LEAST_ROWS = 96  # for cycles: two segments that hold the shortest subsequence four times
_MANY_CYCLES = 16  # with fewer, a loose rhythm is a run of episodes, like the turns of a dance


class ChannelGroup(NamedTuple):
    """Some `columns` of a series, their segmenter, and the changes found in them."""

    columns: IntArray
    segmenter: Segmenter
    found: IntArray
    recurs: bool = False
    periods: tuple[float, ...] = ()
    n_episodes: int = 0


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
    season, shaped = find_season(values, period), shaped_channels(values, _smoothest(values))
    columns = np.union1d(shaped, season.channels) if season else shaped
    first = _with_recurrence(series, values, other, columns, season, shaped, period)
    if first is None:
        return _without_recurrence(series, values, rng, every, season)
    rest = np.setdiff1d(every, first[0].columns)
    if np.isnan(series[:, rest]).all():
        return first
    return first + _without_recurrence(series, values, rng, rest, None)


def _smoothest(values: FloatArray) -> IntArray:
    """Shapes make a channel smooth, or at least unlike noise from one row to the next."""
    memory = np.abs((values[1:] * values[:-1]).mean(axis=0))
    return np.sort(np.argsort(-memory, kind="stable")[:FEW_CHANNELS])


def _without_recurrence(
    series: FloatArray,
    values: FloatArray,
    rng: np.random.Generator,
    columns: IntArray,
    loose: Season | None,
) -> list[ChannelGroup]:
    """Steps, unless they predict each other or come with each cycle of a `loose` season."""
    series, values = series[:, columns], values[:, columns]
    steps = StepSegmenter(series, rng)
    found = steps.search()
    if groups := _episodes(columns, steps, found, rng):
        return groups
    n = len(series)
    if loose and n >= _LEAST_ROWS and _MANY_CYCLES <= n / loose.cycle <= len(found):
        cycles = CycleSegmenter(series, values, rng, loose.channels[:FEW_CHANNELS], loose)
        return [ChannelGroup(columns, cycles, cycles.found, True, loose.periods)]
    if len(shaped := recurring_changes(values, _smoothest(values), steps.rows[found])):
        cycles = CycleSegmenter(series, values, rng, shaped, None)
        return [ChannelGroup(columns, cycles, cycles.found, True)]
    return [ChannelGroup(columns, steps, found)]


def _episodes(
    columns: IntArray, steps: StepSegmenter, found: IntArray, rng: np.random.Generator
) -> list[ChannelGroup]:
    """The background's changes, and the episodes' own. Empty unless episodes recur."""
    if (episodes := recurring_episodes(steps.filled, found)) is None:
        return []
    while True:
        background = steps.without(episodes.covered(len(steps.rows)))
        left = background.search()
        # Episodes that the others hid stand out once those are gone.
        found = np.union1d(found, steps.rows.searchsorted(background.rows[left]))
        more = recurring_episodes(steps.filled, found)
        if more is None or len(more.starts) <= len(episodes.starts):
            break
        episodes = more
    # What changes about as often as the episodes come is no background.
    if 2 * len(left) > len(episodes.starts):
        return []
    marks = EpisodeSegmenter(steps.filled, steps.rows, episodes, rng)
    periods = steps.season.periods if steps.season else ()
    return [
        ChannelGroup(columns, background, left),
        ChannelGroup(columns, marks, marks.found, bool(periods), periods, len(episodes.starts)),
    ]


def _with_recurrence(
    series: FloatArray,
    values: FloatArray,
    rng: np.random.Generator,
    columns: IntArray,
    season: Season | None,
    shaped: IntArray,
    known: float | None,
) -> list[ChannelGroup] | None:
    """None if nothing recurs, or only a season that is too loose to be of use."""
    if known and not len(columns):  # a period that was given may show in no channel
        columns = np.arange(series.shape[1])
    series, values, n = series[:, columns], values[:, columns], len(series)
    season = season and attrs.evolve(season, pattern=season.pattern[:, columns])
    shaped, periods = np.searchsorted(columns, shaped), season.periods if season else ()
    has_shapes = len(shaped) > 0
    if season and not has_shapes and (known or n >= _MANY_CYCLES * season.cycle):
        shaped = (season.channels if known else strongly_seasonal(values, season))[:FEW_CHANNELS]
    has_cycles = len(shaped) and n >= _LEAST_ROWS
    cycles = CycleSegmenter(series, values, rng, shaped, season) if has_cycles else None
    if season:
        # A few cycles of a known period cannot be compared with each other, only with the pattern.
        trusted = bool(known and (cycles is None or n < CYCLES * known))
        # No one pattern fits shapes that change, so the dearer search is spared.
        reshaped = has_shapes and cycles and len(cycles.shape_changes)
        if trusted or not (reshaped or remainder_repeats(values, ~np.isnan(series), season)):
            adjusted = StepSegmenter(series, rng, season)
            groups = _episodes(columns, adjusted, every := adjusted.search(), rng)
            fits = cycles is None or _are_quiet(groups)
            if groups and fits and not _follow_season(adjusted.rows[every], season):
                return groups
            found = _seasonal_changes(adjusted, every, season, trusted)
            if found is not None and not (cycles and cycles.finds_more(adjusted.rows[found])):
                return [ChannelGroup(columns, adjusted, found, True, periods)]
    if cycles is None:
        return None
    groups = [ChannelGroup(columns, cycles, cycles.found, True, periods)]
    # Shapes are blind to the size of an episode, and to how long it was waited for.
    if mostly_at_rest(values[:, shaped]):
        steps = StepSegmenter(series, rng, only=(LEVEL, SPREAD))
        episodic = _episodes(columns, steps, steps.search(), rng)
        return (episodic if _are_quiet(episodic) else episodic[1:]) + groups
    return groups


def _are_quiet(episodic: list[ChannelGroup]) -> bool:
    """Whether the background has no more than a step, or one odd episode.

    If it has more, the episodes may be only the peaks of cycles, whose rest is no run of steps.
    """
    return all(len(background.found) <= 2 for background in episodic[:1])


def _follow_season(changes: IntArray, season: Season) -> bool:
    """Whether they gather where the pattern is steep, as those do that come of its misfit."""
    slopes = maximum_filter1d(np.abs(np.gradient(season.pattern, axis=0)).sum(axis=1), 3)
    return bool(slopes[changes].mean() > slopes.mean() + 3 * slopes.std() / np.sqrt(len(changes)))


def _seasonal_changes(
    adjusted: StepSegmenter, found: IntArray, season: Season, trusted: bool
) -> IntArray | None:
    """The clear changes in the remainder. None if they show that the pattern does not fit."""
    n = len(adjusted.rows)
    # Changes that come every few cycles belong to the cycles.
    if not trusted and len(found) >= max(MANY_CHANGES, n / season.cycle / 3):
        return None
    described = [adjusted.describe(*around) for around in triples([0, *found.tolist(), n])]
    # A misfit passes for a change of dynamics or timing, though one such may well be real.
    if not trusted and sum(each.kind in (DYNAMICS.name, TIMING.name) for each in described) > 1:
        return None
    # The pattern is only estimated, and its errors make faint changes.
    return found[[k for k, each in enumerate(described) if each.strength > 8]]
