"""The findings in words."""

from collections.abc import Sequence
from functools import partial

import xarray as xr

from fdiv.documents import words
from fdiv.documents.findings import finding_sections
from fdiv.documents.shown import ShownTables
from fdiv.documents.values import Document, Fact, Report, Section, Sources
from fdiv.findings.finding import Finding, from_json
from fdiv.support.wording import counted, percent


def document(result: xr.Dataset) -> Document:
    findings = from_json(result.attrs["findings"])
    headline = f"{counted(len(findings), 'finding')}." if findings else "No finding."
    share = percent(float(result["novel_share"]))
    novel = Fact("new in kind", share, "share of a", is_key=True, hint="b has hardly any such rows")
    return Document(
        result,
        headline,
        [*words.data_facts(result), novel],
        words.finding_list(findings),
        report=partial(_report, result, findings),
    )


def _report(result: xr.Dataset, findings: Sequence[Finding], sources: Sources) -> Report:
    pair = ShownTables.of(result, sources, findings, keeping_spellings=True, most=200)
    columns = Section("Each column, before and after", tables=[pair.before_and_after()])
    if not findings:
        lead = [f"A permutation test could not tell the samples apart. {words.NOT_PROOF}"]
        return Report(pair.subject, lead=lead, facts=pair.sizes(result), sections=[columns])
    return Report(
        pair.subject,
        words.difference_found(result, f" {words.size_word(findings)}ly"),
        [f"Figures are for {pair.names[0]}, against {pair.names[1]}."],
        pair.sizes(result),
        [columns, *finding_sections(result, findings, pair, result["log_ratio"].values)],
    )
