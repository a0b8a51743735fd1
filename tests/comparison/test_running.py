import subprocess
import sys
import threading
import warnings

import attrs
import numpy as np
import pytest
import xarray as xr

import fdiv
from fdiv.contracts import SearchResult

FIXED = {"name": "kernel", "sigma": 1.0, "regularization": 0.1, "n_centers": 10}
SMALL = {"problems": "bumps", "model": FIXED, "n_features": 2, "n_rows": 30, "repeats": 2}

# It has no __main__ guard, and its classes have no file, as in a notebook.
SCRIPT = f"""
import os, attrs, numpy as np, xarray as xr, fdiv
from fdiv.contracts import SearchResult

@attrs.frozen(kw_only=True)
class First(fdiv.SubspaceOptimizer):
    def search(self, problem, rng):
        return SearchResult(np.eye(2)[:1])

@attrs.frozen(kw_only=True)
class Borrower(fdiv.SubspaceOptimizer):
    def search(self, problem, rng):
        return fdiv.component("optimizer", "first").search(problem, rng)

@attrs.frozen(kw_only=True)
class Crash(fdiv.SubspaceOptimizer):
    def search(self, problem, rng):
        os._exit(3)

class Plugin:
    @fdiv.hookimpl
    def fdiv_subspace_optimizers(self):
        return dict(first=First)

fdiv.register_plugin(Plugin(), "mine")
options = {SMALL | {"repeats": 1}!r}
serial = fdiv.compare(optimizer=["first", Borrower()], n_jobs=1, **options)
pooled = fdiv.compare(optimizer=["first", Borrower(), Crash()], n_jobs=2, **options)
xr.testing.assert_equal(pooled["error"][:, :2], serial["error"])
print(pooled.attrs["table"])
"""


@pytest.mark.slow
def test_processes_run_a_scripts_own_components_and_survive_a_crash(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, cwd=tmp_path, timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("1 ok") == 2
    assert "Crash failed: the worker process died" in done.stdout


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


def test_dask_gives_the_same_result_and_fills_the_checkpoint(cluster, tmp_path):
    @attrs.frozen(kw_only=True)
    class Loud(fdiv.SubspaceOptimizer):
        def search(self, problem, rng):
            warnings.warn("nearly lost", fdiv.ConvergenceWarning, stacklevel=1)
            return SearchResult(np.eye(2)[:1])

    options = SMALL | {"optimizer": ["none", Loud()]}
    serial = fdiv.compare(n_jobs=1, **options)
    path = tmp_path / "sweep.jsonl"
    with cluster.get_client() as client:
        remote = fdiv.compare(client=client, checkpoint=path, **options)
    xr.testing.assert_equal(
        remote.drop_vars(["time", "cpu_seconds"]), serial.drop_vars(["time", "cpu_seconds"])
    )
    resumed = fdiv.compare(checkpoint=path, n_jobs=1, **options)
    xr.testing.assert_identical(resumed.isel(optimizer=0)["time"], remote.isel(optimizer=0)["time"])


def test_a_scheduler_is_reached_by_its_address(cluster):
    samples = tuple(np.random.default_rng(0).normal(size=(2, 30, 2)))
    options = {"methods": "ulsif", "model": FIXED, "samples": samples, "repeats": 2}
    remote = fdiv.compare(client=cluster.scheduler_address, **options)
    xr.testing.assert_equal(remote["loss"], fdiv.compare(n_jobs=1, **options)["loss"])
    with pytest.raises(fdiv.ConfigError, match="client must be"):
        fdiv.compare(client=2, **options)


def test_a_component_that_cannot_travel_is_explained(cluster):
    @attrs.frozen(kw_only=True)
    class Locked(fdiv.SubspaceOptimizer):
        lock: object = attrs.field(factory=threading.Lock)

        def search(self, problem, rng):
            return SearchResult(np.eye(2)[:1])

    for place in ({"n_jobs": 2}, {"client": cluster.scheduler_address}):
        with pytest.raises(fdiv.PluginError, match=r"cannot be sent to a worker.*lock.*n_jobs=1"):
            fdiv.compare(optimizer=[Locked()], **place, **SMALL)
