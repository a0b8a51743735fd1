import json

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import LocalCluster

import fdiv
from fdiv import problems
from fdiv.cli.main import main

NAMES = ["p", "q", "r"]
WRAPPERS = {
    "array": lambda x: da.from_array(x, chunks=(700, 2)),
    "frame": lambda x: dd.from_pandas(pd.DataFrame(x, columns=NAMES), npartitions=4),
    "data-array": lambda x: xr.DataArray(x, {"f": NAMES}, ("t", "f")).chunk(t=900),
    "dataset": lambda x: xr.DataArray(x, {"f": NAMES}, ("t", "f")).to_dataset("f").chunk(t=900),
}


@pytest.fixture(scope="module")
def problem():
    return problems.make("overlapped", 3, (2500, 3000))


def small(preset):
    return {"preset": preset, "max_rows": 200}


@pytest.mark.slow
@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("preset", ["rulsif", "auto"])
def test_a_chunked_fit_equals_the_one_in_memory_and_predicts_lazily(problem, wrap, preset):
    expected = fdiv.fit(problem.numerator, problem.denominator, small(preset))
    chunked = wrap(problem.denominator)
    fit = fdiv.fit(wrap(problem.numerator), chunked, small(preset))
    for name in ("ratio", "transform"):
        lazy = getattr(fit, name)(chunked)
        assert dask.is_dask_collection(lazy)
        np.testing.assert_allclose(lazy, getattr(expected, name)(problem.denominator), atol=1e-7)


def test_one_sample_may_be_in_memory_and_chunks_may_be_empty_or_of_unknown_length(problem):
    chunked = da.from_array(problem.denominator, chunks=(500, 3))
    keep = np.arange(3000) >= 600
    fit = fdiv.fit(problem.numerator, chunked[da.from_array(keep, chunks=500)], small("ulsif"))
    expected = fdiv.fit(problem.numerator, problem.denominator[keep], small("ulsif"))
    np.testing.assert_allclose(fit.ratio(chunked), expected.ratio(problem.denominator), atol=1e-7)


def test_a_level_or_gap_that_the_pilot_misses_is_still_encoded(problem):
    a, b = (pd.DataFrame(x, columns=NAMES) for x in (problem.numerator, problem.denominator))
    a["kind"], b["kind"] = np.resize(["u", "v"], len(a)), np.resize(["u", "v"], len(b))
    b.loc[2222, "kind"], b.loc[1111, "q"] = "rare", np.nan
    b.index += 5
    lazy = dd.from_pandas(b, npartitions=3)
    fit = fdiv.fit(a, lazy, small("ulsif") | {"max_rows": 30})
    assert {"kind=rare", "q (missing)"} <= set(fit.result["encoded"].values)
    np.testing.assert_array_equal(fit.ratio(lazy)["index"], b.index)


def test_infinity_is_named_with_its_row(problem):
    rows = problem.denominator.copy()
    rows[2345, 1] = np.inf
    with pytest.raises(fdiv.InputError, match="denominator column 'x1' holds infinity in row 2345"):
        fdiv.fit(problem.numerator, da.from_array(rows, chunks=1000), small("ulsif"))


def test_a_model_that_cannot_stream_is_refused(problem):
    with pytest.raises(fdiv.ConfigError, match="needs all its rows in memory"):
        fdiv.fit(
            problem.numerator,
            da.from_array(problem.denominator),
            {"model": "classifier", "max_rows": 50},
        )


@pytest.mark.slow
def test_the_command_fits_parquet_on_a_cluster(problem, tmp_path, capsys):
    paths = [str(tmp_path / name) for name in "ab"]
    for path, rows in zip(paths, (problem.numerator, problem.denominator), strict=True):
        WRAPPERS["frame"](rows).to_parquet(path)
    (tmp_path / "m.toml").write_text("max_rows = 200")
    options = ["--method", str(tmp_path / "m.toml"), "--json"]
    with (
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        assert main(["fit", *paths, *options, "--scheduler", cluster.scheduler_address]) == 0
        assert cluster.scheduler.n_tasks > 0
    expected = fdiv.fit(problem.numerator, problem.denominator, small("ulsif")).result
    found = json.loads(capsys.readouterr().out)
    assert found["divergence_b"] == pytest.approx(float(expected["divergence_b"]))


def test_an_id_column_does_not_crowd_out_a_late_rare_level():
    rng, n = np.random.default_rng(0), 13_000
    a, b = (
        pd.DataFrame(
            {
                "p": rng.standard_normal(size),
                "id": [f"row{k}" for k in range(size)],
                "kind": np.resize(["u", "v"], size),
            }
        )
        for size in (50, n)
    )
    b.loc[n - 2, "kind"] = "rare"
    config = small("ulsif") | {"max_rows": 30}
    fit = fdiv.fit(a, dd.from_pandas(b, npartitions=13), config, ignore=["id"])
    assert "kind=rare" in fit.result["encoded"].values
