"""Make a series fit for Gaussian likelihoods, without moving its steps or bending its trends.

Counts are spread over their resolution, so that a run of equal values is not infinitely likely.
Spikes are pulled in toward a running median. And a smooth series, in which every wiggle would be
significant, is given a floor of noise.
"""

import functools

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.special import ndtri

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.ranks import normal_scores
from fdiv.numerics.scales import standardised

_MAX_PARENTS = 3  # each adds terms to every segment's regression
MIN_OBSERVED = 8  # a channel with fewer values cannot show a level on each side


@attrs.frozen(eq=False)
class Channels:
    """Standardised channels, shape (rows, channels), with gaps filled by the last value.

    `observed` marks the cells that count. A channel's `smoothness` is 0 for white noise and near 1
    for a trend. It is modelled given its `parents`: earlier channels, shape (channels, slots), with
    -1 in a spare slot. `season` is the pattern that has been taken out of the values, if any,
    and `columns` says where each channel stood in the series. `weights` even out
    noise that follows the season.
    """

    values: FloatArray
    observed: NDArray[np.bool_]
    smoothness: FloatArray
    parents: IntArray
    season: FloatArray | None = None
    columns: IntArray | None = None
    weights: FloatArray | None = None

    @classmethod
    def plain(cls, values: FloatArray, seen: NDArray[np.bool_]) -> "Channels":
        """Rough channels without parents, which share the rows that are `seen`."""
        count = values.shape[1]
        observed = np.repeat(seen[:, None], count, axis=1)
        return cls(values, observed, np.zeros(count), np.zeros((count, 0), np.intp))

    @functools.cached_property
    def floor(self) -> FloatArray:
        """Each channel's least noise variance. A wholly smooth one is known to 3% of its spread."""
        return (0.03 * self.smoothness**2) ** 2 + 1e-4**2

    def backward(self) -> "Channels":
        return self.rows(slice(None, None, -1))

    def apart(self, kept: IntArray) -> "Channels":
        """These channels, each without its parents."""
        season = None if self.season is None else self.season[:, kept]
        parts = self.values[:, kept], self.observed[:, kept], self.smoothness[kept]
        weights = None if self.weights is None else self.weights[:, kept]
        return Channels(*parts, np.zeros((len(kept), 0), dtype=np.intp), season, None, weights)

    def rows(self, kept: slice) -> "Channels":
        season = None if self.season is None else self.season[kept]
        weights = None if self.weights is None else self.weights[kept]
        values, observed = self.values[kept], self.observed[kept]
        return attrs.evolve(self, values=values, observed=observed, season=season, weights=weights)


def prepare(
    series: FloatArray, rng: np.random.Generator, season: FloatArray | None = None
) -> tuple[Channels, Channels] | None:
    """The channels that vary, and the same as normal scores. None if there are none."""
    present = ~np.isnan(series)
    usable = [
        column
        for column in np.argsort(-present.sum(axis=0), kind="stable")
        if present[:, column].sum() >= MIN_OBSERVED
        and np.ptp(series[present[:, column], column]) > 0
    ]
    if not usable:
        return None
    present = present[:, usable]
    values, scores = np.empty((2, *present.shape))
    smoothness = np.empty(len(usable))
    for channel, column in enumerate(usable):
        seen = present[:, channel]
        y = _dither(standardised(series[seen, column]), rng)
        smoothness[channel] = smoothness_of(y)
        latest = np.maximum(np.cumsum(seen) - 1, 0)
        untied = np.lexsort((rng.random(len(y)), y)).argsort()
        scores[:, channel] = normal_scores(untied)[latest]
        # What a running median cuts off a smooth series are its turning points, not spikes.
        kept = smoothness[channel] ** 4
        values[:, channel] = standardised(kept * y + (1 - kept) * _winsorised(y))[latest]
    parents = _parents(values, present)
    observed = present & (present[:, parents] | (parents < 0)).all(axis=2)
    if season is not None:
        season = season[:, usable] / (season[:, usable].std(axis=0) + 1e-12)
    weights = None if season is None else _seasonal_weights(values, season)
    channels = Channels(values, observed, smoothness, parents, season, np.array(usable), weights)
    return channels, attrs.evolve(channels, values=scores)


