import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv

RNG = np.random.default_rng(0)
SOURCES = np.column_stack([RNG.uniform(size=600), RNG.exponential(size=600), RNG.laplace(size=600)])
SOURCES = (SOURCES - SOURCES.mean(axis=0)) / SOURCES.std(axis=0)
MIXING = np.array([[1.0, 0.6, -0.4], [0.5, -1.0, 0.8], [0.7, 0.9, 1.0]])
X = SOURCES @ MIXING.T + [10, -5, 0]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(600) * 2)
pytestmark = pytest.mark.filterwarnings("error::fdiv.FdivWarning")


def leak(result, mixing=MIXING):
    """The most that any component holds of a second source, beside its first."""
    product = np.abs(result["unmixing"].values @ mixing)
    assert len(set(product.argmax(axis=1))) == len(product)
    product.sort(axis=1)
    return (product[:, -2] / product[:, -1]).max()


@pytest.fixture(scope="module")
def result():
    return fdiv.independent_components(FRAME)


@pytest.mark.slow
def test_the_sources_are_recovered_and_labelled(result, tmp_path):
    assert leak(result) < 0.07
    sources = result["source"].transpose("row", "component").values
    np.testing.assert_allclose(sources, (X - X.mean(axis=0)) @ result["unmixing"].values.T)
    np.testing.assert_allclose(sources @ result["mixing"].values.T + result["mean"].values, X)
    np.testing.assert_allclose(sources.std(axis=0), 1)
    assert list(result["feature"]) == ["a", "b", "c"]
    assert list(result["row"]) == list(FRAME.index)
    assert (np.diff(result["negentropy"]) < 0).all()
    assert result["information"].max() < 0.02
    result.to_netcdf(tmp_path / "components.nc", engine="scipy")
    xr.testing.assert_identical(result, fdiv.independent_components(FRAME, n_jobs=1))


@pytest.mark.slow
@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.permutations(range(3)), st.lists(st.integers(-150, 150), min_size=3, max_size=3))
def test_units_seed_and_column_order_change_neither_order_nor_signs(result, order, powers):
    other = fdiv.independent_components(X[:, order] * 10.0 ** np.array(powers), seed=order[0])
    assert np.abs(other["source"].values - result["source"].values).mean() < 0.02


@pytest.mark.parametrize(
    "draw",
    [lambda rng: rng.integers(3, size=(500, 2)), lambda rng: rng.random((500, 2)) < 0.03],
    ids=["levels", "spikes"],
)
def test_discrete_sources_are_recovered_almost_exactly(draw):
    found = fdiv.independent_components(draw(np.random.default_rng(0)) @ MIXING[:2, :2].T)
    assert leak(found, MIXING[:2, :2]) < 0.002
    assert found["information"].max() < 0.02


def test_faults_are_set_aside():
    x = X.copy()
    x[0, 0], x[1, 1], x[2] = 1e9, -300, [500, 500, -500]
    found = fdiv.independent_components(x)
    assert leak(found) < 0.1
    assert "set aside" in found.attrs["notes"]


@pytest.mark.slow
def test_two_gaussian_sources_are_warned_of_and_one_is_not():
    sources = np.column_stack([SOURCES[:, :2], np.random.default_rng(1).normal(size=(600, 2))])
    with pytest.warns(fdiv.FdivWarning, match="components 1 and 2 look Gaussian"):
        found = fdiv.independent_components(sources[:, 1:] @ MIXING.T)
    assert "Gaussian" in json.loads(found.attrs["warnings"])[0]
    found = fdiv.independent_components(sources[:, :3] @ MIXING.T)
    assert list(found["looks_gaussian"]) == [False, False, True]


def test_information_remains_where_no_unmixing_exists():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
    found = fdiv.independent_components(np.column_stack([np.cos(angle), np.sin(angle)]))
    assert found["information"].sel(component=0, other=1) > 0.3


@pytest.mark.slow
def test_more_columns_than_sources():
    mixing = np.random.default_rng(2).normal(size=(5, 2))
    x = SOURCES[:, :2] @ mixing.T
    with pytest.warns(fdiv.FdivWarning, match="vary in only 2 directions"):
        assert leak(fdiv.independent_components(x), mixing) < 0.02
    with pytest.raises(fdiv.InputError, match="n_components can be at most 2"):
        fdiv.independent_components(x, 3)
    noisy = x + 0.02 * np.random.default_rng(3).normal(size=x.shape)
    assert leak(fdiv.independent_components(noisy, 2), mixing) < 0.03


def test_gaps_and_weights():
    junk = pd.DataFrame(np.random.default_rng(4).normal(size=(600, 3)), columns=FRAME.columns)
    frame = pd.concat([FRAME.assign(w=1.0), junk.assign(w=1e-6)], ignore_index=True)
    frame.loc[3, "b"] = np.nan
    with pytest.warns(fdiv.FdivWarning, match="gaps in 1 row, whose sources are NaN"):
        found = fdiv.independent_components(frame, sample_weight="w")
    assert leak(found) < 0.1
    assert list(np.flatnonzero(found["source"].isnull().any("component"))) == [3]
    np.testing.assert_allclose(found["mean"], X.mean(axis=0), atol=0.02)


def test_few_rows_are_warned_of():
    with pytest.warns(fdiv.FdivWarning) as caught:
        fdiv.independent_components(X[:20, :2])
    assert any("20 rows are few for 2 components" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (FRAME.assign(d=2.5), {}, "constant in 'd'"),
        (FRAME.assign(d=["u", "v"] * 300), {}, "labels in 'd'"),
        (FRAME.assign(a=np.inf), {}, "holds infinity"),
        (np.vstack([X, [0, 1e30, 0]]), {}, "column 'x1' holds 1e.30, beside which"),
        (X[:6], {}, "6 rows, and the minimum is 10"),
        (RNG.normal(size=(12, 8)), {}, "the minimum for 8 components is 16"),
        (RNG.normal(size=(200, 51)), {}, "at most 50 components"),
        (RNG.normal(size=(10, 1001)), {"n_components": 2}, "the limit is 1000"),
        (X, {"n_components": 4}, "n_components must be a whole number from 1 to 3"),
        (X, {"n_components": 1.5}, "n_components must be a whole number"),
        (X, {"seed": -1}, "seed must be"),
    ],
)
def test_input_that_cannot_work_is_refused(x, options, message):
    with pytest.raises((fdiv.InputError, fdiv.ConfigError), match=message):
        fdiv.independent_components(x, **options)


def test_uneven_weights_do_not_pass_for_shared_information():
    weights = np.random.default_rng(1).lognormal(0, 1.2, len(X))
    assert fdiv.independent_components(X, sample_weight=weights)["information"].max() < 0.1
