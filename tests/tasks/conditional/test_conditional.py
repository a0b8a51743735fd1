import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import trapezoid
from scipy.stats import norm

import fdiv

GRID = np.linspace(-8, 8, 1601)


def branches(n, seed):
    """Two branches in column "u", beside two irrelevant columns; and the true log density."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.uniform(-1, 1, (n, 3)), columns=["a", "u", "b"])
    mean = 1 + np.sin(2 * x["u"].to_numpy()) / 2
    y = rng.choice([-1, 1], n) * mean + 0.2 * rng.normal(size=n)
    return x, y, np.log(norm.pdf(y, mean, 0.2) / 2 + norm.pdf(y, -mean, 0.2) / 2)


def line(n):
    x, noise = np.random.default_rng(0).normal(size=(2, n))
    return x, x + 0.5 * noise


@pytest.fixture(scope="module")
def fit():
    return fdiv.conditional_density(*branches(400, 0)[:2], n_jobs=1)


@pytest.mark.slow
def test_held_out_likelihood_is_near_the_truth(fit):
    x, y, truth = branches(2500, 1)
    assert float(fit.log_density(x, y).mean()) == pytest.approx(truth.mean(), abs=0.1)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.floats(-1, 1) | st.floats(-1e300, 1e300), min_size=3, max_size=3))
def test_it_integrates_to_one_at_any_x(fit, x):
    assert trapezoid(fit.density([x], GRID), GRID) == pytest.approx(1, abs=1e-3)


def test_the_log_density_is_finite_and_falls_far_from_the_data(fit):
    logs = fit.log_density([[0, 0, 0]], [10, 1e3, 1e300]).to_numpy()
    assert np.isfinite(logs).all()
    assert (np.diff(logs) < 0).all()


def test_queries_keep_their_index_match_by_name_and_survive_pickling(fit):
    x, y, _ = branches(6, 2)
    x.index = list("pqrstu")
    density = fit.density(x, y)
    assert density["row"].to_numpy().tolist() == list("pqrstu")
    assert density.identical(pickle.loads(pickle.dumps(fit)).density(x[["u", "b", "a"]], y))
    assert fit.density(x, y[0])[0] == pytest.approx(float(density[0]))
    with pytest.raises(fdiv.InputError, match="x has 6 rows but y has 2"):
        fit.density(x, y[:2])


def test_the_density_is_in_the_units_of_y():
    x, y = line(25)
    plain = fdiv.conditional_density(x, y, n_jobs=1).density(x, y)
    moved = fdiv.conditional_density(1e-9 * x, 1e6 * y + 5, n_jobs=2)
    np.testing.assert_allclose(1e6 * moved.density(1e-9 * x, 1e6 * y + 5), plain, rtol=1e-4)


def test_two_columns_with_one_heavy_tailed_integrate_to_one():
    x, y = line(80)
    other = np.random.default_rng(1).normal(size=80)
    fit = fdiv.conditional_density(x, np.column_stack([y, np.exp(2 * other)]), n_jobs=1)
    first, second = np.linspace(-6, 6, 81), np.sinh(np.linspace(-9, 9, 401))
    pairs = np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1).reshape(-1, 2)
    density = fit.density(0.3, pairs).to_numpy().reshape(81, 401)
    assert trapezoid(trapezoid(density, second), first) == pytest.approx(1, abs=0.01)


def test_rows_beyond_the_pilot_are_drawn_on():
    method = {"preset": "lscde", "max_rows": 1000}
    x, y = line(5000)
    logs = fdiv.conditional_density(x, y, method=method, n_jobs=1).log_density(x, y)
    assert float(logs.mean()) == pytest.approx(norm.logpdf(y, x, 0.5).mean(), abs=0.02)


def test_a_ratio_method_is_honoured():
    x, y = line(400)
    fit = pickle.loads(pickle.dumps(fdiv.conditional_density(x, y, method="ulsif")))
    density = fit.density(1.0, GRID).to_numpy()
    assert trapezoid(density, GRID) == pytest.approx(1, abs=1e-3)
    assert trapezoid(GRID * density, GRID) == pytest.approx(1, abs=0.2)
    blind = {"preset": "ulsif", "model": {"name": "kernel", "sigma": 1e4}}
    density = fdiv.conditional_density(x, y, method=blind).density(1.0, GRID).to_numpy()
    assert trapezoid(GRID * density, GRID) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("method", ["lscde", "ulsif"])
def test_labels_get_probabilities(method):
    x, y = line(300)
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [-0.5, 0.5])]
    fit = fdiv.conditional_density(x, labels, method=method)
    found = fit.density(0.5, ["low", "mid", "high"])
    assert float(found.sum()) == pytest.approx(1)
    np.testing.assert_allclose(found, [0.023, 0.477, 0.5], atol=0.12)
    with pytest.warns(fdiv.FdivWarning, match="never saw"):
        assert fit.density(0.5, ["other"]).item() == 0
    assert "probability" in repr(fit)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full(20, 0.5), "is constant"),
        (pd.DataFrame({"n": line(20)[1], "t": ["a", "b"] * 10}), "'t' holds labels beside"),
        (np.zeros(3), "x has 20 rows but y has 3"),
    ],
)
def test_a_y_without_a_density_is_refused(y, message):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.conditional_density(line(20)[0], y)
