"""Change points from end to end: segment, refine the positions, keep those asked for."""

from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.changes.refinement import FitRatio, Refiner
from fdiv.tasks.changes.routing import channel_groups
from fdiv.tasks.changes.selection import merge_groups, select_changes


class Changes(NamedTuple):
    """One entry for each change. `n_found` counts them before any was left out or added."""

    positions: IntArray
    kinds: list[str]
    strengths: FloatArray
    divergences: FloatArray
    shares: FloatArray
    n_found: int
    periods: tuple[float, ...]
    recurs: bool
    n_episodes: int


def find_changes(
    series: FloatArray,
    fit_ratio: FitRatio,
    seed: int,
    least: int,
    period: float | None,
    count: int | None,
) -> Changes:
    """`series` is (rows, channels), standardised, with NaN in its gaps.

    Segments have `least` rows with values, or more. A `period` is known, or 0 if nothing is to
    count as recurring. `count` is the number of changes, if it is known.
    """
    # A stream of its own, so that dither cannot echo data that was generated from the same seed.
    groups = channel_groups(series, np.random.default_rng([seed, 0xD17E]), period)
    observed = np.flatnonzero(~np.isnan(series).all(axis=1))
    refiners = [Refiner(group, observed, series.shape[1], fit_ratio) for group in groups]
    found = merge_groups([refiner.found() for refiner in refiners])
    changes = select_changes(found, refiners, len(observed), least, count)
    return Changes(
        observed[[change.position for change in changes]],
        [change.description.kind for change in changes],
        np.array([change.description.strength for change in changes]),
        np.array([change.divergence for change in changes]),
        np.reshape([change.description.shares for change in changes], (-1, series.shape[1])),
        len(found),
        max((group.periods for group in groups), key=len),
        any(group.recurs for group in groups),
        sum(group.n_episodes for group in groups),
    )
