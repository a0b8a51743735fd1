"""A series above its change score."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.documents import canvas
from fdiv.documents.canvas import BLUE, INK, ORANGE, label
from fdiv.support.limits import whole_number


def change_scores(changes: xr.Dataset, *, top: int = 4, ax: Axes | None = None) -> Axes:
    """The channels of a series above its score, with its change points.

    `changes` comes from `fdiv.change_points`. The `top` channels that change most are shown. The
    ten strongest changes have a line and their rank, and any others a tick under the score. The
    place of `ax` is divided among the panels, and `ax` becomes the first of them.
    """
    result = canvas.result_with(changes, "change_point", "fdiv.change_points")
    whole_number("top", top, 1)
    values, points = result["value"].values, result["change_point"].values
    shown, weights = most_changed(result, top), _weights(result)
    ranked = points[np.argsort(-weights.sum(axis=1), kind="stable")]
    marked, others = ranked[:10], ranked[10:]
    panels = canvas.split(canvas.axes(ax, (8.0, 2.6 + len(shown))), [3] * len(shown) + [2])
    times, title = _time_axis(result.indexes["time"])
    for panel, channel in zip(panels, shown, strict=False):
        seen = ~np.isnan(values[:, channel])
        panel.plot(times[seen], values[seen, channel], color=BLUE, linewidth=0.9)
        name = label(result["feature"].values[channel], 30)
        panel.set_title(name, loc="left", fontsize="medium", pad=3)
        panel.tick_params(labelbottom=False)
    score = panels[-1]
    score.plot(times, result["score"].values, color=INK, linewidth=1)
    score.set_title("change score", loc="left", fontsize="medium", pad=3)
    rest = f" ({len(shown)} of {values.shape[1]} channels)" * (len(shown) < values.shape[1])
    score.set_xlabel(title + rest)
    for panel in panels:
        place = panel.get_xaxis_transform()
        panel.vlines(times[marked], 0, 1, ORANGE, "--", linewidth=1.1, transform=place)
        panel.margins(x=0.01)
    score.vlines(times[others], 0, 0.12, ORANGE, linewidth=0.7, transform=place)
    if len(points) > 1:
        _rank(panels[0], times, marked)
    if times.dtype.kind == "M":
        canvas.date_ticks(score)
    if len(points):
        canvas.legend(panels[0], [Line2D([], [], color=ORANGE, ls="--", label="change point")])
    return canvas.finish(*panels)


def _rank(panel: Axes, times: NDArray[Any], marked: IntArray) -> None:
    """Number the marked changes. Those that are close together stand on different lines."""
    last, line = -len(times), 0
    for k in np.argsort(marked):
        line = (line + 1) % 3 if marked[k] - last < 0.04 * len(times) else 0
        last = marked[k]
        panel.annotate(
            str(k + 1),
            (times[last], 1),
            (0, -3 - 12 * line),
            ("data", "axes fraction"),
            "offset points",
            ha="center",
            va="top",
            fontsize="small",
            bbox={"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": ORANGE},
        )


def most_changed(result: xr.Dataset, top: int) -> IntArray:
    """The positions of the `top` channels that change most, in their own order."""
    return np.sort(np.argsort(-_weights(result).sum(axis=0), kind="stable")[:top])


def _weights(result: xr.Dataset) -> FloatArray:
    """Each change's strength in each channel, shape (changes, channels)."""
    if "strength" in result:
        return np.asarray(result["strength"].values[:, None] * result["feature_importance"].values)
    # A result that the first release saved has none, so the moves of mean and spread stand in.
    values, points = result["value"].values, result["change_point"].values
    frame = pd.DataFrame(values / np.fmax(np.nanmax(np.abs(values), axis=0), 1e-300))
    segments = (frame / frame.std()).groupby(np.searchsorted(points, range(len(frame)), "right"))
    moves = (part.diff().abs().fillna(0).to_numpy() for part in (segments.mean(), segments.std()))
    return np.asarray(sum(moves))[1:]


def _time_axis(index: "pd.Index[Any]") -> tuple[NDArray[Any], str]:
    """Dates or numbers if they increase; for any other labels, the rows' positions."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        index = index.tz_localize(None)
    usable = index.dtype.kind in "iufM" and index.is_monotonic_increasing and index.is_unique
    if usable and not index.equals(pd.RangeIndex(len(index))):
        return index.to_numpy(), "time"
    return np.arange(len(index)), "row"
