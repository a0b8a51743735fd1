"""The chart of outlier scores."""

from matplotlib.axes import Axes

from fdiv.contracts import FloatArray
from fdiv.documents import canvas


def scores(score: FloatArray, threshold: float, ax: Axes) -> None:
    canvas.axes(ax)
    for name, color, rows in (
        ("usual", canvas.GREY, (score <= threshold).nonzero()[0]),
        ("unusual", canvas.ORANGE, (score > threshold).nonzero()[0]),
    ):
        size = 3 if len(rows) > 200 else 5
        ax.plot(rows, score[rows], "o", color=color, ms=size, mew=0, label=name, rasterized=True)
    ax.axhline(threshold, color=canvas.INK, linewidth=0.8, linestyle="--", label="threshold")
    if score.max() > 10 * max(threshold, 1):
        ax.set_yscale("symlog", linthresh=10)
        ax.yaxis.set_major_formatter("{x:g}")
    ax.locator_params(axis="x", integer=True, nbins=6, min_n_ticks=1)
    ax.set(xlabel="position among the candidates", ylabel="score")
    canvas.legend(ax)
