import json
import sys

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.tree import ExtraTreeClassifier

import fdiv
from fdiv.testing import check_component

RNG = np.random.default_rng(0)
A, B = RNG.normal(0.5, 1, (300, 1)), RNG.normal(0, 1, (900, 1))


def method(classifier):
    return {
        "divergence": "kl",
        "model": {"name": "classifier", "classifier": classifier},
        "selector": {"name": "kfold", "folds": 2},
        "scale": False,
    }


def test_ratio_is_the_odds_times_the_ratio_of_sizes():
    peer = LogisticRegression(C=0.1).fit(np.vstack([A, B]), np.repeat([1, 0], [300, 900]))
    fit = fdiv.fit(A, B, method({"name": "LogisticRegression", "C": 0.1}))
    np.testing.assert_allclose(fit.ratio(A), 3 * np.exp(peer.decision_function(A)))
    np.testing.assert_allclose(fdiv.fit(A, B, method(DummyClassifier())).ratio(A), 1)


def test_takes_a_pipeline_and_leaves_it_unfitted():
    problem = fdiv.problems.make("overlapped", 2, 500)
    pipeline = make_pipeline(PolynomialFeatures(2), LogisticRegression())
    assert problem.error(fdiv.fit(problem.numerator, problem.denominator, method(pipeline))) < 0.03
    assert not hasattr(pipeline[-1], "coef_")
    assert pipeline[-1].random_state is None


def test_a_neural_network_by_name_is_seeded_and_round_trips():
    network = {"name": "MLPClassifier", "hidden_layer_sizes": (4,), "tol": 0.05}
    network["n_iter_no_change"] = 2
    first, again, other = (fdiv.fit(A, B, method(network), seed=seed) for seed in (1, 1, 2**40))
    np.testing.assert_array_equal(first.ratio(A), again.ratio(A))
    assert not np.array_equal(first.ratio(A), other.ratio(A))
    assert fdiv.Estimator.from_config(json.loads(first.result.attrs["config"])) == first.estimator


@pytest.mark.slow
@pytest.mark.parametrize(
    "classifier",
    [
        {"name": "CalibratedClassifierCV", "cv": 2, "estimator": {"name": "ExtraTreeClassifier"}},
        CalibratedClassifierCV(ExtraTreeClassifier(), cv=StratifiedKFold(2, shuffle=True)),
    ],
    ids=["nested-table", "object-with-shuffled-folds"],
)
def test_nested_parts_are_seeded_too(classifier):
    check_component(fdiv.component("model", method(classifier)["model"]))


@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
def test_certain_probabilities_and_far_rows_stay_finite():
    fit = fdiv.fit(A + 100, B, method("DecisionTreeClassifier"))
    np.testing.assert_allclose(fit.ratio([[1e300], [-1e300]]), [3600, 1e-12])


@pytest.mark.parametrize(
    ("classifier", "words"),
    [
        ("LogisticRegresion", "did you mean 'LogisticRegression'"),
        ("json.JSONDecoder", "no classifier named"),
        ("LinearRegression", "no classifier named"),
        ({"name": "BaggingClassifier", "estimator": {"name": "json.loads"}}, "no classifier named"),
        ({"C": 1.0}, "no classifier named None"),
        ({"name": "LogisticRegression", "depth": 3}, "depth"),
        ("LinearSVC", "no predict_proba"),
        (LogisticRegression, "cannot build"),
        (3, "cannot build"),
    ],
)
def test_refuses_what_is_not_a_probabilistic_classifier(classifier, words):
    with pytest.raises(fdiv.ConfigError, match=words):
        fdiv.Estimator.from_config(method(classifier))


def test_a_bad_setting_is_a_config_error():
    with pytest.raises(fdiv.ConfigError, match="'C' parameter"):
        fdiv.fit(A, B, method({"name": "LogisticRegression", "C": -1}))


def test_names_the_extra_when_scikit_learn_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(fdiv.MissingExtraError, match=r"fdiv\[sklearn\]"):
        fdiv.Estimator(model="classifier")


def test_says_that_it_cannot_be_saved(tmp_path):
    with pytest.raises(fdiv.StorageError, match="classifier"):
        fdiv.fit(A, B, method("GaussianNB")).save(tmp_path / "fit.nc")
