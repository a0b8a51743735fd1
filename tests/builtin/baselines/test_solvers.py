"""Each rival against an independent solver or formula."""

from functools import partial

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

import fdiv
from fdiv.contracts import Samples
from fdiv.numerics import newton
from fdiv_builtin.baselines.nonnegative import nonnegative_step
from fdiv_builtin.baselines.stream import MemoryStream

KL = fdiv.component("divergence", "kl")
RNG = np.random.default_rng(0)
SAMPLES = Samples(0.7 * RNG.standard_normal((20, 2)) + 0.3, RNG.standard_normal((32, 2)))
QUERY = RNG.standard_normal((15, 2))


def kernel(rows, centers, sigma):
    return np.exp(-cdist(rows, centers, "sqeuclidean") / (2 * sigma**2))


def fitted_ratio(model, params, samples=SAMPLES):
    fit = fdiv.component("model", model).fit(KL, samples, params, 0)
    return lambda rows: np.exp(fit.score(rows))


@pytest.mark.parametrize("intercept", [True, False])
def test_kliep_matches_em(intercept):
    def features(rows):
        values = kernel(rows, SAMPLES.numerator, 0.6)
        return np.column_stack([values, np.ones(len(rows))]) if intercept else values

    mass = features(SAMPLES.denominator).mean(axis=0)
    assert mass.min() > 1 / 32  # so the guard is idle
    densities, shares = features(SAMPLES.numerator) / mass, np.full(len(mass), 1 / len(mass))
    for _ in range(20_000):
        shares *= densities.T @ (1 / (densities @ shares)) / 20
    ratio = fitted_ratio({"name": "kliep", "intercept": intercept}, {"sigma": 0.6})
    np.testing.assert_allclose(ratio(QUERY), features(QUERY) @ (shares / mass), atol=1e-4)
    assert ratio(SAMPLES.denominator).mean() == pytest.approx(1, abs=1e-10)


def test_lsif_matches_a_general_solver():
    above, below = (kernel(side, SAMPLES.numerator, 0.8) for side in SAMPLES)
    hessian, linear = below.T @ below / 32, above.mean(axis=0) - 0.02
    assert np.diag(hessian).min() > 1 / 32
    theta = scipy.optimize.minimize(
        lambda theta: (theta @ hessian @ theta / 2 - linear @ theta, hessian @ theta - linear),
        np.ones(20),
        jac=True,
        bounds=[(0, None)] * 20,
        method="SLSQP",
        options={"ftol": 1e-15, "maxiter": 1000},
    ).x
    ratio = fitted_ratio("lsif", {"sigma": 0.8, "regularization": 0.02})
    wanted = kernel(QUERY, SAMPLES.numerator, 0.8) @ theta
    np.testing.assert_allclose(ratio(QUERY), wanted, atol=1e-4)


def test_kmm_matches_the_quadratic_program_with_the_full_kernel():
    below = SAMPLES.denominator
    hessian = kernel(below, below, 0.8) / 32 + 0.005 * np.eye(32)
    linear = kernel(below, SAMPLES.numerator, 0.8).mean(axis=1)
    weights = scipy.optimize.minimize(
        lambda w: (w @ hessian @ w / 2 - linear @ w, hessian @ w - linear),
        np.ones(32),
        jac=True,
        bounds=[(0, 2)] * 32,
        constraints=scipy.optimize.LinearConstraint(np.ones((1, 32)), 32, 32),
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 1000},
    ).x
    assert weights.min() == pytest.approx(0, abs=1e-9)  # both sides of the box bind
    assert weights.max() == pytest.approx(2)
    ratio = fitted_ratio({"name": "kmm", "max_weight": 2}, {"sigma": 0.8, "regularization": 0.005})
    np.testing.assert_allclose(ratio(below), weights, atol=1e-4)


def test_logistic_matches_scikit_learn_on_the_exact_kernel():
    rows = np.concatenate(SAMPLES)
    root = np.linalg.cholesky(kernel(rows, rows, 0.5))
    # Each sample's losses have weights that sum to ½.
    peer = LogisticRegression(C=1 / 0.01, tol=1e-10, max_iter=1000).fit(
        root, np.repeat([1, 0], [20, 32]), np.repeat([1 / 40, 1 / 64], [20, 32])
    )
    ratio = fitted_ratio("logistic", {"sigma": 0.5, "regularization": 0.01})
    wanted = peer.decision_function(np.linalg.solve(root, kernel(rows, QUERY, 0.5)).T)
    np.testing.assert_allclose(np.log(ratio(QUERY)), wanted, atol=1e-4)


