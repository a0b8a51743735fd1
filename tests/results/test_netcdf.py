import datetime
import json
import pickle
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")

N = 40
HOURS = pd.date_range("2024-10-26 12:00", periods=N, freq="h")
ZONED = HOURS.tz_localize("UTC").tz_convert("Europe/Paris")  # 02:00 comes twice
LEVELS = pd.MultiIndex.from_arrays([list("aé") * (N // 2), ZONED], names=["shop", "opened/shut"])
DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(k) for k in range(N)]
INDEXES = {
    "zoned": (ZONED, lambda x: pd.to_datetime(x.values, utc=True).tz_convert(x.time_zone)),
    "periods": (HOURS.to_period("h"), lambda x: pd.PeriodIndex(x.values, freq=x.frequency)),
    "weeks": (
        pd.period_range("2024", periods=N, freq="W-WED"),
        lambda x: pd.PeriodIndex(x.values, freq=x.frequency),
    ),
    "dates": (pd.Index(DAYS), lambda x: x.to_index().date),
    "text categories": (pd.CategoricalIndex(list("abcd") * (N // 4)), lambda x: x.values),
    "number categories": (pd.CategoricalIndex(range(N)), lambda x: x.values),
    "nullable": (pd.Index(range(N), dtype="Int64"), lambda x: x.values),
    "large with a gap": (
        pd.Index([None, *range(2**60, 2**60 + N - 1)], dtype="Int64"),
        lambda x: [int(text) if text else None for text in x.values],
    ),
    "text with a gap": (
        pd.Index([None, *"abc" * (N // 3)]),
        lambda x: [text or None for text in x.values],
    ),
    "mixed": (
        pd.Index([1, "1"] * (N // 2)),
        lambda x: [{"1": 1, "'1'": "1"}[text] for text in x.values],
    ),
    "intervals": (
        pd.interval_range(0, N),
        lambda x: [pd.Interval(*map(int, text[1:-1].split(","))) for text in x.values],
    ),
}


def table(index, shift=0.0):
    values = np.random.default_rng(int(shift)).uniform(size=(N, 2))
    values[N // 2 :, 0] += shift
    return pd.DataFrame(values, index, ["u", "v"])


def reopened(result, path, engine="scipy"):
    result.to_netcdf(path / "result.nc", engine=engine)
    load = xr.load_dataset if isinstance(result, xr.Dataset) else xr.load_dataarray
    return load(path / "result.nc", engine=engine)


def plain(labels):
    return [None if pd.isna(label) else label for label in labels]


@pytest.fixture(scope="module")
def fit():
    return fdiv.fit(table(None, 1), table(None), "ulsif")


@pytest.mark.parametrize(("index", "read"), INDEXES.values(), ids=INDEXES)
def test_labels_can_be_read_back(fit, index, read, tmp_path):
    ratio = fit.ratio(table(index))
    assert plain(ratio.indexes["row"]) == plain(index)
    found = reopened(ratio, tmp_path)
    assert plain(read(found["row"])) == plain(index)
    np.testing.assert_array_equal(found, ratio)
    assert found.name == "ratio"


def test_each_level_is_a_coordinate(fit, tmp_path):
    found = reopened(fit.transform(table(LEVELS)), tmp_path)
    assert json.loads(found["row"].attrs["levels"]) == LEVELS.names
    assert found["row_shop"].values.tolist() == LEVELS.get_level_values(0).tolist()
    assert INDEXES["zoned"][1](found["row_level_1"]).tolist() == ZONED.tolist()
    assert found["row"].values[1] == "é, 2024-10-26 15:00:00+02:00"


TASKS = {
    "outliers": lambda x: fdiv.outlier_scores(x, x, "ulsif"),
    "weights": lambda x: fdiv.importance_weights(x, x, "ulsif"),
    "explain": lambda x: fdiv.explain(x, x, "ulsif", time=False),
    "loss": lambda x: fdiv.estimate_loss(x, x, x["u"], "ulsif"),
    "components": fdiv.independent_components,
    "active": lambda x: fdiv.choose_rows(x, 10),
    "tasks": lambda x: fdiv.task_weights(x, pd.period_range("2024", periods=2).repeat(N // 2)),
    "scores": lambda x: fdiv.outlier_model(x).score(x).to_dataset(),
    "density": lambda x: fdiv.conditional_density(x, x["u"] > 5).density(x, True).to_dataset(),
    "changes": fdiv.change_points,
}


@pytest.mark.parametrize("index", [ZONED, LEVELS], ids=["zoned", "levels"])
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_every_task_is_written_whole(task, index, tmp_path):
    result = task(table(index, 9))
    found = reopened(result, tmp_path)
    assert found.attrs == result.attrs
    assert set(found.data_vars) == set(result.data_vars)
    for name in set(result.data_vars) - {"change_time"}:
        assert found[name].values.ravel().tolist() == pytest.approx(
            result[name].values.ravel().tolist(), nan_ok=True
        )
    dim = "row" if "row" in result.dims else "time"
    texts = found[dim if index is ZONED else f"{dim}_level_1"].values
    times = [label if index is ZONED else label[1] for label in result.indexes[dim]]
    assert list(map(pd.Timestamp, texts)) == [time.tz_convert("UTC") for time in times]


def test_the_result_of_a_loaded_model_is_written(tmp_path):
    model = fdiv.outlier_model(table(None), table(LEVELS), "ulsif")
    model.save(tmp_path / "model.nc")
    found = reopened(fdiv.load(tmp_path / "model.nc").result, tmp_path)
    xr.testing.assert_identical(found, reopened(model.result, tmp_path))


@pytest.mark.parametrize("every", ["12h", 10])
def test_a_monitor_of_zoned_times_is_written(every, tmp_path):
    rows = pd.concat([table(ZONED + pd.Timedelta(hours=k * N)) for k in range(3)])
    result = fdiv.monitor(rows[: 2 * N], rows[2 * N :], "ulsif", every=every)
    found = reopened(result, tmp_path, "h5netcdf" if find_spec("h5netcdf") else "netcdf4")
    for name in ("start", "period"):
        assert list(map(str, found[name].to_index())) == list(map(str, result[name].to_index()))
    np.testing.assert_array_equal(found["divergence"], result["divergence"])


@pytest.mark.parametrize(
    "part",
    [
        lambda x: x["weight"],
        lambda x: x.weight[:3],
        lambda x: x[["weight"]],
        lambda x: x.isel(row=2),
        lambda x: x["weight"].to_dataset(),
        lambda x: pickle.loads(pickle.dumps(x)),
    ],
)
def test_a_part_of_a_result_is_written_too(part, tmp_path):
    taken = part(fdiv.importance_weights(table(LEVELS), table(None, 1), "ulsif"))
    shops = [label[0] for label in taken["row"].values.flat]
    assert reopened(taken, tmp_path)["row_shop"].values.ravel().tolist() == shops


@pytest.mark.parametrize("index", [None, HOURS, pd.Index(list("ab") * (N // 2))])
def test_ordinary_labels_give_a_plain_array(fit, index):
    assert type(fit.ratio(table(index))) is xr.DataArray
