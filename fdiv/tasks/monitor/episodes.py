"""A monitor's periods by name, and its runs of alarms."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from fdiv.findings.finding import Finding, from_json
from fdiv.results.judgements import leading
from fdiv.support.wording import counted, joined


def period_labels(result: xr.Dataset) -> list[str]:
    """Each one's start, as briefly as tells it from its neighbours."""
    starts = result["start"].values
    if starts.dtype.kind != "M":
        return [f"{start:.15g}" for start in starts]
    # Days from noon to noon must not pass for the calendar's; an hour hardly matters.
    at_midnight = (starts - starts.astype("M8[D]") < np.timedelta64(1, "h")).all()
    units = ["D", "m"] if at_midnight else ["m"]
    unit = next((u for u in units if np.diff(starts.astype(f"M8[{u}]")).all()), "s")
    return [str(start).replace("T", " ") for start in starts.astype(f"M8[{unit}]")]


def changed_columns(periods: xr.Dataset) -> list[str]:
    """Those that alarmed in any of the `periods`, the most important first."""
    shares = (periods["feature_importance"] * periods["changed"]).sum("period")
    return [name for name, _ in leading(shares, shares.size)]


class Episode(NamedTuple):
    """The periods `first` to `last` of one run of alarms, and its findings."""

    first: int
    last: int
    title: str
    findings: list[str]
    is_open: bool


def _run_findings(run: xr.Dataset, labels: list[str], findings: list[list[Finding]]) -> list[str]:
    """The findings of a run's onset, then those of each column that joins it later."""
    changed = run["changed"].values
    since = np.where(changed.any(axis=0), changed.argmax(axis=0), 0)

    def clearest(at: int, names: set[str] | None = None) -> list[str]:
        """A change that starts late in a period is clearest in the next."""
        own, later = (
            [x.text for x in findings[k] if names is None or names.intersection(x.columns)]
            for k in (at, min(at + 1, len(findings) - 1))
        )
        return later or own

    found = clearest(0)
    for at in np.unique(since[since > 1]):
        names = set(run["feature"].values[since == at].tolist())
        found += [f"from {labels[at]}, {text}" for text in clearest(at, names)]
    return found


def episodes(result: xr.Dataset) -> list[Episode]:
    labels, alarm, found = period_labels(result), result["alarm"].values, []
    runs, latest = result["onset"].values.cumsum() * alarm, result["divergence"].notnull().values
    findings = [from_json(json.dumps(own)) for own in json.loads(result.attrs["findings"])]
    for run in range(1, runs.max() + 1):
        periods = np.flatnonzero(runs == run)
        first, last = int(periods[0]), int(periods[-1])
        names = changed_columns(result.isel(period=periods))
        if len(names) > 5:
            names[5:] = [f"{len(names) - 5} more"]
        is_open = not latest[last + 1 :].any()
        when = (
            f"{'Since' if is_open else 'From'} {labels[first]}, {counted(len(periods), 'period')}"
        )
        texts = _run_findings(
            result.isel(period=periods),
            [labels[k] for k in periods],
            [findings[k] for k in periods],
        )
        found.append(Episode(first, last, f"{when}: {joined(names)}", texts, is_open))
    return found


def alarm_headline(result: xr.Dataset) -> str:
    runs, periods = episodes(result), counted(result.sizes["period"], "period")
    if not runs:
        scored = int(result["divergence"].count())
        few = result.sizes["period"] - scored
        more = f", and too few rows to score {few} more" * bool(few)
        return (
            f"No alarm in {counted(scored, 'period')}{more}"
            if scored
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
