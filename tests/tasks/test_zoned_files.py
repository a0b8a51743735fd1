"""A file's times are read in UTC, and their offsets are not forgotten."""

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.reading import conversion


@pytest.fixture(params=[100_000, 10], ids=["cell by cell", "at once"])
def path(request, tmp_path, monkeypatch):
    """Local office hours, newest first. The clocks go back on 3 November."""
    monkeypatch.setattr(conversion, "_MANY_ROWS", request.param)
    when = pd.date_range("2024-10-24", periods=500, freq="h", tz="America/New_York")
    load = 10 * ((when.hour >= 9) & (when.hour < 17)) + np.random.default_rng(0).normal(size=500)
    pd.DataFrame({"when": when, "load": load})[::-1].to_csv(tmp_path / "load.csv", index=False)
    return tmp_path / "load.csv"


def test_mixed_offsets_are_no_change(path):
    result = fdiv.change_points(path, window=5, lag=1)
    assert result.sizes["change"] == 0
    assert result.indexes["time"][0] == pd.Timestamp("2024-10-24")


def test_the_monitor_cuts_local_days_in_any_part_of_the_file(path):
    frame = fdiv.read_table(path)[::-1]
    result = fdiv.monitor(frame[:216], frame[216:289], time="when", every="D")
    assert result["n_rows"].values.tolist() == [24, 25, 24]
