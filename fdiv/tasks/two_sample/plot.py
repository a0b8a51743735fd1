"""The chart of a two-sample test."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from fdiv.documents import canvas


def null_distribution(result: xr.Dataset, ax: Axes) -> None:
    null, real = result["null_statistic"].values, float(result["statistic"])
    canvas.axes(ax)
    ax.hist(null[np.isfinite(null)], bins=25, color=canvas.GREY, label="shuffled rows")
    ax.axvline(real, color=canvas.ORANGE, linewidth=2, label="the real samples")
    ax.set(xlabel="size of the difference (test statistic)", ylabel="shuffles")
    canvas.legend(ax)
