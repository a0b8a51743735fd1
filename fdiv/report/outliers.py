"""The page of outlier scores: how many candidates are unusual, which, and in what."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy.stats import betabinom

from fdiv import plot
from fdiv.contracts import FloatArray
from fdiv.fitting.verdict import LEVEL
from fdiv.plot import _canvas
from fdiv.report.difference import importance, sizes
from fdiv.report.page import Page, Section, in_words, picture, rows_height
from fdiv.report.shown import ShownTables
from fdiv.results.words import leading
from fdiv.support.wording import counted, number

# The share of clean rows that lie above the result's threshold.
_FALSE_ALARMS = 0.01


def page(result: xr.Dataset, pair: ShownTables) -> Page:
    reference, candidates = pair.names
    score, threshold = result["score"].values, float(result["threshold"])
    n, flagged = len(score), int((score > threshold).sum())
    # The threshold is itself estimated from the reference, which widens what chance can do.
    clean = float(result["effective_rows"][0])
    above = 1 + _FALSE_ALARMS * (clean - 1)
    by_chance = betabinom(n, above, clean + 1 - above)
    lead = [
        f"A row counts as unusual if it scores above {number(threshold)}, as only 1% of "
        f"{reference} does. If every candidate were like those rows, about "
        f"{by_chance.mean():,.0f} would."
    ]
    if flagged:
        headline = f"{flagged:,} of {n:,} candidate rows {'is' if flagged == 1 else 'are'} unusual"
        if by_chance.sf(flagged - 1) <= LEVEL:
            lead[0] += " So the candidates differ from the reference by more than chance."
        else:
            lead[0] += " So chance can explain how many there are."
        if named := [name for name, _ in leading(result["feature_importance"], 3, least=0.08)]:
            lead.append(f"The most unusual rows stand out mainly in {in_words(named)}.")
    else:
        headline = f"Nothing is unusual in {counted(n, 'candidate row')}"
    # A candidate's mean p-value is the chance that a reference row scores higher.
    if (auc := 1 - float(result["p_value"].mean())) > 0.55 + 4 * np.sqrt((1 / n + 1 / clean) / 12):
        lead.append(
            "As a group, the candidates differ from the reference: a candidate scores higher "
            f"than a reference row {auc:.0%} of the time, where 50% would be normal."
        )
    pictures = [
        picture(
            "Each candidate's score. Clean rows score about 0.",
            lambda ax: _scores(ax, score, threshold),
        ),
        picture(
            "The columns in which the highest-scoring rows stand out.",
            lambda ax: plot.feature_importance(result, ax=ax),
            rows_height(len(pair.leading)),
        ),
    ]
    measures = {"Score": score, "p-value": result["p_value"].values}
    return Page(
        subject=f"{candidates} checked against {reference}",
        headline=headline,
        lead=lead,
        figures=[
            *sizes(result, pair),
            (f"{100 * flagged / n:.3g}%", "of the candidates are unusual; 1% of clean rows are"),
            (number(score.max()), "highest score"),
        ],
        sections=[
            Section(
                "The most affected rows",
                "A row's p-value is the share of reference rows that score as high.",
                pictures,
                [pair.row_table(f"Rows of {candidates} that score highest.", 1, score, measures)],
            ),
            Section("The columns side by side", tables=[pair.column_table(importance(result))]),
        ],
    )


def _scores(ax: Axes, score: FloatArray, threshold: float) -> None:
    _canvas.axes(ax)
    for name, color, rows in (
        ("usual", _canvas.GREY, (score <= threshold).nonzero()[0]),
        ("unusual", _canvas.ORANGE, (score > threshold).nonzero()[0]),
    ):
        size = 3 if len(rows) > 200 else 5
        ax.plot(rows, score[rows], "o", color=color, ms=size, mew=0, label=name, rasterized=True)
    ax.axhline(threshold, color=_canvas.INK, linewidth=0.8, linestyle="--", label="threshold")
    if score.max() > 10 * max(threshold, 1):
        ax.set_yscale("symlog", linthresh=10)
        ax.yaxis.set_major_formatter("{x:g}")
    ax.locator_params(axis="x", integer=True, nbins=6, min_n_ticks=1)
    ax.set(xlabel="position among the candidates", ylabel="score")
    _canvas.legend(ax)
