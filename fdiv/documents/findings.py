"""The sections that a page leads with: a chart of each finding's subgroup, and some of its rows."""

from collections.abc import Sequence

import attrs
import numpy as np
import xarray as xr

from fdiv.contracts import FloatArray
from fdiv.documents.shown import ShownTables
from fdiv.documents.values import Chart, Section
from fdiv.documents.words import counted_rows, size_word
from fdiv.findings.finding import Finding, Mask
from fdiv.support.wording import counted, number


def _sentence(finding: Finding) -> str:
    """A column's name keeps its own case."""
    text = finding.text
    starts_with_name = finding.column and text.startswith(f"{finding.column} ")
    return f"{text if starts_with_name else text[0].upper() + text[1:]}."


def _charts(pair: ShownTables, finding: Finding) -> list[Chart]:
    from fdiv.documents.relation_chart import relation

    if not finding.column:
        return [pair.distribution(name) for name in finding.partners[:2]]
    if not all(map(len, pair.values)) or pair.column(finding.column)[0].prose:
        return []
    place = "in this subgroup" if finding.where or finding.apart else "in both samples"
    if finding.partners:
        chart = relation(pair, finding.column, finding.partners[0])
        return [attrs.evolve(chart, caption=f"{chart.caption} {place}.")]
    chart = pair.distribution(finding.column)
    return [attrs.evolve(chart, caption=f"“{finding.column}” {place}.", is_captioned=True)]


def _members(pair: ShownTables, finding: Finding, log_ratio: FloatArray) -> Mask:
    if finding.kind.endswith(" topic"):  # no condition on columns gives its rows
        return np.zeros(len(log_ratio), bool)
    if finding.column:
        return finding.members(pair.encoding.rules, pair.every[0])
    # The finding may come from another ratio than this one, which can then only rank the rows.
    among = finding.past_cut(log_ratio) if np.ptp(log_ratio) else np.zeros(len(log_ratio), bool)
    return among & (finding.n_members[0] > 0)


def finding_sections(
    result: xr.Dataset, findings: Sequence[Finding], pair: ShownTables, log_ratio: FloatArray
) -> list[Section]:
    """`log_ratio` has a value for each row of the first table."""
    found, each = [], (_members(pair, own, log_ratio) for own in findings)
    members = list(result["member"].values if "member" in result else each)
    # A row that is in two findings shows neither plainly, so it comes last.
    key = log_ratio - (np.ptp(log_ratio) + 1) * np.sum(members, axis=0)
    for k, (finding, among) in enumerate(zip(findings, members, strict=True), 1):
        shown, (own, other) = pair.within(finding), finding.n_members
        text = (
            f"A {size_word([finding])} change, with a p-value of {number(finding.p_value, 2)}"
            f"{'' if finding.is_shared else ', which allows for the search'}. "
            f"It concerns {counted(own, 'row')} of {pair.names[0]}; "
            f"{pair.names[1]} has {other} such."
        )
        if rows := counted_rows(result):
            text += f" The counts are of {rows}."
        caption = f"Those of its rows that are least like {pair.names[1]}."
        tables = (
            [shown.row_table(caption, 0, key, {}, among)]
            if among.any() and not finding.is_shared
            else []
        )
        title = f"{k}. {_sentence(finding)}"
        found.append(Section(title, text, _charts(shown, finding), tables, is_finding=True))
    return found
