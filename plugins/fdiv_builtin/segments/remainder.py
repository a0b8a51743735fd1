"""Whether a season leaves only noise, or cycles that have a shape besides its pattern."""

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.segments.seasons import Season


def remainder_repeats(values: FloatArray, seen: NDArray[np.bool_], season: Season) -> bool:
    """Whether, in most seasonal channels, neighbouring cycles leave correlated innovations."""
    if not len(channels := season.channels):
        return False
    _, left = _remainders(values, season)
    count, block = left.shape[1:]
    memory = (left[..., 1:] * left[..., :-1]).sum(axis=(1, 2)) / np.square(left).sum(axis=(1, 2))
    innovations = left[..., 1:] - memory[:, None, None] * left[..., :-1]
    # A cell that was filled in is no evidence, and a spike is little.
    present = seen[: count * block, channels].T.reshape(left.shape)[..., 1:]
    limit = 3 * innovations.std(axis=(1, 2), keepdims=True)
    innovations = np.clip(innovations, -limit, limit) * present
    power = np.square(innovations).sum(axis=2) / np.maximum(present.sum(axis=2), 1)
    # A pattern is not taken to be known to better than 2%.
    power += (0.02 * season.pattern[:, channels].std(axis=0)[:, None]) ** 2
    scaled = innovations / np.sqrt(power[..., None])
    correlation = (scaled[:, 1:] * scaled[:, :-1]).mean(axis=(1, 2))
    # It must both matter and be beyond chance.
    return bool(np.mean(correlation > max(0.1, 4 / np.sqrt(count * block))) >= 0.5)


def strongly_seasonal(values: FloatArray, season: Season) -> IntArray:
    """The channels in which the pattern holds 60% of the variance within cycles."""
    detrended, left = (np.square(x).sum(axis=(1, 2)) for x in _remainders(values, season))
    return np.asarray(season.channels[left < 0.4 * detrended])


def _remainders(values: FloatArray, season: Season) -> tuple[FloatArray, FloatArray]:
    """Each block of whole cycles, less its own line; and less its own size and timing of pattern.

    Their shape is (seasonal channels, blocks, rows).
    """
    # It takes 24 rows to fit four terms and measure the noise.
    block = season.cycle * min(-(-24 // season.cycle), len(values) // season.cycle // 2)
    count = len(values) // block
    y, pattern, slope = (
        x[: count * block, season.channels].T.reshape(-1, count, block)
        for x in (values, season.pattern, np.gradient(season.pattern, axis=0))
    )
    line = np.broadcast_to(np.linspace(-1, 1, block), y.shape)
    axes = np.linalg.qr(np.stack([np.ones_like(y), line, pattern, slope], axis=3))[0]
    parts = axes * (y[..., None] * axes).sum(axis=2, keepdims=True)
    return y - parts[..., :2].sum(axis=3), y - parts.sum(axis=3)
