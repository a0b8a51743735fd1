"""A monitor's periods: the divergence, above each column's score over its threshold."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from fdiv.documents import canvas
from fdiv.documents.canvas import BLUE, GREY, ORANGE
from fdiv.support.limits import whole_number
from fdiv.tasks.monitor.episodes import with_volume


def _draw_divergence(ax: Axes, result: xr.Dataset) -> None:
    starts, alarm = result["start"].values, result["alarm"].values
    divergence = result["divergence"].where(result["divergence"] > 0).values
    size = float(np.clip(200 / len(starts), 2, 5))
    ax.plot(starts, result["threshold"], "--", drawstyle="steps-mid", color=GREY, label="threshold")
    ax.plot(starts, divergence, "o-", color=BLUE, linewidth=1, markersize=size, label="period")
    ax.plot(starts[alarm], divergence[alarm], "D", color=ORANGE, markersize=size + 1, label="alarm")
    ax.set(yscale="log" if np.isfinite(divergence).any() else "linear", ylabel="divergence")
    ax.minorticks_off()
    ax.tick_params(labelbottom=False)
    canvas.legend(ax)


def _draw_scores(ax: Axes, result: xr.Dataset, top: int) -> None:
    """A bar's height is s / (1 + s), so the threshold is half way up and none leaves its row."""
    names, scores = with_volume(result, "score", "volume_score")
    changed, starts = with_volume(result, "changed", "volume_alarm")[1], result["start"].values
    steps = with_volume(result, "step", "volume_step")[1]
    heights = np.nan_to_num(scores / (1 + scores))
    order = np.lexsort([-heights.max(axis=0), -(heights * changed).sum(axis=0)])
    shown = order[heights.any(axis=0)[order]][:top]
    width = 0.8 * pd.Series(starts).diff().min() if len(starts) > 1 else 0.8
    for row, at in enumerate(shown):
        colours = np.where(changed[:, at], ORANGE, np.where(scores[:, at] > 1, GREY, BLUE))
        ax.bar(starts[steps[:, at]], -0.9, width / 0.8, row + 0.45, color=ORANGE, alpha=0.15)
        ax.bar(starts, -0.9 * heights[:, at], width, row + 0.45, color=colours)
        ax.axhline(row, color=GREY, linestyle="--", linewidth=0.6)
    canvas.name_rows(ax, names[shown])
    ax.set_xlabel("start of the period")
    if starts.dtype.kind == "M":
        canvas.date_ticks(ax)


def timeline(result: xr.Dataset, *, top: int = 6, ax: Axes | None = None) -> Axes:
    """Each period's divergence and threshold, and the scores of the `top` columns.

    A score that passes its dashed line alarms, and a row is shaded while a step stands.
    `result` comes from `fdiv.monitor`. The place of `ax` is divided between the panels, and `ax`
    becomes the first of them.
    """
    result = canvas.result_with(result, "score", "fdiv.monitor")
    count = min(whole_number("top", top, 1), result.sizes["feature"] + 1)
    first = canvas.axes(ax, (8.0, 2.6 + 0.32 * count))
    if not ((result["divergence"] > 0) | result["alarm"]).any():
        return canvas.say(first, "No period departs from the reference")
    panels = canvas.split(first, [4.5, count])
    _draw_divergence(first, result)
    _draw_scores(panels[1], result, count)
    return canvas.finish(*panels)
