import pickle
import warnings

import attrs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

import fdiv
from fdiv.contracts import Blend
from fdiv.storage import netcdf

SMALL = {"name": "kernel", "n_centers": 15, "regularization": [0.1, 1.0]}
METHODS = [
    {"preset": "ulsif", "model": SMALL},
    {"preset": "rulsif", "model": SMALL, "scale": False, "max_rows": 20},
    {"divergence": {"name": "relative", "base": "hellinger", "alpha": 0.2}, "model": SMALL},
    {"preset": "d3-lfda", "model": SMALL, "n_components": [1, 2]},
    {"preset": "d3-lfda", "model": SMALL, "n_components": 0},
    {"preset": "d3-lhss", "model": SMALL | {"sigma": 1.0}, "n_components": 1},
]


def table(names, n_rows, shift, rng):
    frame = pd.DataFrame(rng.normal(shift, 1, (n_rows, len(names))), columns=names)
    frame["kind"] = rng.choice(["a", "é", "雪"], n_rows)
    frame["same"] = 3.0
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(9, size=n_rows), "D")
    frame.iloc[::5, 0] = np.nan
    return frame


def assert_same(loaded, fit, query):
    xr.testing.assert_identical(loaded.result, fit.result)
    assert list(loaded.result.variables) == list(fit.result.variables)
    for name, variable in fit.result.variables.items():
        assert loaded.result[name].dtype == variable.dtype, name
    assert [(k, type(v)) for k, v in loaded.result.attrs.items()] == [
        (k, type(v)) for k, v in fit.result.attrs.items()
    ]
    assert loaded.estimator == fit.estimator
    assert loaded.summary() == fit.summary()
    for call in ("ratio", "log_ratio", "transform"):
        xr.testing.assert_identical(getattr(loaded, call)(query), getattr(fit, call)(query))


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@hypothesis_settings(derandomize=True, deadline=None, max_examples=3)
@given(
    names=st.lists(st.text(max_size=4), min_size=1, max_size=5),
    seed=st.sampled_from([0, 7, 2**40]),
)
def test_a_loaded_fit_is_the_saved_one(tmp_path_factory, method, names, seed):
    names = [f"c{k}{name}" for k, name in enumerate(names)]
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("fit") / "fit.nc"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fdiv.FdivWarning)
        fit = fdiv.fit(table(names, 30, 1, rng), table(names, 40, 0, rng), method, seed=seed)
        fit.save(path)
        assert_same(fdiv.load(path), fit, table(names, 9, 0.5, rng).iloc[:, ::-1])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
def test_the_default_method(tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1, (150, 4)) * [0.3, 1, 1, 1] + [0, 1, 0, 0], rng.normal(0, 1, (150, 4))
    fit = fdiv.fit(a, b)
    assert fit.n_components > 0
    fit.save(tmp_path / "fit.nc")
    assert_same(fdiv.load(tmp_path / "fit.nc"), fit, b)


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(1)
    return table(["größe", "b"], 40, 1, rng), table(["größe", "b"], 40, 0, rng)


def test_a_blend_keeps_its_members_and_weights(tmp_path, samples):
    fit, other = fdiv.fit(*samples, METHODS[3]), fdiv.fit(*samples, METHODS[0])
    members = fit._predictor.members + other._predictor.members
    fit._predictor = attrs.evolve(
        fit._predictor, members=members * 6, blend=Blend(np.linspace(0, 0.1, 12), 0.25)
    )
    fit.save(tmp_path / "fit.nc")
    assert_same(fdiv.load(tmp_path / "fit.nc"), fit, samples[0])


def test_xarray_opens_it(tmp_path, samples):
    fit = fdiv.fit(*samples, METHODS[3])
    fit.save(tmp_path / "fit.nc")
    opened = xr.load_dataset(tmp_path / "fit.nc", engine="scipy")
    assert opened.attrs["fdiv_format_version"] == 2
    assert opened.attrs["config"] == fit.result.attrs["config"]
    for name in ("divergence", "basis", "feature_importance", "selection_loss"):
        xr.testing.assert_equal(opened[name], fit.result[name])


def test_saving_again_gives_the_same_bytes(tmp_path, samples):
    fdiv.fit(*samples, METHODS[3]).save(tmp_path / "a.nc")
    pickle.loads(pickle.dumps(fdiv.load(tmp_path / "a.nc"))).save(tmp_path / "b.nc")
    assert (tmp_path / "a.nc").read_bytes() == (tmp_path / "b.nc").read_bytes()


def test_a_wide_fit_does_not_store_its_identity(tmp_path):
    a, b = np.random.default_rng(0).standard_normal((2, 10, 400))
    fit = fdiv.fit(a, b, METHODS[0])
    fit.save(tmp_path / "fit.nc")
    assert (tmp_path / "fit.nc").stat().st_size < 400 * 400
    assert_same(fdiv.load(tmp_path / "fit.nc"), fit, a)


@pytest.mark.parametrize(
    "values",
    [
        np.array([2**62 + 1, -3]),
        np.array([2**64 - 1], dtype=np.uint64),
        np.array([True, False]),
        np.array([1 + 2j]),
        np.array([np.nan, np.inf, 0.1], dtype=np.float32),
        np.array(["", "σ", "a\0b", "\udc80"]),
        np.array([None, 3, "x"], dtype=object),
        np.array("word"),
        np.zeros((3, 0)),
        np.zeros((400, 400)),
        np.asfortranarray(np.arange(6).reshape(2, 3) * 2**40),
    ],
)
def test_arrays_that_netcdf_lacks_come_back_unchanged(tmp_path, values):
    arrays = {name: xr.Variable(["λ", "a b"][: values.ndim], values) for name in ("σ", "_u03c3")}
    (tmp_path / "x.nc").write_bytes(netcdf.to_bytes(arrays, {"a": None}, {"é": ""}))
    with (tmp_path / "x.nc").open("rb") as file:
        back, header = netcdf.from_file(file)
    assert header == {"a": None}
    for name, variable in arrays.items():
        assert back[name].identical(variable)
        assert back[name].dtype == values.dtype
        assert back[name].values.flags.f_contiguous == values.flags.f_contiguous
    assert xr.load_dataset(tmp_path / "x.nc", engine="scipy").attrs["fdiv_format_version"] == 2
