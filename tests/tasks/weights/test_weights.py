import json

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import softmax

import fdiv
from fdiv.contracts import RatioFit
from fdiv.numerics.scales import Scaler
from fdiv.tasks.weights.calibration import calibrate, log_cap, noise_tolerance
from fdiv.tasks.weights.terms import Terms

FAST = {"preset": "ulsif", "model": {"name": "kernel", "sigma": 1.0, "regularization": 0.1}}


def shifted(n=300, m=300, d=2, shift=0.5, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)), rng.standard_normal((m, d)) + shift


def weights(train, target, method=FAST, **options):
    return fdiv.importance_weights(train, target, method, **options)["weight"].values


@pytest.mark.parametrize("n", [100, 10_000])
def test_weights_have_mean_one_and_grow_toward_the_target(n):
    train, target = shifted(n, d=1)
    w = weights(train, target)
    assert w.mean() == pytest.approx(1)
    assert w[train[:, 0] > 0.5].mean() > 2 * w[train[:, 0] < -0.5].mean()


@pytest.mark.slow
def test_the_default_is_near_the_true_ratio():
    train, target = shifted(600, 600, d=3, shift=[0.7, 0, 0])
    truth = np.exp(0.7 * train[:, 0])
    truth /= truth.mean()
    assert np.mean((weights(train, target, "auto") - truth) ** 2) < 0.3 * truth.var()


def test_balance_and_effective_size_match_their_definitions():
    train, target = shifted(12_000, 200)
    result = fdiv.importance_weights(train, target, FAST)
    w, sd = result["weight"].values, np.vstack([train, target]).std(axis=0)
    np.testing.assert_allclose(result["balance_before"], (train.mean(0) - target.mean(0)) / sd)
    after = (np.average(train, 0, w) - target.mean(0)) / sd
    np.testing.assert_allclose(result["balance_after"], after, atol=1e-10)
    assert result["effective_sample_size"] == pytest.approx(w.sum() ** 2 / (w**2).sum())
    assert np.abs(after).max() < 0.02


@pytest.mark.parametrize("method", ["ulsif", "rulsif"])
def test_without_calibration_they_are_the_methods_held_out_ratio(method):
    train, target = shifted()
    ratio = np.exp(fdiv.fit(target, train, method).held_out_log_ratio("denominator").values)
    np.testing.assert_allclose(
        weights(train, target, method, calibrate=False), ratio / ratio.mean(), atol=1e-9
    )


def test_a_plugins_model_is_the_one_that_is_used():
    class Line(RatioFit):
        def score(self, rows):
            return np.exp(rows[:, 1])

    @attrs.frozen(kw_only=True)
    class Fixed(fdiv.RatioModel):
        def fit(self, divergence, samples, params, seed):
            return Line()

    train, target = shifted()
    w = weights(train, target, fdiv.Estimator(model=Fixed(), scale=False), calibrate=False)
    np.testing.assert_allclose(w, softmax(train[:, 1]) * len(w))


def test_alpha_is_given_to_a_relative_method():
    train, target = shifted()
    own = {"preset": "rulsif", "divergence": {"name": "relative-pearson", "alpha": 0.1}}
    result = fdiv.importance_weights(train, target, "rulsif", alpha=0.1)
    np.testing.assert_array_equal(result["weight"], weights(train, target, own))
    assert result["alpha"] == 0.1
    assert fdiv.importance_weights(train, target, "rulsif")["alpha"] == 0.5


def test_calibration_does_not_undo_flattening_or_the_relative_form():
    train, target = shifted(shift=1.0)
    plain = weights(train, target)
    np.testing.assert_allclose(weights(train, target, tau=0.5), plain**0.5 / np.mean(plain**0.5))
    np.testing.assert_array_equal(weights(train, target, tau=0), 1)
    relative = weights(train, target, alpha=0.5)
    # 1/w is then linear in 1/r, with an intercept that bounds w.
    usual = plain > 0.01
    line = np.polyfit(1 / plain[usual], 1 / relative[usual], 1)
    np.testing.assert_allclose(np.polyval(line, 1 / plain[usual]), 1 / relative[usual])
    assert relative.max() < 1 / line[1] < plain.max() / 2


def test_equal_samples_are_not_calibrated():
    train, target = shifted(2000, 2000, d=5, shift=0)
    result = fdiv.importance_weights(train, target, "ulsif")
    assert not result["calibrated"]
    np.testing.assert_array_equal(
        result["weight"], weights(train, target, "ulsif", calibrate=False)
    )


@pytest.mark.parametrize("shift", [0.0, 0.3])
def test_small_samples_keep_no_gap_over_the_limit(shift):
    train, target = shifted(200, 80, d=15, shift=shift)
    result = fdiv.importance_weights(train, target, FAST)
    assert abs(result["balance_before"]).max() > 0.2
    assert abs(result["balance_after"]).max() <= 0.1


