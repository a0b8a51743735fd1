import attrs
import numpy as np
import pytest
import xarray as xr

import fdiv
from fdiv.comparison.trial import Trial
from fdiv.contracts import SearchResult

FIXED = {"name": "kernel", "sigma": 1.0, "regularization": 0.1, "n_centers": 10}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sweep.jsonl"


@pytest.fixture
def sweep(path, monkeypatch):
    """Run a small sweep, and return its result with the number of fits that it made."""
    run = Trial.run

    def call(stop_after=None, **options):
        made = []

        def counted(trial, case):
            if len(made) == stop_after:
                raise KeyboardInterrupt
            made.append(trial)
            return run(trial, case)

        monkeypatch.setattr(Trial, "run", counted)
        usual = {"methods": "ulsif", "model": FIXED, "repeats": 3, "n_jobs": 1, "checkpoint": path}
        if "samples" not in options:
            usual |= {"problems": "bumps", "n_features": 2, "n_rows": 30}
        return fdiv.compare(**usual | options), len(made)

    return call


def test_an_interrupted_sweep_resumes_to_the_same_result(sweep):
    with pytest.raises(KeyboardInterrupt):
        sweep(stop_after=2)
    resumed, made = sweep()
    assert made == 1
    xr.testing.assert_equal(resumed.drop_vars("time"), sweep(checkpoint=None)[0].drop_vars("time"))
    again, made = sweep()
    assert made == 0
    xr.testing.assert_identical(again, resumed)
    assert sweep(repeats=4)[1] == 1


@pytest.mark.parametrize(("kept", "lost"), [(-1, 0), (-20, 1), (7, 3), (0, 3)])
def test_a_torn_file_loses_only_what_was_torn(sweep, path, kept, lost):
    sweep()
    path.write_bytes(path.read_bytes()[:kept])
    assert sweep(repeats=4)[1] == lost + 1
    assert sweep(repeats=4)[1] == 0


@pytest.mark.parametrize(
    "change",
    [
        {"model": FIXED | {"sigma": 2.0}},
        {"methods": {"ulsif": "rulsif"}},
        {"n_rows": (30, 31)},
        {"n_features": 3},
        {"seed": 3},
        {"loss": "kl"},
    ],
)
def test_other_settings_are_not_reused(sweep, change):
    sweep()
    assert sweep(**change)[1] == 3


def test_other_data_is_not_reused(sweep):
    a, b = np.random.default_rng(0).normal(size=(2, 30, 2))
    sweep(samples=(a, b))
    assert sweep(samples=(a.copy(), b.copy()))[1] == 0
    assert sweep(samples=(b, a))[1] == 3
    a[17, 1] += 1e-9
    assert sweep(samples=(a, b))[1] == 3


def define(line, axis=0):
    """A class as a notebook's cell would define it: the same name each time, and no source."""
    names = {"fdiv": fdiv, "attrs": attrs, "np": np, "SearchResult": SearchResult}
    exec(
        f"AXIS = {axis}\n"
        "def helper(): return np.eye(2)[[AXIS]]\n"
        "@attrs.frozen(kw_only=True)\n"
        "class Mine(fdiv.SubspaceOptimizer):\n"
        "    table: object = None\n"
        f"    def search(self, problem, rng): return SearchResult({line})",
        names,
    )
    return names["Mine"]


def test_an_edited_component_is_not_reused(sweep):
    def made(line, table=None, axis=0):
        return sweep(optimizer=define(line, axis)(table=table), repeats=1)[1]

    assert [made("np.eye(2)[:1]"), made("np.eye(2)[:1]"), made("np.eye(2)[1:]")] == [1, 0, 1]
    assert [made("helper()", axis=axis) for axis in (0, 0, 1)] == [1, 0, 1]
    # These two print alike.
    first, second = np.zeros(5000), np.eye(1, 5000, 2500)[0]
    assert [made("np.eye(2)[:1]", table) for table in (first, first, second)] == [1, 0, 1]
    assert [made("1 / 0"), made("1 / 0")] == [1, 1]


def test_another_file_is_left_alone(sweep, path):
    path.write_text("a,b\n1,2\n")
    with pytest.raises(fdiv.StorageError, match="is not a checkpoint"):
        sweep()
    assert path.read_text() == "a,b\n1,2\n"
    with pytest.raises(fdiv.StorageError, match="cannot keep a checkpoint"):
        sweep(checkpoint=path.parent / "absent" / "sweep.jsonl")
