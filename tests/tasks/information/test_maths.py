"""The maths of information, each piece against its definition."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from fdiv.contracts import Paired, Sampling
from fdiv.numerics.dependence import lspc
from fdiv.numerics.dependence.bases import cosine_basis, target_features
from fdiv.numerics.dependence.experts import Experts
from fdiv.numerics.dependence.lsmi import InformationObjective, regress
from fdiv.numerics.dependence.lspc import fit_classifier
from fdiv.search import random_basis
from fdiv_builtin.paired.lscde.start import coefficients
from fdiv_builtin.paired.lsmi.shannon import curvature


def kernel(rows, centers, sigma):
    return np.exp(-cdist(rows, centers, "sqeuclidean") / (2 * sigma**2))


def differences(function, at, step=1e-6):
    shifts = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([function(at + s) - function(at - s) for s in shifts], at.shape) / (2 * step)


def dependent(n, d):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, d))
    y = np.sin(2 * x[:, :1]) + 0.3 * rng.normal(size=(n, 1))
    return x, target_features(y, [False], 3, 0, 0)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.sampled_from([-1e9, 0, 1, 2.5]) | st.floats(-1e3, 1e3), min_size=5, max_size=60))
def test_waves_are_orthonormal_whatever_the_ties_and_tails(values):
    column = np.array(values)[:, None]
    waves = cosine_basis(column, 6, powers=True)(column)
    assert waves.shape[1] < len(set(values))
    assert waves.mean(axis=0) == pytest.approx(0, abs=1e-5)
    np.testing.assert_allclose(waves.T @ waves / len(waves), np.eye(waves.shape[1]), atol=1e-4)


def test_lsmi_solves_the_least_squares_problem_over_all_pairs():
    x, psi = dependent(40, 2)
    fit = regress(x, psi, 0, 6)
    phi = kernel(x, fit.centers, fit.sigma)
    pairs = np.einsum("il,jk->ijlk", phi - phi.mean(axis=0), psi).reshape(40, 40, -1)
    hessian = np.einsum("ija,ijb->ab", pairs, pairs) / 40**2
    moments = np.einsum("iia->a", pairs) / 40
    theta = np.linalg.solve(hessian + np.diag(np.tile(fit.ridges, 6)), moments)
    np.testing.assert_allclose(fit.coefficients.ravel(), theta, rtol=1e-6)
    bound = moments @ theta - theta @ hessian @ theta / 2
    assert fit.gains_on(x, psi).mean() == pytest.approx(bound)


def test_lsmi_leave_one_out_matches_refitting():
    x, psi = dependent(30, 2)
    fit = regress(x, psi, 0, 5)
    design = np.column_stack([np.ones(30), kernel(x, fit.centers, fit.sigma)])
    gains = np.zeros(30)
    for i in range(30):
        rest = np.delete(design, i, axis=0)
        for target, ridge in zip(psi.T, fit.ridges, strict=True):
            others = np.delete(target, i)
            penalty = 30 * ridge * np.diag([0, 1, 1, 1, 1, 1])
            fitted = design[i] @ np.linalg.solve(rest.T @ rest + penalty, rest.T @ others)
            gains[i] += ((target[i] - others.mean()) ** 2 - (target[i] - fitted) ** 2) / 2
    np.testing.assert_allclose(fit.gains, gains, atol=1e-7)


@pytest.mark.parametrize("m", [1, 2])
def test_subspace_gradient_matches_finite_differences(m):
    x, psi = dependent(120, 4)
    rng = np.random.default_rng(1)
    objective = InformationObjective(x, psi, 0, np.eye(4)[:m])
    basis = random_basis(m, 4, rng)
    expected = differences(objective.value, basis, 1e-5)
    np.testing.assert_allclose(objective.gradient(basis), expected, atol=1e-6)


def test_curvature_is_the_derivative_of_the_likelihood_gradient():
    rng = np.random.default_rng(2)
    phi, psi, a = rng.normal(size=(25, 3)), rng.normal(size=(5, 2)), rng.normal(size=(3, 2))

    def slope(a):
        return (phi.T @ softmax(phi @ a @ psi.T, axis=1) @ psi).ravel()

    expected = [differences(lambda a, k=k: slope(a)[k], a).ravel() for k in range(6)]
    found = curvature(phi, psi, softmax(phi @ a @ psi.T, axis=1))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_lscde_matches_the_fit_with_y_integrated_numerically():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(2, 50, 1))
    near, grid = kernel(x, x[:6], 0.8), np.linspace(-9, 9, 1801)[:, None]
    basis = np.einsum("il,gl->igl", near, kernel(grid, y[:6], 0.5))
    hessian = np.einsum("igl,igm->lm", basis, basis) * 0.01 / 50
    moments = (near * kernel(y, y[:6], 0.5)).mean(axis=0)
    theta = np.linalg.solve(hessian + 0.1 * hessian.diagonal().mean() * np.eye(6), moments)
    found = coefficients(near.T @ near / 50, moments, y[:6], 0.5, (0.1,))
    np.testing.assert_allclose(found[:, 0], np.maximum(theta, 0), atol=1e-9)


def test_mixture_matches_its_definition_and_its_gradient():
    rng = np.random.default_rng(4)
    shapes = [(3, 4), (3,), (4,), (2, 4), (2, 3, 4), (2, 4)]
    experts = Experts(*(0.4 * rng.normal(size=shape) for shape in shapes))
    x, y = rng.normal(size=(15, 3)), rng.normal(size=(15, 2))
    offsets = x[:, :, None] - experts.centers
    gates = experts.bias - np.square(offsets / np.exp(experts.log_width)[:, None]).sum(axis=1) / 2
    means = experts.means + np.einsum("kjl,ijl->ikl", experts.slopes, offsets)
    z = (y[:, :, None] - means) / np.exp(experts.log_spread)
    normal = np.sum(-(z**2) / 2 - experts.log_spread - np.log(2 * np.pi) / 2, axis=1)
    expected = logsumexp(normal, b=softmax(gates, axis=1), axis=1)
    np.testing.assert_allclose(experts.log_density(x, y), expected)
    for name in Experts._fields[1:]:
        numeric = differences(
            lambda v, name=name: experts._replace(**{name: v}).log_density(x, y).sum(),
            getattr(experts, name),
        )
        np.testing.assert_allclose(getattr(experts.gradient(x, y), name), numeric, atol=1e-5)


def test_lspc_streamed_in_blocks_is_a_ridge_regression_of_each_class(monkeypatch):
    rng = np.random.default_rng(5)
    monkeypatch.setattr(lspc, "blocks", partial(lspc.blocks, size=64))
    codes = rng.integers(0, 2, 150)
    x = rng.normal(size=(150, 1)) + codes[:, None]
    fit = fit_classifier(Paired(x, codes[:, None], (True,), None, Sampling(len(x))), None, 0)
    for label, (centers, theta) in enumerate(zip(fit.centers, fit.coefficients, strict=True)):
        assert np.isin(centers, fit.features(x[codes == label])).all()
        design = kernel(fit.features(x), centers, fit.sigma)
        gram = design.T @ design
        gram += fit.ridge * np.linalg.eigvalsh(gram)[-1] * np.eye(len(gram))
        expected = np.linalg.solve(gram, design.T @ (codes == label))
        np.testing.assert_allclose(design @ theta, design @ expected, atol=1e-6)
