import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax
from scipy.stats import norm
from sklearn.base import clone
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

import fdiv
from fdiv.sklearn import ImportanceWeightedCV, weighted_aic

FAST = {"preset": "ulsif", "model": {"name": "kernel", "sigma": 1.0, "regularization": 0.1}}
RNG = np.random.default_rng(0)
X, TARGET = RNG.normal(size=(200, 2)), RNG.normal(0.5, 0.6, (200, 2))
Y = X[:, 0] ** 2 + X[:, 1] + 0.5 * RNG.standard_normal(200)
RATIO = np.exp(0.5 * X[:, 0]) / np.exp(0.5 * X[:, 0]).mean()
DESIGN = np.column_stack([X, np.ones(200)])


def by_differences(log_p, theta, weights, penalty):
    """Shimodaira's formula, with every derivative taken numerically."""
    steps = 1e-4 * np.eye(len(theta))

    def scores(at):
        return np.array([log_p(at + step) - log_p(at - step) for step in steps]) / 2e-4

    h = (
        -np.array([(scores(theta + step) - scores(theta - step)) @ weights for step in steps])
        / 2e-4
    )
    j = scores(theta) * RATIO * weights @ scores(theta).T
    return -2 * RATIO @ log_p(theta) + 2 * np.trace(j @ np.linalg.pinv(h + np.diag(penalty), 1e-6))


def test_a_linear_model_matches_finite_differences():
    weights = np.sqrt(RATIO)
    model = LinearRegression().fit(X, Y, weights)
    variance = np.average((Y - model.predict(X)) ** 2, weights=weights)
    theta = np.array([*model.coef_, model.intercept_, np.sqrt(variance)])
    expected = by_differences(
        lambda at: norm.logpdf(Y, DESIGN @ at[:3], at[3]), theta, weights, np.zeros(4)
    )
    found = weighted_aic(model, X, Y, RATIO, sample_weight=weights, corrected=False)
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("cuts", [[1], [0, 1.5]], ids=["two classes", "three"])
@pytest.mark.parametrize("strength", [1e-9, 5.0])
def test_a_logistic_model_matches_finite_differences(cuts, strength):
    labels, weights = np.digitize(Y, cuts), np.sqrt(RATIO)
    model = LogisticRegression(C=1 / strength).fit(X, labels, weights)
    theta = np.column_stack([model.coef_, model.intercept_])

    def log_p(at):
        logits = np.column_stack([np.zeros(200), DESIGN @ at.reshape(theta.shape).T])
        return log_softmax(logits[:, -len(cuts) - 1 :], axis=1)[np.arange(200), labels]

    expected = by_differences(log_p, theta.ravel(), weights, [strength, strength, 0] * len(theta))
    names = np.array(["a", "b", "c"])[labels]
    found = weighted_aic(model, X, names, RATIO, sample_weight=weights, corrected=False)
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("corrected", [True, False])
def test_without_a_shift_it_is_about_the_plain_aic(corrected):
    rng, ones = np.random.default_rng(1), np.ones(4000)
    x = rng.normal(size=(4000, 4))
    y, labels = x[:, 0] + rng.normal(size=4000), x[:, 0] > rng.logistic(size=4000)
    errors = y - LinearRegression().fit(x, y).predict(x)
    plain = -2 * norm.logpdf(errors, 0, errors.std()).sum() + 2 * 6
    assert abs(weighted_aic(LinearRegression(), x, y, ones, corrected=corrected) - plain) < 0.5
    model = LogisticRegression(C=1e9).fit(x, labels)
    plain = -2 * model.predict_log_proba(x)[np.arange(4000), labels.astype(int)].sum() + 2 * 5
    assert abs(weighted_aic(model, x, labels, ones, corrected=corrected) - plain) < 0.5


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(50.0)])
def test_it_estimates_the_error_of_rows_left_out(model):
    rows = np.arange(200)
    fits = (clone(model).fit(X[rows != k], Y[rows != k], RATIO[rows != k]) for k in rows)
    left_out = RATIO @ np.square([fit.predict(X[[k]])[0] - Y[k] for k, fit in enumerate(fits)])
    variance = np.exp((weighted_aic(model, X, Y, RATIO) - 202) / 200) / (2 * np.pi)
    assert variance == pytest.approx(left_out / 200, rel=0.15)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(-3, 3), st.floats(-100, 100), st.booleans())
def test_units_spare_columns_and_weightless_rows_change_nothing(power, level, corrected):
    usual = weighted_aic(LinearRegression(), X, Y, RATIO, corrected=corrected)
    x = np.vstack([DESIGN * [10**power, 1, 0], [9, 9, 9]])
    y, ratio = np.append(Y, 1e6), np.append(RATIO, 0) * 10**level
    assert weighted_aic(LinearRegression(), x, y, ratio, corrected=corrected) == pytest.approx(
        usual
    )


