import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv
from fdiv.cli.main import main


@pytest.fixture
def tables(log):
    reference, stream = log(0, 0, 35), log(0, 35, 24)
    stream.loc[560:, "sum"] *= 3
    stream.loc[700::5, "shop"] = "<b>"
    return [own.assign(who=own.index // 2, w=1 + own.index % 3) for own in (reference, stream)]


@pytest.fixture
def state(tables, tmp_path):
    path = tmp_path / "state.nc"
    fdiv.monitor(tables[0], tables[1][:100], time="when", every="W", state=path, ignore=["who"])
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"time": "when", "every": "W", "groups": "who", "sample_weight": "w"},
        {"every": 250, "ignore": ["when", "who"]},
    ],
)
def test_batches_give_what_the_whole_stream_does(tables, tmp_path, options):
    (reference, stream), path = tables, tmp_path / "state.nc"
    whole = fdiv.monitor(reference, stream, **options)
    fdiv.monitor(reference, stream[:3], state=path, **options)
    for start, end in ((3, 280), (280, 750), (750, None)):
        result = fdiv.monitor(None, stream[start:end], state=path)
    assert whole["alarm"].any()
    xr.testing.assert_allclose(result.drop_vars("is_new"), whole.drop_vars("is_new"))
    assert result["is_new"].values.tolist()[:2] == [False, False]


@pytest.mark.slow
def test_a_state_of_format_1_goes_on(tables, tmp_path):
    """The file stands for those that users keep. It has seen the stream's first 700 rows."""
    path = shutil.copy(Path(__file__).with_name("format-1.nc"), tmp_path)
    result = fdiv.monitor(None, tables[1][700:], state=path)
    assert result["n_rows"].values.tolist() == [280, 280, 280, 120]
    assert result["alarm"].values.tolist() == [False, False, True, True]
    assert result["changed"].sel(feature="shop")[-1]


@pytest.mark.parametrize(("change", "step"), [({}, 1), ({"when": pd.Timestamp("2024-02-09")}, -1)])
def test_a_batch_that_is_given_again_changes_nothing(tables, state, change, step):
    batch = tables[1][100:300].assign(**change)
    first, again = (fdiv.monitor(None, own, state=state) for own in (batch, batch[::step]))
    xr.testing.assert_identical(first, again)
    assert again["n_rows"].sum() == 300


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x[50:200].drop(index=70), {}, "repeats 49 rows .* but lacks 1 that came among"),
        (lambda x: x[100:], {"mute": "som"}, "mute names 'som'.* did you mean 'sum'"),
        (lambda x: x[100:], {"accept": "2025-01-01"}, "no period of the stream"),
        (lambda x: x[100:], {"follow": "yes"}, "follow must be True or False"),
        (lambda x: x[100:], {"reset": "all"}, "reset takes .* not .all."),
        (lambda x: x[100:].drop(columns="wait"), {}, "stream lacks 'wait'"),
        (lambda x: x[100:].assign(when=1.0), {}, "must be dates in both"),
        (lambda x: x[100:], {"every": "D"}, "every is not what the state was started with"),
        (lambda x: x[100:], {"groups": "who"}, "groups is not what"),
        (lambda x: x[100:], {"ignore": ["sum"]}, "columns is not what"),
        (lambda x: x[100:], {"method": "ulsif"}, "method is not what"),
    ],
)
def test_a_refused_batch_leaves_the_state(tables, state, change, options, message):
    before = state.read_bytes()
    with pytest.raises(fdiv.FdivError, match=message):
        fdiv.monitor(None, change(tables[1]), state=state, **options)
    assert state.read_bytes() == before


