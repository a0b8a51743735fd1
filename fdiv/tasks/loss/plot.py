"""The chart of an estimated loss."""

import pandas as pd
from matplotlib.axes import Axes

from fdiv.documents import canvas


def contributions(by_column: "pd.Series[float]", ax: Axes) -> None:
    colors = [canvas.ORANGE if size > 0 else canvas.BLUE for size in by_column]
    canvas.axes(ax).barh(range(len(by_column)), by_column, color=colors)
    canvas.name_rows(ax, by_column.index.tolist())
    ax.axvline(0, color=canvas.INK, linewidth=0.8)
    ax.locator_params(axis="x", nbins=4)
    ax.set_xlabel("change in the mean loss")
