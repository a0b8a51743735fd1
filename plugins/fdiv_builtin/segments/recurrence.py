"""Whether a series is made of recurring shapes, judged by each subsequence's nearest neighbour.

Any series with memory has near neighbours. But noise, a trend, a sine and a run of steps all look
the same upside down and backward, so their neighbours are as near in that image as in the series
itself. A shape's are not.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from fdiv.contracts import FloatArray, IntArray

Vectors = NDArray[np.float32]

_POINTS = 16  # of a subsequence; a longer one is averaged down to them
_WIDTHS_IN_SERIES = 20  # with fewer, no two segments could each hold a shape several times
_QUERIES = 300  # subsequences tried at each width
_MOST_POINTS = 16_384  # searched for neighbours at each width
MANY_CHANGES = 10  # one fewer than six cycles of a square wave have


def subsequences(values: FloatArray, width: int, points: int) -> FloatArray:
    """A view of shape (starts, channels, about `points`), of means over equal parts."""
    step = max(1, width // points)
    means = uniform_filter1d(values, step, axis=0, origin=-(step // 2), mode="nearest")
    return sliding_window_view(means, width, axis=0)[:, :, : width // step * step : step]


def z_normalised(windows: FloatArray) -> Vectors:
    """Each window without its level and size, so that only its shape is left."""
    centred = windows - windows.mean(axis=-1, keepdims=True)
    # A wiggle under 2% of the channel's deviation is not blown up to a shape.
    size = np.square(centred).sum(axis=-1, keepdims=True) + windows.shape[-1] * 0.02**2
    return np.asarray(centred / np.sqrt(size), dtype=np.float32)


def closeness(queries: Vectors, candidates: Vectors) -> Vectors:
    """Minus half the squared distances, but for a constant in each row."""
    products = queries @ candidates.T
    products -= np.square(candidates).sum(axis=1) / 2
    return products


def shaped_channels(values: FloatArray, channels: IntArray) -> IntArray:
    """Those of these `channels` that have shapes. `values` are standardised, without gaps."""
    doublings = (len(values) // _WIDTHS_IN_SERIES // _POINTS).bit_length()
    widths = [_POINTS << k for k in range(doublings)]
    return channels[[any(_has_shapes(values[:, k], width) for width in widths) for k in channels]]


def _pairs(y: FloatArray, width: int) -> tuple[FloatArray, FloatArray, int]:
    """Each subsequence and the one after it, from every `step`-th start."""
    step = width // _POINTS
    means = y[: len(y) // step * step].reshape(-1, step).mean(axis=1)
    first = max(0, (len(means) - _MOST_POINTS) // 2)
    both = sliding_window_view(means[first : first + _MOST_POINTS], 2 * _POINTS)
    return both[:, :_POINTS], both[:, _POINTS:], first


def _nearest(
    queries: IntArray, vectors: Vectors, candidates: Vectors
) -> tuple[IntArray, FloatArray]:
    """Each query's nearest candidate outside its own pair, and their squared distance."""
    near = closeness(vectors[queries], candidates)
    own = (queries[:, None] + np.arange(1 - 2 * _POINTS, 2 * _POINTS)).clip(0, len(candidates) - 1)
    np.put_along_axis(near, own, -np.inf, axis=1)
    best = near.argmax(axis=1)
    return best, np.square(vectors[queries] - candidates[best]).sum(axis=1, dtype=float)


def _has_shapes(y: FloatArray, width: int, *, events: bool = False) -> bool:
    """`events` need not predict anything, but must also differ backward, as a decay does."""
    past, future, _ = _pairs(y, width)
    shapes = z_normalised(past)
    queries = np.arange(0, len(past), max(_POINTS // 2, len(past) // _QUERIES))
    neighbour, distance = _nearest(queries, shapes, shapes)
    # Any slope continues, so only what follows besides a slope counts as predicted.
    line = np.linalg.qr(np.vander(np.arange(_POINTS), 2))[0]
    own, theirs = (
        z_normalised(future[k] - future[k] @ line @ line.T) for k in (queries, neighbour)
    )
    predictive = np.vdot(own, theirs) > 0.08 * np.linalg.norm(own) * np.linalg.norm(theirs)
    if not (predictive or events):
        return False
    independent = min(len(queries), len(past) / _POINTS) / 2  # neighbours come in pairs

    def leads(image: Vectors) -> bool:
        # Distances under 0.002 are equal but for rounding.
        lead = np.log((_nearest(queries, shapes, image)[1] + 0.002) / (distance + 0.002))
        # Noise, trends, sines and steps stay under 2 standard errors.
        return bool(lead.mean() * np.sqrt(independent) > 3.5 * lead.std())

    return leads(-shapes[:, ::-1]) and (not events or leads(shapes[:, ::-1]))


def recurring_changes(values: FloatArray, channels: IntArray, changes: IntArray) -> IntArray:
    """The channels in which most of many `changes` can be predicted from what went before them.

    That is so of a square wave whose period wanders or changes, which is symmetric and no season.
    Events that come at random cannot be predicted, and count if they are short and have a shape.
    """
    if len(changes) < MANY_CHANGES:
        return channels[:0]
    # A subsequence must reach back to the change before last to tell when the next is due.
    width = _POINTS * max(1, round(2 * float(np.median(np.diff(changes))) / _POINTS))
    if len(values) < _WIDTHS_IN_SERIES * width // 2:
        return channels[:0]
    found = [k for k in channels if _are_predictable(values[:, k], changes, width)]
    # With changes further apart, an event is long enough to be a segment.
    if width <= 64:
        found = found or [k for k in channels if _has_shapes(values[:, k], _POINTS, events=True)]
    return np.array(found, dtype=np.intp)


def _are_predictable(y: FloatArray, changes: IntArray, width: int) -> bool:
    past, future, first = _pairs(y, width)
    queries = changes // (width // _POINTS) - first - _POINTS - _POINTS // 4
    queries = queries[(queries >= 0) & (queries < len(past))]
    queries = queries[:: len(queries) // _QUERIES + 1]
    if not len(queries):
        return False
    # With their levels left in, so that the steps of a staircase are no neighbours of each other.
    vectors = past.astype(np.float32)
    neighbour, _ = _nearest(queries, vectors, vectors)
    missed = np.square(future[queries] - future[neighbour]).mean(axis=1)
    half, most = np.quantile(missed / (future[queries].var(axis=1) + 1e-12), [0.5, 0.75])
    # Half is not enough: the ends of random pulses are predictable, though their starts are not.
    return bool(half < 0.5 and most < 1)
