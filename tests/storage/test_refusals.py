import os
import pickle
import types

import attrs
import numpy as np
import pytest
import xarray as xr

import fdiv
from fdiv.contracts import RatioFit, SearchResult, Status, StorableModel
from fdiv.registry.catalog import Entry, registry
from fdiv.storage import netcdf

A, B = np.random.default_rng(0).standard_normal((2, 30, 3)) + np.array([[[0.7]], [[0]]])
SMALL = {"model": {"name": "kernel", "n_centers": 5, "sigma": 1.0, "regularization": 0.1}}


@attrs.frozen(eq=False)
class LinearFit(RatioFit):
    slope: np.ndarray

    def score(self, rows):
        return 1 + rows @ self.slope


@attrs.frozen(kw_only=True)
class Opaque(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        return LinearFit(samples.numerator.mean(axis=0) / 10)


@attrs.frozen(kw_only=True)
class Linear(Opaque, StorableModel):
    extra: object = 1

    def dump(self, fit):
        return {"slope": fit.slope} if self.extra != "text" else {"slope": np.array("steep")}

    def restore(self, divergence, state):
        return LinearFit(state["slope"])


@attrs.frozen(kw_only=True)
class FirstColumns(fdiv.SubspaceOptimizer):
    def search(self, problem, rng):
        basis = np.eye(problem.n_components, problem.samples.n_features)
        return SearchResult(basis=basis, status=Status.DIRECT)


@pytest.fixture
def offer():
    """Register components as the plugin "guest", replacing what it offered before."""

    def register(**hooks):
        plugin = {name: fdiv.hookimpl(lambda *, v=v: v) for name, v in hooks.items()}
        fdiv.register_plugin(types.SimpleNamespace(**plugin), "guest")

    yield register
    registry().remove("guest")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture(scope="module")
def fit():
    return fdiv.fit(A, B, SMALL)


def test_a_truncated_file(fit, path):
    fit.save(path)
    whole = path.read_bytes()
    for length in [0, 2, 3, *range(4, len(whole), 211), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(fdiv.StorageError, match=r"fit\.nc: it is truncated or damaged"):
            fdiv.load(path)


def test_a_changed_byte_is_refused_or_harmless(fit, path):
    fit.save(path)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for position in rng.integers(len(whole), size=120):
        changed = bytearray(whole)
        changed[position] ^= 1 << rng.integers(8)
        path.write_bytes(changed)
        try:
            loaded = fdiv.load(path)
        except fdiv.StorageError:
            refused += 1
            continue
        xr.testing.assert_identical(loaded.result, fit.result)
        np.testing.assert_array_equal(loaded.ratio(A), fit.ratio(A))
    assert refused > 60


def test_other_files(fit, path):
    with pytest.raises(fdiv.StorageError, match="No such file"):
        fdiv.load(path)
    other = bytes(xr.Dataset({"x": ("t", [1.0])}).to_netcdf(engine="scipy"))
    for content in (b"a,b\n1,2\n", pickle.dumps(fit), other):
        path.write_bytes(content)
        with pytest.raises(fdiv.StorageError, match="not a saved fit"):
            fdiv.load(path)


def test_a_newer_file(fit, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(netcdf, "FORMAT", netcdf.FORMAT + 1)
        fit.save(path)
    with pytest.raises(fdiv.StorageError, match=r"newer release, so upgrade"):
        fdiv.load(path)


def test_a_failed_write_leaves_the_old_file(fit, path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(fdiv.StorageError, match=r"cannot write .*No space left"):
        fit.save(path)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("model", "registered", "message"),
    [
        (Opaque(), True, "model 'own' .* cannot be stored as plain arrays"),
        (Linear(), False, "Linear is not registered"),
        (Linear(extra=len), True, "the setting <built-in function len> is not a number"),
        (Linear(extra="text"), True, "dumped 'slope', which is not a numeric array"),
    ],
)
def test_what_cannot_be_stored_says_so(offer, path, model, registered, message):
    if registered:
        offer(fdiv_ratio_models={"own": type(model)})
    with pytest.raises(fdiv.StorageError, match=message):
        fdiv.fit(A, B, {"model": model}).save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.filterwarnings("ignore::fdiv.PluginWarning")
def test_a_missing_model_is_named_and_no_namesake_is_taken(offer, path):
    offer(fdiv_ratio_models={"kernel": Linear})
    fit = fdiv.fit(A, B, {"model": "guest:kernel"})
    fit.save(path)
    np.testing.assert_array_equal(fdiv.load(path).ratio(A), fit.ratio(A))
    fdiv.unregister_plugin("guest")
    with pytest.raises(fdiv.StorageError, match="needs the model 'kernel' of the plugin 'guest'"):
        fdiv.load(path)


def test_a_plugin_that_has_changed(offer, path, monkeypatch):
    offer(fdiv_ratio_models={"own": Linear})
    fdiv.fit(A, B, {"model": "own"}).save(path)
    monkeypatch.setattr(Linear, "restore", lambda self, divergence, state: state["other"])
    with pytest.raises(fdiv.StorageError, match="cannot restore what was saved"):
        fdiv.load(path)
    offer(fdiv_ratio_models={"own": Opaque})
    with pytest.raises(fdiv.StorageError, match=r"refuses its settings.*'extra'"):
        fdiv.load(path)


@pytest.mark.filterwarnings("ignore::fdiv.PluginWarning")
def test_a_later_plugin_may_reuse_the_names(offer, path):
    fit = fdiv.fit(A, B, SMALL | {"divergence": {"name": "relative", "base": "kl"}})
    fit.save(path)
    pearson = type(fdiv.component("divergence", "pearson"))
    offer(fdiv_ratio_models={"kernel": Linear}, fdiv_divergences={"kl": pearson})
    np.testing.assert_array_equal(fdiv.load(path).ratio(A), fit.ratio(A))


def test_a_later_package_may_take_the_plugins_name_too(fit, path, monkeypatch):
    fit.save(path)
    renamed = [
        attrs.evolve(entry, plugin="fdiv.kernel") if entry.plugin == "kernel" else entry
        for entry in registry().entries
    ]
    rival = Entry("model", "kernel", Linear, "kernel", "rival 1.0", "rival")
    monkeypatch.setattr(registry(), "entries", [rival, *renamed])
    np.testing.assert_array_equal(fdiv.load(path).ratio(A), fit.ratio(A))


@pytest.mark.parametrize("registered", [True, False])
def test_scoring_does_not_need_the_optimizer(offer, path, registered):
    if registered:
        offer(fdiv_subspace_optimizers={"first": FirstColumns})
    fit = fdiv.fit(A, B, SMALL | {"optimizer": FirstColumns(), "n_components": 1})
    fit.save(path)
    saved = path.read_bytes()
    registry().remove("guest")
    loaded = fdiv.load(path)
    np.testing.assert_array_equal(loaded.ratio(A), fit.ratio(A))
    with pytest.raises(fdiv.PluginError, match=r"cannot be fitted again: it.* optimizer"):
        loaded.estimator.fit(A, B)
    loaded.save(path)
    assert path.read_bytes() == saved
