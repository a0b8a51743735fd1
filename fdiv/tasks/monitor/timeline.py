"""A monitor's history as a Dataset over its periods."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from fdiv.findings.finding import to_json
from fdiv.results.dataset import stamp
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import counted
from fdiv.tasks.monitor.periods import stamps
from fdiv.tasks.monitor.state import State


def timeline(state: State, notes: Sequence[str]) -> xr.Dataset:
    *figures, findings = zip(*state.history, strict=True)
    starts, sizes, divergence, threshold, excess = map(np.array, figures)
    alarm, is_scored = np.asarray((excess > 1).any(axis=1)), sizes >= MIN_ROWS
    onset = np.zeros(len(alarm), bool)
    onset[is_scored] = np.diff(alarm[is_scored].astype(int), prepend=0) > 0
    # A high power leaves little of the importance to columns that only have noise.
    shares = excess**4
    width = max(map(len, findings))
    texts = [[each.text for each in own] + [""] * (width - len(own)) for own in findings]
    start: Any = stamps(starts) if state.is_dated else starts
    variables = {
        "divergence": ("period", divergence),
        "threshold": ("period", threshold),
        "alarm": ("period", alarm),
        "onset": ("period", onset),
        "changed": (("period", "feature"), excess > 1),
        "feature_importance": (
            ("period", "feature"),
            shares / (shares.sum(1, keepdims=True) + 1e-300),
        ),
        "text": (("period", "finding"), np.array(texts, str)),
        "start": ("period", start if state.options["time"] is not None else starts.astype(int)),
        "n_rows": ("period", sizes),
        "is_new": ("period", np.arange(len(alarm)) >= state.fresh),
        "n_reference_periods": len(np.unique(state.reference_periods)),
    }
    every = state.periods.every
    periods = np.arange(len(alarm)) if isinstance(every, int) else start
    notes = [*state.encoding.notes, *notes]
    if few := int((~is_scored).sum()):
        first = state.shown(starts[~is_scored][0])
        notes.append(
            f"{counted(few, 'period')} with under {MIN_ROWS} rows, first at {first}: no score"
        )
    attributes = {"task": "monitor", "every": every, **stamp(state.recipe, state.seed, notes)}
    attributes["findings"] = json.dumps([json.loads(to_json(own)) for own in findings])
    return xr.Dataset(
        variables, {"period": periods, "feature": list(state.encoding.columns)}, attributes
    )
