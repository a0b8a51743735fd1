import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import fdiv
from fdiv.contracts import SearchResult
from fdiv.search import random_basis, subspace_angle
from fdiv.sklearn import InformationProjection, InformationSelector

QUICK = {"name": "rotation", "starts": 1}
TARGETS = {
    "square": (1, lambda u, noise: u[:, 0] ** 2 + noise),
    "linear": (1, lambda u, noise: u[:, 0] + noise),
    "periodic": (1, lambda u, noise: np.cos(3 * u[:, 0]) + noise),
    "product": (2, lambda u, noise: u[:, 0] * u[:, 1] + noise),
    "classes": (2, lambda u, noise: (u[:, 0] > 0) + 2 * (abs(u[:, 1]) > 0.7)),
}


def problem(name, n=500, d=10):
    rng = np.random.default_rng(0)
    m, target = TARGETS[name]
    truth, x = random_basis(m, d, rng), rng.normal(size=(n, d))
    return x, target(x @ truth.T, 0.3 * rng.normal(size=n)), truth


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [InformationSelector(), InformationProjection(1, optimizer={**QUICK, "max_steps": 2})],
    ids=["selector", "projection"],
)
def test_scikit_learn_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("name", TARGETS)
def test_the_true_subspace_is_recovered(name):
    x, y, truth = problem(name)
    found = InformationProjection(len(truth), optimizer=QUICK).fit(x, y).components_
    assert np.cos(subspace_angle(found, truth)) > 0.98


@pytest.mark.parametrize("optimizer", ["gradient", "givens", "lfda"])
def test_other_registered_optimizers_serve(optimizer):
    x, y, truth = problem("square", 250, 4)
    found = InformationProjection(1, optimizer=optimizer, n_jobs=1).fit(x, y).components_
    assert np.cos(subspace_angle(found, truth)) > 0.95


@pytest.mark.slow
def test_the_dimension_is_chosen_and_units_do_not_matter():
    x, y, _ = problem("product", 300, 4)
    assert InformationProjection(optimizer=QUICK).fit(x, y).n_components_ == 2
    plain = InformationProjection(2, optimizer=QUICK).fit_transform(x, y)
    moved = InformationProjection(2, optimizer=QUICK).fit_transform(x * [1e6, 1, 1e-6, 3] + 2, y)
    np.testing.assert_allclose(moved, plain, atol=1e-3)
    np.testing.assert_allclose(np.cov(plain.T), np.eye(2), atol=0.01)


def test_a_faulty_optimizer_is_named():
    @attrs.frozen(kw_only=True)
    class Lazy(fdiv.SubspaceOptimizer):
        def search(self, problem, rng):
            return SearchResult(np.ones((1, problem.samples.n_features)))

    with pytest.raises(fdiv.PluginError, match=r"Lazy.* not orthonormal"):
        InformationProjection(1, optimizer=Lazy()).fit(*problem("linear", 50, 3)[:2])


def test_features_are_ranked_by_dependence_of_any_shape():
    rng = np.random.default_rng(1)
    x = pd.DataFrame(rng.normal(size=(400, 5)), columns=["empty", "weak", "a", "wave", "b"])
    y = 2 * np.cos(3 * x["wave"]) + 0.7 * x["weak"]
    x["empty"], x.loc[:9, "a"] = np.nan, np.nan
    selector = InformationSelector(2).fit(x, y)
    assert selector.get_feature_names_out().tolist() == ["weak", "wave"]
    assert selector.ranking_[[3, 1]].tolist() == [1, 2]
    assert selector.scores_[0] == 0


@pytest.mark.parametrize("estimator", [InformationSelector(4), InformationProjection(0)])
def test_an_impossible_count_is_refused(estimator):
    with pytest.raises(fdiv.ConfigError, match="from 1 to n_features=3"):
        estimator.fit(*problem("linear", 20, 3)[:2])
