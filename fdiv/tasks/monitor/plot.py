"""A monitor's periods: the divergence against its threshold, above the columns that alarmed."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from fdiv.documents import canvas
from fdiv.documents.canvas import BLUE, GREY, ORANGE
from fdiv.support.limits import whole_number
from fdiv.tasks.monitor.episodes import changed_columns


def timeline(result: xr.Dataset, *, top: int = 6, ax: Axes | None = None) -> Axes:
    """Each period's divergence and threshold, and when each of the `top` columns alarmed.

    `result` comes from `fdiv.monitor`. The place of `ax` is divided between the panels, and `ax`
    becomes the first of them.
    """
    result = canvas.result_with(result, "alarm", "fdiv.monitor")
    names = changed_columns(result)[: whole_number("top", top, 1)]
    first = canvas.axes(ax, (8.0, 3.2 + 0.25 * len(names)))
    if not (result["divergence"] > 0).any():
        return canvas.say(first, "No period departs from the reference")
    panels = canvas.split(first, [10, len(names) + 0.5]) if names else [first]
    starts, alarm = result["start"].values, result["alarm"].values
    divergence = result["divergence"].where(result["divergence"] > 0).values
    size = float(np.clip(300 / len(starts), 2, 6))
    first.plot(
        starts, result["threshold"], "--", drawstyle="steps-mid", color=GREY, label="threshold"
    )
    first.plot(starts, divergence, "o-", color=BLUE, linewidth=1, markersize=size, label="period")
    first.plot(
        starts[alarm], divergence[alarm], "D", color=ORANGE, markersize=size + 1, label="alarm"
    )
    first.set(yscale="log", ylabel="divergence")
    first.minorticks_off()
    canvas.legend(first)
    if names:
        periods, rows = np.nonzero(result["changed"].sel(feature=names).values)
        panels[1].plot(starts[periods], rows, "s", color=ORANGE, markersize=size + 1)
        canvas.name_rows(panels[1], names)
        first.tick_params(labelbottom=False)
    panels[-1].set_xlabel("start of the period")
    if starts.dtype.kind == "M":
        canvas.date_ticks(panels[-1])
    return canvas.finish(*panels)
