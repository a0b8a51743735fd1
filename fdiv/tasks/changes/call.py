"""Change points: where a series changes, and a score of how much it changes at each step."""

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np
import pandas as pd
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from fdiv._estimator import Estimator, Method
from fdiv.contracts import (
    FloatArray,
    IntArray,
    Segmentation,
    SegmentationProblem,
    SegmentingModel,
    SlidingModel,
)
from fdiv.numerics.series import interpolated
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs, models
from fdiv.registry.series_checks import checked_segmentation
from fdiv.results.dataset import stamp
from fdiv.results.zoned import over_time
from fdiv.rows.scaling import scaled_series
from fdiv.support.errors import ConfigError
from fdiv.support.limits import MAX_CHANGES, MIN_ROWS, whole_number
from fdiv.support.wording import brief, counted, listed
from fdiv.tasks.changes.clock import by_tick, first_rows
from fdiv.tasks.changes.growth import relative_channels
from fdiv.tasks.changes.ratios import fit_sides, sole_model
from fdiv.tasks.changes.scores import sliding_scores
from fdiv.tasks.changes.search import held_out_changes
from fdiv.tasks.changes.series import TimeSeries, open_series

_SHORTEST = 3  # rows in any segment; fewer are a spike


def change_points(
    series: object,
    window: int | None = None,
    lag: int | None = None,
    *,
    method: Method = "segments",
    top: int | None = None,
    n_changes: int | None = None,
    min_length: int | None = None,
    period: float | None = None,
    seed: int = 0,
    time: str | Literal[False] | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Find where a series changes in level, trend, spread, correlation, dynamics or shape.

    By the default method, what recurs, such as a season or a heartbeat, is no change until it
    recurs differently.

    Args:
        series: Steps by channels: an array, a frame, an xarray object or a file's path.
            Cells may be missing.
        window: How many vectors the score compares on each side of a step; 50, or fewer if the
            series is short. Held-out scores are tested on stretches down to two windows long.
        lag: How many consecutive steps make such a vector. For a model that knows of series it
            is a fifth of the window, at most 10, and for any other 1.
        method: As in `fdiv.fit`. It decides: a change is a split that its held-out scores tell
            apart, unless its model cuts the series itself. Its divergence between two windows is
            the score.
        top: Keep only so many of the changes found, the strongest.
        n_changes: Exactly so many: the strongest, then further cuts, significant or not.
        min_length: The least number of rows in a segment.
        period: A known season's length in rows. The default method finds seasons and shapes by
            itself; with 0, none is looked for, and steps that recur are each reported.
        time: The column of times, which order and label the rows; by default the index, or else
            the first column of dates. With False the rows keep their order.
        seed, columns, ignore, encoders, n_jobs: As in `fdiv.fit`.

    Returns:
        Over `change`, in order of time: `change_point`, the 0-based position of each new segment's
        first row; its label `change_time`; `strength`, `kind`, `divergence`, and each channel's
        `feature_importance`. Also `score(time)`, the series as `value(time, feature)`, where each
        row stood in the input as `row(time)`, and the `period(season)` of any seasons.
    """
    estimator, seed = Estimator.from_config(method), whole_number("seed", seed)
    top = None if top is None else whole_number("top", top, 1)
    opened = open_series(series, time, columns, ignore, encoders)
    rows = opened.observed_rows
    model = sole_model(estimator)
    # A model that knows nothing of series expects a column for each channel.
    is_lagged = lag is not None or all(
        isinstance(each, SlidingModel | SegmentingModel) for each in models(estimator)
    )
    window, depth = _sizes(len(rows), window, lag if is_lagged else 1)
    least, count = _segments(len(rows), min_length, n_changes)
    period = _period(int(opened.ticks.max()) + 1, period)
    with threads(jobs(estimator, n_jobs)):
        scaled = scaled_series(opened.values)
        filled = interpolated((scaled if estimator.scale else opened.values)[rows])
        vectors = sliding_window_view(np.ascontiguousarray(filled), depth, axis=0)
        boundaries, scores = sliding_scores(estimator, vectors, window, seed)
        if isinstance(model, SegmentingModel):
            searched, notes = _searched(opened, scaled)
            problem = SegmentationProblem(
                series=searched,
                min_length=least,
                n_changes=count,
                period=period,
                seed=seed,
                fit_ratio=functools.partial(fit_sides, estimator, seed),
            )
            found = checked_segmentation(model, model.segment(problem), problem)
            places = first_rows(opened.ticks, np.arange(len(searched)))
        else:
            # Single rows place a change best, and longer vectors show one in the dynamics.
            lags = sorted({1, depth}) if lag is None else [depth]
            adjusted = _without_season(filled, opened.ticks[rows], period) if period else filled
            found = held_out_changes(estimator, adjusted, lags, window, least, count, seed)
            found = attrs.evolve(found, periods=[period] if period else [])
            places, notes = rows, []
    # The vectors on the two sides of a boundary overlap, and its step is in the middle of that.
    steps = rows[boundaries + (depth - 1) // 2]
    score = np.interp(np.arange(len(opened.values)), steps, scores, left=0.0, right=0.0)
    strongest = sorted(found.changes, key=lambda change: -change.strength)[:top]
    kept = sorted(strongest, key=lambda change: change.position)
    positions = places[[change.position for change in kept]]
    shares = np.reshape([change.shares for change in kept], (-1, len(opened.names)))
    notes = [*opened.notes, *notes, *found.notes, *_count_notes(found, len(kept))]
    return over_time(
        {
            "change_point": ("change", positions),
            "strength": ("change", np.array([change.strength for change in kept], dtype=float)),
            "kind": ("change", np.array([change.kind for change in kept], dtype=str)),
            "divergence": ("change", np.array([change.divergence for change in kept], dtype=float)),
            "feature_importance": (("change", "feature"), shares),
            "score": ("time", score),
            "value": (("time", "feature"), opened.values.copy()),
            "row": ("time", opened.given_rows.copy()),
            "period": ("season", np.array(found.periods, dtype=float)),
        },
        opened.times,
        positions,
        opened.names,
        {"task": "changes", "window": window, "lag": depth, "n_found": found.n_found}
        | stamp(estimator, seed, notes, opened.warnings),
    )


def _searched(opened: TimeSeries, scaled: FloatArray) -> tuple[FloatArray, list[str]]:
    """The series by the tick, in logarithms where it grows by a percentage, and a note of that."""
    searched, notes = scaled.copy(), []
    if len(relative := relative_channels(opened.values)):
        searched[:, relative] = scaled_series(np.log(opened.values[:, relative]))
        notes.append(
            f"the noise in {listed([opened.names[k] for k in relative])} grows with the level, so "
            "changes were looked for in the logarithms"
        )
    return by_tick(searched, opened.ticks), notes


def _without_season(values: FloatArray, ticks: IntArray, period: float) -> FloatArray:
    """Less the mean at each phase."""
    phases = np.floor(ticks % period * math.ceil(period) / period + 1e-9)
    return np.asarray(values - pd.DataFrame(values).groupby(phases).transform("mean").to_numpy())


def _count_notes(found: Segmentation, kept: int) -> list[str]:
    how = "the strongest that the options allow" if kept < found.n_found else "as was asked"
    note = f"{counted(found.n_found, 'change')} stood out; the result has {kept}, {how}"
    return [note] * (kept != found.n_found)


def _segments(n: int, min_length: object, n_changes: object) -> tuple[int, int | None]:
    """The least length of a segment, and any number of changes, for `n` observed rows."""
    least = _SHORTEST if min_length is None else whole_number("min_length", min_length, 1)
    count = None if n_changes is None else whole_number("n_changes", n_changes, 0, MAX_CHANGES)
    parts, least = (2 if count is None else count + 1), max(least, _SHORTEST)
    if parts * least > n:
        raise ConfigError(
            f"{parts} segments of at least {least} rows need {parts * least} rows with values, but "
            f"the series has {n}; lower min_length or n_changes"
        )
    return least, count


def _period(n: int, period: object) -> float | None:
    if period is None:
        return None
    is_number = isinstance(period, numbers.Real) and not isinstance(period, bool)
    length = float(period) if is_number else math.nan  # type: ignore[arg-type]
    if not (length == 0 or length >= 2):
        raise ConfigError(
            f"period must be a number of rows, at least 2, or 0 for none, not {brief(period)}"
        )
    if 3 * length > n:
        raise ConfigError(
            f"a period of {length:g} needs three cycles, but the series has only {n} rows"
        )
    return length


def _sizes(n: int, window: object, lag: object) -> tuple[int, int]:
    """The window and the lag for `n` observed rows."""
    given_window = None if window is None else whole_number("window", window, MIN_ROWS)
    given_lag = None if lag is None else whole_number("lag", lag, 1)
    room = n - (given_lag or 1) + 1
    # 50 and 10 are the sizes of Liu, Yamada, Collier and Sugiyama (2013).
    size = given_window or max(MIN_ROWS, min(50, n // 4, room // 2))
    depth = given_lag or max(1, min(10, size // 5, n - 2 * size + 1))
    if (needed := 2 * size + depth - 1) > n:
        raise ConfigError(
            f"window {size} and lag {depth} need {needed} rows with values, but the series has "
            f"{n}; make them smaller, or leave them out"
        )
    return size, depth
