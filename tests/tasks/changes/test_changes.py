import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv


def jump(n=120, at=70):
    return np.random.default_rng(0).standard_normal(n) + 6 * (np.arange(n) >= at)


def notes(result):
    return " ".join(json.loads(result.attrs["notes"]))


def test_one_jump_gives_one_change_point_under_the_peak_of_the_score():
    result = fdiv.change_points(jump(400, 200))
    assert result["change_point"].values.tolist() == [200]
    assert (result.attrs["window"], result.attrs["lag"]) == (50, 10)
    score = result["score"].values
    assert abs(score.argmax() - 200) <= 5
    assert score[:140].max() < 0.2 < 0.8 < score.max() <= 1
    assert not score[:54].any()
    np.testing.assert_array_equal(result["value"].values[:, 0], jump(400, 200))


def test_the_same_call_gives_the_same_result_on_any_number_of_threads():
    counts = np.round(jump())
    xr.testing.assert_identical(*(fdiv.change_points(counts, n_jobs=n) for n in (1, 2)))


@pytest.mark.parametrize(("factor", "offset"), [(1e6, -3e7), (1e-200, 0), (-1e300, 0)])
def test_units_do_not_matter(factor, offset):
    plain, other = fdiv.change_points(jump()), fdiv.change_points(jump() * factor + offset)
    xr.testing.assert_allclose(plain.drop_vars("value"), other.drop_vars("value"), atol=1e-8)


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_an_index_labels_the_times(zone):
    days = pd.date_range("2024-01-01", periods=120, tz=zone)
    result = fdiv.change_points(pd.Series(jump(), days))
    assert result.indexes["time"].equals(days)
    assert result["change_time"].to_index()[0] == days[70]


def test_an_xarray_coordinate_labels_the_times():
    result = fdiv.change_points(xr.DataArray(jump(), {"year": np.arange(1900, 2020)}))
    assert result["change_time"].values.tolist() == [1970]


@pytest.mark.parametrize("columns", [None, ["level"], ["when", "level"]])
def test_a_column_of_dates_labels_the_times(columns):
    days = pd.date_range("2024-01-01", periods=120)
    frame = pd.DataFrame({"when": days.strftime("%d/%m/%Y"), "level": jump()})
    result = fdiv.change_points(frame, columns=columns)
    assert result["feature"].values.tolist() == ["level"]
    assert result["change_time"].values[0] == days[70]


def test_ambiguous_dates_stay_text():
    months = [f"01/{month:02}/{year}" for year in range(2000, 2010) for month in range(1, 13)]
    result = fdiv.change_points(pd.DataFrame({"date": months, "level": jump()}))
    assert result["change_time"].values.tolist() == [months[70]]
    assert "kept as text" in notes(result)


def test_any_column_can_label_the_times():
    frame = pd.DataFrame({"depth": np.arange(120) / 2, "level": jump()})
    assert fdiv.change_points(frame, time="Depth")["change_time"].values.tolist() == [35.0]
    by_name = fdiv.change_points(frame.rename(columns={"depth": "time"}))
    assert by_name["change_time"].values.tolist() == [35.0]


def test_gaps_keep_their_rows_and_are_no_change():
    series = jump()
    series[[0, 119]] = series[20:45] = np.nan
    result = fdiv.change_points(series)
    assert result["change_point"].values.tolist() == [70]
    assert np.isfinite(result["score"]).all()
    np.testing.assert_array_equal(result["value"].values[:, 0], series)
    assert "27 missing cells" in notes(result)
    assert "median" not in notes(result)


def test_a_text_column_is_a_channel():
    states = np.where(np.arange(120) < 70, "idle", "busy")
    assert fdiv.change_points(pd.DataFrame({"state": states}))["change_point"].values == [70]


def test_a_result_without_changes_can_be_saved(tmp_path):
    result = fdiv.change_points(np.ones(30))
    assert result["change_point"].size == 0
    result.to_netcdf(tmp_path / "changes.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "changes.nc"), result)


@pytest.mark.parametrize("divergence", ["relative-pearson", "kl"])
def test_the_score_is_the_methods_own_estimate(divergence):
    model = {"name": "kernel", "sigma": 2.0, "regularization": 0.3}
    method = {"divergence": divergence, "model": model, "scale": False}
    x = jump(30, 15) / 4
    score = fdiv.change_points(x, window=10, lag=1, method=method)["score"].values
    fits = (fdiv.fit(a, b, method) for a, b in [(x[4:14], x[14:24]), (x[14:24], x[4:14])])
    assert score[14] == pytest.approx(sum(fit.result["divergence_a"].item() for fit in fits))


@pytest.mark.parametrize(
    ("series", "options", "error", "message"),
    [
        (np.arange(9.0), {}, fdiv.InputError, "minimum is 10"),
        ([1.0, 2.0, *[np.nan] * 20], {}, fdiv.InputError, "values in 2 rows"),
        ([*range(20), np.inf], {}, fdiv.InputError, "infinity in row 20"),
        (np.zeros((10, 1001)), {}, fdiv.InputError, "limit is 1000"),
        (jump(), {"time": "when"}, fdiv.InputError, "no column 'when'"),
        (jump(), {"window": 60, "lag": 2}, fdiv.ConfigError, "need 121 rows"),
        (jump(), {"window": 2.5}, fdiv.ConfigError, "window must be a whole number"),
        (jump(), {"lag": 0}, fdiv.ConfigError, "lag must be a whole number"),
        (jump(), {"top": 0}, fdiv.ConfigError, "top must be a whole number"),
        (jump(), {"n_changes": 1.5}, fdiv.ConfigError, "n_changes must be a whole number"),
        (jump(), {"n_changes": 3, "min_length": 31}, fdiv.ConfigError, "need 124 rows"),
        (jump(), {"n_changes": 2, "min_length": 40}, fdiv.ConfigError, "only 1 could be placed"),
        (np.ones(30), {"n_changes": 1}, fdiv.ConfigError, "too even to cut"),
        (jump(), {"min_length": 61}, fdiv.ConfigError, "need 122 rows"),
        (jump(), {"period": "7D"}, fdiv.ConfigError, "period must be a number of rows"),
        (jump(), {"period": 1}, fdiv.ConfigError, "at least 2"),
        (jump(), {"period": 41}, fdiv.ConfigError, "needs three cycles"),
        (jump(), {"method": "rulsiff"}, fdiv.ConfigError, "rulsif"),
    ],
)
def test_bad_input_is_explained(series, options, error, message):
    with pytest.raises(error, match=message):
        fdiv.change_points(series, **options)


CELLS = st.one_of(st.floats(-1e9, 1e9), st.sampled_from([0.0, 1.0, np.nan]))


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), CELLS), min_size=10, max_size=40), st.integers(1, 4)
)
def test_any_series_gives_a_finite_score_and_ordered_positions(rows, repeats):
    series = np.repeat(rows, repeats, axis=0)
    result = fdiv.change_points(series)
    assert np.isfinite(result["score"]).all()
    assert (np.diff([0, *result["change_point"].values, len(series)]) > 0).all()


@pytest.mark.slow
def test_a_large_jump_is_not_placed_a_row_early():
    rng = np.random.default_rng(1)
    for _ in range(8):
        noise = np.convolve(rng.normal(size=120), 0.7 ** np.arange(21), "valid")
        found = fdiv.change_points(noise + 30 * (np.arange(100) < 50))["change_point"].values
        assert 50 in found
