"""`ImportanceWeighted` around models that wrap others, with metadata routing on and off."""

import numpy as np
import pytest
import scipy.sparse
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostRegressor, StackingRegressor, VotingRegressor
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LarsCV,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    RANSACRegressor,
    Ridge,
)
from sklearn.metrics import accuracy_score, log_loss, make_scorer, mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KernelDensity, KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import fdiv
from fdiv.sklearn import ImportanceWeighted, ImportanceWeightedCV

X, TARGET = np.random.default_rng(0).normal([[[0]], [[0.8]]], 1, (2, 120, 2))
Y = X[:, 0] ** 2 + X[:, 1]
CLASSES = np.digitize(Y, [0, 2])
SCALED = make_pipeline(StandardScaler(), Ridge())
MODELS = {
    "one against the rest": OneVsRestClassifier(LogisticRegression()),
    "elimination": RFECV(Ridge(), min_features_to_select=2, cv=2),
    "voting": VotingRegressor([("ridge", Ridge()), ("near", KNeighborsRegressor())]),
    "voting pipelines": VotingRegressor([("scaled", SCALED), ("ridge", Ridge())]),
    "stacking": StackingRegressor([("ridge", Ridge())], Ridge(), cv=2),
    "boosting": AdaBoostRegressor(n_estimators=3, random_state=0),
    "search": GridSearchCV(SCALED, {"ridge__alpha": [1]}, cv=2, scoring="r2"),
    "pipeline": SCALED,
    "union": make_pipeline(make_union(StandardScaler()), Ridge()),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_weights_reach_the_model_with_routing_or_without(name):
    y, found = CLASSES if "rest" in name else Y, []
    for routing in (False, True):
        with sklearn.config_context(enable_metadata_routing=routing):
            model = ImportanceWeighted(MODELS[name], TARGET, method="rulsif").fit(X, y)
            found.append(model.predict(TARGET))
    np.testing.assert_allclose(*found)
    assert not np.allclose(found[0], sklearn.clone(MODELS[name]).fit(X, y).predict(TARGET))


def test_they_are_the_weights_that_one_would_give_by_hand():
    model = ImportanceWeighted(MODELS["one against the rest"], TARGET, method="rulsif").fit(
        X, CLASSES
    )
    by_hand = LogisticRegression().fit(X, CLASSES == 0, model.weights_["weight"].values)
    np.testing.assert_allclose(model.estimator_.estimators_[0].coef_, by_hand.coef_)


@pytest.mark.parametrize("wrapper", [ImportanceWeighted, ImportanceWeightedCV])
@pytest.mark.parametrize("form", [scipy.sparse.coo_matrix, scipy.sparse.lil_array])
def test_any_sparse_form_gives_the_dense_fit(wrapper, form):
    with sklearn.config_context(enable_metadata_routing=True):
        model = wrapper(KNeighborsRegressor(algorithm="brute"), TARGET, method="rulsif")
        np.testing.assert_allclose(model.fit(form(X), Y).predict(X), model.fit(X, Y).predict(X))


WEIGHTS = np.exp(X[:, 0])
HIGH = (Y + np.random.default_rng(1).normal(size=120)) > 1
FOLDS = list(KFold(2).split(X))


@pytest.fixture(params=[False, True], ids=["plain", "routed"])
def weighted(request):
    """The fitted copy of a model. Without a target, the rows' own weights are the only ones."""

    def fit(model, y):
        routing = sklearn.config_context(enable_metadata_routing=request.param)
        with routing, pytest.warns(fdiv.FdivWarning, match="no target"):
            return ImportanceWeighted(model).fit(X, y, sample_weight=WEIGHTS).estimator_

    return fit


def by_hand(model, y, rows=slice(None)):
    keyword = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    return sklearn.clone(model).fit(X[rows], y[rows], **{f"{keyword}sample_weight": WEIGHTS[rows]})


def held_out(model, y, metric, method="predict"):
    predicted = (getattr(by_hand(model, y, train), method)(X[test]) for train, test in FOLDS)
    return [
        metric(y[test], own, sample_weight=WEIGHTS[test])
        for own, (_, test) in zip(predicted, FOLDS, strict=True)
    ]


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (Ridge(), {"alpha": [30]}),
        (SCALED, {"ridge__alpha": [30]}),
        (SCALED, {"ridge": [LinearRegression()], "standardscaler": [StandardScaler()]}),
        (RANSACRegressor(random_state=0, max_trials=3), {"min_samples": [20]}),
    ],
    ids=["alone", "pipeline", "other steps", "ransac"],
)
@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        (None, r2_score),
        (make_scorer(mean_absolute_error), mean_absolute_error),
        (["r2", "explained_variance"], r2_score),
    ],
    ids=["own score", "scorer", "several"],
)
def test_a_search_weights_its_fits_and_its_scores(weighted, model, grid, scoring, metric):
    name = "r2" if isinstance(scoring, list) else "score"
    search = weighted(GridSearchCV(model, grid, scoring=scoring, refit=name, cv=FOLDS), Y)
    chosen = sklearn.clone(model).set_params(**{key: values[0] for key, values in grid.items()})
    found = search.cv_results_[f"mean_test_{name}"]
    np.testing.assert_allclose(found, np.mean(held_out(chosen, Y, metric)))
    np.testing.assert_allclose(search.predict(TARGET), by_hand(chosen, Y).predict(TARGET))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("scoring", [{}, {"scoring": None}, {"scoring": "neg_log_loss"}])
