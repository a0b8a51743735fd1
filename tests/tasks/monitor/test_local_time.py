"""Zoned times count by the local clock."""

import attrs
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv
from fdiv.tasks.monitor.storage import read_state, write_state


def office(start, days, zone):
    """Four rows an hour, which are busy in the local office hours."""
    end = pd.Timestamp(start) + pd.Timedelta(days=days)
    when = pd.date_range(start, end, freq="15min", tz=zone, inclusive="left")
    busy = (when.hour >= 9) & (when.hour < 17) & (when.day_of_week < 5)
    noise = np.random.default_rng(days).standard_normal(len(when))
    return pd.DataFrame({"when": when, "load": 10 * busy + noise})


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("start", "zone", "hours"),
    [("2024-03-30", "Europe/London", 23), ("2024-11-02", "America/New_York", 25)],
)
def test_days_are_local_and_the_clocks_raise_no_alarm(start, zone, hours, as_text):
    tables = office(pd.Timestamp(start) - pd.Timedelta(days=28), 28, zone), office(start, 5, zone)
    tables = [own.astype({"when": str}) if as_text else own for own in tables]
    result = fdiv.monitor(*tables, time="when", every="D")
    assert result["n_rows"].values.tolist() == [96, 4 * hours, 96, 96, 96]
    np.testing.assert_array_equal(result["start"].values, pd.date_range(start, periods=5))
    assert not result["alarm"].any()


@pytest.fixture
def autumn():
    return office("2024-10-12", 14, "Europe/Berlin"), office("2024-10-26", 3, "Europe/Berlin")


@pytest.mark.slow
def test_a_batch_may_start_in_the_hour_that_repeats(autumn, tmp_path):
    reference, stream = autumn
    options, path = {"time": "when", "every": "2h"}, tmp_path / "state.nc"
    assert stream["when"][107].hour == stream["when"][108].hour == 2
    fdiv.monitor(reference, stream[:108], state=path, **options)
    resumed = fdiv.monitor(None, stream[108:], state=path)
    whole = fdiv.monitor(reference, stream, **options)
    xr.testing.assert_allclose(resumed.drop_vars("is_new"), whole.drop_vars("is_new"))


def test_a_state_that_was_started_in_utc_keeps_to_it(autumn, tmp_path):
    reference, stream = (own.assign(when=own["when"].dt.tz_convert("UTC")) for own in autumn)
    path = tmp_path / "state.nc"
    fdiv.monitor(reference, stream[:50], time="when", every="D", state=path)
    state = read_state(path)
    logs = {k: attrs.evolve(getattr(state, k), local=None) for k in ("reference", "pending")}
    write_state(path, attrs.evolve(state, **logs))
    assert fdiv.monitor(None, autumn[1][50:], state=path)["n_rows"].values.tolist() == [96] * 3 + [
        4
    ]


def test_false_leaves_an_index_of_dates_unused(autumn, tmp_path):
    reference, stream = (own.set_index("when") for own in autumn)
    options = {"time": False, "groups": False, "state": tmp_path / "state.nc"}
    fdiv.monitor(reference, stream[:96], every=96, **options)
    assert fdiv.monitor(None, stream[96:192], **options)["start"].values.tolist() == [0, 96]


def test_false_is_refused_by_a_state_that_has_times(autumn, tmp_path):
    path = tmp_path / "state.nc"
    fdiv.monitor(autumn[0], autumn[1][:50], time="when", every="D", state=path)
    with pytest.raises(fdiv.ConfigError, match="time is not what the state was started with"):
        fdiv.monitor(None, autumn[1][50:], time=False, state=path)
