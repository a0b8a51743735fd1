"""The outcome of `fdiv.compare`: each method's mean over the repeats, with its standard error."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from fdiv.comparison.cases import Description
from fdiv.comparison.layout import ESTIMATE, blocks, measures, method_axes, method_labels
from fdiv.contracts import FloatArray
from fdiv.documents import canvas
from fdiv.documents.canvas import INK, PALETTE, label
from fdiv.support.errors import ConfigError
from fdiv.support.wording import listing

_TITLES = {
    "error": "ratio error",
    "loss": "held-out loss",
    "gain": "held-out gain (nats)",
    "divergence": "estimated divergence",
    ESTIMATE: "estimated divergence",
    "true_divergence": "true divergence",
    "angle": "angle to the true subspace (radians)",
    "n_components": "dimensions chosen",
    "time": "seconds",
    "cpu_seconds": "processor seconds",
}
_AGAINST = {"size": "rows a sample", "n_features": "number of features"}


def comparison(
    result: xr.Dataset,
    *,
    measure: str | None = None,
    against: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each method on each problem. Several sizes or dimensions give curves, in a panel a problem.

    Args:
        result: From `fdiv.compare`, or a selection from it.
        measure: Any number that the runs have, such as "error", "time" or a metric. By default it
            is the one that was ranked, and then only the best and their equals have filled markers.
            Merged sweeps then get a panel for each task.
        against: "size" or "n_features". By default it is the first of them that varies.
        ax: Where to draw. Panels divide its place, and it becomes the first of them.
    """
    result = canvas.result_with(result, "comparable", "fdiv.compare")
    places, abouts, runs = zip(*blocks(result), strict=True)
    tasks = list(dict.fromkeys(about.task for about in abouts))
    if measure is None and len(tasks) > 1:
        ax = canvas.axes(ax, (7.5, 3.0 * len(tasks)))
        for panel, task in zip(
            canvas.split(ax, [1] * len(tasks), shared=False), tasks, strict=True
        ):
            comparison(
                result.isel(problem=result["task"].values == task), against=against, ax=panel
            )
        return ax
    # Problems that are ranked in different ways all have a loss and a gain.
    measure = measure or min(
        (x.criterion for x in abouts), key=lambda x: (x != "loss", x != "gain")
    )
    if measure not in (known := measures(result)):
        raise ConfigError(f"unknown measure {measure!r}; {listing(measure, known)}")
    if against not in (None, *_AGAINST):
        raise ConfigError(f"cannot plot against {against!r}; {listing(against, _AGAINST)}")
    methods = [name.replace(" + ", ", ") for name in method_labels(method_axes(result))]
    values = np.ma.masked_invalid([run[measure].values.reshape(len(methods), -1) for run in runs])
    if not values.count():
        return canvas.say(canvas.axes(ax), f"No run measured the {measure}.")
    mean = values.mean(axis=-1).filled(np.nan)
    error = (values.std(axis=-1) / np.ma.sqrt(values.count(axis=-1) - 1)).filled(0.0)
    ranked = np.array([about.criterion == measure for about in abouts])
    filled = np.array([run["comparable"].values.ravel() for run in runs]) | ~ranked[:, None]
    alarms = np.full(mean.shape, np.nan)
    if is_power := measure == "power" and "test" in tasks:
        each = [run["false_alarms"].values.reshape(len(methods), -1) for run in runs]
        alarms = np.ma.masked_invalid(each).mean(axis=-1).filled(np.nan)
    table = np.stack([mean, error, filled, alarms], axis=-1)

    name = _TITLES.get(measure, label(measure, 40))
    if measure == "error" and tasks != ["ratio"]:
        name = f"error ({', '.join(tasks)})"
    name += ", and false alarms (×)" * is_power
    title = name + ("\n(filled: best, or as good as the best)" if ranked.any() else "")
    logarithmic = measure in ("error", "time", "cpu_seconds") and 0 < 5 * np.nanmin(
        mean
    ) < np.nanmax(mean)
    if curves := _curve_layout(places, abouts, against):
        panels = _curves(ax, table, methods, *curves)
        axis: Axis = panels[0].yaxis
    else:
        names = [", ".join(map(str, place.values())) for place in places]
        panels = [_rows(ax, table, methods, names)]
        axis = panels[0].xaxis
    axis.set_label_text(title)
    direction = "x" if axis is panels[0].xaxis else "y"
    if logarithmic:
        panels[0].set(**{f"{direction}scale": "log"})
        # A method that blows up must not flatten the others, nor an error bar that reaches 0.
        low, far = np.nanmin(mean), 1e4 * np.nanmedian(mean)
        high = mean[mean <= far].max()
        panels[0].set(**{f"{direction}lim": (low / 2, high * 2)})
        if beyond := int((mean > far).sum()):
            axis.set_label_text(title.replace(name, f"{name}; {beyond} off the scale", 1))
        axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 3)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
    return canvas.finish(*panels)


