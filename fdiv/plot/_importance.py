"""The importance of each column."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fdiv._estimator import Fitted
from fdiv.documents import canvas
from fdiv.documents.canvas import BLUE, INK
from fdiv.support.limits import whole_number


def feature_importance(
    source: Fitted | xr.Dataset, *, top: int = 12, ax: Axes | None = None
) -> Axes:
    """Bars for the `top` most important columns of a fit, or of a task's result."""
    shares = canvas.result_with(source, "feature_importance", "fdiv.fit")["feature_importance"]
    whole_number("top", top, 1)
    order = np.argsort(-shares.values, kind="stable")[:top]
    values = shares.values[order]
    ax = canvas.axes(ax, canvas.rows_size(len(order)))
    if not (values > 0).any():
        return canvas.say(ax, "No column stands out.")
    bars = ax.barh(range(len(order)), values, height=0.68, color=BLUE)
    texts = [f"{share:.0%}" if share >= 0.005 else "" for share in values]
    ax.bar_label(bars, texts, padding=3, color=INK, fontsize="small")
    canvas.name_rows(ax, shares["feature"].values[order].tolist())
    ax.set_xlim(0, 1.2 * values[0])
    ax.set_xlabel("share of importance" + canvas.shown_of(len(order), shares.size))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=None if values[0] < 0.05 else 0))
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    return canvas.finish(ax)
