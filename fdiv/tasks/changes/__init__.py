"""Change points: where a series changes, and a score of how much it changes at each step."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, IntArray
from fdiv.fitting.pipeline import fit_arrays
from fdiv.parallel import thread_map, threads
from fdiv.registry.engines import engines
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import estimates, stamp
from fdiv.results.zoned import over_time
from fdiv.rows.scaling import scaled_series
from fdiv.support.errors import ConfigError, OverlapWarning, PoorFitWarning, warn_of
from fdiv.support.limits import MIN_ROWS, whole_number
from fdiv.support.progress import progress_bar
from fdiv.tasks.changes.series import open_series

_WINDOW = 50  # as in Liu, Yamada, Collier and Sugiyama (2013)
_LAG = 10  # theirs too
# A method that cannot share work is fitted this many times in the length of a window.
_FITS_PER_WINDOW = 5


def change_points(
    series: object,
    window: int | None = None,
    lag: int | None = None,
    *,
    method: Method = "rulsif",
    seed: int = 0,
    time: str | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Find where a series changes in level, trend, spread, correlation, dynamics or shape.

    `window`, `lag` and `method` define the score. The positions come from comparing whole segments
    of any length, and depend on none of them.

    Args:
        series: Steps by channels, in order of time: an array, a frame, an xarray object or a
            file's path. Cells may be missing.
        window: How many vectors are compared on each side of a step; 50, or fewer if it is short.
        lag: How many consecutive steps make a vector; a fifth of the window, at most 10.
        method: What estimates the divergence between two windows, as in `fdiv.fit`.
        time: The column of time labels; by default the index, or else the first column of dates.
        seed, columns, ignore, n_jobs: As in `fdiv.fit`.

    Returns:
        `change_point(change)`, the 0-based position of each new segment's first row, with its label
        `change_time(change)`; `score(time)`, which is 0 where the windows do not fit; and the
        series as `value(time, feature)`.
    """
    estimator, seed = Estimator.from_config(method), whole_number("seed", seed)
    opened = open_series(series, time, columns, ignore)
    rows = opened.observed_rows
    window, lag = _sizes(len(rows), window, lag)
    observed = opened.values[rows]
    scaled = scaled_series(observed)
    with threads(jobs(estimator, n_jobs)):
        filled = _interpolated(scaled if estimator.scale else observed)
        vectors = sliding_window_view(filled, lag, axis=0)
        boundaries, scores = _scores(estimator, vectors, window, seed)
        changes = rows[engines.segmentation(scaled, seed)]
    # The vectors on the two sides of a boundary overlap, and its step is in the middle of that.
    steps = rows[boundaries + (lag - 1) // 2]
    score = np.interp(np.arange(len(opened.values)), steps, scores, left=0.0, right=0.0)
    return over_time(
        {
            "change_point": ("change", changes),
            "score": ("time", score),
            "value": (("time", "feature"), opened.values.copy()),
        },
        opened.times,
        changes,
        opened.names,
        {"task": "changes", "window": window, "lag": lag}
        | stamp(estimator, seed, opened.notes, opened.warnings),
    )


def _sizes(n: int, window: object, lag: object) -> tuple[int, int]:
    """The window and the lag for `n` observed rows."""
    given_window = None if window is None else whole_number("window", window, MIN_ROWS)
    given_lag = None if lag is None else whole_number("lag", lag, 1)
    room = n - (given_lag or 1) + 1
    size = given_window or max(MIN_ROWS, min(_WINDOW, n // 4, room // 2))
    depth = given_lag or max(1, min(_LAG, size // 5, n - 2 * size + 1))
    if (needed := 2 * size + depth - 1) > n:
        raise ConfigError(
            f"window {size} and lag {depth} need {needed} rows with values, but the series has "
            f"{n}; make them smaller, or leave them out"
        )
    return size, depth


def _interpolated(values: FloatArray) -> FloatArray:
    filled = values.copy()
    for channel in filled.T:
        gaps = np.isnan(channel)
        if gaps.any():
            channel[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), channel[~gaps])
    return filled


def _scores(
    estimator: Estimator, vectors: FloatArray, window: int, seed: int
) -> tuple[IntArray, FloatArray]:
    """Boundaries between vectors, and the divergence across each, added over both directions."""
    if estimator.optimizer is None and estimator.selector is None:
        shared = engines.sliding_score(vectors, window, estimator.divergence, estimator.model)
        if shared is not None:
            return shared
    last = len(vectors) - window
    boundaries = np.append(np.arange(window, last, max(1, window // _FITS_PER_WINDOW)), last)

    def score(boundary: int) -> float:
        pair = vectors[boundary - window : boundary + window].reshape(2, window, -1)
        fits = [fit_arrays(estimator, list(sides), seed) for sides in (pair, pair[::-1])]
        # Windows that do not overlap are what is being looked for, and most do not differ.
        usual = OverlapWarning, PoorFitWarning
        warn_of({k: v for fit in fits for k, v in fit.warnings.items() if v not in usual})
        total = sum(estimates(fit)["divergence_a"] for fit in fits)
        bar.update()
        return total

    with progress_bar("scoring windows", len(boundaries)) as bar:
        return boundaries, np.array(thread_map(score, boundaries.tolist()))
