"""Brief episodes that keep recurring, as bursts do, and changes in how they recur.

A series that leaves its usual state again and again, and soon returns, is one stationary process:
a background, and a marked point process of episodes. Their starts and ends are then no changes.
The background may change, and so may the episodes' rate, duration and size.

1. Dynamic programming sorts the segments between the steps into background and episodes, by each
   channel's level, spread and roughness.
2. The episodes count as recurring if they fill under a third of the time, and there are twelve; or
   six, if their intervals are clearly more even than chance. States that last about as long as each
   other are regimes, and each switch is a change.
3. The background is searched for steps without them. An episode that is unlike the others, or three
   times as large or long, stays in it, and is reported. Where the series also has cycles, the
   background counts only if it has at most two changes.
4. The episodes' intervals, durations and sizes are each searched for steps. A wait that is far too
   long, as when they cease, is a change of `rate` too.
"""

from typing import NamedTuple

import attrs
import numpy as np
from scipy.ndimage import median_filter
from scipy.special import chdtr
from scipy.stats import gamma, mannwhitneyu

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.segments import kinds
from fdiv_builtin.segments.description import MAX_MOVE, Description, RatioInput, triples
from fdiv_builtin.segments.spectrum import CYCLES
from fdiv_builtin.segments.steps import StepSegmenter

_MARKS = ("rate", "duration", "amplitude")


class Episodes(NamedTuple):
    """`departures` has shape (episodes, channels, moments): each one's less the background's."""

    starts: IntArray
    stops: IntArray
    departures: FloatArray

    def covered(self, n: int) -> IntArray:
        """Their rows, with a margin, since an episode may fade in and out."""
        margin = 1 + int(np.median(self.stops - self.starts)) // 4
        spans = zip(self.starts - margin, self.stops + margin, strict=True)
        return np.concatenate([np.arange(max(start, 0), min(stop, n)) for start, stop in spans])


def recurring_episodes(values: FloatArray, changes: IntArray) -> Episodes | None:
    """Those between the `changes` of `values`, which have no gaps. None unless they are usual."""
    if len(changes) < 2 * CYCLES - 1:
        return None
    edges = np.r_[0, changes, len(values)]
    moments = np.array([_moments(part) for part in np.split(values, changes)])
    background = _background(moments, edges)
    flanks = [
        (i, j)
        for i, j in zip([-1, *background], [*background, len(moments)], strict=True)
        if j > i + 1
    ]
    if len(flanks) < CYCLES:
        return None
    starts, stops = edges[np.array(flanks) + np.array([1, 0])].T
    departures = [
        _moments(values[start:stop]) - moments[[k for k in pair if 0 <= k < len(moments)]].mean(0)
        for start, stop, pair in zip(starts, stops, flanks, strict=True)
    ]
    kept = _have_peers(Episodes(starts, stops, np.array(departures)))
    found = Episodes(starts[kept], stops[kept], np.array(departures)[kept])
    inside = changes.searchsorted(found.stops, "right") - changes.searchsorted(found.starts)
    return found if 2 * inside.sum() > len(changes) and _are_usual(found) else None


def mostly_at_rest(values: FloatArray) -> bool:
    """Whether a few rows hold most of some channel's variance, as they do if it has episodes."""
    width = len(values) // (2 * CYCLES) + 1
    squares = (np.square(y - median_filter(y, width, mode="mirror")) for y in values.T)
    # The median is 0.45 of the mean for Gaussian noise, and all of it for a sine.
    return any(np.median(own) < 0.25 * own.mean() for own in squares)


def _moments(rows: FloatArray) -> FloatArray:
    """Each channel's level, spread and roughness. For white noise the last two are equal."""
    roughness = np.sqrt(np.square(np.diff(rows, axis=0)).sum(axis=0) / max(2 * len(rows) - 2, 1))
    return np.column_stack([rows.mean(axis=0), rows.std(axis=0), roughness])


def _background(moments: FloatArray, edges: IntArray) -> list[int]:
    """The segments that are no part of an episode, by dynamic programming.

    A step between two of them costs 1, or less if they are more alike than neighbours mostly are.
    Rows that are passed over cost 1 for each mean segment's length.
    """
    count, passed = len(moments), edges * len(moments) / edges[-1]
    vectors = moments.reshape(count, -1)
    usual = np.median(np.linalg.norm(np.diff(vectors, axis=0), axis=1)) + 1e-12
    # Twice the standard error of each segment's moments, squared.
    errors = 8 * np.median(np.square(moments[..., -1]).sum(axis=1)) / np.diff(edges)
    best, source = passed[:-1].copy(), np.full(count, -1)
    for k in range(1, count):
        before = np.arange(max(0, k - 50), k)  # no episode has more segments
        squares = np.square(vectors[before] - vectors[k]).sum(axis=1) - errors[before] - errors[k]
        steps = np.sqrt(np.clip(squares / usual**2, 0, 1))
        totals = best[before] + steps + passed[k] - passed[before + 1]
        if totals.min() < best[k]:
            best[k], source[k] = totals.min(), before[totals.argmin()]
    path = [int(np.argmin(best + count - passed[1:]))]
    while source[path[-1]] >= 0:
        path.append(int(source[path[-1]]))
    return path[::-1]


