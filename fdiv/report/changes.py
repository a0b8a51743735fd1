"""The page of change points: where a series changes, and what each segment is like."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import xarray as xr

from fdiv import plot
from fdiv.contracts import FloatArray
from fdiv.plot._changes import segment_steps
from fdiv.report.page import Page, Section, TextTable, in_words, picture
from fdiv.support.wording import counted, digits_to_show, number

_MOST_CHANNELS = 4  # panels that fit one screen
_MOST_SEGMENTS = 100  # more are better read from a file


def page(result: xr.Dataset, name: str) -> Page:
    points, values = result["change_point"].values, result["value"].values
    channels, times = result["feature"].values.tolist(), result.indexes["time"].astype(str)
    has_times = list(times[:3]) != ["0", "1", "2"]

    def when(row: int) -> str:
        return f"row {row}" + (f" ({times[row]})" if has_times else "")

    steps = segment_steps(values, points)
    shown = np.sort(np.argsort(-steps.sum(axis=0), kind="stable")[:_MOST_CHANNELS])
    if len(points):
        headline = f"The series changes {'once' if len(points) == 1 else f'{len(points)} times'}"
        k, channel = np.unravel_index(steps.argmax(), steps.shape)
        edges = [0, *points, len(values)]
        before, after = (_level(values[a:b, channel]) for a, b in pairwise(edges[k : k + 3]))
        which = "The change" if len(points) == 1 else "The largest change"
        lead = [
            f"{which} is at {when(points[k])}, where {in_words([channels[channel]])} goes from "
            f"{before} to {after} (mean ± standard deviation). A change can also be one of trend, "
            "rhythm or correlation."
        ]
    else:
        headline = "No change point was found"
        lead = [
            "No split into segments explains the series clearly better than one segment does. "
            "A steady trend is not a change, and a small change may take more rows to show."
        ]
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
        "change points come from whole segments, so they need not lie on its peaks.",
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
