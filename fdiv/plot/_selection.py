"""How a fit was chosen: the validation loss of its alternatives, and the climb of its search."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fdiv._estimator import Fitted
from fdiv.contracts import FloatArray
from fdiv.documents import canvas
from fdiv.documents.canvas import BLUE, GREY, ORANGE, label
from fdiv.support.errors import ConfigError
from fdiv.support.wording import listing

_LOSS = "held-out loss (lower is better)"


def selection(
    source: Fitted | xr.Dataset, *, over: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """The held-out loss of each alternative that a fit had, with its choice marked.

    Args:
        source: A fit, or its result.
        over: One or two of the model's axes, such as "sigma", or "candidate" for the subspaces.
            By default, the first two axes that offered a choice, or else the candidates. Along
            any other axis the least loss is shown.
        ax: Where to draw.
    """
    result = canvas.result_with(source, "selection_loss", "fdiv.fit")
    loss = result["selection_loss"]
    if over is None:
        over = [str(name) for name, n in loss.sizes.items() if n > 1][:2] or "candidate"
    names = [over] if isinstance(over, str) else list(over)
    if names == ["candidate"]:
        return _candidates(result, ax)
    if not 1 <= len(names) == len(set(names) & set(loss.dims)) <= 2:
        valid = listing(over, [*map(str, loss.dims), "candidate"])
        raise ConfigError(f"over must be one or two axes, or 'candidate', not {over!r}; {valid}")
    values = loss.min([name for name in loss.dims if name not in names]).transpose(*names).values
    chosen = [_chosen(result, name) for name in names]
    if len(names) == 1:
        marks = ["chosen" if k == chosen[0] else "" for k in range(len(values))]
        ax = _dots(result[names[0]].values.tolist(), values, marks, ax)
        ax.set_ylabel(_axis_title(result, names[0]))
        return canvas.finish(ax)

    ax = canvas.axes(ax)
    low, high = _useful_range(values)
    shades = mpl.colormaps["YlGnBu_r"]
    image = ax.imshow(values.T, shades, vmin=low, vmax=high, origin="lower", aspect="auto")
    ax.plot(*chosen, "*", color=ORANGE, markeredgecolor="white", markersize=16, label="chosen")
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        labels = result[name].values.tolist()
        ticks = range(0, len(labels), -(-len(labels) // 10))
        axis.set_ticks(ticks, [label(labels[k], 8) for k in ticks])
        axis.set_label_text(_axis_title(result, name))
    ax.tick_params(labelsize="small")
    ax.tick_params(axis="x", labelrotation=45 if values.shape[0] > 5 else 0)
    assert ax.figure is not None
    beyond = "max" if (values > high).any() else "neither"
    ax.figure.colorbar(image, ax=ax, label=_LOSS, extend=beyond)
    canvas.legend(ax)
    return canvas.finish(ax)


def _axis_title(result: xr.Dataset, name: str) -> str:
    unit = result.get(f"{name}_unit")
    return label(name) + ("" if unit is None else f", in units of {float(unit):.3g}")


def _chosen(result: xr.Dataset, name: str) -> int:
    values = result[name].values
    if f"{name}_unit" in result:
        values = values * float(result[f"{name}_unit"])
    return int(np.argmax(values == result[f"selected_{name}"].item()))


def _useful_range(loss: FloatArray) -> tuple[float, float]:
    """From the least loss to where the failures begin, which would flatten all the rest."""
    finite = loss[np.isfinite(loss)]
    if not finite.size:
        return 0.0, 1.0
    low, middle, high = np.quantile(finite, [0, 0.5, 1], method="lower")
    # A constant ratio has a loss of 0, so the range always reaches that far.
    high = min(high, max(low + 4 * (middle - low), 0.25 * abs(low), low + 0.25 * abs(low)))
    return float(low), float(high if high > low else low + 1e-3)


def _candidates(result: xr.Dataset, ax: Axes | None) -> Axes:
    names, loss = result["candidate"].values, result["candidate_loss"].values
    weights, winner = result["candidate_weight"].values, names == result.attrs["winner"]
    shown = np.sort(np.lexsort((loss, weights == 0, ~winner))[:20])
    if np.count_nonzero(weights) > 1:
        marks = [f"weight {weight:.2f}" if weight else "" for weight in weights[shown]]
    else:
        marks = ["chosen" if won else "" for won in winner[shown]]
    ax = _dots(names[shown].tolist(), loss[shown], marks, ax)
    ax.set_ylabel("candidate" + (f" ({len(shown)} of {len(names)})" * (len(shown) < len(names))))
    return canvas.finish(ax)


def _dots(names: Sequence[object], loss: FloatArray, marks: Sequence[str], ax: Axes | None) -> Axes:
    """A row for each alternative. One that is off the scale gets an arrow and its number."""
    ax = canvas.axes(ax, canvas.rows_size(len(names)))
    low, high = _useful_range(loss)
    span = high - low
    for row, (value, mark) in enumerate(zip(loss, marks, strict=True)):
        beyond = not value <= high
        at = high + 0.08 * span if beyond else value
        ax.plot(at, row, ">" if beyond else "o", color=ORANGE if mark else GREY if beyond else BLUE)
        if text := mark or (f"{value:.3g}" if beyond else ""):
            offset = {"xytext": (7, 0), "textcoords": "offset points"}
            ax.annotate(text, (at, row), va="center", fontsize="small", **offset)  # type: ignore[arg-type]
    canvas.name_rows(ax, names)
    ax.grid(axis="y", color="#eeeeee")
    ax.set(xlim=(low - 0.06 * span, high + 0.3 * span), xlabel=_LOSS)
    ax.locator_params(axis="x", nbins=5)
    return ax


def search_trace(source: Fitted | xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """The objective at each step of the search that found a fit's subspace."""
    result = canvas.result_with(source, "search_trace", "fdiv.fit")
    trace, ax = result["search_trace"].values, canvas.axes(ax, (6.0, 3.2))
    if not trace.size:
        return canvas.say(ax, "This fit took no search steps.")
    ax.plot(trace, "-", color=BLUE, marker="o" if len(trace) <= 60 else "", markersize=3.5)
    ax.plot(len(trace) - 1, trace[-1], "o", color=ORANGE, label=label(result.attrs["status"]))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel="step", ylabel="search objective")
    canvas.legend(ax)
    return canvas.finish(ax)
