"""Outlier scores in words: how many candidates are unusual, which, and in what."""

from functools import partial

import numpy as np
import xarray as xr

from fdiv.documents import words
from fdiv.documents.shown import ShownTables, importance_column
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
from fdiv.fitting.verdict import LEVEL
from fdiv.results.judgements import leading
from fdiv.support.wording import counted, number


def document(result: xr.Dataset) -> Document:
    score, threshold = result["score"], float(result["threshold"])
    facts: list[Fact | Ranking] = [*words.data_facts(result)]
    if score.size == 0:
        return Document(result, f"1% of clean rows score above {threshold:.3g}.", facts)
    above, below = _false_alarm_rate(result)
    headline = (
        f"{int((score > threshold).sum())} of {score.size} candidates score above {threshold:.3g}; "
        f"if all were clean, about {score.size * above / (above + below):.0f} would."
    )
    highest = [(label, f"{value:.3g}") for label, value in leading(score, 10, least=-np.inf)]
    facts += [
        Ranking("most unusual rows", highest, n_inline=10),
        words.importance_ranking("they stand out in", result),
    ]
    return Document(result, headline, facts, report=partial(_report, result))


def _n_clean(result: xr.Dataset) -> float:
    return float(result.get("effective_rows", result["n_rows"])[0])


def _false_alarm_rate(result: xr.Dataset) -> tuple[float, float]:
    """The beta distribution of the share of clean rows above the reference's 99th percentile."""
    above = 1 + 0.01 * (_n_clean(result) - 1)
    return above, _n_clean(result) + 1 - above


def _lead(result: xr.Dataset, reference: str, flagged: int) -> list[str]:
    from scipy.stats import betabinom

    n = result["score"].size
    lead = [f"A row counts as unusual if it scores above that, as only 1% of {reference} does."]
    if betabinom.sf(flagged - 1, n, *_false_alarm_rate(result)) <= LEVEL:
        lead[0] += " The candidates differ from the reference by more than chance."
    elif flagged:
        lead[0] += " Chance can explain how many there are."
    # A candidate's mean p-value is the chance that a reference row scores higher.
    auc = 1 - float(result["p_value"].mean())
    if auc > 0.55 + 4 * np.sqrt((1 / n + 1 / _n_clean(result)) / 12):
        lead.append(
            "As a group, the candidates differ from the reference: a candidate scores higher "
            f"than a reference row {auc:.0%} of the time, where 50% would be normal."
        )
    return lead


def _report(result: xr.Dataset, sources: Sources) -> Report:
    from fdiv.plot import feature_importance
    from fdiv.tasks.outliers.plot import scores

    pair, (reference, candidates) = ShownTables.of(result, sources), sources.names
    score, threshold = result["score"].values, float(result["threshold"])
    n, flagged = len(score), int((score > threshold).sum())
    title = f"Nothing is unusual in {counted(n, 'candidate row')}"
    if flagged:
        title = f"{flagged:,} of {n:,} candidate rows {'is' if flagged == 1 else 'are'} unusual"
    share = f"{100 * flagged / n:.3g}%"
    facts = [
        *pair.sizes(result),
        Fact("of the candidates are unusual", share, is_key=True, hint="1% of clean rows are"),
        Fact("highest score", number(score.max()), is_key=True),
    ]
    charts = [
        Chart(
            "Each candidate's score. Clean rows score about 0.", partial(scores, score, threshold)
        ),
        Chart(
            "The columns in which the highest-scoring rows stand out.",
            lambda ax: feature_importance(result, ax=ax),
            rows_height(len(pair.leading)),
        ),
    ]
    measures = {"Score": score, "p-value": result["p_value"].values}
    rows = pair.row_table(f"Rows of {candidates} that score highest.", 1, score, measures)
    text = "A row's p-value is the share of reference rows that score as high."
    sections = [
        Section("The most affected rows", text, charts, [rows]),
        Section("The columns side by side", tables=[pair.column_table(importance_column(result))]),
    ]
    subject = f"{candidates} checked against {reference}"
    return Report(subject, title, _lead(result, reference, flagged), facts, sections)
