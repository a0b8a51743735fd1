"""Change points from end to end: read the series, place the changes, keep those asked for."""

from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.changes.placing import Contrast, Placer
from fdiv.tasks.changes.readings import strands
from fdiv.tasks.changes.settling import merged, settled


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


def find_changes(
    series: FloatArray,
    contrast: Contrast,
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
    read = strands(series, np.random.default_rng([seed, 0xD17E]), period)
    observed = np.flatnonzero(~np.isnan(series).all(axis=1))
    placers = [Placer(strand, observed, series.shape[1], contrast) for strand in read]
    found = merged([placer.found() for placer in placers])
    changes = settled(found, placers, len(observed), least, count)
    return Changes(
        observed[[change.position for change in changes]],
        [change.account.kind for change in changes],
        np.array([change.account.strength for change in changes]),
        np.array([change.divergence for change in changes]),
        np.reshape([change.account.shares for change in changes], (-1, series.shape[1])),
        len(found),
        read[0].periods,
        any(strand.cycle for strand in read),
    )
