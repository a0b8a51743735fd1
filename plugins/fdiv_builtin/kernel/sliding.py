"""The sliding change score of Liu, Yamada, Collier and Sugiyama (2013), with its work shared.

At each boundary, RuLSIF compares the `window` vectors before it with the `window` after it, in both
directions. One width and one ridge serve the whole series, so that scores at different times can be
compared. Neighbouring boundaries then share all but one row of their kernel values: a run of
boundaries needs a single block of kernels, of which each window is a slice, and one batched solve.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import kernels_at, median_distance
from fdiv.parallel import thread_map


def sliding_scores(
    vectors: FloatArray,
    window: int,
    alpha: float,
    n_centers: int,
    sigma: float | None = None,
    ridge: float | None = None,
) -> tuple[IntArray, FloatArray]:
    """Boundaries and their scores.

    `vectors` has shape (steps, ...) and may be a view whose rows overlap. Boundary t lies before
    vector t. A window longer than `n_centers` takes every k-th vector as a centre, and is moved k
    steps at a time.
    """
    # 0.1 is the middle of their code's grid, on a log scale.
    sigma, ridge = sigma or local_width(vectors, window), ridge or 0.1
    step = -(-window // n_centers)
    boundaries = np.arange(window, len(vectors) - window + 1, step)
    # A batch's kernel values stay in the processor's cache.
    size = max(1, min(160_000 * step // (2 * window**2), 256))

    def score(first: int) -> FloatArray:
        batch = boundaries[first : first + size]
        rows = _flat(vectors[batch[0] - window : batch[-1] + window])
        # The centres of the earlier and of the later window are the same rows if step divides it.
        blocks = {
            offset: kernels_at(rows, rows[offset::step], sigma) for offset in {0, window % step}
        }
        later = blocks[window % step][:, window // step :]
        return _bound(_windows(blocks[0], window, step, len(batch)), 0, alpha, ridge) + _bound(
            _windows(later, window, step, len(batch)), 1, alpha, ridge
        )

    return boundaries, np.concatenate(thread_map(score, range(0, len(boundaries), size)))


def local_width(vectors: FloatArray, window: int) -> float:
    """The typical median distance within a pair of windows, which a trend does not inflate."""
    # The median of 15 pairs ignores the few that span a change.
    starts = np.unique(np.linspace(0, len(vectors) - 2 * window, 15).astype(int))
    pairs = (_flat(vectors[start : start + 2 * window]) for start in starts)
    widths = [median_distance(rows) for rows in pairs if np.ptp(rows, axis=0).any()]
    return float(np.median(widths)) if widths else 1.0


def _flat(vectors: FloatArray) -> FloatArray:
    return vectors.reshape(len(vectors), -1)


def _windows(block: FloatArray, window: int, step: int, count: int) -> FloatArray:
    """The slices down a block's diagonal, shape (count, 2 windows, window, centres)."""
    centers = -(-window // step)
    position = np.arange(count)
    slices = sliding_window_view(block, (2 * window, centers))[position * step, position]
    return slices.reshape(count, 2, window, centers)


def _bound(kernels: FloatArray, numerator: int, alpha: float, ridge: float) -> FloatArray:
    """Estimate (A) of each pair, hᵀθ - θᵀHθ/2 - 1/2, where (H + λI)θ = h. Overwrites `kernels`."""
    count, _, window, centers = kernels.shape
    h = np.full(window, 1 / window) @ kernels[:, numerator]
    kernels[:, numerator] *= np.sqrt(alpha / window)
    kernels[:, 1 - numerator] *= np.sqrt((1 - alpha) / window)
    weighted = kernels.reshape(count, 2 * window, centers)
    system = weighted.swapaxes(1, 2) @ weighted
    # Kernels are at most 1, so a smaller ridge than this would be lost in rounding.
    ridge = max(ridge, 1e-12)
    system[:, np.arange(centers), np.arange(centers)] += ridge
    theta = np.linalg.solve(system, h[..., None])[..., 0]
    return np.asarray(0.5 * ((h + ridge * theta) * theta).sum(axis=1) - 0.5)
