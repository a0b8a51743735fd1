"""Change points from end to end: segment, refine the positions, keep those asked for."""

import numpy as np

from fdiv.contracts import Change, Segmentation, SegmentationProblem
from fdiv_builtin.segments.refinement import Refiner
from fdiv_builtin.segments.routing import ChannelGroup, channel_groups
from fdiv_builtin.segments.selection import merge_groups, select_changes


def find_changes(problem: SegmentationProblem) -> Segmentation:
    series = problem.series
    # A stream of its own, so that dither cannot echo data that was generated from the same seed.
    groups = channel_groups(series, np.random.default_rng([problem.seed, 0xD17E]), problem.period)
    observed = np.flatnonzero(~np.isnan(series).all(axis=1))
    refiners = [Refiner(group, observed, series.shape[1], problem.fit_ratio) for group in groups]
    found = merge_groups([refiner.found() for refiner in refiners])
    kept = select_changes(found, refiners, len(observed), problem.min_length, problem.n_changes)
    changes = [
        Change(int(observed[position]), about.strength, about.kind, about.shares, divergence)
        for position, about, divergence in kept
    ]
    periods = max((group.periods for group in groups), key=len)
    return Segmentation(changes, len(found), periods, _notes(groups, periods))


def _notes(groups: list[ChannelGroup], periods: tuple[float, ...]) -> list[str]:
    notes = []
    if any(group.recurs for group in groups):
        lengths = " and ".join(f"{period:.5g}" for period in periods)
        what = f"repeats every {lengths} rows" if lengths else "is made of recurring shapes"
        notes.append(f"the series {what}, and what recurs is no change; period 0 turns this off")
    if n_episodes := sum(group.n_episodes for group in groups):
        notes.append(
            f"{n_episodes} brief episodes recur, and are no change until their rate, "
            "duration or size changes; period 0 reports each"
        )
    return notes
