import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from fdiv.contracts import Samples
from fdiv.search import Moments, geodesic, orthonormalize, random_basis, subspace_angle, tangent


@settings(derandomize=True, deadline=None, max_examples=25)
@given(m=st.integers(1, 4), extra=st.integers(1, 5), step=st.floats(0, 2), seed=st.integers(0, 99))
def test_the_geodesic_is_both_matrix_exponentials_of_the_paper(m, extra, step, seed):
    rng = np.random.default_rng(seed)
    frame = random_basis(m + extra, m + extra, rng)
    u, v = frame[:m], frame[m:]
    gradient = tangent(u, rng.standard_normal(u.shape))
    natural = u @ scipy.linalg.expm(step * (u.T @ gradient - gradient.T @ u))
    angles = gradient @ v.T
    skew = np.block([[np.zeros((m, m)), angles], [-angles.T, np.zeros((extra, extra))]])
    rotation = scipy.linalg.expm(step * skew)[:m] @ frame
    np.testing.assert_allclose(geodesic(u, gradient, step), natural, atol=1e-10)
    np.testing.assert_allclose(geodesic(u, gradient, step), rotation, atol=1e-10)


def test_orthonormalize_keeps_order_and_sign_and_fills_in_a_dependent_row():
    basis = orthonormalize(np.array([[-3.0, 0, 0], [6.0, 0, 0]]))
    np.testing.assert_allclose(basis[0], [-1, 0, 0])
    np.testing.assert_allclose(basis @ basis.T, np.eye(2), atol=1e-12)


@pytest.mark.parametrize("sizes", [(40, 70), (70, 40), (4, 5)])
def test_moment_directions_match_their_formula(sizes):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((sizes[0], 12)) * 2 + 1, rng.standard_normal((sizes[1], 12))
    pooled = np.cov(np.vstack([a, b]).T, bias=True)
    ridge = 0.3 * np.trace(pooled) / min(sum(sizes), 12)
    white = np.linalg.inv(scipy.linalg.sqrtm(pooled + ridge * np.eye(12))).real
    shift = white @ (a.mean(axis=0) - b.mean(axis=0))
    stretch = white @ (np.cov(a.T, bias=True) - np.cov(b.T, bias=True)) @ white
    expected = np.linalg.eigh(np.outer(shift, shift) + stretch @ stretch / 2)[1][:, -2:].T @ white
    assert subspace_angle(Moments(Samples(a, b)).directions(2, 0.3), expected) < 1e-6
