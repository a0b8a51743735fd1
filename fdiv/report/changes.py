"""The page of change points: where a series changes, and what each segment is like."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import xarray as xr

from fdiv import plot
from fdiv.contracts import FloatArray
from fdiv.plot._changes import most_changed
from fdiv.report.page import Page, Section, TextTable, in_words, picture
from fdiv.results.words import changed_channels, strongest_changes
from fdiv.support.wording import counted, digits_to_show, joined, listed, number

_MOST_CHANNELS = 4  # panels that fit one screen
_MOST_RANKED = 20  # of the changes; nobody reads further down
_KINDS = {
    "amplitude": "amplitude: the same pattern recurs at another size",
    "correlation": "correlation between columns",
    "distribution": "distribution, beyond its mean and spread",
    "dynamics": "dynamics: the rhythm or the memory differs",
    "timing": "timing: the same pattern recurs a little earlier or later",
    "shape": "shape: another pattern recurs from there on",
}
_MOST_SEGMENTS = 100  # more are better read from a file


def page(result: xr.Dataset, name: str) -> Page:
    points, values = result["change_point"].values, result["value"].values
    channels, times = result["feature"].values.tolist(), result.indexes["time"].astype(str)
    has_times = list(times[:3]) != ["0", "1", "2"]

    edges, ranked = [0, *points, len(values)], strongest_changes(result)
    shown = most_changed(result, _MOST_CHANNELS)

    def sides(k: int) -> tuple[str, list[str]]:
        """The leading channel of a change, and its level before and after."""
        channel = result["feature_importance"].values[k].argmax()
        parts = pairwise(edges[k : k + 3])
        return channels[channel], [_level(values[a:b, channel]) for a, b in parts]

    n_found = result.attrs["n_found"]
    headline = f"The series changes {'once' if n_found == 1 else f'{n_found} times'}"
    headline = headline if n_found else "No change point was found"
    if len(points):
        row, (channel, (before, after)) = points[ranked[0]], sides(ranked[0])
        which = (
            "The change" if n_found == 1 else "The strongest change" if n_found else "The best cut"
        )
        lead = [
            f"{which} is at row {row}{f' ({times[row]})' * has_times}, where "
            f"{in_words([channel])} goes from {before} to {after} (mean ± standard deviation). "
            f"It is a change of {_KINDS.get(kind := result['kind'].values[ranked[0]], kind)}."
        ]
    elif n_found:
        lead = []
    else:
        lead = [
            "No split into segments explains the series clearly better than one segment does. "
            "A steady trend is not a change, and a small change may take more rows to show."
        ]
    if len(points) != n_found:
        lead.append(
            f"As was asked, this page cuts the series in {counted(len(points), 'place')}, and its "
            "figures are for the segments between those."
        )
    if periods := [f"{period:.4g}" for period in result["period"].values]:
        lead.append(f"It repeats every {joined(periods)} rows, and what repeats is not a change.")
    ranking = [
        [
            f"{rank}. {times[points[k]] if has_times else f'Row {points[k]}'}",
            str(result["kind"].values[k]),
            listed(changed_channels(result, k), _MOST_CHANNELS),
            number(result["strength"].values[k], 2),
            " to ".join(sides(k)[1]),
        ]
        for rank, k in enumerate(ranked[:_MOST_RANKED], 1)
    ]
    about = (
        "Strength is the log of the odds for the change; from about 10 it is clear. The last "
        "column is the first channel's mean ± standard deviation, before and after."
    )
    if len(points) > _MOST_RANKED:
        about += f" These are the strongest {_MOST_RANKED}; --json gives them all."
    changes = TextTable(about, ["When", "Kind", "In", "Strength", "From, to"], ranking)
    segments = [
        [
            str(start),
            *([times[start]] if has_times else []),
            str(stop - start),
            *(_level(values[start:stop, channel]) for channel in shown),
        ]
        for start, stop in pairwise([0, *points, len(values)])
    ]
    caption = "Mean ± standard deviation in each segment. Rows are counted from 0."
    if len(segments) > _MOST_SEGMENTS:
        caption += f" These are the first {_MOST_SEGMENTS}; --out writes every row's segment."
    head = ["First row", *(["Time"] if has_times else []), "Rows", *(channels[k] for k in shown)]
    series = picture(
        f"The score compares about {result.attrs['window']} rows on each side of a step. The "
        "change points come from whole segments, so they need not lie on its peaks."
        + " The numbers are their ranks."
        * (len(points) > 1),
        lambda ax: plot.change_scores(result, top=_MOST_CHANNELS, ax=ax),
        2.4 + 1.1 * len(shown),
        wide=True,
    )
    return Page(
        subject=f"Changes in {Path(name).name}",
        headline=headline,
        lead=lead,
        figures=[
            (f"{len(values):,}", f"rows of {counted(len(channels), 'column')}"),
            (str(len(points)), "change point" if len(points) == 1 else "change points"),
        ],
        sections=[
            Section("The series", pictures=[series]),
            *[Section("The changes, strongest first", tables=[changes])] * bool(ranking),
            Section("The segments", tables=[TextTable(caption, head, segments[:_MOST_SEGMENTS])]),
        ],
    )


def _level(values: FloatArray) -> str:
    seen = values[~np.isnan(values)]
    if not len(seen):
        return "missing"
    size = np.abs(seen).max() or 1.0  # so that no square overflows
    mean, spread = size * np.mean(seen / size), size * np.std(seen / size)
    return f"{number(mean, digits_to_show(mean, spread))} ± {number(spread, 2)}"
