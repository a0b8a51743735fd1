"""The charts of importance weights."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from fdiv.contracts import FloatArray
from fdiv.documents import canvas
from fdiv.documents.canvas import BLUE, GREY, ORANGE
from fdiv.results.judgements import BALANCED
from fdiv.support.limits import whole_number


def balance(weights: xr.Dataset, *, top: int = 12, ax: Axes | None = None) -> Axes:
    """Each column's gap in means before and after weighting, for the `top` largest gaps.

    `weights` comes from `fdiv.importance_weights`. The band marks the usual limit of 0.1.
    """
    result = canvas.result_with(weights, "balance_after", "fdiv.importance_weights")
    whole_number("top", top, 1)
    before, after = (np.abs(result[f"balance_{when}"].values) for when in ("before", "after"))
    order = np.argsort(-np.fmax(before, after), kind="stable")[:top]
    before, after, rows = before[order], after[order], np.arange(len(order))
    ax = canvas.axes(ax, canvas.rows_size(len(order) + 1))
    ax.axvspan(0, BALANCED, color=BLUE, alpha=0.1, linewidth=0)
    ax.hlines(rows, before, after, color=GREY, linewidth=1)
    ax.plot(before, rows, "o", color=ORANGE, markerfacecolor="white", label="before", clip_on=False)
    ax.plot(after, rows, "o", color=BLUE, label="after weighting", clip_on=False, zorder=3)
    canvas.name_rows(ax, result["feature"].values[order].tolist())
    ax.set_xlim(0, max(ax.get_xlim()[1], 1.5 * BALANCED))
    ax.set_xlabel("gap in means, in SDs" + canvas.shown_of(len(order), result.sizes["feature"]))
    canvas.legend(ax)
    return canvas.finish(ax)


def concentration(weight: FloatArray, ax: Axes) -> None:
    """The Lorenz curve of the weights, from the heaviest row."""
    carried = np.append(0, np.cumsum(np.sort(weight)[::-1])) / weight.sum()
    rows = np.linspace(0, 1, len(carried))
    canvas.axes(ax)
    ax.plot(rows, carried, color=BLUE, label="these weights")
    ax.plot([0, 1], [0, 1], ":", color=GREY, label="equal weights")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.0%}")
    ax.set(xlabel="share of rows, heaviest first", ylabel="share of all weight")
    canvas.legend(ax)
