import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv.parallel import threads
from fdiv_builtin.kernel.sliding import local_width


def sliding_score(vectors, window, divergence, model):
    return model.sliding_scores(divergence, vectors, window)


def parts(alpha=0.5, **model):
    return (
        fdiv.component("divergence", {"name": "relative-pearson", "alpha": alpha}),
        fdiv.component("model", {"name": "kernel", **model}),
    )


def estimate_a(numerator, denominator, step, alpha, sigma, ridge):
    """RuLSIF's estimate (A), written out from its definition."""
    nu, de = (
        np.exp(-((side[:, None] - numerator[::step]) ** 2).sum(axis=2) / (2 * sigma**2))
        for side in (numerator, denominator)
    )
    curvature = alpha * nu.T @ nu / len(nu) + (1 - alpha) * de.T @ de / len(de)
    theta = np.linalg.solve(curvature + ridge * np.eye(len(curvature)), nu.mean(axis=0))
    g, f = nu @ theta, de @ theta
    return g.mean() - alpha * (g**2).mean() / 2 - (1 - alpha) * (f**2).mean() / 2 - 0.5


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    window=st.integers(5, 40),
    extra=st.integers(0, 70),
    centers=st.sampled_from([3, 7, 100]),
    alpha=st.sampled_from([0.0, 0.1, 0.5]),
)
def test_shared_work_equals_a_separate_fit_at_each_boundary(window, extra, centers, alpha):
    x = np.random.default_rng(extra).standard_normal((2 * window + extra, 3))
    method = parts(alpha, sigma=1.5, regularization=0.05, n_centers=centers)
    boundaries, scores = sliding_score(x, window, *method)
    step = -(-window // centers)
    assert boundaries.tolist() == list(range(window, window + extra + 1, step))
    pairs = [(x[t - window : t], x[t : t + window]) for t in boundaries]
    rest = (step, alpha, 1.5, 0.05)
    expected = [estimate_a(a, b, *rest) + estimate_a(b, a, *rest) for a, b in pairs]
    np.testing.assert_allclose(scores, expected, rtol=1e-8, atol=1e-9)


def test_threads_do_not_change_the_score():
    x = np.random.default_rng(0).standard_normal((300, 2))
    with threads(2):
        threaded = sliding_score(x, 50, *parts())[1]
    np.testing.assert_array_equal(threaded, sliding_score(x, 50, *parts())[1])


def test_a_staircase_does_not_inflate_the_width():
    noise = np.random.default_rng(0).standard_normal((5000, 1))
    stairs = noise + 100 * (np.arange(5000) // 1100)[:, None]
    assert local_width(stairs, 20) == pytest.approx(local_width(noise, 20), rel=0.1)


def test_methods_that_cannot_share_work_are_declined():
    x = np.arange(30.0)[:, None]
    assert sliding_score(x, 5, *parts(sigma=[1, 2])) is None
    assert sliding_score(x, 5, fdiv.component("divergence", "kl"), parts()[1]) is None
