"""Plots with a row for each column of the data."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fdiv._estimator import Fitted
from fdiv.plot import _canvas
from fdiv.plot._canvas import BLUE, GREY, INK, ORANGE
from fdiv.results.words import BALANCED
from fdiv.support.limits import whole_number


def _of(shown: int, total: int) -> str:
    return f"\n(the largest {shown} of {total} columns)" if shown < total else ""


def feature_importance(
    source: Fitted | xr.Dataset, *, top: int = 12, ax: Axes | None = None
) -> Axes:
    """Bars for the `top` most important columns of a fit, or of a task's result."""
    shares = _canvas.result_with(source, "feature_importance", "fdiv.fit")["feature_importance"]
    whole_number("top", top, 1)
    order = np.argsort(-shares.values, kind="stable")[:top]
    values = shares.values[order]
    ax = _canvas.axes(ax, _canvas.rows_size(len(order)))
    if not (values > 0).any():
        return _canvas.say(ax, "No column stands out.")
    bars = ax.barh(range(len(order)), values, height=0.68, color=BLUE)
    texts = [f"{share:.0%}" if share >= 0.005 else "" for share in values]
    ax.bar_label(bars, texts, padding=3, color=INK, fontsize="small")
    _canvas.name_rows(ax, shares["feature"].values[order].tolist())
    ax.set(xlim=(0, 1.2 * values[0]), xlabel="share of importance" + _of(len(order), shares.size))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=None if values[0] < 0.05 else 0))
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    return _canvas.finish(ax)


def balance(weights: xr.Dataset, *, top: int = 12, ax: Axes | None = None) -> Axes:
    """Each column's gap in means before and after weighting, for the `top` largest gaps.

    `weights` comes from `fdiv.importance_weights`. The band marks the usual limit of 0.1.
    """
    result = _canvas.result_with(weights, "balance_after", "fdiv.importance_weights")
    whole_number("top", top, 1)
    before, after = (np.abs(result[f"balance_{when}"].values) for when in ("before", "after"))
    order = np.argsort(-np.fmax(before, after), kind="stable")[:top]
    before, after, rows = before[order], after[order], np.arange(len(order))
    ax = _canvas.axes(ax, _canvas.rows_size(len(order) + 1))
    ax.axvspan(0, BALANCED, color=BLUE, alpha=0.1, linewidth=0)
    ax.hlines(rows, before, after, color=GREY, linewidth=1)
    ax.plot(before, rows, "o", color=ORANGE, markerfacecolor="white", label="before", clip_on=False)
    ax.plot(after, rows, "o", color=BLUE, label="after weighting", clip_on=False, zorder=3)
    _canvas.name_rows(ax, result["feature"].values[order].tolist())
    ax.set_xlim(0, max(ax.get_xlim()[1], 1.5 * BALANCED))
    ax.set_xlabel("gap in means, in SDs" + _of(len(order), result.sizes["feature"]))
    _canvas.legend(ax)
    return _canvas.finish(ax)