def _curve_layout(
    places: Sequence[dict[str, Any]], abouts: Sequence[Description], against: str | None
) -> tuple[str, Any, Any] | None:
    """What runs along the x axis, and each problem's panel and position. None if nothing varies."""
    cases = [about.case for about in abouts]
    at = {
        "size": [
            place.get("size", x.numerator_rows) for place, x in zip(places, abouts, strict=True)
        ],
        "n_features": [about.n_features for about in abouts],
    }
    varied = [name for name in at if len(set(zip(cases, at[name], strict=True))) > len(set(cases))]
    if not (along := against or next(iter(varied), None)):
        return None
    for other in set(varied) - {along}:
        cases = [f"{case}, {_AGAINST[other]} {x}" for case, x in zip(cases, at[other], strict=True)]
    is_distinct = len(set(zip(cases, at[along], strict=True))) == len(cases)
    return (along, np.array(cases), np.array(at[along])) if is_distinct or against else None


def _series(
    ax: Axes, at: FloatArray, table: FloatArray, k: int, name: object, *, upright: bool
) -> Line2D:
    """Draw the `k`th series from rows of (mean, error, filled, false alarms); give its handle."""
    mean, error, filled, alarms = table.T
    color, markers = PALETTE[k % len(PALETTE)], "osD^vPX"
    style: dict[str, Any] = {"color": color, "marker": markers[k % len(markers)], "ms": 5.5}
    x, y = (at, mean) if upright else (mean, at)
    (ax.vlines if upright else ax.hlines)(at, mean - error, mean + error, color, linewidth=1)
    ax.plot(x, y, ls="-" if upright else "", linewidth=1.2, markerfacecolor="white", **style)
    ax.plot(x[filled > 0], y[filled > 0], ls="", **style)
    if not np.isnan(alarms).all():
        ax.plot(*((at, alarms) if upright else (alarms, at)), "x", color=color, ms=5)
    return Line2D([], [], ls="", label=label(name, 30), **style)


def _rows(ax: Axes | None, table: FloatArray, methods: list[str], problems: list[str]) -> Axes:
    ax = canvas.axes(ax, canvas.rows_size(2 + len(methods) * min(1 + len(problems) // 3, 3)))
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
    canvas.name_rows(ax, methods)
    canvas.legend(ax, handles)
    return ax


def _curves(
    ax: Axes | None, table: FloatArray, methods: list[str], along: str, cases: Any, sizes: Any
) -> list[Axes]:
    distinct = list(dict.fromkeys(cases))
    ax = canvas.axes(ax, (3.2 + 2.8 * len(distinct), 3.6))
    panels = canvas.split(ax, [1] * len(distinct), across=True)
    for panel, case in zip(panels, distinct, strict=True):
        rows = np.flatnonzero(cases == case)
        rows = rows[np.argsort(sizes[rows])]
        handles = [
            _series(panel, sizes[rows], table[rows, k], k, method, upright=True)
            for k, method in enumerate(methods)
        ]
        panel.set(title=label(case, 40), xlabel=_AGAINST[along])
        if along == "size":
            panel.set_xscale("log")
            panel.set_xticks(sizes[rows], map(str, sizes[rows]))
            panel.set_xticks([], minor=True)
        else:
            panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if panel is not ax:
            panel.sharey(ax)
            panel.tick_params(labelleft=False)
    panels[-1].legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.autoscale()
    return panels
