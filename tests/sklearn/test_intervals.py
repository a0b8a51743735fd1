import pickle

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

import fdiv
from fdiv.sklearn import ShiftIntervals
from fdiv.sklearn._intervals import weighted_quantiles

FAST = {"model": "linear"}


def draw(n, mean, seed):
    """The noise grows toward the target."""
    rng = np.random.default_rng(seed)
    x = rng.normal(mean, 1, (n, 1))
    return x, x[:, 0] + np.exp(0.7 * x[:, 0]) * rng.standard_normal(n)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:no target was given")
def test_scikit_learns_checks_pass():
    checks = check_estimator(ShiftIntervals(LinearRegression()))
    assert {check["status"] for check in checks} <= {"passed", "skipped"}


def test_the_quantile_is_the_least_residual_with_enough_weight():
    rng = np.random.default_rng(0)
    residuals, weights, own = np.sort(rng.random(30)), rng.random(30), rng.exponential(2, 20)
    expected = [
        min(
            [r for r in residuals if weights[residuals <= r].sum() >= 0.8 * (weights.sum() + w)]
            or [np.inf]
        )
        for w in own
    ]
    np.testing.assert_array_equal(weighted_quantiles(residuals, weights, own, 0.8), expected)


def test_intervals_hold_under_a_shift_that_breaks_plain_ones():
    (x, y), (target, truth) = draw(4000, 0, 0), draw(2000, 1, 1)

    def coverage(model):
        low, high = model.predict_interval(target).T
        return np.mean((low <= truth) & (truth <= high))

    model = ShiftIntervals(LinearRegression(), method=FAST).fit(x, y, target=target)
    assert coverage(pickle.loads(pickle.dumps(model))) == pytest.approx(0.9, abs=0.035)
    with pytest.warns(fdiv.FdivWarning, match="no target"):
        assert coverage(ShiftIntervals(LinearRegression()).fit(x, y)) < 0.8


def test_the_targets_own_rows_have_their_held_out_ratio_and_a_frozen_model_keeps_all_rows():
    (x, y), (target, _) = draw(100, 0, 0), draw(80, 0.7, 1)
    frozen = FrozenEstimator(LinearRegression().fit(*draw(50, 0, 2)))
    model = ShiftIntervals(frozen, method="ulsif").fit(x, y, target=target)
    held_out = fdiv.fit(target, x, "ulsif").held_out_log_ratio("numerator")
    np.testing.assert_allclose(model.ratio_(target[::-1]), np.exp(held_out[::-1]))
    np.testing.assert_allclose(model.residuals_, np.sort(abs(y - frozen.predict(x))))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (ShiftIntervals(LinearRegression(), 90), "level must"),
        (ShiftIntervals(LogisticRegression()), "regressor"),
    ],
)
def test_bad_settings_are_refused(model, words):
    with pytest.raises(fdiv.ConfigError, match=words):
        model.fit(*draw(50, 0, 0))


@pytest.mark.filterwarnings("ignore:no target was given")
def test_one_group_is_refused_by_name():
    with pytest.raises(fdiv.InputError, match="1 group"):
        ShiftIntervals(LinearRegression(), np.float32(0.9)).fit(*draw(30, 0, 0), groups=[1] * 30)
