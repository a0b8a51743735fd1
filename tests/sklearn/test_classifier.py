import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from fdiv.sklearn import LeastSquaresClassifier


@pytest.mark.slow
def test_scikit_learn_checks_pass():
    results = check_estimator(LeastSquaresClassifier(n_jobs=1), on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_it_is_as_accurate_as_an_svm_on_digits():
    x, fresh, y, truth = train_test_split(
        *load_digits(return_X_y=True), train_size=600, random_state=0
    )
    accuracy = LeastSquaresClassifier().fit(x, y).score(fresh, truth)
    assert accuracy > SVC().fit(x, y).score(fresh, truth) - 0.02


def test_probabilities_follow_the_true_posterior_and_fall_back_on_the_prior():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.25
    fit = LeastSquaresClassifier().fit(1e6 * (rng.normal(size=(600, 1)) + 2 * y[:, None]), y)
    at = np.linspace(-1, 3, 9)
    found = fit.predict_proba(1e6 * at[:, None])[:, 1]
    assert found == pytest.approx(expit(2 * at - 2 - np.log(3)), abs=0.12)
    assert fit.predict_proba([[1e30]])[0] == pytest.approx([1 - y.mean(), y.mean()])


def test_reduce_ignores_irrelevant_columns():
    x = np.random.default_rng(1).normal(size=(600, 15))
    y = np.sin(4 * x[:, 3]) > 0
    assert LeastSquaresClassifier(reduce=True).fit(x[:200], y[:200]).score(x[200:], y[200:]) > 0.85
