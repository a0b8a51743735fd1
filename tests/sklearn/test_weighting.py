import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fdiv
from fdiv.sklearn import ImportanceWeighted, ImportanceWeightedCV

FAST = {"preset": "ulsif", "model": {"name": "kernel", "sigma": 1.0, "regularization": 0.1}}
RNG = np.random.default_rng(0)
X, TARGET = RNG.normal(0, 1, (300, 1)), RNG.normal(0.8, 0.5, (200, 1))
Y = X[:, 0] ** 2 + 0.1 * RNG.standard_normal(300)


def weights(train=X, target=TARGET, method=FAST, **options):
    return fdiv.importance_weights(train, target, method, **options)["weight"].values


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [ImportanceWeighted(LogisticRegression()), ImportanceWeightedCV(Ridge(), cv=2)]
)
def test_scikit_learns_checks_pass(model):
    assert {check["status"] for check in check_estimator(model)} <= {"passed", "skipped"}


def test_kernel_and_logistic_regression_equal_the_fits_weighted_by_hand():
    model = ImportanceWeighted(KernelRidge(kernel="rbf"), TARGET, method=FAST, alpha=0.5).fit(X, Y)
    by_hand = KernelRidge(kernel="rbf").fit(X, Y, sample_weight=weights(alpha=0.5))
    np.testing.assert_allclose(model.predict(TARGET), by_hand.predict(TARGET))
    assert not hasattr(model, "predict_proba")
    model = ImportanceWeighted(LogisticRegression(), method=FAST, tau=0.5).fit(X, Y > 1, TARGET)
    by_hand = LogisticRegression().fit(X, Y > 1, sample_weight=weights(tau=0.5))
    np.testing.assert_allclose(model.predict_proba(TARGET), by_hand.predict_proba(TARGET))


def test_a_wrapped_pipeline_or_search_gets_the_weights():
    pipeline = make_pipeline(StandardScaler(), Ridge())
    model = ImportanceWeighted(pipeline, TARGET, method=FAST).fit(X, Y)
    by_hand = pipeline.fit(X, Y, ridge__sample_weight=weights())
    np.testing.assert_allclose(model.predict(TARGET), by_hand.predict(TARGET))
    search = GridSearchCV(Ridge(), {"alpha": [1.0]}, cv=2)
    model = ImportanceWeighted(search, TARGET, method=FAST).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Ridge().fit(X, Y, weights()).predict(X))


def test_as_a_pipelines_last_step_the_target_passes_through_the_earlier_steps():
    with sklearn.config_context(enable_metadata_routing=True):
        last = ImportanceWeighted(Ridge(), method=FAST).set_fit_request(target=True)
        pipeline = Pipeline([("a", StandardScaler()), ("b", last)], transform_input=["target"])
        predicted = pipeline.fit(5 * X + 9, Y, target=5 * TARGET + 9).predict(5 * X + 9)
    scaled = StandardScaler().fit_transform(X)
    by_hand = Ridge().fit(scaled, Y, sample_weight=weights())
    np.testing.assert_allclose(predicted, by_hand.predict(scaled), atol=1e-5)


def test_a_model_without_weights_gets_rows_in_their_proportion():
    model = ImportanceWeighted(KNeighborsRegressor(300), TARGET, method=FAST).fit(X, Y)
    assert model.predict(X[:1]).item() == pytest.approx(np.average(Y, weights=weights()), abs=0.07)
    model = ImportanceWeighted(KNeighborsRegressor(300), TARGET, method=FAST).fit(X, X[:, 0])
    assert model.predict(X[:1]).item() == pytest.approx(TARGET.mean(), abs=0.1)


def test_ignored_columns_reach_the_model_but_not_the_weights():
    train, target = pd.DataFrame({"x": X[:, 0], "year": 1}), pd.DataFrame({"x": TARGET[:, 0]})
    model = ImportanceWeighted(Ridge(), target, method=FAST, ignore=["year"]).fit(train, Y)
    np.testing.assert_allclose(model.weights_["weight"], weights())
    assert list(model.feature_names_in_) == ["x", "year"]


def test_a_missing_target_is_not_silent():
    with pytest.warns(fdiv.FdivWarning, match="no target"):
        ImportanceWeighted(Ridge()).fit(X, Y)


def test_cross_validation_scores_match_a_loop_and_choose_weighting():
    search = ImportanceWeightedCV(LinearRegression(), TARGET, method=FAST, cv=3).fit(X, Y)
    training, errors = weights(alpha=0.5, tau=0.5), np.empty(300)
    for train, test in KFold(3).split(X):
        fitted = LinearRegression().fit(X[train], Y[train], training[train])
        errors[test] = (fitted.predict(X[test]) - Y[test]) ** 2
    score = search.cv_results_.set_index(["alpha", "tau"]).loc[(0.5, 0.5), "score"]
    assert score == pytest.approx(-np.average(errors, weights=weights()))
    assert search.tau_ == 1
    truth = TARGET[:, 0] ** 2
    assert search.score(TARGET, truth) > LinearRegression().fit(X, Y).score(TARGET, truth) + 0.5


def test_cross_validation_tunes_the_model_and_refits_a_relative_method():
    search = ImportanceWeightedCV(
        Ridge(), TARGET, alphas=0.2, taus=[1], param_grid={"alpha": [1e5, 1]}, method="rulsif"
    ).fit(X, Y)
    assert search.best_params_ == {"alpha": 1}
    np.testing.assert_allclose(search.weights_["weight"], weights(method="rulsif", alpha=0.2))


@pytest.mark.parametrize("options", [{"alphas": [1.0]}, {"taus": [2]}, {"taus": []}])
def test_a_bad_grid_is_refused(options):
    with pytest.raises(fdiv.ConfigError, match=r"alpha|tau"):
        ImportanceWeightedCV(Ridge(), TARGET, **options).fit(X, Y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
def test_a_target_that_is_mostly_out_of_reach_spreads_the_weight():
    rng = np.random.default_rng(0)
    train, target = rng.standard_normal((2, 300, 3))
    y, target = train.sum(axis=1) + rng.standard_normal(300), target + np.array([4, 0, 0])
    shrunk, plain = (
        ImportanceWeighted(Ridge(), target, shrink=on).fit(train, y) for on in (True, False)
    )
    expected = fdiv.importance_weights(train, target)["weight"]
    np.testing.assert_allclose(plain.weights_["weight"], expected)
    assert shrunk.weights_["effective_sample_size"] > 5 * plain.weights_["effective_sample_size"]
    assert "spread evenly" in shrunk.weights_.attrs["notes"]
    errors = [np.mean((m.predict(target) - target.sum(axis=1)) ** 2) for m in (shrunk, plain)]
    assert errors[0] < errors[1]
