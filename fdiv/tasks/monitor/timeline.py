"""A monitor's history as a Dataset over its periods."""

import json
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fdiv.findings.finding import Finding, to_json
from fdiv.results.dataset import stamp
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import counted
from fdiv.tasks.monitor.intake import stray_note
from fdiv.tasks.monitor.periods import stamps
from fdiv.tasks.monitor.scoring import Score
from fdiv.tasks.monitor.state import DEFAULT_METHOD, State
from fdiv.tasks.monitor.update import Drift
from fdiv.tasks.monitor.volume import VOLUME, volume_finding


def _standing(
    scores: Sequence[Score], changed: NDArray[np.bool_], is_accepted: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Where a step that alarmed stands, until a period in which it stood is accepted."""
    found, accepted = np.zeros(changed.shape, bool), set[Any]()
    for period, own in enumerate(scores):
        accepted.update(own.steps if is_accepted[period] else ())
        for step in set(own.steps) - accepted:
            found[period, step.column] |= changed[step.onset, step.column]
    return found


def _notes(state: State, alarm: NDArray[np.bool_], is_accepted: NDArray[np.bool_]) -> list[str]:
    notes = [*state.notes, *([stray_note(state)] if len(state.strays) else [])]
    if few := [own.start for own in state.history if own.n_rows < MIN_ROWS]:
        notes.append(
            f"{counted(len(few), 'period')} with under {MIN_ROWS} rows, first at "
            f"{state.shown(few[0])}: no score for the columns"
        )
    closed = np.setdiff1d(np.flatnonzero(is_accepted[: state.closed]), state.retained_periods)
    if gone := [state.history[k].start for k in closed if state.history[k].n_rows >= MIN_ROWS]:
        notes.append(
            f"the state no longer has the rows of the accepted period from {state.shown(gone[0])}, "
            "so later ones are not compared with it; accept a recent one that is like it"
        )
    if state.is_upgraded:
        notes.append(
            f"an earlier release started this state, so {DEFAULT_METHOD} decides its alarms "
            "whatever the method; start a new state to choose another"
        )
    if state.volume is None and isinstance(state.periods.every, str):
        notes.append("the number of rows is not monitored by this state; start a new one for that")
    if state.follow is None and len(alarm) >= 4 and alarm.mean() > 0.5:
        notes.append(
            "most periods alarm against the fixed reference; if the stream has seasons or a trend, "
            "--follow (follow=True) compares each period with the recent ones"
        )
    return notes


def _plain(findings: Sequence[Finding]) -> Any:
    return json.loads(to_json(findings))


def _after_empty_batch(state: State) -> State:
    """The monitor reads no clock, so the alarm is the latest period's, and is never saved."""
    if VOLUME in state.muted:
        return attrs.evolve(state, fresh=[], notes=["the batch has no rows"])
    *earlier, latest = state.history
    end = f" after {state.shown(state.pending.calendar_times[-1])}" * state.is_timed
    words = f"the feed is dead{end}, as the batch is empty"
    latest = latest._replace(volume_findings=(volume_finding(words, 0), *latest.volume_findings))
    return attrs.evolve(state, history=[*earlier, latest], fresh=[len(earlier)], notes=[])


def timeline(state: State, drift: Drift, notes: Sequence[str], *, is_empty: bool) -> xr.Dataset:
    state = _after_empty_batch(state) if is_empty else state
    history, names = state.history, list(state.encoding.columns)
    starts, sizes, divergence = map(np.array, zip(*(own[:3] for own in history), strict=True))
    numbers = np.arange(len(history))
    is_accepted = np.isin(numbers, list(state.accepted_periods(starts.tolist())))
    # The number of rows is the last column.
    score = np.array([np.append(own.columns.score, own.volume.score) for own in history])
    counted_score = score * np.outer(
        ~is_accepted, ~np.append(state.is_muted, VOLUME in state.muted)
    )
    changed, largest = counted_score > 1, counted_score.max(axis=1)
    changed[-1, -1] |= is_empty and VOLUME not in state.muted
    alarm = changed.any(axis=1)
    is_scored, onset = alarm | (sizes >= MIN_ROWS), np.zeros(len(alarm), bool)
    onset[is_scored] = np.diff(alarm[is_scored].astype(int), prepend=0) > 0
    is_seen = (divergence > 1e-12) & (largest > 0)
    threshold = np.divide(divergence, largest**2, out=0.5 + 0 * divergence, where=is_seen)
    # A high power leaves little of the importance to columns that only have noise.
    shares = counted_score[:, :-1] ** 4
    findings = [
        [*own.volume_findings * bool(on[-1])]
        + [each for each in own.findings if on[:-1].any() and each.column not in state.muted]
        for own, on in zip(history, changed, strict=True)
    ]
    width = max(map(len, findings))
    texts = [[each.text for each in own] + [""] * (width - len(own)) for own in findings]
    start: Any = stamps(starts) if state.is_dated else starts
    steps = _standing([own.columns for own in history], changed[:, :-1], is_accepted)
    volume_steps = _standing([own.volume for own in history], changed[:, -1:], is_accepted)
    both = "period", "feature"
    variables = {
        "divergence": ("period", divergence),
        "threshold": ("period", threshold),
        "alarm": ("period", alarm),
        "onset": ("period", onset),
        "changed": (both, changed[:, :-1]),
        "score": (both, np.where(sizes[:, None] >= MIN_ROWS, score[:, :-1], np.nan)),
        "step": (both, steps),
        "feature_importance": (both, shares / (shares.sum(1, keepdims=True) + 1e-300)),
        "text": (("period", "finding"), np.array(texts, str)),
        "start": ("period", start if state.is_timed else starts.astype(int)),
        "n_rows": ("period", sizes),
        "volume_score": ("period", score[:, -1] if state.volume else np.full(len(sizes), np.nan)),
        "volume_alarm": ("period", changed[:, -1]),
        "volume_step": ("period", volume_steps[:, 0]),
        "is_new": ("period", np.isin(numbers, state.fresh)),
        "is_accepted": ("period", is_accepted),
        "is_muted": ("feature", state.is_muted),
        "has_drifted": ("feature", np.isin(names, drift.names)),
        "n_reference_periods": state.n_reference_periods,
    }
    every = state.periods.every
    notes = [*state.encoding.notes, *notes, *_notes(state, alarm, is_accepted)]
    attributes = {"task": "monitor", "every": every, **stamp(state.recipe, state.seed, notes)}
    attributes["follow"] = int(state.follow is not None)
    attributes["muted"] = json.dumps(state.muted)
    attributes["findings"] = json.dumps(list(map(_plain, findings)))
    attributes["drift"] = json.dumps({"columns": drift.names, "findings": _plain(drift.findings)})
    periods = numbers if isinstance(every, int) else start
    return xr.Dataset(variables, {"period": periods, "feature": names}, attributes)
