"""`ImportanceWeighted` around models that wrap others, with metadata routing on and off."""

import numpy as np
import pytest
import scipy.sparse
import sklearn
from sklearn.ensemble import AdaBoostRegressor, StackingRegressor, VotingRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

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
