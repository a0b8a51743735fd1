import numpy as np
import pytest

import fdiv
from fdiv.numerics import newton

COUNTS = np.array([0.01, 1.0, 500.0])


def poisson(theta):
    """Σ exp θ - counts θ, whose minimum is at the counts' logs."""
    means = np.exp(np.minimum(theta, 500))
    return newton.pack(means.sum() - COUNTS @ theta, means - COUNTS, np.diag(means))


def test_a_step_that_overshoots_is_shortened():
    theta, hessian = newton.minimize(poisson, 0.0, np.full(3, -5.0))
    np.testing.assert_allclose(theta, np.log(COUNTS), atol=1e-8)
    np.testing.assert_allclose(hessian, np.diag(COUNTS), rtol=1e-3)


def test_a_constrained_step_gives_the_constrained_minimum():
    def nonnegative(hessian, gradient, theta):
        return np.maximum(-gradient / np.diag(hessian), -theta)

    theta, _ = newton.minimize(poisson, 0.0, np.ones(3), find_step=nonnegative)
    np.testing.assert_allclose(theta, [0, 0, np.log(500)], atol=1e-5)


def test_updated_ridges_replace_the_first():
    ridges = np.array([1.0, 2.0, 30.0])
    theta, _ = newton.minimize(poisson, 1e6, np.zeros(3), update_ridge=lambda *_: ridges)
    np.testing.assert_allclose(np.exp(theta) + ridges * theta, COUNTS, atol=1e-8)


def test_running_out_of_steps_warns_only_with_advice():
    with pytest.warns(fdiv.ConvergenceWarning, match="in 2 steps; wait"):
        warned, _ = newton.minimize(poisson, 0.0, np.full(3, 9.0), max_evaluations=2, advice="wait")
    silent, _ = newton.minimize(poisson, 0.0, np.full(3, 9.0), max_evaluations=2, advice=None)
    np.testing.assert_array_equal(silent, warned)
