"""The chart of a changed relation: one column along another, in both samples."""

import numpy as np
from matplotlib.axes import Axes

from fdiv.contracts import FloatArray
from fdiv.documents import canvas
from fdiv.documents.shown import ShownTables
from fdiv.documents.values import Chart, rows_height
from fdiv.findings.bins import ColumnCells
from fdiv.findings.finding import Condition, shown_value
from fdiv.tables.columns import Column


def _strata(rule: Column, values: FloatArray, count: int = 6) -> list[Condition]:
    """The commonest levels, or ranges with about as many rows each."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if rule.kind == "text":
        common = distinct[np.argsort(-counts, kind="stable")[:count]]
        return [Condition(rule.name, [rule.levels[int(code)]]) for code in common]
    parts = (counts.cumsum() - counts / 2) * count // counts.sum()
    runs = np.split(distinct, np.flatnonzero(np.diff(parts)) + 1) if len(distinct) else []
    return [Condition(rule.name, low=run[0], high=run[-1]) for run in runs]


def _stratum_name(rule: Column, stratum: Condition) -> str:
    ends = (shown_value(rule, end) for end in (stratum.low, stratum.high) if end is not None)
    return " to ".join(dict.fromkeys([*stratum.levels, *ends]))


def relation(pair: ShownTables, name: str, partner: str) -> Chart:
    """The column's median, or the share of one of its levels, along its partner."""
    (rule, sides), (other_rule, others) = pair.column(name), pair.column(partner)
    strata = _strata(other_rule, np.concatenate(others))
    cells = [
        [own[each.holds(other_rule, other) & ~np.isnan(own)] for each in strata]
        for own, other in zip(sides, others, strict=True)
    ]

    def summary(level: float | None) -> FloatArray:
        def of(x: FloatArray) -> float:
            return float(np.median(x) if level is None else np.mean(x == level))

        return np.array([[of(x) if len(x) else np.nan for x in own] for own in cells])

    level, title = None, f"median of {canvas.label(name)}"
    if rule.kind == "text":
        sizes = np.array([list(map(len, own)) for own in cells]).min(axis=0)
        level = max(
            ColumnCells.of(rule, *sides).lows,
            key=lambda k: np.nansum(sizes * np.diff(summary(k), axis=0) ** 2),
        )
        title = f"share with {canvas.label(name, 16)} “{canvas.label(rule.levels[int(level)], 18)}”"

    def draw(ax: Axes) -> None:
        canvas.axes(ax)
        each = summary(level), canvas.sample_labels(pair.names), canvas.SAMPLE_COLORS, "oD"
        for values, label, color, marker in zip(*each, strict=True):
            ax.plot(values, range(len(strata)), marker, color=color, alpha=0.8, label=label)
        canvas.name_rows(ax, [_stratum_name(other_rule, each) for each in strata])
        ax.set(xlabel=title, ylabel=canvas.label(partner))
        ax.locator_params(axis="x", nbins=4)
        ax.xaxis.set_major_formatter(
            "{x:.0%}" if level is not None else lambda x, _: shown_value(rule, x)
        )
        canvas.legend(ax)

    return Chart(f"“{name}” by “{partner}”", draw, rows_height(len(strata)) + 0.2)
