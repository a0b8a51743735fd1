"""Change points, by the reading that suits the series.

- A season in plain noise is taken out, and what is left is read as steps.
- A series of recurring shapes is read as cycles.
- Any other is read as steps, unless those turn out to recur.
"""

from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.tasks.changes.account import SeriesReading, triples
from fdiv_builtin.tasks.changes.analogues import Shapes, find_shapes, recurring
from fdiv_builtin.tasks.changes.channels import interpolated
from fdiv_builtin.tasks.changes.costs import DYNAMICS
from fdiv_builtin.tasks.changes.cycles import Cycles
from fdiv_builtin.tasks.changes.likelihood import FEW_CHANNELS
from fdiv_builtin.tasks.changes.plainness import dominated, is_plain
from fdiv_builtin.tasks.changes.seasons import Season, find_season
from fdiv_builtin.tasks.changes.settling import Contrast, settled
from fdiv_builtin.tasks.changes.spectrum import CYCLES
from fdiv_builtin.tasks.changes.steps import Steps

_BLUR = 0.003  # of a deviation, so that rounding cannot decide which of equal shapes is nearest
_SEASON_FLOOR = 0.02  # of a pattern's deviation: it is not taken to be known better
_CYCLES_PER_CHANGE = 3  # with fewer, the season has not explained the series
_MISFITS = 2  # changes of dynamics; one may well be the noise's own


class Changes(NamedTuple):
    """One entry for each change. `width` is that of the shapes, or 0 if none were looked for."""

    positions: IntArray
    kinds: list[str]
    strengths: FloatArray
    divergences: FloatArray
    shares: FloatArray
    periods: tuple[float, ...]
    width: int


def find_changes(
    series: FloatArray,
    contrast: Contrast,
    seed: int,
    least: int,
    period: float | None,
    count: int | None,
) -> Changes:
    """`series` is (rows, channels), standardised, with NaN in its gaps.

    Segments have `least` rows or more. A `period` is known, or 0 if nothing is to count as
    recurring. `count` is the number of changes, if it is known.
    """
    # A stream of its own, so that dither cannot echo data that was generated from the same seed.
    rng = np.random.default_rng([seed, 0xD17E])
    reading, found, season = _read(series, rng, period)
    observed = np.flatnonzero(~np.isnan(series).all(axis=1))
    changes = settled(reading, found.tolist(), contrast, observed, least, count)
    rows = reading.rows[[change.position for change in changes]]
    return Changes(
        observed[np.searchsorted(observed, rows)],
        [change.account.kind for change in changes],
        np.array([change.account.strength for change in changes]),
        np.array([change.divergence for change in changes]),
        np.reshape([change.account.shares for change in changes], (-1, series.shape[1])),
        season.periods if season else (),
        reading.width if isinstance(reading, Cycles) else 0,
    )


def _read(
    series: FloatArray, rng: np.random.Generator, period: float | None
) -> tuple[SeriesReading, IntArray, Season | None]:
    steps = Steps(series, rng)
    if period == 0:
        return steps, steps.search(), None
    # A stream apart, so that looking for recurrence does not alter a series that has none.
    (other,) = rng.spawn(1)
    values = interpolated(series) + _BLUR * other.standard_normal(series.shape)
    season = find_season(values, period)
    # Shapes make a channel smooth, or at least unlike noise from one row to the next.
    memory = np.abs((values[1:] * values[:-1]).mean(axis=0))
    likely = np.sort(np.argsort(-memory, kind="stable")[:FEW_CHANNELS])
    shapes = find_shapes(values, likely)
    if not shapes and season and len(seasonal := dominated(values, season, period is not None)):
        shapes = Shapes(0, seasonal[:FEW_CHANNELS])
    cycles = Cycles(series, values, other, shapes, season) if shapes else None
    # A few cycles of a known period cannot be compared with each other, only with their pattern.
    few = period and len(series) < CYCLES * period
    if season and (few or is_plain(values, ~np.isnan(series), season)):
        floor = _SEASON_FLOOR * season.pattern.std(axis=0) * other.standard_normal(series.shape)
        adjusted = Steps(series + floor, rng, season)
        found = adjusted.search()
        if _explains(adjusted, found, season) and not (
            cycles and cycles.sees_more(adjusted.rows[found])
        ):
            return adjusted, found, season
    if cycles is None:
        found = steps.search()
        if not (shapes := recurring(values, likely, steps.rows[found])):
            return steps, found, None
        cycles = Cycles(series, values, other, shapes, season)
    return cycles, cycles.found, season


def _explains(adjusted: Steps, found: IntArray, season: Season) -> bool:
    """Whether the changes are few, and no misfit of the pattern that passes for dynamics."""
    n = len(adjusted.rows)
    if len(found) > 1 + n / season.cycle / _CYCLES_PER_CHANGE:
        return False
    each = [adjusted.account(*around).kind for around in triples([0, *found.tolist(), n])]
    return each.count(DYNAMICS.name) < _MISFITS