@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
def test_every_level_of_a_many_level_column_is_balanced():
    rng = np.random.default_rng(0)
    shares = np.r_[np.full(60, 3.0), np.ones(60)]
    wanted = shares * np.where(np.arange(120) % 10 == 0, 5, 1)
    train, target = (
        pd.Series([f"shop {k}" for k in rng.choice(120, 3000, p=p / p.sum())], name="shop")
        for p in (shares, wanted)
    )
    result = fdiv.importance_weights(train.to_frame(), target.to_frame(), FAST)
    levels, w = pd.get_dummies(pd.concat([train, target])).to_numpy(float), result["weight"].values
    gaps = (w @ levels[:3000] / 3000 - levels[3000:].mean(0)) / levels.std(0)
    assert np.abs(gaps).max() <= 0.1
    assert abs(result["balance_after"].item()) >= np.abs(gaps).max() - 1e-9


def test_many_columns_are_not_matched_to_their_noise():
    train, target = shifted(150, 150, d=200, shift=np.eye(200)[0])
    result = fdiv.importance_weights(train, target, "ulsif")
    assert abs(result["balance_after"][0]) < 0.45 * abs(result["balance_before"][0])
    assert result["effective_sample_size"] > 0.8 * 150 / np.e  # the true weights give 150/e


@pytest.mark.parametrize("method", ["ulsif", "rulsif", "auto"])
def test_samples_far_apart_warn_and_keep_usable_weights(method):
    with pytest.warns(fdiv.OverlapWarning):
        result = fdiv.importance_weights(*shifted(80, 80, shift=100), method)
    assert (result["weight"] > 0).all()
    assert result["weight"].mean() == pytest.approx(1)
    assert "overlap" in json.loads(result.attrs["warnings"])[0]


@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
def test_a_mean_out_of_reach_spares_the_other_columns():
    train, target = shifted(600, 600)
    train, target = np.c_[train, np.zeros(600)], np.c_[target, np.arange(600) % 4 == 0]
    result = fdiv.importance_weights(train, target, FAST)
    assert np.abs(result["balance_after"][:2]).max() < 0.03
    assert result["effective_sample_size"] > 200
    assert "left a gap" in result.attrs["notes"]


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # the oracle, in old scipy
def test_calibration_matches_the_primal_problem():
    rng = np.random.default_rng(0)
    rows, prior, goal = rng.standard_normal((25, 2)), softmax(rng.random(25)), np.array([0.0, 0.6])
    scaled = Terms(rows, Scaler(np.zeros(2), np.ones(2), np.arange(2)))
    tilt = calibrate(scaled, np.log(prior), goal, np.full(2, 0.05), 1.0)
    primal = minimize(
        lambda w: w @ np.log(w / prior),
        prior,
        bounds=[(1e-9, 1)] * 25,
        constraints=[
            {"type": "eq", "fun": lambda w: w.sum() - 1},
            {"type": "ineq", "fun": lambda w: 0.05 + np.r_[w @ rows - goal, goal - w @ rows]},
        ],
        tol=1e-12,
    )
    np.testing.assert_allclose(softmax(np.log(prior) + rows @ tilt), primal.x, atol=3e-4)


@pytest.mark.parametrize("spread", [0.1, 3, 50])
def test_truncation_matches_capping_again_and_again(spread):
    log_weights = spread * np.random.default_rng(0).standard_normal(50)
    expected = np.exp(log_weights)
    for _ in range(50_000 if spread > 3 else 200):
        expected = np.minimum(expected, np.sqrt(50) * expected.mean())
    np.testing.assert_allclose(np.exp(log_weights.clip(max=log_cap(log_weights))), expected)


def test_the_tolerance_spends_its_allowance_of_noise():
    gaps = 0.05 * np.random.default_rng(0).standard_normal(400_000)
    tilts = np.maximum(np.abs(gaps) - noise_tolerance(100, 0.05, 0.02), 0)
    assert 100 * np.mean(tilts**2) == pytest.approx(0.02, rel=0.03)


def test_frames_keep_their_index_and_balance_is_by_original_column():
    rng = np.random.default_rng(0)
    train, target = (
        pd.DataFrame({"size": x[:, 0], "colour": rng.choice(["red", "tan", "blue"], 300, p=p)})
        for x, p in zip(shifted(), ([0.6, 0.2, 0.2], [0.2, 0.4, 0.4]), strict=True)
    )
    train.loc[3, "size"] = np.nan
    train.index += 1000
    result = fdiv.importance_weights(train, target[["colour", "size"]], FAST)
    assert list(result["row"]) == list(train.index)
    assert list(result["feature"]) == ["size", "colour"]
    assert result["balance_before"].sel(feature="colour") > 0.6
    assert abs(result["balance_after"].sel(feature="colour")) < 0.1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"alpha": 1}, "alpha must"),
        ({"alpha": -0.1}, "alpha must"),
        ({"tau": 1.5}, "tau must"),
        ({"tau": float("nan")}, "tau must"),
        ({"calibrate": "yes"}, "calibrate must"),
        ({"seed": -1}, "seed must"),
    ],
)
def test_bad_settings_are_refused(options, words):
    with pytest.raises(fdiv.ConfigError, match=words):
        weights(*shifted(), **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(5, 40), st.integers(1, 50), st.sampled_from([0, 1, 1e6]))
def test_any_samples_get_positive_weights_of_mean_one(seed, n, d, shift):
    rng = np.random.default_rng(seed)
    train, target = rng.standard_cauchy((n, d)).round(), rng.standard_cauchy((9, d)) + shift
    w = weights(train, target, "ulsif")
    assert (w > 0).all()
    assert w.mean() == pytest.approx(1)