def _seasonal_weights(values: FloatArray, season: FloatArray) -> FloatArray:
    """One over the size of the noise, as a line in the season: busy hours are noisier."""
    sizes, height = np.abs(np.diff(values, axis=0)), (season[1:] + season[:-1]) / 2
    sizes = np.minimum(sizes, np.quantile(sizes, 0.99, axis=0))  # a jump would tilt the line
    height, usual = height - height.mean(axis=0), sizes.mean(axis=0) + 1e-12
    slope = (sizes * height).sum(axis=0) / (np.square(height).sum(axis=0) + 1e-12)
    return np.asarray(1 / np.maximum(1 + season * slope / usual, 0.4))


def _dither(y: FloatArray, rng: np.random.Generator) -> FloatArray:
    levels = np.unique(y)
    if len(levels) >= len(y) / 2:
        return y
    return y + np.median(np.diff(levels)) * rng.uniform(-0.5, 0.5, len(y))


def typical_step(y: FloatArray, lag: int = 1) -> FloatArray:
    """The mean size of a difference over `lag` rows, without the largest tenth, which has jumps."""
    sizes = np.sort(np.abs(y[lag:] - y[:-lag]), axis=0)
    return np.asarray(sizes[: int(0.9 * len(sizes))].mean(axis=0))


def white_noise(y: FloatArray) -> FloatArray:
    """The deviation of each channel's noise, if that has no memory. Jumps hardly enter it."""
    # 0.93 is the typical step of unit Gaussian noise.
    return typical_step(y) / 0.93


def smoothness_of(y: FloatArray) -> float:
    """0 for white noise, with or without jumps; near 1 for a trend or a random walk."""
    # Over 8 rows a trend outgrows noise, and few changes fall.
    near, far = typical_step(y), typical_step(y, min(8, len(y) // 3))
    return float(1 - (near / far) ** 2) if far > near else 0.0


def _winsorised(y: FloatArray) -> FloatArray:
    """Shrink each deviation from a running median to at most the Gaussian one of its rank."""
    # A run of up to five rows is a spike, and a longer one a level.
    width = min(11, len(y) // 8 * 2 + 1)
    level = median_filter(y, width, mode="mirror")
    size = np.abs(y - level)
    # The local scale takes over in a loud stretch, whose rows are not spikes.
    scale = np.maximum(np.quantile(size, 0.68), median_filter(size, 2 * width - 1, mode="mirror"))
    ranks = (size / (scale + 1e-12)).argsort(kind="stable").argsort()
    limit = scale * np.maximum(ndtri(0.5 + (ranks + 0.5) / (2 * len(y))), 1.0)
    return np.asarray(level + np.clip(y - level, -limit, limit))


def _parents(values: FloatArray, present: NDArray[np.bool_]) -> IntArray:
    """The earlier channels that move most with each one, so that shared noise counts once."""
    count = values.shape[1]
    steps = np.diff(values, axis=0)
    steps /= np.linalg.norm(steps, axis=0) + 1e-12
    strength = np.abs(steps.T @ steps)
    overlap = present.T.astype(float) @ present
    parents = np.full((count, min(count - 1, _MAX_PARENTS)), -1)
    for channel in range(1, count):
        # A parent's gaps become its child's, so it must have few that the child lacks.
        able = np.flatnonzero(overlap[channel, :channel] >= 0.75 * overlap[channel, channel])
        chosen = able[np.argsort(-strength[channel, able], kind="stable")][:_MAX_PARENTS]
        parents[channel, : len(chosen)] = chosen
    return parents
