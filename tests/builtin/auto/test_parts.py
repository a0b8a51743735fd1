import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import fdiv
from fdiv.contracts import Axis, Grid, Samples, Scores, Tuning
from fdiv.numerics import screening
from fdiv.numerics.logistic import Labels, fit_logistic
from fdiv_builtin.auto.stacking import fit_blend
from fdiv_builtin.pursuit import refine

KL = fdiv.component("divergence", "kl")


def negative_log_likelihood(log_ratio, sizes):
    odds = log_ratio + np.log(sizes[0] / sizes[1])
    return np.logaddexp(0, -odds[: sizes[0]]).sum() + np.logaddexp(0, odds[sizes[0] :]).sum()


def shifted(sizes, n_features, seed=0):
    rows = np.random.default_rng(seed).standard_normal((sum(sizes), n_features))
    rows[: sizes[0], 0] += 1
    return rows


def test_the_evidence_fit_is_the_optimum_at_its_ridges_and_switches_noise_off():
    sizes = 300, 500
    terms = np.column_stack([np.ones(800), shifted(sizes, 21)])
    posterior = fit_logistic(terms, np.array([0, 1] + [2] * 20), Labels(sizes))
    assert posterior.ridges[1] < 3
    assert posterior.ridges[2] > 300

    def objective(theta):
        return negative_log_likelihood(terms @ theta, sizes) + posterior.ridges @ theta**2 / 2

    optimum = minimize(objective, np.zeros(22)).x
    np.testing.assert_allclose(posterior.coefficients, optimum, atol=2e-3)


def test_calibration_is_the_bounded_maximum_likelihood():
    sizes = 200, 300
    scores = shifted(sizes, 2).T * [[2.5], [1]]
    blend, gain = fit_blend(scores, Labels(sizes))

    def objective(x):
        return negative_log_likelihood(x[0] + x[1:] @ scores, sizes) + x[1:] @ x[1:] / 4

    best = minimize(objective, np.zeros(3), bounds=[(None, None), (0, 1.3), (0, 1.3)])
    np.testing.assert_allclose([blend.offset, *blend.weights], best.x, atol=1e-3)
    assert gain == pytest.approx(objective(np.zeros(3)) - best.fun, abs=1e-3)


def test_the_blend_multiplies_candidates_that_see_different_things():
    rows = shifted((2000, 2000), 3)
    rows[:2000, 1] += 1
    candidates = np.vstack([np.zeros(4000), rows[:, 0] - 0.5, 2 * rows[:, 1], rows[:, 2]])
    tuning = Tuning(
        divergence=KL,
        grid=Grid({"candidate": Axis(range(4))}),
        sizes=(2000, 2000),
        holdout=lambda _, test: Scores(candidates[:, test[0]], candidates[:, 2000 + test[1]]),
    )
    blend = fdiv.component("selector", "blend").select(tuning, np.random.default_rng(0)).blend
    np.testing.assert_allclose(blend.weights, [0, 1, 0.5, 0], atol=0.08)


def test_the_smooth_test_ignores_the_order_of_ties_and_sees_a_change_of_scale():
    rng = np.random.default_rng(0)
    sizes = 300, 200
    scaled = rng.standard_normal(500) * np.repeat([0.6, 1], sizes)
    rows = np.vstack([np.zeros(500), rng.integers(0, 2, 500), rng.standard_cauchy(500), scaled])
    strength = screening.smooth_test(rows, Labels(sizes))
    assert strength[0] == pytest.approx(0, abs=1e-6)
    assert strength[:3].max() < 10 < 30 < strength[3]


def test_a_sparse_step_keeps_just_the_columns_that_matter():
    rng = np.random.default_rng(0)
    terms, truth = rng.standard_normal((400, 30)), np.zeros(30)
    terms[:, 5] = 0.6 * (terms[:, 3] + terms[:, 8]) + 0.3 * terms[:, 5]  # the best single column
    truth[[3, 8]] = 0.7
    moved = refine.sparse(12.0, terms, terms @ truth + rng.standard_normal(400), truth)
    assert list(np.flatnonzero(moved)) == [3, 8]
    np.testing.assert_allclose(moved, truth, atol=0.12)


@pytest.mark.parametrize(
    "log_odds",
    [lambda u: 0.8 * u, lambda u: 1 - u**2, np.cos, lambda u: np.where(u > 0.4, 1.0, -1.0)],
    ids=["line", "parabola", "wave", "jump"],
)
def test_the_adaptive_model_recovers_a_known_log_ratio(log_odds):
    rng = np.random.default_rng(0)
    u = rng.standard_normal((6000, 1))
    chosen = rng.random(6000) < expit(log_odds(u[:, 0]))
    fit = fdiv.component("model", "adaptive").fit(KL, Samples(u[chosen], u[~chosen]), {}, 0)
    at = np.array([-1.5, -0.8, 0, 0.33, 0.47, 1, 1.5])
    truth = log_odds(at) + np.log((~chosen).sum() / chosen.sum())
    np.testing.assert_allclose(fit.score(at[:, None]), truth, atol=0.2)
