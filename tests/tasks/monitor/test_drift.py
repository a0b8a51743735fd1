"""Following a stream, accepting and muting, and the alarms for subgroups and for volume."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv
from fdiv.cli.main import main
from fdiv.documents import terminal
from fdiv.tasks.monitor.document import document

WEEK = 280


def monitor(reference, stream, **options):
    return fdiv.monitor(reference, stream, **{"time": "when", "every": "W"} | options)


def alarms(result):
    return np.flatnonzero(result["alarm"]).tolist()


def summary(result):
    return terminal.render(document(result))


@pytest.fixture
def stepped(log):
    """The sums triple from the third week, which starts on 11 March."""
    stream = log(0, 56, 49)
    stream.loc[2 * WEEK :, "sum"] *= 3
    return log(0, 0, 56), stream


def test_a_step_alarms_once_and_stands_until_it_is_undone(stepped):
    reference, stream = stepped
    result = monitor(reference, stream, follow=True)
    assert alarms(result) == [2]
    assert "Step at 2024-03-11, not undone or accepted: sum\n    sum is about" in summary(result)
    assert not result["has_drifted"].any()
    stream.loc[5 * WEEK :, "sum"] /= 3
    result = monitor(reference, stream, follow=True)
    assert alarms(result) == [2]
    assert np.flatnonzero(result["step"].any("feature")).tolist() == [2, 3, 4]


@pytest.mark.slow
def test_a_slow_drift_is_reported_and_is_no_alarm(log):
    stream = log(0, 56, 140)
    stream["wait"] += np.linspace(0, 1.5, len(stream))
    assert "--follow" in summary(monitor(log(0, 0, 56), stream))
    result = monitor(log(0, 0, 56), stream, follow=True)
    assert not alarms(result)
    assert "Slow drift from the reference, which is no alarm: wait\n    wait is" in summary(result)


@pytest.mark.slow
def test_an_accepted_level_is_usual_and_a_further_step_is_not(stepped):
    reference, stream = stepped
    stream.loc[6 * WEEK :, "sum"] *= 10
    assert alarms(monitor(reference, stream, accept="2024-03-11")) == [6]
    result = monitor(
        reference, stream[: 6 * WEEK], follow=True, accept=[pd.Timestamp("2024-03-20")]
    )
    assert np.flatnonzero(result["step"].any("feature")).tolist() == [2]
    assert not result["has_drifted"].any()


@pytest.mark.slow
def test_a_state_keeps_what_it_is_told(stepped, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    reference, stream = stepped
    stream.loc[4 * WEEK :, "wait"] += 3
    monitor(reference, stream[: 5 * WEEK], state="s.nc")
    stream[5 * WEEK : 6 * WEEK].to_csv("b.csv", index=False)
    command = ["monitor", "b.csv", "--state", "s.nc"]
    assert main([*command, "--accept", "2024-03-11"]) == 3
    assert main([*command, "--mute", "wait"]) == 0
    assert "muted              wait" in capsys.readouterr().out
    result = fdiv.monitor(None, stream[6 * WEEK :], state="s.nc", follow=True)
    assert not alarms(result)
    assert result["score"].sel(feature="wait")[4] > 1
    xr.testing.assert_identical(fdiv.monitor(None, None, state="s.nc"), result)


@pytest.mark.slow
@pytest.mark.parametrize("codes", [False, True])
def test_a_fault_in_one_small_segment_is_named(log, codes):
    rng = np.random.default_rng(0)
    reference, stream = (
        own.assign(
            site=rng.integers(12, size=len(own)), tax=own["sum"] * rng.uniform(1, 1.2, len(own))
        )
        for own in (log(0, 0, 42, rows=100), log(0, 42, 14, rows=100))
    )
    stream.loc[(stream["site"] == 7) & (stream.index >= 700), "sum"] *= 1.6
    tables = (
        own if codes else own.assign(site="s" + own["site"].astype(str))
        for own in (reference, stream)
    )
    result = monitor(*tables)
    assert np.argwhere(result["changed"].values).tolist() == [[1, 0]]
    assert (
        result["text"].values[1, 0].startswith(f"where site is {7 if codes else repr('s7')}, sum")
    )


@pytest.mark.parametrize("follow", [False, True])
def test_too_few_or_too_many_rows_alarm_and_an_open_period_does_not(log, follow):
    weeks = [log(0, 42 + 7 * k, 7, rows) for k, rows in enumerate([40, 13, 40, 90, 40, 40])]
    result = monitor(log(0, 0, 42), pd.concat(weeks)[100:-200], follow=follow)
    assert alarms(result) == np.flatnonzero(result["volume_alarm"]).tolist() == [1, 3]
    assert result["text"].values[1, 0] == "too few rows, where about 280 are usual: 91 rows"


def test_quiet_weekends_are_usual_and_an_outage_in_the_reference_is_not(log):
    def office(first, days):
        rows = log(0, first, days)
        return rows[rows["when"].dt.day_of_week < 5]

    reference, stream = office(0, 28).drop(index=range(320, 360)), office(28, 10)
    result = monitor(reference, stream.drop(index=range(40, 80)), every="D")
    assert alarms(result) == [1]
    assert not alarms(
        monitor(reference, stream.drop(index=range(40, 80)), every="D", mute="n_rows")
    )


@pytest.mark.parametrize(("days", "value"), [(2, 0.0), (7, 0.0), (3, 20.0)])
def test_a_stuck_column_in_the_reference_does_not_make_that_usual(log, days, value):
    reference, stream = log(0, 0, 56), log(0, 56, 7).assign(sum=value)
    reference.loc[840 : 839 + 40 * days, "sum"] = value
    with pytest.warns(
        fdiv.FdivWarning, match=f"from 2024-01-22.* the {40 * days} of them are left"
    ):
        assert alarms(monitor(reference, stream)) == [0]
