"""Whether a season leaves plain noise, or cycles that each have a shape of their own."""

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.changes.seasons import MANY_CYCLES, PATTERN_FLOOR, Season
from fdiv.tasks.changes.spectrum import has_lines

_BLOCK_ROWS = 24  # at least, to fit four terms and measure the noise
_ECHO, _ECHO_ERRORS = 0.1, 4.0  # a correlation between cycles that matters, and is beyond chance
_UNEVEN = 2.0  # times the unevenness of Gaussian noise; Student's t with 3 degrees stays below
_DOMINANT = 0.6  # of the variance within cycles: noise of up to 0.8 of the pattern's size


def _remainders(values: FloatArray, season: Season) -> tuple[FloatArray, FloatArray, IntArray]:
    """For the seasonal channels, each block of whole cycles less its own line, and less its own
    size and timing of the pattern too. Shape (channels, blocks, rows)."""
    channels = np.flatnonzero(season.pattern.any(axis=0))
    block = season.cycle * min(-(-_BLOCK_ROWS // season.cycle), len(values) // season.cycle // 2)
    count = len(values) // block
    y, pattern, slope = (
        x[: count * block, channels].T.reshape(-1, count, block)
        for x in (values, season.pattern, np.gradient(season.pattern, axis=0))
    )
    line = np.broadcast_to(np.linspace(-1, 1, block), y.shape)
    axes = np.linalg.qr(np.stack([np.ones_like(y), line, pattern, slope], axis=3))[0]
    parts = axes * (y[..., None] * axes).sum(axis=2, keepdims=True)
    return y - parts[..., :2].sum(axis=3), y - parts.sum(axis=3), channels


def remainder_is_noise(values: FloatArray, seen: NDArray[np.bool_], season: Season) -> bool:
    """Whether what is left neither repeats from cycle to cycle nor comes in bursts."""
    _, left, channels = _remainders(values, season)
    if not len(channels):  # a period that was given may show in none
        return True
    floor = (PATTERN_FLOOR * season.pattern[:, channels].std(axis=0)[:, None]) ** 2
    count, block = left.shape[1:]
    memory = (left[..., 1:] * left[..., :-1]).sum(axis=(1, 2)) / np.square(left).sum(axis=(1, 2))
    innovations = left[..., 1:] - memory[:, None, None] * left[..., :-1]
    # A cell that was filled in is no evidence, and a spike is no burst.
    present = seen[: count * block, channels].T.reshape(left.shape)[..., 1:]
    limit = 3 * innovations.std(axis=(1, 2), keepdims=True)
    innovations = np.clip(innovations, -limit, limit) * present
    power = np.square(innovations).sum(axis=2) / np.maximum(present.sum(axis=2), 1) + floor
    echo = (innovations[:, 1:] * innovations[:, :-1]).mean(axis=2) / np.sqrt(
        power[:, 1:] * power[:, :-1]
    )
    repeats = echo.mean(axis=1) > max(_ECHO, _ECHO_ERRORS / np.sqrt(count * block))
    repeats |= has_lines(left.reshape(len(channels), count * block).T, floor[:, 0])
    # The log of a variance of Gaussian noise moves by about this much from block to block.
    usual = 0.67 * np.sqrt(4 / max(block - 4, 1) + 0.01)
    uneven = np.median(np.abs(np.diff(np.log(power), axis=1)), axis=1) / usual
    return bool(np.mean(repeats | (uneven > _UNEVEN)) < 0.5)


def strongly_seasonal(values: FloatArray, season: Season, known: bool) -> IntArray:
    """The channels that are mostly their season, the most so first; all if it is `known`."""
    swings, left, channels = _remainders(values, season)
    share = 1 - np.square(left).sum(axis=(1, 2)) / np.square(swings).sum(axis=(1, 2))
    many = len(values) >= MANY_CYCLES * season.cycle
    order = np.argsort(-share, kind="stable")
    return np.asarray(channels[order[((share[order] > _DOMINANT) & many) | known]])
