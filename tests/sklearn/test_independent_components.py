import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import fdiv
from fdiv.sklearn import IndependentComponents
from fdiv.storage import netcdf

X = pd.DataFrame(
    np.random.default_rng(0).exponential(size=(200, 2)) @ [[1, 2], [-1, 1]], columns=["a", "é"]
)


@pytest.fixture(scope="module")
def fitted():
    return IndependentComponents(seed=3).fit(X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
def test_scikit_learn_checks_pass():
    results = check_estimator(IndependentComponents(2), on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_it_agrees_with_the_task_and_goes_back(fitted):
    sources = fitted.transform(X)
    np.testing.assert_allclose(sources, fdiv.independent_components(X, seed=3)["source"], atol=1e-3)
    np.testing.assert_allclose(fitted.inverse_transform(sources), X)
    assert fitted.get_feature_names_out()[1] == "independentcomponents1"
    with pytest.raises(fdiv.InputError, match="one for each of the 2 components"):
        fitted.inverse_transform(sources[:, :1])


def test_a_constant_column_gets_no_weight():
    with pytest.warns(fdiv.FdivWarning, match="constant in 'c'"):
        model = IndependentComponents().fit(wide := X.assign(c=7.0))
    assert not model.components_[:, 2].any()
    np.testing.assert_allclose(model.inverse_transform(model.transform(wide)), wide)


def test_saving_changes_nothing(fitted, tmp_path):
    fitted.save(tmp_path / "components.nc")
    loaded = IndependentComponents.load(tmp_path / "components.nc")
    np.testing.assert_equal(vars(loaded), vars(fitted))
    np.testing.assert_array_equal(loaded.transform(X), fitted.transform(X))
    with pytest.raises(fdiv.StorageError, match=r"IndependentComponents\.load"):
        fdiv.load(tmp_path / "components.nc")


def test_a_kept_file_still_opens():
    kept = Path(__file__).parents[1] / "fixtures" / "components"
    expected = json.loads((kept / "model.json").read_text())
    found = IndependentComponents.load(kept / "model.nc").transform(expected["rows"])
    np.testing.assert_allclose(found, expected["sources"], rtol=1e-10)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a,b\n1,2\n", "it is not a set of independent components"),
        (netcdf.to_bytes({}, {"n_members": 1}, {}), "it is a saved fit, .* `fdiv.load`"),
        (netcdf.to_bytes({}, {"kind": "of a later release"}, {}), "upgrade fdiv"),
        (b"CDF\x01\x00", "truncated or damaged"),
    ],
    ids=["table", "fit", "newer", "cut"],
)
def test_other_files_are_refused(data, message, tmp_path):
    (tmp_path / "other.nc").write_bytes(data)
    with pytest.raises(fdiv.StorageError, match=message):
        IndependentComponents.load(tmp_path / "other.nc")
