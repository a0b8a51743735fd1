"""The sections that a page leads with: a chart of each finding's subgroup, and some of its rows."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from fdiv.contracts import FloatArray
from fdiv.findings.bins import ColumnCells
from fdiv.findings.finding import Condition, Finding, Mask, shown_value
from fdiv.plot import _canvas
from fdiv.report.page import Picture, Section, picture, rows_height
from fdiv.report.shown import ShownTables
from fdiv.results.words import counted_rows, size_word
from fdiv.support.wording import counted, number
from fdiv.tables.columns import Column

_MOST_STRATA = 6  # of a partner: pairs of dots that fit a small picture


def sentence(finding: Finding) -> str:
    """A column's name keeps its own case."""
    text = finding.text
    starts_with_name = finding.column and not (finding.where or finding.apart)
    return f"{text if starts_with_name else text[0].upper() + text[1:]}."


def _strata(rule: Column, values: FloatArray) -> list[Condition]:
    """The commonest levels, or ranges with about as many rows each."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if rule.kind == "text":
        common = distinct[np.argsort(-counts, kind="stable")[:_MOST_STRATA]]
        return [Condition(rule.name, [rule.levels[int(code)]]) for code in common]
    parts = (counts.cumsum() - counts / 2) * _MOST_STRATA // counts.sum()
    runs = np.split(distinct, np.flatnonzero(np.diff(parts)) + 1) if len(distinct) else []
    return [Condition(rule.name, low=run[0], high=run[-1]) for run in runs]


def _stratum_name(rule: Column, stratum: Condition) -> str:
    ends = (shown_value(rule, end) for end in (stratum.low, stratum.high) if end is not None)
    return " to ".join(dict.fromkeys([*stratum.levels, *ends]))


def _relation(pair: ShownTables, name: str, partner: str) -> Picture:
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

    level, title = None, f"median of {_canvas.label(name)}"
    if rule.kind == "text":
        sizes = np.array([list(map(len, own)) for own in cells]).min(axis=0)
        level = max(
            ColumnCells.of(rule, *sides).lows,
            key=lambda k: np.nansum(sizes * np.diff(summary(k), axis=0) ** 2),
        )
        title = (
            f"share with {_canvas.label(name, 16)} “{_canvas.label(rule.levels[int(level)], 18)}”"
        )

    def draw(ax: Axes) -> None:
        _canvas.axes(ax)
        each = summary(level), _canvas.sample_labels(pair.names), _canvas.SAMPLE_COLORS, "oD"
        for values, label, color, marker in zip(*each, strict=True):
            ax.plot(values, range(len(strata)), marker, color=color, alpha=0.8, label=label)
        _canvas.name_rows(ax, [_stratum_name(other_rule, each) for each in strata])
        ax.set(xlabel=title, ylabel=_canvas.label(partner))
        ax.locator_params(axis="x", nbins=4)
        ax.xaxis.set_major_formatter(
            "{x:.0%}" if level is not None else lambda x, _: shown_value(rule, x)
        )
        _canvas.legend(ax)

    return picture(f"“{name}” by “{partner}”", draw, rows_height(len(strata)) + 0.2)


def _charts(pair: ShownTables, finding: Finding) -> list[Picture]:
    if not finding.column:
        return [pair.distribution(name) for name in finding.partners[:2]]
    if not all(map(len, pair.values)):
        return []
    partner = finding.partners[:1]
    chart = (
        _relation(pair, finding.column, *partner) if partner else pair.distribution(finding.column)
    )
    caption = chart.caption if partner else f"“{finding.column}”"
    caption += " in this subgroup." if finding.where or finding.apart else " in both samples."
    return [Picture(caption, chart.source)]


def _members(pair: ShownTables, finding: Finding, log_ratio: FloatArray) -> Mask:
    if finding.column:
        return finding.members(pair.encoding.rules, pair.every[0])
    return finding.past_cut(log_ratio) & (finding.n_members[0] > 0)


def sections(
    result: xr.Dataset, findings: Sequence[Finding], pair: ShownTables, log_ratio: FloatArray
) -> list[Section]:
    """`log_ratio` has a value for each row of the first table."""
    found, members = [], [_members(pair, own, log_ratio) for own in findings]
    # A row that is in two findings shows neither plainly, so it comes last.
    key = log_ratio - (np.ptp(log_ratio) + 1) * np.sum(members, axis=0)
    for k, (finding, among) in enumerate(zip(findings, members, strict=True), 1):
        shown, (own, other) = pair.within(finding), finding.n_members
        text = (
            f"A {size_word([finding])} change, with a p-value of {number(finding.p_value, 2)} on "
            f"rows that did not suggest it. It concerns {counted(own, 'row')} of {pair.names[0]}; "
            f"{pair.names[1]} has {other} such."
        )
        text += f" The counts are of {counted_rows(result)}." * bool(counted_rows(result))
        caption = f"Those of its rows that are least like {pair.names[1]}."
        tables = [shown.row_table(caption, 0, key, {}, among)] if among.any() else []
        found.append(
            Section(f"{k}. {sentence(finding)}", text, _charts(shown, finding), tables, True)
        )
    return found
