"""Change points in words: where a series changes, and what each segment is like."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import xarray as xr

from fdiv.contracts import FloatArray, IntArray
from fdiv.documents.values import Chart, Document, Item, Listing, Report, Section, Sources, Table
from fdiv.documents.words import in_words
from fdiv.support.wording import counted, digits_to_show, joined, listed, number


def document(result: xr.Dataset) -> Document:
    points = result["change_point"].values.tolist()
    found = counted(len(points), "change point") if points else "No change point"
    channels = listed(result["feature"].values.tolist(), 6)
    strongest = [
        Item(
            f"row {points[k]}: {result['kind'].values[k]} in {listed(_channels(result, k), 3)} "
            f"(strength {number(result['strength'].values[k], 2)})"
        )
        for k in _ranked(result)[:5]
    ]
    return Document(
        result,
        f"{found} in {result.sizes['time']} rows of {channels}.",
        findings=Listing(strongest, "The strongest first:" if len(strongest) > 1 else ""),
        table=_starts(result) if points else None,
        report=partial(_report, result),
    )


def change_labels(result: xr.Dataset) -> list[object]:
    """The changes' times as finite numbers or text. Dates at midnight have no time of day."""
    times = result.indexes["time"]
    if times.dtype.kind not in "iuf":
        times = times.astype(str)
    changes = times[result["change_point"].values]
    return [None if gap else label for label, gap in zip(changes, changes.isna(), strict=True)]


def _ranked(result: xr.Dataset) -> list[int]:
    """Positions along `change`, the strongest first."""
    return [int(k) for k in np.argsort(-result["strength"].values, kind="stable")]


def _channels(result: xr.Dataset, change: int) -> list[str]:
    """The channels that hold a fair part of one change, the largest first."""
    shares = result["feature_importance"].values[change]
    order = np.argsort(-shares, kind="stable")
    return [str(result["feature"].values[k]) for k in order if shares[k] >= shares.max() / 4]


def _starts(result: xr.Dataset, limit: int = 50) -> Table:
    pairs = zip(result["change_point"].values.tolist(), change_labels(result), strict=True)
    rows = [[str(row), "" if label in (row, None) else str(label)] for row, label in pairs]
    if len(rows) > limit:
        rows[limit:] = [[f"and {len(rows) - limit} more; --json and --out give them all"]]
    return Table("New segments start at these rows, counted from 0:", ["Row", "Time"], rows)


def _report(result: xr.Dataset, sources: Sources) -> Report:
    from fdiv.tasks.changes.plot import change_scores, most_changed

    times: list[str] = result.indexes["time"].astype(str).tolist()
    if times[:3] == ["0", "1", "2"]:  # they only count the rows
        times = []
    n_found, n_cuts = result.attrs["n_found"], result["change_point"].size
    title = f"The series changes {'once' if n_found == 1 else f'{n_found} times'}"
    shown = most_changed(result, 4)
    caption = (
        f"The score compares about {result.attrs['window']} rows on each side of a step. The "
        "change points come from whole segments, so they need not lie on its peaks."
    )
    if n_cuts > 1:
        caption += " The numbers are their ranks."
    chart = Chart(
        caption,
        lambda ax: change_scores(result, top=len(shown), ax=ax),
        2.4 + 1.1 * len(shown),
        is_wide=True,
    )
    sections = [Section("The series", charts=[chart])]
    if n_cuts:
        sections.append(Section("The changes, strongest first", tables=[_ranking(result, times)]))
    sections.append(Section("The segments", tables=[_segments(result, times, shown)]))
    return Report(
        f"Changes in {Path(sources.names[0]).name}",
        title if n_found else "No change point was found",
        _lead(result, times),
        sections=sections,
    )


