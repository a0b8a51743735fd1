"""The page of a fit: whether, how much and where two samples differ. A test's page shares parts."""

from collections.abc import Mapping, Sequence
from functools import partial

import attrs
import numpy as np
import xarray as xr

from fdiv._estimator import Fitted, findings_of, own_log_ratio, parts
from fdiv.documents import fit as summary
from fdiv.documents import words
from fdiv.documents.findings import finding_sections
from fdiv.documents.shown import MAX_COLUMNS, ShownTables, importance_column
from fdiv.documents.values import Chart, Document, Fact, Report, Section, Sources, rows_height
from fdiv.documents.words import in_words
from fdiv.results.judgements import differ_alone, differs, is_too_weak, leading, pilot_tested
from fdiv.support.wording import counted, percent

NO_DIFFERENCE = "No clear difference between the samples"


def document(fit: Fitted) -> Document:
    opening = summary.document(fit.result, findings_of(fit))
    return attrs.evolve(opening, report=partial(_report, fit))


def _report(fit: Fitted, sources: Sources) -> Report:
    result, findings = fit.result, findings_of(fit)
    pair = ShownTables.of(result, sources, findings)
    facts, sections = pair.sizes(result), []
    if findings:
        sections = finding_sections(result, findings, pair, own_log_ratio(fit, 0, pair.tables[0]))
    is_located = differs(result) and (bool(findings) or not is_too_weak(result))
    sections += [
        columns_section(result, pair, is_located, {}),
        subspace_section(fit, pair, with_importance=is_located),
    ]
    if is_located:
        size = words.size_word(findings, float(result["auc"]))
        title = words.difference_found(result, f" {size}ly")
        lead = [] if findings else [where(result)]
        facts.append(auc_fact(result))
        sections.append(rows_section(fit, pair))
    elif differs(result):
        title = ""
        lead = [
            "A permutation test tells the samples apart, but no fitted ratio did better on new "
            "rows than a constant. More rows would show where the difference lies."
        ]
    else:
        title = NO_DIFFERENCE
        lead = [f"A permutation test could not tell the samples apart. {words.NOT_PROOF}"]
        if pilot_tested(result):
            lead.append("To read every row, run `fdiv test`.")
            if result["divergence"] < 0:  # otherwise the headline says so
                lead.append("Below 0, the fit did worse than assuming no difference.")
    return Report(pair.subject, title, lead, facts, [*sections, _choice_section(fit)])


def auc_fact(result: xr.Dataset) -> Fact:
    label = "of new pairs, a row from each sample, are told apart"
    return Fact(label, percent(float(result["auc"])), is_key=True, hint="a guess gets 50%")


def where(result: xr.Dataset) -> str:
    used = [name for name, _ in leading(result["feature_importance"], 3, least=0.08)]
    gaps = result["marginal_difference"] * differ_alone(result)
    alone = [name for name, _ in leading(gaps, 3, least=0.6 * float(gaps.max()))]
    text = "The difference is spread over many columns."
    if used:
        text = f"The difference lies mainly in {in_words(used)}."
    if not set(alone) <= set(used):
        verb = "differ" if len(alone) > 1 else "differs"
        text += f" Taken one column at a time, {in_words(alone)} {verb} most."
    return text


def columns_section(
    result: xr.Dataset, pair: ShownTables, differ: bool, measures: Mapping[str, Sequence[str]]
) -> Section:
    shown = {"Difference alone": [f"{gap:.2f}" for gap in result["marginal_difference"].values]}
    scale = "The difference alone runs from 0, for the same values, to 1, for none in common."
    title, text = "The columns side by side", f"{scale} Chance always leaves some."
    if differ:
        title, shown = "Which columns differ", importance_column(result) | shown
        text = "Importance is a column's share in telling the samples apart, with the others at "
        text += f"hand. {scale}"
    charts = [pair.distribution(name) for name in pair.leading[: 4 if differ else 2]]
    return Section(title, text, charts, [pair.column_table({**shown, **measures})])


def subspace_section(fit: Fitted, pair: ShownTables, *, with_importance: bool = False) -> Section:
    from fdiv.plot import feature_importance
    from fdiv.plot._subspace import ratio_name, subspace

    first, second = pair.tables
    text = (
        f"The {ratio_name(fit.estimator.divergence)} is above 1 where rows are more common in "
        f"{pair.names[0]}, and below 1 where they are more common in {pair.names[1]}."
    )
    members = parts(fit)[1].members
    if members and members[0].basis is not None:
        text += " A component is a weighted sum of columns, each in its own standard deviations."
    caption = "Both samples, seen from where they differ most."
    charts = [Chart(caption, lambda ax: subspace(fit, first, second, names=pair.names, ax=ax))]
    if with_importance:
        height = rows_height(min(len(pair.used), MAX_COLUMNS))
        caption = "How much the ratio relies on each column."
        charts.append(Chart(caption, lambda ax: feature_importance(fit, ax=ax), height))
    return Section("All columns together", text, charts)


def rows_section(fit: Fitted, pair: ShownTables) -> Section:
    tables = []
    for side, sign in enumerate((1, -1)):
        ratio = np.exp(own_log_ratio(fit, side, pair.tables[side]))
        caption = f"Rows of {pair.names[side]} that are least like {pair.names[1 - side]}."
        tables.append(pair.row_table(caption, side, sign * ratio, {"Ratio": ratio}))
    return Section("The most affected rows", tables=tables)


def _choice_section(fit: Fitted) -> Section:
    from fdiv.plot import search_trace, selection

    result, charts = fit.result, []
    if (n := result.sizes["candidate"]) > 1:
        caption = "The views of the data that were tried, judged on rows that they had not seen."
        height = rows_height(min(n, 20))
        charts.append(Chart(caption, lambda ax: selection(fit, over="candidate", ax=ax), height))
    if "candidate" not in result["selection_loss"].dims and result["selection_loss"].size > 1:
        caption = "The model's settings that were tried."
        charts.append(Chart(caption, lambda ax: selection(fit, ax=ax)))
    if result.sizes["step"] > 1:
        caption = "The search for the view, step by step."
        charts.append(Chart(caption, lambda ax: search_trace(fit, ax=ax), 2.6))
    members = parts(fit)[1].members
    if not members:
        text = "Nothing did clearly better than a ratio of 1 everywhere, so that is the fit."
    elif members[0].basis is None:
        text = "The fit uses the columns as they are."
    else:
        text = f"The fit views the columns through {counted(fit.n_components, 'component')}."
    others = [name for name, _ in summary.partners(result)]
    if (views := int((result["candidate_weight"] > 0).sum()) - len(others)) > 1:
        text += f" That is the best of {views} views, whose ratios are averaged."
    if others:
        text += f" It is blended with models of all the columns: {in_words(others)}."
    return Section("How the fit was chosen", text, charts)
