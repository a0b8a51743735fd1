"""The order of the rows, and changes of the clocks."""

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.cli.main import main

DAYS = pd.date_range("2023-01-01", periods=120)
LEVEL = np.random.default_rng(0).standard_normal(120) + 8 * (np.arange(120) >= 70)
ORDERS = {"newest first": np.arange(120)[::-1], "any": np.random.default_rng(1).permutation(120)}
MONTHS = pd.date_range("2000", periods=120, freq="MS")


def changes(series, **options):
    return fdiv.change_points(series, window=5, lag=1, **options)


def table(**times):
    return pd.DataFrame(times | {"level": LEVEL})


TIMED = {
    "dates": (table(when=DAYS), None),
    "dates as text": (table(when=DAYS.strftime("%d/%m/%Y")), "when"),
    "either way round": (table(when=MONTHS.strftime("%d/%m/%Y")), None),
    "numbers": (table(depth=np.arange(120) ** 2), "depth"),
    "large integers": (table(stamp=2**60 + np.arange(120)), "stamp"),
    "years": (table(year=1900 + np.arange(120)), None),
    "year and month": (table(year=MONTHS.year, month=MONTHS.month), None),
    "a zoned index": (table().set_axis(DAYS.tz_localize("America/Denver")), None),
    "an index of periods": (table().set_axis(DAYS.to_period()), None),
    "an index of text": (table().set_axis(DAYS.astype(str)), None),
    "a named index": (table(depth=np.arange(120)).set_index("depth"), "depth"),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", TIMED)
def test_the_times_order_the_rows(name, order):
    frame, time = TIMED[name]
    result = changes(frame.iloc[ORDERS[order]], time=time)
    assert result["change_point"].values.tolist() == [70]
    np.testing.assert_array_equal(result["value"].values[:, 0], LEVEL)
    np.testing.assert_array_equal(ORDERS[order][result["row"].values], np.arange(120))
    assert result["change_time"].values[0] == changes(frame, time=time)["change_time"].values[0]


@pytest.mark.parametrize(
    ("frame", "time"),
    [(table(when=DAYS[::-1]), False), (table().set_axis(pd.Index(ORDERS["any"], name="id")), None)],
)
def test_rows_keep_their_order_if_asked_or_if_only_named(frame, time):
    np.testing.assert_array_equal(changes(frame, time=time)["value"].values[:, 0], LEVEL)


def test_a_row_without_a_time_is_refused_only_if_its_place_is_unknown():
    frame = table(when=DAYS.where(np.arange(120) != 9))
    assert changes(frame[::-1])["change_point"].values.tolist() == [70]
    with pytest.raises(fdiv.InputError, match="has no time"):
        changes(frame.iloc[ORDERS["any"]])


def test_several_series_in_one_column_are_pointed_out():
    with pytest.warns(fdiv.FdivWarning, match="only 40 different times"):
        changes(table(when=np.tile(DAYS[:40], 3)))


def test_the_output_lines_up_with_the_file(tmp_path):
    frame, path, out = table(when=DAYS).iloc[ORDERS["any"]], tmp_path / "a.csv", tmp_path / "b.csv"
    frame.to_csv(path, index=False)
    assert main(["changes", str(path), "--time", "when", "--out", str(out)]) == 0
    rows = pd.read_csv(out)
    assert rows["time"].tolist() == frame["when"].astype(str).tolist()
    assert rows["segment"].tolist() == (ORDERS["any"] >= 70).tolist()


def office(start, zone, *, local=True, step="h"):
    """Three weeks, with the clocks changing in the second."""
    times = pd.date_range(start, periods=pd.Timedelta("21D") // pd.Timedelta(1, step), freq=step)
    times = times.tz_localize("UTC").tz_convert(zone)
    hours = (times if local else times.tz_convert("UTC")).hour
    noise = np.random.default_rng(2).standard_normal(len(times))
    return pd.DataFrame({"when": times, "load": 10.0 * ((hours >= 9) & (hours < 17)) + noise})


@pytest.mark.parametrize("local", [True, False], ids=["local hours", "hours in UTC"])
@pytest.mark.parametrize(
    ("start", "zone"),
    [
        ("2024-03-20", "Europe/London"),
        ("2024-10-24", "America/New_York"),
        ("2024-03-28", "Australia/Lord_Howe"),
    ],
)
def test_a_change_of_the_clocks_is_no_change(start, zone, local):
    assert changes(office(start, zone, local=local)).sizes["change"] == 0


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: x.astype(str),
        lambda x: x.dt.strftime("%Y-%m-%d %H:%M %Z"),
        lambda x: x.astype(str).map(pd.Timestamp),
        lambda x: x.dt.tz_localize(None),
    ],
    ids=["zoned", "offsets", "names", "objects", "wall clock"],
)
def test_a_change_after_the_clocks_go_back_has_its_own_row_and_local_time(form):
    frame = office("2024-10-17", "Europe/Berlin")
    frame.loc[400:, "load"] += 8
    result = changes(frame.assign(when=form(frame["when"])))
    assert result["change_point"].values.tolist() == [400]
    assert str(result["change_time"].to_index()[0])[:16] == "2024-11-02 17:00"
