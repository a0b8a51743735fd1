"""A monitor's periods by name, and its runs of alarms."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from fdiv.findings.finding import Finding, from_json
from fdiv.results.judgements import leading
from fdiv.support.wording import counted, joined
from fdiv.tasks.monitor.volume import VOLUME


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
    names = [name for name, _ in leading(shares, shares.size)]
    return names + [VOLUME] * bool(periods["volume_alarm"].any())


def few_names(names: list[str]) -> str:
    return joined(names if len(names) <= 5 else [*names[:5], f"{len(names) - 5} more"])


class Episode(NamedTuple):
    """The periods `first` to `last` of one run of alarms, and its findings."""

    first: int
    last: int
    title: str
    findings: list[str]
    is_open: bool


def with_volume(result: xr.Dataset, of_columns: str, of_volume: str) -> tuple[Any, Any]:
    """The names, and a variable by period and name, with the number of rows as one more."""
    names = np.append(result["feature"].values.astype(object), VOLUME)
    return names, np.column_stack([result[of_columns], result[of_volume]])


def _about(findings: list[Finding], names: set[str]) -> list[Finding]:
    return [own for own in findings if (VOLUME if own.kind == "volume" else own.column) in names]


def _findings(result: xr.Dataset) -> list[list[Finding]]:
    return [from_json(json.dumps(own)) for own in json.loads(result.attrs["findings"])]


def _run_findings(run: xr.Dataset, labels: list[str], findings: list[list[Finding]]) -> list[str]:
    """The findings of a run's onset, then those of each column that joins it later."""
    features, changed = with_volume(run, "changed", "volume_alarm")
    since = np.where(changed.any(axis=0), changed.argmax(axis=0), 0)

    def clearest(at: int, names: set[str]) -> list[str]:
        """A change that starts late in a period is clearest in the next."""
        own, later = (_about(findings[k], names) for k in (at, min(at + 1, len(findings) - 1)))
        named = {each.column for each in later}
        return [each.text for each in own if each.column not in named] + [x.text for x in later]

    found = clearest(0, {"", *features[since <= 1]})
    for at in np.unique(since[since > 1]):
        names = set(features[since == at].tolist())
        found += [f"from {labels[at]}, {text}" for text in clearest(at, names)]
    return found


def episodes(result: xr.Dataset) -> list[Episode]:
    labels, alarm, found = period_labels(result), result["alarm"].values, []
    runs, latest = result["onset"].values.cumsum() * alarm, result["divergence"].notnull().values
    findings, latest = _findings(result), latest | alarm
    for run in range(1, runs.max() + 1):
        periods = np.flatnonzero(runs == run)
        first, last = int(periods[0]), int(periods[-1])
        names = few_names(changed_columns(result.isel(period=periods)))
        is_open = not latest[last + 1 :].any()
        when = (
            f"{'Since' if is_open else 'From'} {labels[first]}, {counted(len(periods), 'period')}"
        )
        texts = _run_findings(
            result.isel(period=periods),
            [labels[k] for k in periods],
            [findings[k] for k in periods],
        )
        found.append(Episode(first, last, f"{when}: {names}", texts, is_open))
    return found


def standing_steps(result: xr.Dataset) -> list[Episode]:
    """Those that have been neither undone nor accepted, by their onsets."""
    names, steps = with_volume(result, "step", "volume_step")
    onsets = len(steps) - steps[::-1].cumprod(axis=0).sum(axis=0)
    labels, findings, found = period_labels(result), _findings(result), []
    for at in np.unique(onsets[steps[-1]]).tolist():
        own = names[onsets == at].tolist()
        title = f"Step at {labels[at]}, not undone or accepted: {few_names(own)}"
        texts = [each.text for each in _about(findings[at], {"", *own})]
        found.append(Episode(at, len(steps) - 1, title, texts, is_open=True))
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
    steps = standing_steps(result)
    standing = f"; {counted(len(steps), 'step')} still standing" * bool(steps)
    alarms = counted(int(result["alarm"].sum()), "alarm")
    return f"{alarms} in {periods}, and none in the latest{standing}"


def period_table(result: xr.Dataset) -> pd.DataFrame:
    frame = result[["n_rows", "divergence", "threshold", "alarm", "onset"]].to_dataframe()
    names, changed = with_volume(result, "changed", "volume_alarm")
    frame["columns"] = [", ".join(names[own]) for own in changed]
    frame["findings"] = ["; ".join(filter(None, own)) for own in result["text"].values]
    return frame.set_axis(pd.Index(period_labels(result), name="start"))
