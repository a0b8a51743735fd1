"""Parquet folders and netCDF files as other programs leave them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import netcdf_file

import fdiv
from fdiv import read_table
from fdiv.cli.main import main
from fdiv.tables import encode_samples


def write(folder, parts):
    for name, frame in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(frame).to_parquet(folder / name)
    return folder


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


def test_a_null_partition_is_a_gap_and_stray_files_are_no_rows(tmp_path):
    names = ["_shop=a%2Fb/n=1/000000_0", "_shop=__HIVE_DEFAULT_PARTITION__/n=2/0.parquet"]
    write(tmp_path, {name: {"x": [0.5]} for name in [*names, "_temporary/0.parquet"]})
    for name in ("README.md", "_SUCCESS", ".0.parquet.crc"):
        (tmp_path / name).write_text("words")
    frame = read_table(tmp_path)
    assert (cells(frame["_shop"]), cells(frame["n"])) == ([None, "a/b"], [2, 1])
    assert frame.attrs["fdiv"]["notes"] == ["skipped 1 file not in Parquet: 'README.md'"]
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(fdiv.InputError, match=r"cut\.parquet"):
        read_table(tmp_path)


DAY = pd.Timestamp("2024-03-01")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pd.array([1], "Int8"), [2.5], [1, 2.5]),
        ([1], ["2"], [1, 2]),
        ([1], ["A2"], ["1", "A2"]),
        ([None], ["a"], [None, "a"]),
        ([np.nan], ["a"], [None, "a"]),
        ([np.nan], [DAY], [None, DAY]),
        (pd.Categorical(["a"]), ["b"], ["a", "b"]),
        (pd.Categorical(["a"]), pd.Categorical(["b"]), ["a", "b"]),
        ([DAY.as_unit("s")], [DAY.as_unit("ns")], [DAY, DAY]),
        ([DAY.date()], [DAY], [DAY, DAY]),
        ([DAY.tz_localize("UTC")], [DAY], [DAY, DAY]),
        ([True], [0], [1, 0]),
    ],
)
def test_files_may_differ_in_type(tmp_path, first, second, expected):
    write(tmp_path, {"0.parquet": {"v": first}, "1.parquet": {"v": second}})
    assert cells(read_table(tmp_path)["v"]) == expected


def test_an_index_labels_the_rows_if_every_file_has_it(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5]})
    some = write(tmp_path / "some", {"0.pq": frame.iloc[[2, 0, 1]], "1.pq": frame})
    assert read_table(some).to_dict("list") == {"x": [3.5, 1.5, 2.5, 1.5, 2.5, 3.5]}
    every = write(tmp_path / "all", dict.fromkeys(["0.pq", "1.pq"], frame.set_axis([*"abc"])))
    assert "".join(read_table(every).index) == "abcabc"


@pytest.mark.slow
def test_a_cluster_reads_the_same_table(tmp_path):
    from distributed import LocalCluster

    rng = np.random.default_rng(0)

    def rows(shift):
        paid = rng.choice(np.array([True, False, None]), 60)
        price = rng.choice([0.1, 0.7, 9.99], 60)
        return pd.DataFrame({"x": rng.normal(shift, 1, 60), "price": price, "paid": paid})

    for year in (0, 1):
        odd = rows(year).astype({"price": "f4", "x": str})
        parts = {"shop=a/0.pq": rows(year), "shop=__HIVE_DEFAULT_PARTITION__/0.pq": odd}
        (write(tmp_path / f"year={year}", parts) / "README").write_text("words")
    call = ["fit", str(tmp_path / "year=1"), str(tmp_path / "year=0"), "--method", "rulsif"]
    assert main([*call, "--save", str(tmp_path / "here.nc")]) == 0
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        there = ["--save", str(tmp_path / "there.nc"), "--scheduler", cluster.scheduler_address]
        assert main([*call, *there]) == 0
    fits = [fdiv.load(tmp_path / name) for name in ("here.nc", "there.nc")]
    assert fits[1].result["feature"].values.tolist() == ["x", "price", "paid", "shop"]
    np.testing.assert_allclose(*(fit.ratio(tmp_path / "year=0") for fit in fits))


@pytest.mark.parametrize(
    ("kind", "fill", "about", "expected"),
    [
        ("f", 9.96921e36, {}, [1, None, 3]),
        ("d", 9.969209968386869e36, {"missing_value": 3.0}, [1, None, None]),
        ("i", -2147483647, {}, [1, None, 3]),
        ("h", -32767, {"scale_factor": 0.5}, [0.5, None, 1.5]),
        ("h", -32767, {"_FillValue": np.int16(3)}, [1, -32767, None]),
        ("b", -127, {}, [1, -127, 3]),
    ],
)
def test_cells_that_netcdf_never_wrote_are_missing(tmp_path, kind, fill, about, expected):
    with netcdf_file(tmp_path / "t.nc", "w") as file:
        file.createDimension("row", 3)
        variable = file.createVariable("v", kind, ("row",))
        variable[:] = [1, fill, 3]
        for key, value in about.items():
            setattr(variable, key, value)
    assert cells(read_table(tmp_path / "t.nc")["v"]) == expected
    if kind in "fd":
        opened = xr.load_dataset(tmp_path / "t.nc")
        assert cells(read_table(opened)["v"]) == cells(read_table(opened["v"])["v"]) == expected


def test_a_number_of_days_stays_that_number(tmp_path):
    for unit in ("days", "hours"):
        frost = xr.Dataset({"frost": ("row", [3.0, 1, 4, 1, 5], {"units": unit})})
        frost.to_netcdf(tmp_path / f"{unit}.nc")
    assert read_table(tmp_path / "days.nc")["frost"].tolist() == [3, 1, 4, 1, 5]
    with pytest.raises(fdiv.InputError, match="'days' in a but in 'hours' in b"):
        encode_samples({"a": tmp_path / "days.nc", "b": tmp_path / "hours.nc"})


def test_a_duration_stays_a_duration(tmp_path):
    about = {"units": "hours", "dtype": "timedelta64[ns]"}
    xr.Dataset({"wait": ("row", [36, 1], about)}).to_netcdf(tmp_path / "t.nc")
    assert read_table(tmp_path / "t.nc")["wait"].dt.total_seconds().tolist() == [129_600, 3600]
