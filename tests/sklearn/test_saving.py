import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import fdiv
from fdiv import sklearn as steps

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
Y = np.where(X["a"] > 0, "high", "low")
LFDA = fdiv.component("optimizer", {"name": "lfda", "neighbors": 5})


@pytest.mark.parametrize(
    ("step", "use"),
    [
        (steps.OutlierDetector(fdiv.Estimator(preset="ulsif")), "decision_function"),
        (steps.LeastSquaresClassifier(), "predict"),
        (steps.LeastSquaresClassifier(reduce=True), "predict_proba"),
        (steps.InformationSelector(1), "transform"),
        (steps.InformationProjection(1, optimizer=LFDA), "transform"),
    ],
    ids=lambda x: x if isinstance(x, str) else type(x).__name__,
)
def test_a_saved_step_is_as_it_was(step, use, tmp_path):
    more = {"candidates": X + 1} if isinstance(step, steps.OutlierDetector) else {}
    step.fit(X, Y, **more).save(tmp_path / "step.nc")
    loaded = type(step).load(tmp_path / "step.nc")
    np.testing.assert_array_equal(getattr(loaded, use)(X), getattr(step, use)(X))
    assert loaded.get_params() == step.get_params()
    assert loaded.feature_names_in_.tolist() == list("abc")


def test_the_wrong_reader_names_the_right_one(tmp_path):
    with pytest.raises(NotFittedError):
        steps.InformationSelector().save(path := tmp_path / "step.nc")
    steps.InformationSelector().fit(X, Y).save(path)
    with pytest.raises(fdiv.StorageError, match=r"`InformationSelector\.load`"):
        steps.OutlierDetector.load(path)
    with pytest.raises(fdiv.StorageError, match=r"the `load` of its class"):
        fdiv.load(path)