def _lead(result: xr.Dataset, times: list[str]) -> list[str]:
    n_found, n_cuts, lead = result.attrs["n_found"], result["change_point"].size, []
    if n_cuts:
        lead.append(_strongest(result, times))
    elif not n_found:
        lead.append(
            "No split into segments explains the series clearly better than one segment does. "
            "A steady trend is not a change, and a small change may take more rows to show."
        )
    if n_cuts != n_found:
        lead.append(
            f"As was asked, this page cuts the series in {counted(n_cuts, 'place')}, and its "
            "figures are for the segments between those."
        )
    if periods := [f"{period:.4g}" for period in result["period"].values]:
        lead.append(f"It repeats every {joined(periods)} rows, and what repeats is not a change.")
    return lead


def _strongest(result: xr.Dataset, times: list[str]) -> str:
    change = _ranked(result)[0]
    row, kind = result["change_point"].values[change], result["kind"].values[change]
    which = ("The best cut", "The change", "The strongest change")[min(result.attrs["n_found"], 2)]
    place = f"row {row} ({times[row]})" if times else f"row {row}"
    meanings = {
        "amplitude": "amplitude: the same pattern recurs at another size",
        "correlation": "correlation between columns",
        "distribution": "distribution, beyond its mean and spread",
        "dynamics": "dynamics: the rhythm or the memory differs",
        "timing": "timing: the same pattern recurs a little earlier or later",
        "shape": "shape: another pattern recurs from there on",
    }
    return (
        f"{which} is at {place}, where {in_words(_channels(result, change)[:1])} goes from "
        f"{_step(result, change)} (mean ± standard deviation). "
        f"It is a change of {meanings.get(kind, kind)}."
    )


def _ranking(result: xr.Dataset, times: list[str], limit: int = 20) -> Table:
    points = result["change_point"].values
    rows = [
        [
            f"{rank}. {times[points[k]] if times else f'Row {points[k]}'}",
            str(result["kind"].values[k]),
            listed(_channels(result, k), 4),
            number(result["strength"].values[k], 2),
            _step(result, k),
        ]
        for rank, k in enumerate(_ranked(result)[:limit], 1)
    ]
    caption = (
        "Strength is the log of the odds for the change; from about 10 it is clear. The last "
        "column is the first channel's mean ± standard deviation, before and after."
    )
    if len(points) > limit:
        caption += f" These are the strongest {limit}; --json gives them all."
    return Table(caption, ["When", "Kind", "In", "Strength", "From, to"], rows)


def _segments(result: xr.Dataset, times: list[str], shown: IntArray, limit: int = 100) -> Table:
    values, bounds = result["value"].values, _bounds(result)
    rows = [
        [
            str(start),
            *([times[start]] if times else []),
            str(stop - start),
            *(_level(values[start:stop, channel]) for channel in shown),
        ]
        for start, stop in bounds[:limit]
    ]
    caption = "Mean ± standard deviation in each segment. Rows are counted from 0."
    if len(bounds) > limit:
        caption += f" These are the first {limit}; --out writes every row's segment."
    channels = result["feature"].values[shown].tolist()
    return Table(caption, ["First row", *(["Time"] if times else []), "Rows", *channels], rows)


def _bounds(result: xr.Dataset) -> list[tuple[int, int]]:
    """Where each segment starts and stops."""
    return list(pairwise([0, *result["change_point"].values, result.sizes["time"]]))


def _step(result: xr.Dataset, change: int) -> str:
    """The level of a change's leading channel, before and after."""
    values = result["value"].values[:, result["feature_importance"].values[change].argmax()]
    return " to ".join(_level(values[a:b]) for a, b in _bounds(result)[change : change + 2])


def _level(values: FloatArray) -> str:
    seen = values[~np.isnan(values)]
    if not len(seen):
        return "missing"
    size = np.abs(seen).max() or 1.0  # so that no square overflows
    mean, spread = size * np.mean(seen / size), size * np.std(seen / size)
    return f"{number(mean, digits_to_show(mean, spread))} ± {number(spread, 2)}"
