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
        n_changes: Exactly so many: the strongest, then further cuts, significant or not. At most
            1000.
        min_length: The least number of rows in a segment. Of two changes that are nearer, the
            stronger stays.
        period: A known season's length in rows, of which there must be three cycles. The default
            method finds seasons and shapes by itself; with 0, none is looked for, and steps that
            recur are each reported.
        time: The column of times, which order and label the rows; by default the index, or else
            the first column of dates. With False the rows keep their order.
        seed, columns, ignore, encoders, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with these variables. Changes are in order of time.

        - `change_point(change)`: The 0-based position of each new segment's first row, in order of
          time.
        - `change_time(change)`: That row's time label.
        - `strength(change)`: The log likelihood ratio of the change, between its two neighbours. It
          grows with the change's size and with the segments' lengths. From about 10 it is clear.
        - `kind(change)`: `level`, `trend`, `spread`, `level and spread`, `correlation`, `dynamics`
          (memory or frequency), `distribution`, or the `amplitude`, `timing`, `shape`, `rate` or
          `duration` of what recurs.
        - `feature_importance(change, feature)`: Each channel's share of the change.
        - `divergence(change)`: The method's estimate between the two sides, averaged over both
          directions, on the channels responsible; NaN if a side is under 5 rows. Neighbouring rows
          are alike, so it runs high.
        - `period(season)`: The length in rows of each season that was found or given.
        - `score(time)`: The sliding divergence; 0 at both ends, where two windows do not fit.
        - `value(time, feature)`: The series as it was read, with NaN in its gaps.
        - `row(time)`: Where each row stood in the input.
        - attributes `n_found`, `window`, `lag`, `notes`: How many changes stood out, whatever the
          options kept; the score's sizes; and what was done to the input.

    Notes:
        A series needs 10 rows with values, and may have 1000 channels. It is read as follows:

        - Time labels: `time=` if given, else a named or non-integer index, else the first column of
          dates, else a column with a name such as `time` or `year` that is in order or counts
          evenly. Dates that `columns` leaves out count only if they are in order, or have such a
          name. Times in text with offsets from UTC are labelled by the local clock.
        - Order: Times that are dates or numbers order the rows, and `notes` says if any moved.
          Other labels, such as ids, do not. A row without a time is an error unless the others are
          in order, either way.
        - Columns such as `year` and `month`: If together they count the rows, they are the labels.
          If they repeat a part of the dates, they are left out. One that `columns` names stays a
          channel.
        - Spacing: Rows count as evenly spaced. If dates on an even clock skip under 15% of its
          ticks, the absent rows count as gaps, so a season keeps its phase. The rows of a tick that
          repeats are averaged.
        - Zones: A change of the clocks is no change. The local clock is followed if the daily
          pattern is clearer by it, as office hours are, and otherwise UTC. One clock serves all
          channels.
        - Missing cells: Positions still count every row. A gap is no evidence of change. For the
          score, empty rows are skipped and other gaps are interpolated.
        - Growth: A positive channel that wanders, and whose noise grows with its level, is searched
          in logarithms. Steady growth is then no change.
        - Integers, constant stretches: Spread over their resolution by noise drawn from `seed`.
        - Text and booleans: Encoded as indicator channels.
        - Spikes: An isolated outlier is no change. A segment has at least 3 rows.

        The default method has these limits:

        - Under 40 rows, only level and trend are tried. Distribution needs 100 independent rows and
          at most 8 channels. Past 24 channels, a change in the sign of one correlation is missed.
        - Shapes need about 320 rows and are looked for in the 8 smoothest channels. A segment must
          hold its shape several times, so an episode of one or two cycles is missed, however large.
          So are a jump in phase, and a slight change in a long period.
        - A pattern with under six cycles is cut into pieces, unless `period` is given. One with six
          or more is not reported, even if its steps are what you look for; give `period=0`.
        - In a smooth series, detail below about 3% of its standard deviation is ignored, unless it
          is made of straight lines. A curve in more noise than that is cut into straight pieces.
        - Many short regimes in a smooth series may be taken for its memory, and then none is
          reported.
        - A change in episodes is placed at the start of one, and needs several on each side. If
          they come at random times, even a threefold rate takes dozens to show.
        - A long series is taken in overlapping pieces of about 8000 rows, or 800 short
          subsequences, so a change must show within one piece.

        Any other method needs 20 rows, and has less power on the changes that `segments` knows. It
        looks for no season and takes no logarithm, and its `strength` is minus the log of a
        p-value. If a channel wanders or trends strongly, even a large jump may be missed. A faint
        trend, or a long season without `period`, may be cut into pieces.

        Positions are not peaks of the score: a fixed window misses changes that are small and
        lasting, or close together, and it rises and falls with a season.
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
