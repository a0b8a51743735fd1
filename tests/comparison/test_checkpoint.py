import re
import site
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import fdiv
from fdiv.comparison import identity
from fdiv.comparison.checkpoint import Checkpoint
from fdiv.comparison.trial import Trial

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
    xr.testing.assert_equal(
        resumed.drop_vars(["time", "cpu_seconds"]),
        sweep(checkpoint=None)[0].drop_vars(["time", "cpu_seconds"]),
    )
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


SOURCE = """
import attrs, fdiv, numpy as np
AXES = [{axis}]
@attrs.frozen(kw_only=True)
class Mine(fdiv.SubspaceOptimizer):
    table: object = None
    def search(self, problem, rng): return fdiv.contracts.SearchResult(np.eye(2)[AXES])
"""


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Write a module and import it, as a new process would."""

    def call(axis):
        module = types.ModuleType("mine")
        module.__file__ = str(tmp_path / "mine.py")
        Path(module.__file__).write_text(SOURCE.format(axis=axis))
        monkeypatch.setitem(sys.modules, "mine", module)
        monkeypatch.setattr(identity, "_first_seen", {})
        exec(SOURCE.format(axis=axis), vars(module))
        return module.Mine

    return call


def test_code_that_is_not_installed_runs_every_time_and_says_so(sweep, define):
    optimizers = {"mine": define(0)(), "theirs": "none"}
    runs = [sweep(optimizer=optimizers, repeats=1) for _ in range(2)]
    assert [made for _, made in runs] == [2, 1]
    assert "the checkpoint keeps no fit of 'mine'," in runs[0][0].attrs["table"]
    assert [sweep(metrics={"one": lambda *_: 1}, repeats=1)[1] for _ in range(2)] == [1, 1]


@pytest.mark.slow
def test_an_installed_component_is_reused_until_it_changes(sweep, define, tmp_path, monkeypatch):
    monkeypatch.setattr(site, "getusersitepackages", lambda: str(tmp_path))

    def made(optimizer):
        return sweep(optimizer=optimizer, repeats=1)[1]

    assert [made(define(axis)()) for axis in (0, 0, 1)] == [1, 0, 1]
    # These two print alike.
    mine, first, second = define(0), np.zeros(5000), np.eye(1, 5000, 2500)[0]
    assert [made(mine(table=table)) for table in (first, first, second)] == [1, 0, 1]
    assert [made(mine(table=lambda: 0)) for _ in range(2)] == [1, 1]
    # The file is now of one version, and the class of another.
    (tmp_path / "mine.py").write_text(SOURCE.format(axis=1))
    assert made(mine()) == 1


def test_another_environment_is_not_reused(sweep, tmp_path, monkeypatch):
    sweep(repeats=1)
    (folder := tmp_path / "helper-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: helper\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert sweep(repeats=1)[1] == 1


def test_a_problem_is_known_by_what_each_seed_draws(sweep):
    shifts, slope = [0.5, 0.5, 0.5], [0.5]

    def problem(*, n_features, n_rows, seed):
        a, b = np.random.default_rng(seed).normal(size=(2, n_rows, n_features))
        return types.SimpleNamespace(
            numerator=a + shifts[seed], denominator=b, log_ratio=lambda x: slope[0] * x[:, 0]
        )

    assert [sweep(problems=problem)[1] for _ in range(2)] == [3, 0]
    shifts[2] = 0.6
    assert sweep(problems=problem)[1] == 1
    slope[0] = 0.6
    assert sweep(problems=problem)[1] == 3
    assert sweep(problems=problem, repeats=4)[0]["status"].values.ravel()[3] == "failed"


def test_no_damaged_byte_changes_a_record(sweep, path):
    sweep(repeats=1)
    whole, (kept,) = path.read_bytes(), Checkpoint(path).records.items()
    for at in range(whole.index(b"\n") + 1, len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert repr(list(Checkpoint(path).records.items())) in ("[]", repr([kept]))


def test_lines_without_a_checksum_are_kept_and_not_used(sweep, path):
    sweep()
    path.write_text(earlier := re.sub(r', "checksum": "\w+"', "", path.read_text()))
    assert [sweep()[1], sweep()[1]] == [3, 0]
    assert path.read_text().startswith(earlier)


@pytest.mark.slow
def test_another_process_resumes(path):
    script = (
        "import fdiv, sys; fdiv.compare(['auto', {'model': 'classifier'}], ['bumps:2', "
        "(lambda p: (p.numerator, p.denominator))(fdiv.problems.make('bumps', 2, 30))], "
        "n_rows=30, repeats=1, n_jobs=1, checkpoint=sys.argv[1])"
    )
    for _ in range(2):
        subprocess.run([sys.executable, "-c", script, path], check=True)
        assert len(path.read_text().splitlines()) == 1 + 4


def test_another_file_is_left_alone(sweep, path):
    path.write_text("a,b\n1,2\n")
    with pytest.raises(fdiv.StorageError, match="is not a checkpoint"):
        sweep()
    assert path.read_text() == "a,b\n1,2\n"
    with pytest.raises(fdiv.StorageError, match="cannot keep a checkpoint"):
        sweep(checkpoint=path.parent / "absent" / "sweep.jsonl")
