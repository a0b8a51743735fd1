"""Wild cells, constant columns, few rows, uncovered targets and zones, in each task."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.mark.parametrize(
    ("rows", "wild"), [(1000, 500), (1000, 9999), (60, -99), (3000, 1e20), (300, 25)]
)
def test_a_wild_reference_cell_hides_no_outlier(rows, wild):
    reference, fresh = normal(0, rows, 4), normal(1, 420, 4)
    reference[7, 2], fresh[:20, 2] = wild, 12
    model = fdiv.outlier_model(reference)
    flagged = model.score(fresh) > model.threshold()
    assert flagged[:20].all()
    assert flagged[20:].mean() < 0.05
    assert ("wild values in 'x2'" in model.result.attrs["notes"]) == (abs(wild) > 30)


@pytest.mark.slow
@pytest.mark.parametrize("wild", [9999, 1e20])
def test_nor_any_other_finding(wild):
    a, b = normal(0, 400, 2), normal(1, 400, 2) + np.array([1.0, 0])
    y, series = np.sign(a[:, 0]), np.r_[a[:100, 0], a[100:200, 0] + 3]
    a[7, 0] = series[7] = wild
    assert fdiv.fit(b, a, "ulsif").result["divergence"] > 0.3
    assert fdiv.importance_weights(b, a, "ulsif")["balance_before"][0] > 0.5
    assert abs(fdiv.change_points(series)["change_point"].item() - 100) <= 2
    assert fdiv.mutual_information(a, y, permutations=0)["mutual_information"] > 0.5
    assert fdiv.conditional_density(a, y).density([[1.0, 0.0]], [1]) > 0.8


@pytest.mark.parametrize(("constant", "other"), [(0, 0.05), (0, 1e-9), (2e6, 2e6 - 500)])
@pytest.mark.parametrize("with_candidates", [False, True])
def test_any_other_value_in_a_constant_column_is_flagged(constant, other, with_candidates):
    rows = np.column_stack([normal(0, 300, 3), np.full(300, constant)])
    method = {"preset": "ulsif", "outlier_model": "isolation"}
    model = fdiv.outlier_model(rows[:200], rows[200:] if with_candidates else None, method)
    scores = model.score([[0, 0, 0, constant], [0, 0, 0, other]])
    assert scores[0] < model.threshold() < scores[1]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(30, 100), (20, 3), (60, 400)])
def test_few_reference_rows_hold_the_threshold(shape):
    def flagged(seed):
        model = fdiv.outlier_model(normal(seed, *shape))
        return (model.score(normal(seed + 100, 300, shape[1])) > model.threshold()).mean()

    assert 0.001 < np.mean([flagged(seed) for seed in range(25)]) < 0.025


@pytest.mark.parametrize(
    ("column", "new", "said"),
    [
        ("plan", "gold", r"level \('gold'\)"),
        ("x", np.nan, "missing"),
        ("x", 30.0, "value in a range"),
    ],
)
def test_a_part_of_the_target_that_training_lacks_is_named(column, new, said):
    train, target = (
        pd.DataFrame({"x": normal(k, 200), "plan": np.where(normal(k + 2, 200) > 0, "free", "pro")})
        for k in (0, 1)
    )
    assert fdiv.importance_weights(train, target, "rulsif").attrs["warnings"] == "[]"
    target.loc[normal(5, 200).argsort()[:80], column] = new
    with pytest.warns(
        fdiv.OverlapWarning, match=f"column '{column}', 4[0-2]% of the target has a {said}"
    ):
        result = fdiv.importance_weights(train, target, "rulsif")
    assert "% of the target" in result.attrs["warnings"]


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-03-01", periods=120, tz="Europe/Berlin"),
        pd.period_range("2010", periods=120, freq="M"),
    ],
    ids=["zoned", "monthly"],
)
def test_a_series_keeps_its_zone_and_can_be_saved(tmp_path, times):
    result = fdiv.change_points(pd.Series(normal(0, 120) + 9 * (np.arange(120) >= 60), times))
    assert result.indexes["time"].equals(times)
    assert result["change_time"].item() == result["time"].values[60] == times[60]
    result.copy().to_netcdf(tmp_path / "changes.nc")
    assert xr.load_dataset(tmp_path / "changes.nc")["change_time"].item() == str(times[60])


@pytest.mark.parametrize("third", [normal(0, 50, 3), pd.DataFrame(normal(0, 50, 3)), [[0.5] * 99]])
def test_a_third_sample_gets_a_short_message(third):
    with pytest.raises(fdiv.ConfigError, match="two samples") as caught:
        fdiv.fit(normal(1, 50, 3), normal(2, 50, 3), third)
    assert len(str(caught.value)) < 200


@pytest.mark.parametrize(("usual", "count"), [("zeros", 1), ("rare ones", 1), ("normal", 12)])
def test_fill_values_hide_no_outlier_in_any_kind_of_column(usual, count):
    reference, fresh = normal(0, 300, 3), normal(1, 200, 3)
    if usual != "normal":
        reference[:, 0], fresh[:, 0] = (reference[:, 0] > 2.2) * (usual == "rare ones"), 0
    reference[:count, 0], fresh[:10, 0] = 9999, 12
    result = fdiv.outlier_model(reference)
    assert (result.score(fresh[:10]) > result.threshold()).all()
    assert (result.score(fresh[10:]) > result.threshold()).mean() < 0.05


@pytest.mark.parametrize("count", [70, 150])
def test_a_new_level_among_many_is_an_outlier(count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": normal(0, 2200), "c": [f"t{k}" for k in rng.integers(count, size=2200)]}
    )
    table.loc[2000:2004, "c"] = "new"
    method = {"preset": "rulsif", "outlier_model": "isolation"}
    p_values = fdiv.outlier_scores(table[:2000], table[2000:], method)["p_value"]
    assert (p_values[:5] < 0.01).all()
    assert (p_values[5:] < 0.01).mean() < 0.04


def test_the_rare_values_of_a_sparse_column_are_not_wild():
    reference = normal(0, 300, 2)
    reference[:, 0] = 0
    reference[:3, 0] = 1, 2, 200
    assert "wild" not in fdiv.outlier_model(reference).result.attrs["notes"]
