"""What a release offered still stands. `freeze.py` wrote each folder beside this file."""

import functools
import gzip
import importlib
import json
import pickle
import runpy
import shutil
import subprocess
import sys
import types
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from packaging.version import Version

import fdiv
from fdiv.sklearn import IndependentComponents
from fdiv.storage import pickles

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/names.json"))
now = types.SimpleNamespace(**runpy.run_path(str(HERE / "freeze.py")))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def record(release, name):
    return json.loads((release / f"{name}.json").read_text(encoding="utf-8"))


PICKLES = [(release, name) for release in RELEASES for name in record(release, "predictions")]


@functools.cache
def current(what):
    return getattr(now, what)()


def label(path):
    return f"{path.parent.name}-{path.stem}"


def pickled(release, name):
    for library, then in record(release, "libraries").items():
        if Version(version(library)) < Version(then):
            pytest.skip(f"{library} cannot read the pickles of its own later versions")
    return gzip.decompress((release / f"{name.replace(' ', '-')}.pickle.gz").read_bytes())


@each_release
def test_every_call_is_still_valid(release):
    names = now.names()
    for name, old in record(release, "names").items():
        assert name in names
        new = names[name]
        if name.endswith("must implement"):
            assert set(new) <= set(old), name
            continue
        if name == "fdiv.change_points":  # its default does as before, under a name of its own
            old = [each.replace("'rulsif'", "'segments'") for each in old]
        if name == "fdiv.monitor":
            old = [each.replace("'auto'", "'pairwise'") for each in old]  # likewise
        by_position = [each for each in old if "POSITIONAL" in each]
        assert new[: len(by_position)] == by_position, name
        assert set(old) <= set(new), name
        assert not [each for each in set(new) - set(old) if each.endswith(" required")], name


@pytest.mark.slow
@each_release
@pytest.mark.parametrize("what", ["flags", "variables"])
@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
def test_every_flag_and_variable_remains(release, what):
    old, new = record(release, what), current(what)
    for key in old:
        if " argument " in key and (old[key], new.get(key)) == ("None None", "? None"):
            new = {**new, key: old[key]}  # it may now be left out
    assert {key: new.get(key) for key in old} == old


@pytest.mark.parametrize(("release", "name"), PICKLES, ids=lambda x: getattr(x, "name", x))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore:query column 'spend'")
def test_a_pickle_predicts_as_it_did(release, name):
    thing = pickle.loads(pickled(release, name))
    expected = record(release, "predictions")[name]
    for copy in (thing, pickle.loads(pickle.dumps(thing))):
        np.testing.assert_allclose(now.predictions(name, copy), expected, rtol=1e-7, atol=1e-9)
        assert repr(copy)


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.nc")), ids=label)
@pytest.mark.filterwarnings("ignore:query column 'spend'")
def test_a_saved_file_predicts_as_it_did(path):
    expected = record(path.parent, "predictions")
    name = next(name for name in expected if name.replace(" ", "-") == path.stem)
    load = IndependentComponents.load if "components" in name else fdiv.load
    found = now.predictions(name, load(path))
    np.testing.assert_allclose(found, expected[name], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.state")), ids=label)
def test_a_monitor_goes_on_with_its_history_whole(path, tmp_path):
    found = now.history(shutil.copy(path, tmp_path))
    for name, expected in record(path.parent, "histories")[path.stem].items():
        is_number = name in ("divergence", "threshold")
        assert found[name] == (pytest.approx(expected, rel=1e-6) if is_number else expected), name


@each_release
@pytest.mark.parametrize("name", ["outliers with ratio", "outliers alone", "density lscde"])
def test_a_pickle_that_had_no_file_can_now_be_saved(release, name, tmp_path):
    pickle.loads(pickled(release, name)).save(tmp_path / "kept.nc")
    found = now.predictions(name, fdiv.load(tmp_path / "kept.nc"))
    np.testing.assert_allclose(found, record(release, "predictions")[name], rtol=1e-7, atol=1e-9)


def test_every_moved_name_leads_somewhere_and_hides_no_module():
    for old, new in pickles.MOVED.items():
        module, _, name = old.partition(":")
        if name:
            assert getattr(importlib.import_module(module), name) is not None
            continue
        assert importlib.import_module(new)
        package, *parts = module.split(".")
        path = Path(importlib.import_module(package).__file__).parent.joinpath(*parts)
        assert not path.with_suffix(".py").exists()
        assert not (path / "__init__.py").exists()


def test_no_import_hook_is_installed():
    assert not [each for each in sys.meta_path if type(each).__module__.startswith("fdiv")]


@each_release
def test_a_pickled_fit_can_be_saved_and_refitted(release, tmp_path):
    fit, (a, b, query, _) = pickle.loads(pickled(release, "fit auto")), now.tables()
    fit.save(tmp_path / "fit.nc")
    assert fdiv.load(tmp_path / "fit.nc").ratio(query).equals(fit.ratio(query))
    assert fit.estimator.fit(a, b).n_components > 0


@pytest.mark.slow
@each_release
@pytest.mark.parametrize("name", ["density ratio", "predict_proba reduced"])
def test_a_pickle_opens_before_fdiv_is_imported(release, name):
    code = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    subprocess.run([sys.executable, "-c", code], input=pickled(release, name), check=True)
