"""Drawing raw values, which may have heavy tails or few distinct levels."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from fdiv.contracts import FloatArray
from fdiv.documents import canvas
from fdiv.documents.canvas import SAMPLE_COLORS
from fdiv.findings.finding import shown_value
from fdiv.tables.columns import Column


def _level_gap(values: FloatArray) -> float:
    """The least distance between values that take few levels; 0 if they take many."""
    levels = np.unique(values)
    few = 1 < len(levels) <= min(25, len(values) / 2)
    return float(np.diff(levels).min()) if few else 0.0


def limits(sides: Sequence[FloatArray]) -> tuple[float, float]:
    """A range that holds each sample, less any few values that would squeeze out the rest."""
    ends = np.array([np.quantile(side, [0, 0.02, 0.98, 1]) for side in sides])
    (least, low), (high, most) = ends[:, :2].min(axis=0), ends[:, 2:].max(axis=0)
    slack = 0.3 * (high - low) or np.inf
    low, high = max(least, low - slack), min(most, high + slack)
    margin = max(0.04 * (high - low), 0.6 * _level_gap(np.concatenate(sides)))
    margin = margin or 0.01 * abs(low) or 0.5
    return float(low - margin), float(high + margin)


def jittered(values: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Values at few levels are spread a little, so that their points do not coincide."""
    return values + _level_gap(values) * rng.uniform(-0.25, 0.25, len(values))


def histograms(ax: Axes, sides: Sequence[FloatArray], names: Sequence[str]) -> None:
    """Two samples' histograms, each as shares of its own rows."""
    low, high = limits(sides)
    pooled = np.concatenate(sides)
    n_bins = int(np.clip(1.3 * np.sqrt(min(map(len, sides))), 10, 45))
    step, start = (high - low) / n_bins, max(low, pooled.min())
    # On a lattice, such as whole numbers, every bin must span equally many of its points.
    lattice = np.diff(np.unique(pooled)).min(initial=np.inf)
    if step / 10 < lattice < np.inf:
        step = lattice * np.ceil(step / lattice)
        start = pooled[pooled >= low].min() - lattice / 2
    edges = start + step * np.arange(np.ceil((high - start) / step - 1e-9) + 1)
    for side, name, color in zip(sides, names, SAMPLE_COLORS, strict=True):
        shares = np.histogram(side, edges)[0] / len(side)
        ax.stairs(shares, edges, fill=True, facecolor=(color, 0.3), label=name)
        ax.stairs(shares, edges, color=color, linewidth=1.1)
    ax.set(xlim=(min(low, start), edges[-1]), yticks=[], ylabel="share of rows")


def column_histograms(
    rule: Column, sides: Sequence[FloatArray], names: Sequence[str], ax: Axes
) -> None:
    """A column of numbers or dates in both samples, without its gaps."""
    seen = [side[~np.isnan(side)] for side in sides]
    histograms(canvas.axes(ax), seen, canvas.sample_labels(names))
    if rule.kind == "date":
        ax.xaxis.set_major_formatter(lambda days, _: shown_value(rule, days))
    ax.locator_params(axis="x", nbins=3 if rule.kind == "date" else 6)
    ax.set_xlabel(canvas.label(rule.name, 36))
    canvas.legend(ax)


def level_bars(
    column: str,
    sides: Sequence[FloatArray],
    labels: Sequence[str],
    shares: FloatArray,
    names: Sequence[str],
    ax: Axes,
) -> None:
    """The eight levels whose `shares`, of shape (2, levels), differ most. A gap is a level."""
    canvas.axes(ax)
    if any(gaps := [np.isnan(side).mean() for side in sides]):
        labels, shares = [*labels, "(missing)"], np.column_stack([shares, gaps])
    shown = np.sort(np.argsort(-np.abs(shares[0] - shares[1]), kind="stable")[:8])
    for side, name in enumerate(canvas.sample_labels(names)):
        rows = np.arange(len(shown)) + 0.38 * (side - 0.5)
        ax.barh(rows, shares[side, shown], 0.36, color=SAMPLE_COLORS[side], alpha=0.8, label=name)
    canvas.name_rows(ax, [labels[k] for k in shown])
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(canvas.label(column, 36))
    canvas.legend(ax)
