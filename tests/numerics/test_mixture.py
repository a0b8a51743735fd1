import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

from fdiv.numerics.dequantize import dequantize
from fdiv.numerics.em import GaussianMixture, fit_mixture
from fdiv.numerics.mixture import WhitenedRows


def whitened(logits, log_scales, residuals):
    return WhitenedRows(logits, log_scales, residuals / np.exp(log_scales))


def parameters():
    rng = np.random.default_rng(0)
    return [rng.normal(0, 0.5, shape) for shape in [(5, 3), (5, 3, 2), (5, 3, 2)]]


def test_the_density_and_the_responsibilities_are_scipys():
    logits, log_scales, residuals = parameters()
    joint = softmax(logits, axis=1) * stats.norm(0, np.exp(log_scales)).pdf(residuals).prod(axis=2)
    rows = whitened(logits, log_scales, residuals)
    responsibilities, log_densities = rows.responsibilities()
    np.testing.assert_allclose(responsibilities, joint / joint.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(log_densities, np.log(joint.sum(axis=1)))
    np.testing.assert_array_equal(rows.log_density(), log_densities)


@pytest.mark.parametrize("which", range(3))
def test_the_gradient_matches_finite_differences(which):
    at = parameters()
    by = whitened(*at).gradient()
    gradient = [by.logits, by.log_scales, by.z / np.exp(at[1])][which]
    step = 1e-6 * np.random.default_rng(1).normal(size=gradient.shape)
    above, below = (
        whitened(*at[:which], at[which] + shift, *at[which + 1 :]).log_density()
        for shift in (step, -step)
    )
    expected = (gradient * step).reshape(5, -1).sum(axis=1)
    np.testing.assert_allclose((above - below) / 2, expected, atol=1e-13)


def test_em_has_weighted_moments_and_normal_densities():
    rng = np.random.default_rng(1)
    rows, responsibilities = rng.normal(size=(2500, 3)) ** 3, rng.dirichlet([1, 2], 2500)
    mixture, parts = GaussianMixture.m_step(rows, responsibilities), []
    for weights, cov in zip(responsibilities.T, mixture.covariances, strict=True):
        np.testing.assert_allclose(cov, np.cov(rows.T, aweights=weights, ddof=0), atol=1e-8)
        normal = stats.multivariate_normal(np.average(rows[:, 1:], 0, weights), cov[1:, 1:])
        parts.append(weights.mean() * normal.pdf(rows[:, 1:]))
    found, logs = mixture.marginal(slice(1, None)).e_step(rows[:, 1:])
    np.testing.assert_allclose(logs, np.log(sum(parts)))
    np.testing.assert_allclose(found.T, parts / sum(parts), atol=1e-12)


@pytest.mark.parametrize("centers", [[0.0], [-4.0, 4.0]])
def test_the_validation_rows_choose_the_number_of_components(centers):
    rng = np.random.default_rng(2)
    rows = rng.choice(centers, (3000, 1)) + rng.normal(size=(3000, 2))
    means = fit_mixture(rows[:2000], rows[2000:]).means
    np.testing.assert_allclose(np.sort(means[:, 0]), centers, atol=0.1)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.sampled_from([-1e6, 0, 1, 2.5]) | st.integers(-50, 50), min_size=2, max_size=40))
def test_dequantized_values_differ_and_keep_their_order(values):
    column = np.array(values, dtype=float)
    spread = dequantize(column[:, None], np.random.default_rng(0))[:, 0]
    assert len(set(spread)) == len(values)
    assert (np.diff(column[np.argsort(spread)]) >= 0).all()
