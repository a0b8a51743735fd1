"""The page of importance weights: how far apart the samples were, and what weighting cost."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

import fdiv
from fdiv import plot
from fdiv.contracts import FloatArray
from fdiv.plot import _canvas
from fdiv.report.difference import sizes
from fdiv.report.page import Page, Section, in_words, picture, rows_height
from fdiv.report.shown import ShownTables
from fdiv.results.words import BALANCED, difference_found, differs, doubt, leading
from fdiv.support.wording import counted, number

_COSTLY = 0.1  # of the rows, as an effective size: standard errors have then tripled


def page(result: xr.Dataset, pair: ShownTables) -> Page:
    (train, target), weight = pair.names, result["weight"].values
    before, after = abs(result["balance_before"]), abs(result["balance_after"])
    worth = float(result["effective_sample_size"])
    headline, lead = _verdict(result, pair, before, after)
    lead.append(f"The {len(weight):,} weighted rows are worth about {worth:,.0f} equal ones.")
    if worth < _COSTLY * len(weight):
        lead[-1] += " Few rows carry the weight, so estimates made with it will be noisy."
    measures = {
        name: [f"{gap:.2f}" for gap in gaps.values]
        for name, gaps in (("Gap before", before), ("Gap after", after))
    }
    balance = picture(
        f"The shaded band marks the usual limit of {BALANCED}.",
        lambda ax: plot.balance(result, ax=ax),
        rows_height(len(pair.leading) + 1),
    )
    spread = picture(
        "The more this curve bows, the fewer rows carry the weight.",
        lambda ax: _concentration(ax, weight),
        3.2,
    )
    rows = pair.row_table(f"Rows of {train} that count most.", 0, weight, {"Weight": weight})
    return Page(
        subject=f"{train} weighted toward {target}",
        headline=headline,
        lead=lead,
        figures=[
            *sizes(result, pair),
            (f"{before.max():.2f} → {after.max():.2f}", "largest gap, before and after"),
            (f"{worth:,.0f}", "effective rows after weighting"),
        ],
        sections=[
            Section(
                "Balance",
                "A gap is the distance between a column's means in the two samples, in standard "
                "deviations. The table describes the samples before weighting.",
                [balance, spread],
                [pair.column_table(measures)],
            ),
            Section(
                "The most affected rows",
                f"The weights average 1, and the largest is {number(weight.max())}.",
                tables=[rows],
            ),
        ],
    )


def _verdict(
    result: xr.Dataset, pair: ShownTables, before: xr.DataArray, after: xr.DataArray
) -> tuple[str, list[str]]:
    # The means of small samples of one law are often further apart than the usual limit.
    noise = np.sqrt(np.sum(1 / result["effective_rows"].values) * (2 * np.log(before.size) + 6))
    apart = [name for name, _ in leading(before, 3, least=max(BALANCED, noise))]
    test = pair.again(fdiv.two_sample_test, result)
    opening = difference_found(test) if differs(test) else "The samples show no clear difference"
    used = [name for name, _ in leading(test["feature_importance"], 3)]
    if apart:
        lead = [
            f"Before weighting, their means lie up to {before.max():.2f} standard deviations "
            f"apart, most of all in {in_words(apart)}."
        ]
    elif differs(test):
        lead = [f"Their means are close, but their values differ, mainly in {in_words(used)}."]
    else:
        lead = [f"Their means lie at most {before.max():.2f} standard deviations apart."]
    is_plain = bool(apart) and not doubt(test)
    if left := leading(after, after.size, least=BALANCED):
        lead.append(
            f"After weighting, the gap is still above the usual limit of {BALANCED} in "
            f"{counted(len(left), 'column')}, led by {in_words([name for name, _ in left[:3]])}."
        )
        return f"{opening}, and weighting leaves gaps" if is_plain else opening, lead
    lead.append(f"After weighting, every gap is within the usual limit of {BALANCED}.")
    return f"{opening}, and weighting balances their means" if is_plain else opening, lead


def _concentration(ax: Axes, weight: FloatArray) -> None:
    carried = np.append(0, np.cumsum(np.sort(weight)[::-1])) / weight.sum()
    rows = np.linspace(0, 1, len(carried))
    _canvas.axes(ax)
    ax.plot(rows, carried, color=_canvas.BLUE, label="these weights")
    ax.plot([0, 1], [0, 1], ":", color=_canvas.GREY, label="equal weights")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.0%}")
    ax.set(xlabel="share of rows, heaviest first", ylabel="share of all weight")
    _canvas.legend(ax)