def test_a_logistic_path_weights_its_fits_and_its_scores(weighted, scoring):
    found = weighted(LogisticRegressionCV(Cs=[0.1], cv=FOLDS, tol=1e-9, **scoring), HIGH)
    alone = LogisticRegression(C=0.1, tol=1e-9)
    measure = (log_loss, "predict_proba") if any(scoring.values()) else (accuracy_score,)
    scores = found.scores_[True] if isinstance(found.scores_, dict) else found.scores_
    np.testing.assert_allclose(abs(scores.ravel()), held_out(alone, HIGH, *measure), rtol=1e-4)
    np.testing.assert_allclose(found.coef_, by_hand(alone, HIGH).coef_, rtol=1e-4)


@pytest.mark.parametrize("inner", [None, Ridge()])
def test_ransac_weights_its_fits(weighted, inner):
    model = RANSACRegressor(inner, min_samples=10, max_trials=5, random_state=0)
    np.testing.assert_allclose(weighted(model, Y).predict(X), by_hand(model, Y).predict(X))


@pytest.mark.parametrize(
    "inner", [LogisticRegression(), make_pipeline(StandardScaler(), LogisticRegression())]
)
@pytest.mark.filterwarnings("ignore:Since FrozenEstimator")
def test_a_calibration_weights_its_classifier_and_its_curve(weighted, inner):
    train, test = FOLDS[0]
    found = weighted(CalibratedClassifierCV(inner, cv=[(train, test)]), HIGH)
    frozen = CalibratedClassifierCV(FrozenEstimator(by_hand(inner, HIGH, train)))
    expected = by_hand(frozen, HIGH, test).predict_proba(TARGET)
    np.testing.assert_allclose(found.predict_proba(TARGET), expected, atol=1e-6)
    expected = by_hand(frozen, HIGH).predict_proba(TARGET)
    np.testing.assert_allclose(weighted(frozen, HIGH).predict_proba(TARGET), expected)


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 5]}),
        GridSearchCV(SCALED, {"ridge": [Ridge(), KNeighborsRegressor()]}),
        GridSearchCV(Ridge(), {}, scoring=make_scorer(lambda y, found: 0.0)),
        GridSearchCV(SCALED, {}, scoring=lambda model, X, y, sample_weight=None: 0.0),
        GridSearchCV(make_pipeline(AdaBoostRegressor(n_estimators=2)), {}),
        CalibratedClassifierCV(KNeighborsClassifier()),
        LarsCV(),
        GridSearchCV(KernelDensity(), {}),
    ],
)
def test_what_the_weights_cannot_reach_is_refused_by_name(model):
    with pytest.raises(fdiv.ConfigError, match=f"^{type(model).__name__} cannot be given"):
        ImportanceWeighted(model, TARGET, method="rulsif").fit(X, HIGH)