def test_a_state_is_not_replaced_nor_taken_for_a_fit(tables, state, tmp_path):
    with pytest.raises(fdiv.ConfigError, match="exists already"):
        fdiv.monitor(*tables, time="when", every="D", state=state, ignore=["who"])
    with pytest.raises(fdiv.StorageError, match="a monitor's state, not a saved fit"):
        fdiv.load(state)
    fdiv.fit(np.arange(9.0) % 4, np.arange(9.0) % 5, "ulsif").save(tmp_path / "fit.nc")
    with pytest.raises(fdiv.StorageError, match="a saved fit, not a monitor's state"):
        fdiv.monitor(None, tables[1], state=tmp_path / "fit.nc")
    state.write_bytes(state.read_bytes()[:-50])
    with pytest.raises(fdiv.StorageError, match="damaged"):
        fdiv.monitor(None, tables[1], state=state)


@pytest.mark.slow
def test_a_nightly_job(tables, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parts = {
        "old": tables[0],
        "calm": tables[1][:40],
        "more": tables[1][40:280],
        "bad": tables[1][280:],
    }
    for name, part in parts.items():
        # Only the reference's dates show that the day comes first.
        part.iloc[:, :4].to_csv(f"{name}.csv", index=False, date_format="%d/%m/%Y %H:%M")
    options = ["--time", "when", "--every", "W", "--state", "s.nc"]
    assert main(["monitor", "old.csv", "calm.csv", *options]) == 0
    assert capsys.readouterr().out.startswith("No alarm in 1 period.")
    assert main(["monitor", "more.csv", *options]) == 0
    capsys.readouterr()
    outputs = ["--json", "--report", "out.html", "--out", "out.csv"]
    assert main(["monitor", "bad.csv", "--state", "s.nc", *outputs]) == 3
    printed = json.loads(capsys.readouterr().out)
    assert printed["start"][printed["onset"].index(True)] == "2024-02-19"
    assert printed["findings"][2][0]["column"] == "sum"
    assert pd.read_csv("out.csv")["alarm"].tolist() == printed["alarm"]
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "Alarm since 2024-02-19" in page
    assert "<b>" not in page
    assert main(["monitor", "bad.csv", "--state", "s.nc"]) == 3
    assert "Since 2024-02-19, 2 periods: sum and shop" in capsys.readouterr().out
    assert main(["monitor", "bad.csv", "--state", "s.nc", "--out", "s.nc"]) == 1


@pytest.mark.slow
def test_an_empty_file_alarms_and_leaves_no_trace(tables, state, tmp_path, capsys):
    before, empty = fdiv.monitor(None, None, state=state), tmp_path / "empty.csv"
    tables[1][:0].to_csv(empty, index=False)
    command = ["monitor", str(empty), "--state", str(state)]
    assert main(command) == 3
    assert "the feed is dead after 2024-02-07T11:24:00" in capsys.readouterr().out
    options = {"time": "when", "every": "W", "ignore": ["who"]}
    assert fdiv.monitor(tables[0], empty, state=state, **options)["volume_alarm"].item()
    xr.testing.assert_identical(fdiv.monitor(None, None, state=state), before)
    assert main([*command, "--mute", "n_rows"]) == 0
    with pytest.raises(fdiv.InputError, match="stream has no rows"):
        fdiv.monitor(tables[0], empty, **options)


@pytest.mark.slow
@pytest.mark.parametrize("setting", [{"follow": True}, {"accept": "2024-02-19"}, {"mute": "sum"}])
def test_a_setting_can_be_taken_back(tables, state, setting):
    expected = fdiv.monitor(None, tables[1][100:], state=state)
    assert not fdiv.monitor(None, None, state=state, **setting).equals(expected)
    xr.testing.assert_allclose(fdiv.monitor(None, None, state=state, reset=[*setting]), expected)


def test_the_command_changes_a_state_without_a_batch(state):
    assert main(["monitor", "--state", str(state)]) == 1
    assert main(["monitor", "--state", str(state), "--mute", "shop"]) == 0
    assert fdiv.monitor(None, None, state=state)["is_muted"].sel(feature="shop")


def test_two_batches_at_once_are_not_taken_for_a_reference_and_a_stream(tables, state):
    with pytest.raises(fdiv.ConfigError, match="one batch at a time"):
        fdiv.monitor(tables[1][100:200], tables[1][200:300], state=state)
