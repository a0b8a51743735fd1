"""The pages of a fit and of a two-sample test: whether, how much and where two samples differ."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

import fdiv
from fdiv import plot
from fdiv._estimator import Fitted, findings_of, parts
from fdiv.inference.permutation import tail_share
from fdiv.plot import _canvas
from fdiv.plot._subspace import ratio_name
from fdiv.report import findings
from fdiv.report.page import Page, Section, in_words, picture, rows_height
from fdiv.report.shown import MOST_COLUMNS, ShownTables
from fdiv.results.words import (
    differ_alone,
    difference_found,
    differs,
    divergence_name,
    findings_in,
    is_capped,
    is_modelled,
    is_too_weak,
    leading,
    partners,
    size_word,
)
from fdiv.support.wording import counted, number, percent

_NOT_PROOF = "That does not prove them equal: a small difference may take more rows to show."


def fit_page(fit: Fitted, pair: ShownTables) -> Page:
    result, found = fit.result, findings_of(fit)
    figures = [*sizes(result, pair), _divergence(result)]
    figures += [_p_value(result)] if "p_value" in result else []
    if is_too_weak(result) and not found:
        headline = difference_found(result, ", but too weakly to model")
        lead = [
            "A permutation test tells the samples apart, but no fitted ratio did better on new "
            "rows than a constant. More rows would show where the difference lies."
        ]
        sections = [_columns(result, pair, False), _subspace(fit, pair, False)]
    elif differs(result):
        auc = float(result["auc"])
        headline = difference_found(result, f" {size_word(found, auc)}ly")
        lead = [] if found else [_how_much(auc), _where(result)]
        figures.append((percent(auc), "of pairs of rows are told apart; a guess gets 50%"))
        sections = [_columns(result, pair, True), _subspace(fit, pair, True), _rows(fit, pair)]
    else:
        headline = "No clear difference between the samples"
        lead = [f"A permutation test could not tell the samples apart. {_NOT_PROOF}"]
        if result["n_rows"].max() > (most := fit.estimator.max_rows):
            lead.append(f"It read {most:,} random rows a sample; `fdiv test` reads them all.")
        if result["divergence"] < 0:
            lead.append(
                "A divergence below 0 means that the fit did worse than assuming no difference."
            )
        sections = [_columns(result, pair, False), _subspace(fit, pair, False)]
    if found:
        log_ratio = fit.log_ratio(pair.tables[0]).values
        sections = [*findings.sections(result, found, pair, log_ratio), *sections]
    sections.append(_choice(fit))
    return Page(
        pair.subject, headline, lead, figures, sections, list(map(findings.sentence, found))
    )


def explain_page(result: xr.Dataset, pair: ShownTables) -> Page:
    found = findings_in(result)
    figures = [*sizes(result, pair)]
    figures.append((percent(float(result["novel_share"])), f"of {pair.names[0]} is new in kind"))
    if not found:
        lead = [f"No change held up on rows that did not suggest it. {_NOT_PROOF}"]
        return Page(pair.subject, "No finding", lead, figures, [])
    headline = difference_found(result, f" {size_word(found)}ly")
    lead = [f"Figures are for {pair.names[0]}, against {pair.names[1]}."]
    sections = findings.sections(result, found, pair, result["log_ratio"].values)
    return Page(
        pair.subject, headline, lead, figures, sections, list(map(findings.sentence, found))
    )


def test_page(result: xr.Dataset, pair: ShownTables) -> Page:
    p_value, shuffles = float(result["p_value"]), result.sizes["permutation"]
    figures = [*sizes(result, pair), _p_value(result)]
    if np.isfinite(result["divergence"]):
        figures.append(_divergence(result))
    null, units = result["null_statistic"].values, result.attrs["sampling_unit"]
    as_large = round(float(tail_share(result["statistic"].values, null)) * shuffles)
    lead = [
        f"The {units} were shuffled between the samples {counted(shuffles, 'time')}, and "
        f"{as_large or 'none'} of the shuffles gave a difference as large as the real one."
    ]
    if p_value < as_large / shuffles:
        lead[0] += " The fitted ratio, which is tested apart, gives the smaller p-value."
    measures = {"p-value alone": [number(p, 2) for p in result["feature_p_value"].values]}
    if differs(result):
        headline, sections = difference_found(result), [_columns(result, pair, True, **measures)]
        lead.append(_where(result))
        # The test keeps no ratio, so its method is fitted again to show which rows are affected.
        fit = pair.again(fdiv.fit, result)
        if is_modelled(fit.result):
            lead.insert(1, _how_much(float(fit.result["auc"])))
            sections += [_subspace(fit, pair, False), _rows(fit, pair)]
    else:
        headline = "No clear difference between the samples"
        sections = [_columns(result, pair, False, **measures)]
        lead.append(f"So chance alone can explain it. {_NOT_PROOF}")
    caption = "The further right the real difference lies, the less chance can explain it."
    shuffled = picture(caption, lambda ax: _shuffles(ax, result), 2.6)
    sections.append(Section("The test", pictures=[shuffled]))
    return Page(pair.subject, headline, lead, figures, sections)


def sizes(result: xr.Dataset, pair: ShownTables) -> list[tuple[str, str]]:
    """How many rows each sample has, and what the notes and warnings call it."""
    counts = zip(result["n_rows"].values, pair.names, result["sample"].values, strict=True)
    return [(f"{n:,}", f"rows in {name} ({role})") for n, name, role in counts]


def _p_value(result: xr.Dataset) -> tuple[str, str]:
    return number(result["p_value"], 2), "p-value; 0.05 or less is a difference"


def _divergence(result: xr.Dataset) -> tuple[str, str]:
    value = f"{number(result['divergence'])} ± {number(result['divergence_se'], 2)}"
    value = f"at least {number(result['divergence'])}" if is_capped(result) else value
    return value, f"divergence ({divergence_name(result)}), a lower bound; 0 for equal samples"


def _how_much(auc: float) -> str:
    return (
        "Given one row from each sample, both new to it, the fit tells which is which "
        f"{percent(auc)} of the time."
    )


def _where(result: xr.Dataset) -> str:
    used = [name for name, _ in leading(result["feature_importance"], 3, least=0.08)]
    gaps = result["marginal_difference"] * differ_alone(result)
    alone = [name for name, _ in leading(gaps, 3, least=0.6 * float(gaps.max()))]
    if not used:
        text = "The difference is spread over many columns."
        return f"{text} Taken alone, {_differ(alone)} most." if alone else text
    text = f"The difference lies mainly in {in_words(used)}."
    if set(alone) <= set(used):
        return text
    return f"{text} Taken one column at a time, {_differ(alone)} most."


def _differ(names: Sequence[str]) -> str:
    return f"{in_words(names)} {'differ' if len(names) > 1 else 'differs'}"


def _columns(result: xr.Dataset, pair: ShownTables, differ: bool, **measures: list[str]) -> Section:
    alone = {"Difference alone": [f"{gap:.2f}" for gap in result["marginal_difference"].values]}
    scale = "The difference alone runs from 0, for the same values, to 1, for none in common."
    title, text = "The columns side by side", f"{scale} Chance always leaves some."
    if differ:
        title, alone = "Which columns differ", importance(result) | alone
        text = "Importance is a column's share in telling the samples apart, with the others at "
        text += f"hand. {scale}"
    pictures = [pair.distribution(name) for name in pair.leading[: 4 if differ else 2]]
    return Section(title, text, pictures, [pair.column_table(alone | measures)])


def importance(result: xr.Dataset) -> dict[str, list[str]]:
    return {"Importance": [f"{share:.0%}" for share in result["feature_importance"].values]}


def _subspace(fit: Fitted, pair: ShownTables, with_importance: bool) -> Section:
    first, second = pair.tables
    text = (
        f"The {ratio_name(fit.estimator.divergence)} is above 1 where rows are more common in "
        f"{pair.names[0]}, and below 1 where they are more common in {pair.names[1]}."
    )
    members = parts(fit)[1].members
    if members and members[0].basis is not None:
        text += " A component is a weighted sum of columns, each in its own standard deviations."
    caption = "Both samples, seen from where they differ most."
    pictures = [
        picture(caption, lambda ax: plot.subspace(fit, first, second, names=pair.names, ax=ax))
    ]
    if with_importance:
        height = rows_height(min(len(pair.used), MOST_COLUMNS))
        caption = "How much the ratio relies on each column."
        pictures.append(picture(caption, lambda ax: plot.feature_importance(fit, ax=ax), height))
    return Section("All columns together", text, pictures)


def _rows(fit: Fitted, pair: ShownTables) -> Section:
    tables = []
    for side, sign in enumerate((1, -1)):
        ratio = fit.ratio(pair.tables[side]).values
        caption = f"Rows of {pair.names[side]} that are least like {pair.names[1 - side]}."
        tables.append(pair.row_table(caption, side, sign * ratio, {"Ratio": ratio}))
    return Section("The most affected rows", tables=tables)


def _choice(fit: Fitted) -> Section:
    result, pictures = fit.result, []
    if (n := result.sizes["candidate"]) > 1:
        caption = "The views of the data that were tried, judged on rows that they had not seen."
        draw = partial(plot.selection, fit, over="candidate")
        pictures.append(picture(caption, lambda ax: draw(ax=ax), rows_height(min(n, 20))))
    if "candidate" not in result["selection_loss"].dims and result["selection_loss"].size > 1:
        caption = "The model's settings that were tried."
        pictures.append(picture(caption, lambda ax: plot.selection(fit, ax=ax)))
    if result.sizes["step"] > 1:
        caption = "The search for the view, step by step."
        pictures.append(picture(caption, lambda ax: plot.search_trace(fit, ax=ax), 2.6))
    members = parts(fit)[1].members
    if not members:
        text = "Nothing did clearly better than a ratio of 1 everywhere, so that is the fit."
    elif members[0].basis is None:
        text = "The fit uses the columns as they are."
    else:
        text = f"The fit views the columns through {counted(fit.n_components, 'component')}."
    others = [name for name, _ in partners(result)]
    if (views := int((result["candidate_weight"] > 0).sum()) - len(others)) > 1:
        text += f" That is the best of {views} views, whose ratios are averaged."
    if others:
        text += f" It is blended with models of all the columns: {in_words(others)}."
    return Section("How the fit was chosen", text, pictures)


def _shuffles(ax: Axes, result: xr.Dataset) -> None:
    null, real = result["null_statistic"].values, float(result["statistic"])
    _canvas.axes(ax)
    ax.hist(null[np.isfinite(null)], bins=25, color=_canvas.GREY, label="shuffled rows")
    ax.axvline(real, color=_canvas.ORANGE, linewidth=2, label="the real samples")
    ax.set(xlabel="size of the difference (test statistic)", ylabel="shuffles")
    _canvas.legend(ax)