def _have_peers(episodes: Episodes) -> IntArray:
    """Those that two others resemble, with a third of their size and duration, or more."""
    vectors = episodes.departures.reshape(len(episodes.starts), -1)
    durations = episodes.stops - episodes.starts
    sizes = np.linalg.norm(vectors, axis=1)
    others = slice(None, None, len(sizes) // 1000 + 1)  # which bounds the memory
    is_peer = vectors @ vectors[others].T > 0.5 * np.outer(sizes, sizes[others])
    is_peer &= (3 * sizes[others] > sizes[:, None]) & (3 * durations[others] > durations[:, None])
    return np.flatnonzero(is_peer.sum(axis=1) > 2)


def _are_usual(episodes: Episodes) -> bool:
    """Whether they are brief, and as many as a season's cycles; twice that if they come at random.

    States that last about as long as each other are regimes, and neither is the background.
    """
    starts, stops, _ = episodes
    if len(starts) < CYCLES or 3 * (stops - starts)[:-1].sum() > starts[-1] - starts[0]:
        return False
    # Bartlett's test of exponential intervals, against more even ones.
    intervals, n = np.diff(starts), len(starts) - 1
    statistic = 2 * n * (np.log(intervals.mean()) - np.log(intervals).mean())
    is_even = chdtr(n - 1, max(statistic, 0) / (1 + (n + 1) / (6 * n))) < 0.01
    return bool(is_even or len(starts) >= 2 * CYCLES)


class EpisodeSegmenter:
    """Changes in the `episodes` of `values`, which are those `rows` of a series."""

    def __init__(
        self, values: FloatArray, rows: IntArray, episodes: Episodes, rng: np.random.Generator
    ) -> None:
        self.rows, self.least, self._values, self._episodes = rows, 1, values, episodes
        starts, stops, departures = episodes
        self._interval = float(np.median(np.diff(starts)))
        squares = np.square(departures).sum(axis=2)
        self._shares = squares.sum(axis=0) / squares.sum()
        pauses = _pauses(episodes, len(values))
        self._found = {
            int(row): Description("rate", strength, self._shares, self._interval / 2)
            for k, strength in pauses.items()
            for row in (np.r_[0, stops][k], np.r_[starts, len(values)][k])
            if 0 < row < len(values)
        }
        intervals = np.append(np.diff(starts) / self._interval, np.nan)
        intervals[[k - 1 for k in pauses]] = np.nan
        # The cube root of a gamma variable is nearly normal (Wilson and Hilferty).
        marks = 3 * np.cbrt(intervals), np.log(stops - starts), np.log(squares.sum(axis=1)) / 2
        for kind, mark in zip(_MARKS, marks, strict=True):
            # A move of a few percent is no change, however even the episodes are.
            self._add_steps(kind, mark + 0.05 * rng.standard_normal(len(mark)), rng)
        self.found = np.array(sorted(self._found), dtype=np.intp)

    def _add_steps(self, kind: str, mark: FloatArray, rng: np.random.Generator) -> None:
        # Among few episodes, a memory could not be told from a step.
        level = attrs.evolve(kinds.LEVEL, order=2 * (len(mark) >= kinds.ROWS_FOR_VARIANCE))
        steps = StepSegmenter(mark[:, None], rng, only=(level,))
        for start, split, stop in triples([0, *steps.search().tolist(), len(steps.rows)]):
            # Steady episodes reach 8 in about one series in a hundred.
            if (strength := _step_strength(steps.filled[start:stop, 0], split - start)) < 8:
                continue
            row = int(self._episodes.starts[steps.rows[split]])
            edges = self._episodes.starts[[start, split, stop - 1]]
            interval = np.max(np.diff(edges) / [split - start, stop - 1 - split])
            uncertainty = interval * max(steps.describe(start, split, stop).uncertainty, 0.5)
            # One change may show in several marks, and the clearest stands for it.
            near = [
                at
                for at, other in self._found.items()
                if other.kind != kind and abs(at - row) <= MAX_MOVE * uncertainty
            ]
            if all(self._found[at].strength < strength for at in near):
                self._found = {at: other for at, other in self._found.items() if at not in near}
                self._found[row] = Description(kind, strength, self._shares, uncertainty)

    def describe(self, start: int, split: int, stop: int) -> Description:
        return self._found[split]

    def best_split(self, start: int, stop: int, least: int) -> int | None:
        """Further cuts are left to the background."""
        return None

    def ratio_input(self, start: int, stop: int, description: Description) -> RatioInput:
        # A row says nothing of the episodes around it, so the ratio has no say in the position.
        return RatioInput(self._values[start:stop, description.channels, None], 1, 0.0)


def _step_strength(y: FloatArray, split: int) -> float:
    """The log likelihood ratio; or 0 if a steady drift fits as well, or the ranks show no step."""
    rows = np.arange(len(y))
    step, line = (np.corrcoef(x, y)[0, 1] ** 2 for x in (rows >= split, rows))
    is_step = step > line and mannwhitneyu(y[:split], y[split:]).pvalue < 0.005
    return float(-len(y) / 2 * np.log1p(-step)) if is_step else 0.0


def _pauses(episodes: Episodes, n: int) -> dict[int, float]:
    """The waits that are too long for a gamma distribution of the others, and -log p of each.

    Wait k ends at episode k, and the last at row `n`.
    """
    waits = np.r_[episodes.starts, n] - np.r_[0, episodes.stops]
    # The first and the last are cut short, so they do not enter the fit.
    own = np.r_[0, waits[1:-1], 0].astype(float)
    count = len(waits) - 2 - (own > 0)
    mean = (own.sum() - own) / count
    variance = (own @ own - own**2) / count - mean**2
    # However even they are, an episode or two may be too faint to be found.
    scale = np.maximum(variance / mean, mean / 4)
    surprise = np.minimum(-gamma.logsf(waits, mean / scale, scale=scale), waits / scale)
    return {
        int(k): float(surprise[k]) for k in np.flatnonzero(surprise > np.log(len(waits) / 1e-3))
    }
