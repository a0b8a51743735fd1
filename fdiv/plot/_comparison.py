"""The outcome of `fdiv.compare`: each method's mean over the repeats, with its standard error."""

import itertools
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from fdiv.contracts import FloatArray
from fdiv.plot import _canvas
from fdiv.plot._canvas import INK, PALETTE, label
from fdiv.support.errors import ConfigError
from fdiv.support.wording import listing

_TITLES = {
    "error": "ratio error",
    "loss": "held-out loss",
    "angle": "angle to the true subspace (radians)",
    "n_components": "dimensions chosen",
    "time": "seconds",
}
_MARKERS = "osD^vPX"
_FAR = 1e4  # times the median: a method has blown up


def comparison(result: xr.Dataset, *, measure: str | None = None, ax: Axes | None = None) -> Axes:
    """Each method on each problem. Problems of several sizes give curves, in a panel a case.

    Args:
        result: From `fdiv.compare`, or a selection from it.
        measure: "error", "loss", "angle", "n_components" or "time". By default it is the one that
            was ranked, and then only the best methods and their equals have filled markers.
        ax: Where to draw. Panels divide its place, and it becomes the first of them.
    """
    result = _canvas.result_with(result, "comparable", "fdiv.compare")
    measure = measure or result.attrs["criterion"]
    if measure not in _TITLES:
        raise ConfigError(f"unknown measure {measure!r}; {listing(measure, _TITLES)}")
    result = result.expand_dims([name for name in ("problem", "repeat") if name not in result.dims])
    varied = [name for name in result[measure].dims if name not in ("problem", "repeat")]
    combinations = itertools.product(*(result[name].values for name in varied))
    methods = [", ".join(map(str, parts)) for parts in combinations]
    shape = result.sizes["problem"], len(methods), -1
    values = np.ma.masked_invalid(result[measure].transpose("problem", *varied, "repeat").values)
    values = values.reshape(shape)
    if not values.count():
        return _canvas.say(_canvas.axes(ax), f"No run measured the {measure}.")
    mean = values.mean(axis=-1).filled(np.nan)
    error = (values.std(axis=-1) / np.ma.sqrt(values.count(axis=-1) - 1)).filled(0.0)
    ranked = measure == result.attrs["criterion"]
    filled = result["comparable"].transpose("problem", *varied).values.reshape(shape[:2])
    table = np.stack([mean, error, filled | (not ranked)], axis=-1)

    title = _TITLES[measure] + ("\n(filled: best, or as good as the best)" if ranked else "")
    logarithmic = measure in ("error", "time") and 0 < 5 * np.nanmin(mean) < np.nanmax(mean)
    cases, sizes = (np.atleast_1d(result[name].values) for name in ("case", "n_features"))
    if len(set(cases)) < len(cases) == len(set(zip(cases, sizes, strict=True))):
        panels = _curves(ax, table, methods, cases, sizes)
        axis: Axis = panels[0].yaxis
    else:
        panels = [_rows(ax, table, methods, result["problem"].values.tolist())]
        axis = panels[0].xaxis
    axis.set_label_text(title)
    direction = "x" if axis is panels[0].xaxis else "y"
    if logarithmic:
        panels[0].set(**{f"{direction}scale": "log"})
        # A method that blows up must not flatten the others, nor an error bar that reaches 0.
        low, far = np.nanmin(mean), _FAR * np.nanmedian(mean)
        high = mean[mean <= far].max()
        panels[0].set(**{f"{direction}lim": (low / 2, high * 2)})
        if beyond := int((mean > far).sum()):
            axis.set_label_text(
                title.replace(_TITLES[measure], f"{_TITLES[measure]}; {beyond} off the scale")
            )
        axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 3)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    return _canvas.finish(*panels)


def _series(
    ax: Axes, at: FloatArray, table: FloatArray, k: int, name: object, *, upright: bool
) -> Line2D:
    """Draw the `k`th series from rows of (mean, error, filled), and give its legend entry."""
    mean, error, filled = table.T
    color = PALETTE[k % len(PALETTE)]
    style: dict[str, Any] = {"color": color, "marker": _MARKERS[k % len(_MARKERS)], "ms": 5.5}
    x, y = (at, mean) if upright else (mean, at)
    (ax.vlines if upright else ax.hlines)(at, mean - error, mean + error, color, linewidth=1)
    ax.plot(x, y, ls="-" if upright else "", linewidth=1.2, markerfacecolor="white", **style)
    ax.plot(x[filled > 0], y[filled > 0], ls="", **style)
    return Line2D([], [], ls="", label=label(name, 30), **style)


def _rows(ax: Axes | None, table: FloatArray, methods: list[str], problems: list[str]) -> Axes:
    ax = _canvas.axes(ax, _canvas.rows_size(2 + len(methods) * min(1 + len(problems) // 3, 3)))
    rows = np.arange(len(methods))
    offsets = np.linspace(-0.4, 0.4, len(problems) + 2)[1:-1]
    handles = [
        _series(ax, rows + offsets[k], table[k], k, problem, upright=False)
        for k, problem in enumerate(problems)
    ]
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    for row in rows[np.isnan(table[..., 0]).all(axis=0)]:
        place = ax.get_yaxis_transform()
        ax.text(0.02, row, "no result", va="center", color=INK, style="italic", transform=place)
    _canvas.name_rows(ax, methods)
    _canvas.legend(ax, handles)
    return ax


def _curves(
    ax: Axes | None, table: FloatArray, methods: list[str], cases: Any, sizes: Any
) -> list[Axes]:
    distinct = list(dict.fromkeys(cases))
    ax = _canvas.axes(ax, (3.2 + 2.8 * len(distinct), 3.6))
    panels = _canvas.split(ax, [1] * len(distinct), across=True)
    for panel, case in zip(panels, distinct, strict=True):
        rows = np.flatnonzero(cases == case)
        rows = rows[np.argsort(sizes[rows])]
        handles = [
            _series(panel, sizes[rows], table[rows, k], k, method, upright=True)
            for k, method in enumerate(methods)
        ]
        panel.set(title=label(case), xlabel="number of features")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if panel is not ax:
            panel.sharey(ax)
            panel.tick_params(labelleft=False)
    panels[-1].legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.autoscale()
    return panels