def test_a_pipeline_counts_the_features_that_it_makes():
    frame = pd.DataFrame({"level": np.digitize(X[:, 1], [-1, 0, 1]).astype(str)})
    nested = make_pipeline(OneHotEncoder(), make_pipeline(Ridge(tol=1e-10)))
    by_hand = weighted_aic(Ridge(), pd.get_dummies(frame), Y, RATIO)
    assert weighted_aic(nested, frame, Y, RATIO) == pytest.approx(by_hand)


def test_a_fit_through_every_row_is_never_chosen():
    assert weighted_aic(LinearRegression(), X[:3], Y[:3], RATIO[:3]) == np.inf
    with pytest.raises(fdiv.InputError, match="give more rows"), pytest.warns(fdiv.FdivWarning):
        ImportanceWeightedCV(LinearRegression(), criterion="aic").fit(X[:3], Y[:3])


@pytest.mark.parametrize(("last", "y"), [(LinearRegression(), Y), (LogisticRegression(), Y > 1)])
def test_the_search_chooses_by_it(last, y):
    pipeline, grid = (
        make_pipeline(PolynomialFeatures(), last),
        {"polynomialfeatures__degree": [1, 2]},
    )
    search = ImportanceWeightedCV(pipeline, TARGET, param_grid=grid, criterion="aic", method=FAST)
    assert search.fit(X, y).best_params_ == {"polynomialfeatures__degree": 2}
    ratio = fdiv.importance_weights(X, TARGET, FAST)["weight"]
    alone = weighted_aic(pipeline, X, y, ratio, sample_weight=search.weights_["weight"])
    assert search.best_score_ == pytest.approx(-alone)
    assert search.cv_results_["score"].nunique() == 14


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (make_pipeline(PolynomialFeatures(), Lasso()), {}, "not for Lasso"),
        (Ridge(), {"param_grid": {"positive": [False, True]}}, "not for Ridge with positive=True"),
        (LogisticRegression(class_weight="balanced"), {}, "with class_weight"),
        (LogisticRegression(l1_ratio=0.5, solver="saga"), {}, "with an L1 penalty"),
        (Ridge(), {"scoring": "r2"}, "leave out cv and scoring"),
        (Ridge(), {"cv": 3}, "leave out cv and scoring"),
        (Ridge(), {"criterion": "bic"}, "criterion must be 'cv' or 'aic', not 'bic'"),
    ],
)
def test_what_it_cannot_honour_is_refused(model, options, message):
    with pytest.raises(fdiv.ConfigError, match=message):
        ImportanceWeightedCV(model, TARGET, **{"criterion": "aic", **options}).fit(X, Y)


def test_dependent_rows_are_refused():
    with pytest.raises(fdiv.ConfigError, match="takes the rows as independent"):
        ImportanceWeightedCV(Ridge(), TARGET, criterion="aic").fit(X, Y, groups=np.arange(200) // 5)


@pytest.mark.parametrize(
    ("y", "ratio", "message"),
    [
        (Y, RATIO[1:], "but X has 200 rows"),
        (Y, -RATIO, "ratio must be finite and at least 0"),
        (Y, "w", "ratio must hold a number for each row"),
        (X, RATIO, "needs y, as one column"),
        (None, RATIO, "needs y, as one column"),
    ],
)
def test_bad_arrays_are_refused(y, ratio, message):
    with pytest.raises(fdiv.InputError, match=message):
        weighted_aic(Ridge(), X, y, ratio)


def test_a_ratio_in_another_order_is_refused():
    with pytest.raises(fdiv.InputError, match="ratio has the labels of X's rows in another order"):
        weighted_aic(Ridge(), pd.DataFrame(X), Y, pd.Series(RATIO)[::-1])


def test_a_solver_that_shuffles_gives_one_answer():
    model = Ridge(solver="sag")
    assert weighted_aic(model, X, Y, RATIO) == weighted_aic(model, X, Y, RATIO)
    assert model.random_state is None


def test_a_weighted_fit_is_not_charged_for_running_wild_off_the_target():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1.2, (1000, 1))
    y = np.exp(-(x[:, 0] ** 2)) + rng.normal(0, 0.2, 1000)
    ratio = norm(0.8, 0.5).pdf(x[:, 0]) / norm(0, 1.2).pdf(x[:, 0])
    rough, close = (
        weighted_aic(make_pipeline(PolynomialFeatures(degree), LinearRegression()), x, y, ratio)
        for degree in (2, 5)
    )
    assert close < rough
