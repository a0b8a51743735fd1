import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv import problems

PRESETS = ["ulsif", "rulsif", "d3-lfda", "d3-lhss", "auto"]
every_preset = pytest.mark.parametrize("method", PRESETS)


@pytest.fixture(scope="module")
def problem():
    return problems.make("separate", 3, (90, 120))


@pytest.mark.slow
@every_preset
def test_a_seed_fixes_the_result_whatever_the_threads(problem, method):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    one, two = (fdiv.fit(problem.numerator, problem.denominator, method, n_jobs=n) for n in (1, 3))
    xr.testing.assert_identical(one.result, two.result)
    restored = pickle.loads(pickle.dumps(one))
    xr.testing.assert_identical(restored.ratio(problem.numerator), two.ratio(problem.numerator))
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.slow
@every_preset
@settings(derandomize=True, deadline=None, max_examples=3)
@given(
    powers=st.lists(st.integers(-150, 150), min_size=3, max_size=3),
    offsets=st.lists(st.floats(-1e3, 1e3), min_size=3, max_size=3),
)
def test_units_and_offsets_do_not_matter(problem, method, powers, offsets):
    a, b = problem.numerator, problem.denominator
    moved_a, moved_b = ((side + offsets) * 10.0 ** np.array(powers) for side in (a, b))
    plain, moved = fdiv.fit(a, b, method), fdiv.fit(moved_a, moved_b, method)
    np.testing.assert_allclose(moved.ratio(moved_b), plain.ratio(b), atol=1e-5)


@every_preset
def test_results_carry_names_and_index(problem, method):
    a, b = (
        pd.DataFrame(x, columns=["p", "q", "r"]) for x in (problem.numerator, problem.denominator)
    )
    fit = fdiv.fit(a, b[["r", "p", "q"]], method)
    result = fit.result
    query = b[:3].set_axis(pd.Index(["x", "y", "z"], name="id"))[["q", "r", "p"]]
    ratio = fit.ratio(query)
    assert list(ratio["row"].values) == ["x", "y", "z"]
    np.testing.assert_allclose(ratio, fit.ratio(problem.denominator)[:3])
    assert list(result["feature"].values) == ["p", "q", "r"]
    assert result["feature_importance"].sum() == pytest.approx(1)

    basis = result["basis"].values
    np.testing.assert_allclose(basis @ basis.T, np.eye(fit.n_components), atol=1e-10)
    scaled = (b.to_numpy() - result["center"].values) / result["scale"].values
    np.testing.assert_allclose(fit.transform(b), scaled @ basis.T, atol=1e-10)
    assert np.isfinite(fit.log_ratio([[1e300, -1e300, 0], [50, 50, 50]])).all()
    with pytest.raises(fdiv.InputError, match=r"(?=.*\b2\b)(?=.*\b3\b)"):
        fit.ratio(np.zeros((4, 2)))


@every_preset
def test_unequal_samples_of_one_law_are_close(method):
    rows = np.random.default_rng(0).standard_normal((240, 2))
    assert abs(fdiv.fit(rows[:40], rows[40:], method).result["divergence"]) < 0.15


@pytest.mark.slow
@every_preset
def test_distant_samples_warn_and_stay_finite(problem, method):
    far = problem.numerator + np.array([0, 100, 0])
    with pytest.warns(fdiv.OverlapWarning, match="do not overlap in column 'x1'"):
        fit = fdiv.fit(far, problem.denominator, method)
    assert all(np.isfinite(variable).all() for variable in fit.result.data_vars.values())
    assert fit.summary().startswith("The samples differ.")


@pytest.mark.slow
def test_samples_apart_along_no_single_column_warn_too():
    rows = np.random.default_rng(0).standard_normal((2, 100, 1)) * [5, 5] + [[[1, 0]], [[0, 1]]]
    with pytest.warns(fdiv.OverlapWarning, match="barely overlap"):
        fit = fdiv.fit(*(rows + np.random.default_rng(1).normal(0, 0.05, rows.shape)))
    assert 1 < fit.result["divergence"] < 100


@every_preset
@pytest.mark.parametrize("rows", [np.zeros((6, 2)), np.eye(5), np.tile([[0.0, 0], [1, 1]], (9, 2))])
def test_degenerate_samples_show_no_difference(method, rows):
    fit = fdiv.fit(rows, rows, method)
    assert np.isfinite(fit.log_ratio(rows)).all()
    assert not fit.summary().startswith("The samples differ")


@pytest.mark.parametrize("divergence", ["pearson", "kl"])
@pytest.mark.parametrize("sigma", [1e-6, 1e6])
def test_extreme_widths_stay_finite(samples, divergence, sigma):
    fit = fdiv.fit(
        *samples, {"divergence": divergence, "model": {"name": "kernel", "sigma": sigma}}
    )
    assert np.isfinite([fit.result["divergence"], *fit.log_ratio(samples.numerator)]).all()


@pytest.mark.slow
def test_a_negative_estimate_is_kept_and_explained():
    rows = np.random.default_rng(0).standard_normal((2, 50, 6))
    fit = fdiv.fit(*rows, {"preset": "d3-lhss", "divergence": "kl", "n_components": 1})
    assert fit.result["divergence"] < 0
    assert "A negative estimate means" in repr(fit)


def test_a_value_too_rare_for_the_pilot_keeps_its_column():
    a, b = np.random.default_rng(0).standard_normal((2, 3000, 3))
    a[:, 1:], b[:, 1:] = 0, 0
    b[7, 1] = 1
    result = fdiv.fit(a, b, {"max_rows": 20}).result
    constant = [note for note in json.loads(result.attrs["notes"]) if "constant" in note]
    assert constant == ["column 'x2' has the same constant in both samples and is ignored"]


def test_a_memory_mapped_sample_is_never_copied(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float32, (400_000, 20))
    np.random.default_rng(0).standard_normal(out=rows, dtype=np.float32)
    config = {"model": {"name": "kernel", "n_centers": 10}, "max_rows": 500, "n_jobs": 2}
    fdiv.fit(rows[:300], rows[300:900], config).ratio(rows[:5])  # so that no import is counted
    tracemalloc.start()
    fit = fdiv.fit(rows[:300], rows, config)
    fit.ratio(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 3
    assert list(fit.result["n_rows"].values) == [300, 400_000]


@pytest.mark.parametrize("seed", [-1, 0.5, None, True])
def test_a_bad_seed_is_refused(samples, seed):
    with pytest.raises(fdiv.ConfigError, match="seed must be a whole number"):
        fdiv.fit(*samples, "ulsif", seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ulsif", "auto"])
@pytest.mark.parametrize("value", [1e4, -1e37])
def test_one_wild_cell_does_not_erase_its_column(method, value, tmp_path):
    a, b = np.random.default_rng(0).standard_normal((2, 150, 2))
    a[:, 0] += 1
    clean = fdiv.fit(a, b, method).result
    a[0, 0] = value
    fit = fdiv.fit(a, b, method)
    assert abs(fit.result["auc"] - clean["auc"]) < 0.04
    assert "column 'x0' has a few enormous values" in fit.summary()
    fit.save(tmp_path / "fit.nc")
    xr.testing.assert_identical(fdiv.load(tmp_path / "fit.nc").transform(a), fit.transform(a))