def density(rows, sample, sigma):
    return np.mean([multivariate_normal(row, sigma**2).pdf(rows) for row in sample], axis=0)


KDE_PARAMS = {"numerator_sigma": 0.4, "denominator_sigma": 0.6}


def test_kde_is_the_ratio_of_two_estimates_with_a_floor():
    below, query = SAMPLES.denominator, np.vstack([QUERY, [[3.5, 3.5]]])
    own = [density(below[k], np.delete(below, k, axis=0), 0.6) * 31 / 32 for k in range(32)]
    floor = min(np.exp(np.quantile(np.log(own), 0.01)), 1 / (2 * np.pi * 0.36 * 32))
    assert density(query, below, 0.6).min() < floor
    wanted = density(query, SAMPLES.numerator, 0.4) / np.maximum(density(query, below, 0.6), floor)
    np.testing.assert_allclose(fitted_ratio("kde", KDE_PARAMS)(query), wanted.clip(1e-3), 1e-9)


def test_binned_kde_is_close_to_the_exact_one():
    rng = np.random.default_rng(1)
    samples = Samples(0.8 * rng.standard_normal((3000, 2)), rng.standard_normal((100, 2)))
    exact, binned = (
        fitted_ratio({"name": "kde", "n_centers": n}, KDE_PARAMS, samples)(QUERY / 2)
        for n in (3000, 300)
    )
    np.testing.assert_allclose(binned, exact, rtol=0.02)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 12))
def test_nonnegative_step_meets_the_optimality_conditions(seed, size):
    rng = np.random.default_rng(seed)
    root = rng.standard_normal((size + 3, size))
    hessian, gradient, theta = root.T @ root, rng.standard_normal(size), rng.random(size)
    step = nonnegative_step(hessian, gradient, theta)
    slope = hessian @ step + gradient
    assert (theta + step).min() >= 0
    assert slope.min() > -1e-6
    assert np.abs(slope * (theta + step)).max() < 1e-6


@pytest.mark.parametrize("name", ["kliep", "lsif"])
def test_a_centre_without_denominator_mass_stays_bounded(name):
    samples = Samples(np.vstack([SAMPLES.numerator, [[30.0, 30.0]]]), SAMPLES.denominator)
    ratio = fitted_ratio(name, {"sigma": 0.5, "regularization": 1e-3}, samples)
    assert ratio(samples.numerator[-1:]) == pytest.approx(32 / 21, rel=0.05)


@pytest.mark.parametrize("name", ["kliep", "lsif", "kmm", "logistic", "kde"])
def test_a_refit_in_blocks_equals_a_fit_with_the_same_centres(name):
    model = fdiv.component("model", name)
    params = {"sigma": 0.6, "regularization": 0.01, **KDE_PARAMS}
    # Repeating rows changes the weights of the sums, and offers no new centre.
    longer = Samples(np.vstack([SAMPLES.numerator, SAMPLES.numerator[:9]]), SAMPLES.denominator)
    refit = model.refit(KL, MemoryStream(longer, 7), model.fit(KL, SAMPLES, params, 0))
    wanted = fitted_ratio(name, params, longer)(QUERY)
    np.testing.assert_allclose(np.exp(refit.score(QUERY)), wanted, atol=1e-4)


def test_kliep_warns_at_its_step_limit():
    with pytest.warns(fdiv.ConvergenceWarning, match="raise max_steps"):
        ratio = fitted_ratio({"name": "kliep", "max_steps": 2}, {"sigma": 0.6})
    assert ratio(SAMPLES.denominator).mean() == pytest.approx(1)


def test_lsif_warns_and_still_answers_when_its_solver_gives_up(monkeypatch):
    params = {"sigma": 0.8, "regularization": 0.02}
    wanted = fitted_ratio("lsif", params)(QUERY)

    def give_up(*_, **__):
        raise RuntimeError("Maximum number of iterations reached.")

    monkeypatch.setattr(scipy.optimize, "nnls", give_up)
    with pytest.warns(fdiv.ConvergenceWarning, match="did not converge"):
        np.testing.assert_allclose(fitted_ratio("lsif", params)(QUERY), wanted, atol=0.05)


@pytest.mark.parametrize("name", ["kmm", "logistic"])
def test_newton_warns_at_its_limit(name, monkeypatch):
    monkeypatch.setattr(newton, "minimize", partial(newton.minimize, max_evaluations=1))
    with pytest.warns(fdiv.ConvergenceWarning):
        fitted_ratio(name, {"sigma": 0.8, "regularization": 1e-3})
