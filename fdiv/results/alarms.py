"""A monitor's result in words: its periods' names, and its runs of alarms."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from fdiv.results.words import leading
from fdiv.support.wording import counted, joined

_NAMED = 5  # columns; the result has the rest


def period_labels(result: xr.Dataset) -> list[str]:
    """Each one's start, as briefly as tells it from its neighbours."""
    starts = result["start"].values
    if starts.dtype.kind != "M":
        return [f"{start:.15g}" for start in starts]
    unit = next((u for u in ("D", "m") if np.diff(starts.astype(f"M8[{u}]")).all()), "s")
    return [str(start).replace("T", " ") for start in starts.astype(f"M8[{unit}]")]


def changed_columns(periods: xr.Dataset) -> list[str]:
    """Those that alarmed in any of the `periods`, the most important first."""
    shares = (periods["feature_importance"] * periods["changed"]).sum("period")
    return [name for name, _ in leading(shares, shares.size)]


class Episode(NamedTuple):
    """The periods `first` to `last` of one run of alarms, and the findings of its onset."""

    first: int
    last: int
    title: str
    findings: list[str]
    is_open: bool


def episodes(result: xr.Dataset) -> list[Episode]:
    labels, alarm, found = period_labels(result), result["alarm"].values, []
    runs, latest = result["onset"].values.cumsum() * alarm, result["divergence"].notnull().values
    for run in range(1, runs.max() + 1):
        periods = np.flatnonzero(runs == run)
        first, last = int(periods[0]), int(periods[-1])
        names = changed_columns(result.isel(period=periods))
        names[_NAMED:] = [f"{len(names) - _NAMED} more"] * (len(names) > _NAMED)
        is_open = not latest[last + 1 :].any()
        when = (
            f"{'Since' if is_open else 'From'} {labels[first]}, {counted(len(periods), 'period')}"
        )
        # A change that starts late in a period is plainest in the next.
        texts = result["text"].values[periods[:2]]
        clearest = max(texts[::-1].tolist(), key=any)
        found.append(
            Episode(first, last, f"{when}: {joined(names)}", list(filter(None, clearest)), is_open)
        )
    return found


def alarm_headline(result: xr.Dataset) -> str:
    runs, periods = episodes(result), counted(result.sizes["period"], "period")
    if not runs:
        return (
            f"No alarm in {periods}"
            if result["divergence"].count()
            else "No period has a score yet"
        )
    if runs[-1].is_open:
        return f"Alarm since {period_labels(result)[runs[-1].first]}"
    return f"{counted(int(result['alarm'].sum()), 'alarm')} in {periods}, and none in the latest"


def period_table(result: xr.Dataset) -> pd.DataFrame:
    frame = result[["n_rows", "divergence", "threshold", "alarm", "onset"]].to_dataframe()
    names, changed = result["feature"].values, result["changed"].values
    frame["columns"] = [", ".join(names[own]) for own in changed]
    frame["findings"] = ["; ".join(filter(None, own)) for own in result["text"].values]
    return frame.set_axis(pd.Index(period_labels(result), name="start"))
