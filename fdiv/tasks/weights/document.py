"""Importance weights in words: how far apart the samples were, and what weighting cost."""

from functools import partial

import numpy as np
import xarray as xr

from fdiv.documents import words
from fdiv.documents.shown import MAX_COLUMNS, ShownTables
from fdiv.documents.values import (
    Chart,
    Document,
    Fact,
    Ranking,
    Report,
    Section,
    Sources,
    rows_height,
)
from fdiv.documents.words import in_words
from fdiv.results.judgements import BALANCED, differs, leading
from fdiv.support.wording import counted
from fdiv.tables.totals import Totals
from fdiv.tasks.two_sample.call import two_sample_test


def _gaps(result: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
    return abs(result["balance_before"]), abs(result["balance_after"])


def document(result: xr.Dataset) -> Document:
    weight, (before, after) = result["weight"].values, _gaps(result)
    worth = float(result["effective_sample_size"])
    kind = f"alpha {float(result['alpha']):g}, tau {float(result['tau']):g}"
    if result["calibrated"]:
        kind += ", calibrated"
    largest = f"{before.max():.2f} before, {after.max():.2f} after"
    gaps = [(name, f"{gap:.2f} to {after.sel(feature=name):.2f}") for name, gap in leading(before)]
    facts: list[Fact | Ranking] = [
        *words.data_facts(result),
        Fact("weights", f"{weight.min():.3g} to {weight.max():.3g}, mean 1", kind),
        Fact("largest mean gap", largest, "standard deviations", is_key=True),
        Ranking("by column", gaps),
    ]
    headline = f"The {len(weight)} weighted rows are worth {worth:.0f} equal ones."
    return Document(result, headline, facts, report=partial(_report, result))


def _report(result: xr.Dataset, sources: Sources) -> Report:
    from fdiv.tasks.weights import plot

    weight, (before, after) = result["weight"].values, _gaps(result)
    charts = [
        Chart(
            f"The shaded band marks the usual limit of {BALANCED}.",
            lambda ax: plot.balance(result, ax=ax),
            rows_height(min(before.size, MAX_COLUMNS) + 1),
        ),
        Chart(
            "The more this curve bows, the fewer rows carry the weight.",
            partial(plot.concentration, weight),
            3.2,
        ),
    ]
    train, target = sources.names
    subject, lead = f"{train} weighted toward {target}", []
    if result["effective_sample_size"] < 0.1 * len(weight):  # standard errors have tripled
        lead.append("Few rows carry the weight, so estimates made with it will be noisy.")
    text = "A gap is the distance from a column's mean to the target's, in standard deviations."
    if isinstance(sources.tables[1], Totals):
        return Report(subject, lead=lead, sections=[Section("Balance", text, charts)])

    pair = ShownTables.of(result, sources, relevance=before.values)
    title, sentences = _verdict(result, pair)
    measures = {
        "Gap before": [f"{gap:.2f}" for gap in before.values],
        "Gap after": [f"{gap:.2f}" for gap in after.values],
    }
    text += " The table describes the samples before weighting."
    rows = pair.row_table(f"Rows of {train} that count most.", 0, weight, {"Weight": weight})
    sections = [
        Section("Balance", text, charts, [pair.column_table(measures)]),
        Section("The most affected rows", tables=[rows]),
    ]
    return Report(subject, title, [*lead, *sentences], pair.sizes(result), sections)


def _verdict(result: xr.Dataset, pair: ShownTables) -> tuple[str, list[str]]:
    """The page's title, and its sentences on the gaps before and after."""
    before, after = _gaps(result)
    # By chance alone, small samples' means are often further apart than the usual limit.
    noise = np.sqrt(np.sum(1 / result["effective_rows"].values) * (2 * np.log(before.size) + 6))
    apart = [name for name, _ in leading(before, 3, least=max(BALANCED, noise))]
    test = pair.again(two_sample_test, result)
    if apart:
        was = (
            f"Before weighting, the means lie up to {before.max():.2f} standard deviations "
            f"apart, most of all in {in_words(apart)}."
        )
    elif differs(test):
        used = [name for name, _ in leading(test["feature_importance"], 3)]
        was = f"The means are close, but the values differ, mainly in {in_words(used)}."
    else:
        was = f"The means lie at most {before.max():.2f} standard deviations apart."
    if left := [name for name, _ in leading(after, after.size, least=BALANCED)]:
        now = (
            f"After weighting, the gap is still above the usual limit of {BALANCED} in "
            f"{counted(len(left), 'column')}, led by {in_words(left[:3])}."
        )
    else:
        now = f"After weighting, every gap is within the usual limit of {BALANCED}."
    title = "The samples show no clear difference"
    if differs(test):
        title = words.difference_found(test)
    if apart and not words.doubt(test):
        title += ", and weighting leaves gaps" if left else ", and weighting balances their means"
    return title, [was, now]
