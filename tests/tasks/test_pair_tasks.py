"""What the three tasks on a pair of tables must all get right."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv

TASKS = {
    "weight": (partial(fdiv.importance_weights, method="ulsif"), "target"),
    "score": (partial(fdiv.outlier_scores, method="ulsif"), "candidates"),
    "statistic": (partial(fdiv.two_sample_test, method="ulsif", permutations=99), "b"),
}
pytestmark = pytest.mark.parametrize("name", TASKS)


def frames(n=60):
    rng = np.random.default_rng(0)
    return [pd.DataFrame(rng.standard_normal((n, 3)) + s, columns=list("uvw")) for s in (0, 0.6)]


def test_the_same_call_gives_the_same_result_on_any_number_of_threads(name):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (TASKS[name][0](*frames(), n_jobs=jobs) for jobs in (1, 2))
    xr.testing.assert_identical(first, second)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_units_column_order_and_a_shared_constant_do_not_matter(name):
    task, (a, b) = TASKS[name][0], frames()
    expected = task(a, b)[name]
    a, b = (x.assign(v=x["v"] * 1e6 + 1e8, same=3.5) for x in (a, b))
    result = task(a, b[["same", "w", "v", "u"]])
    np.testing.assert_allclose(result[name], expected, rtol=1e-3, atol=1e-4)
    assert "'same' has the same constant" in result.attrs["notes"]


def test_a_different_constant_in_each_is_named_and_can_be_ignored(name):
    task, (a, b) = TASKS[name][0], frames()
    with pytest.warns(fdiv.OverlapWarning, match="'site'"):
        result = task(a.assign(site=1.0), b.assign(site=2.0))
    assert np.isfinite(result[name]).all()
    ignoring = task(a.assign(site=1.0), b.assign(site=2.0), ignore=["site"])
    np.testing.assert_allclose(ignoring[name], task(a, b)[name])


def test_errors_use_the_tasks_names_for_the_samples(name):
    (task, second), (a, b) = TASKS[name], frames()
    b.loc[17, "v"] = np.inf
    with pytest.raises(fdiv.InputError, match=f"{second} column 'v'.*17"):
        task(a, b)
    with pytest.raises(fdiv.InputError, match=f"{second} has 0 rows"):
        task(a, b[:0])


def test_an_id_is_left_out_and_missing_cells_lose_no_row(name, tmp_path):
    a, b = frames()
    a["id"], b["id"] = range(60), range(60, 120)
    a.loc[:9, "u"] = np.nan
    result = TASKS[name][0](a, b)
    assert list(result["feature"]) == list("uvw")
    assert list(result["n_rows"]) == [60, 60]
    assert np.isfinite(result[name]).all()
    result.to_netcdf(tmp_path / "result.nc", engine="scipy")
    np.testing.assert_array_equal(xr.load_dataset(tmp_path / "result.nc")[name], result[name])
