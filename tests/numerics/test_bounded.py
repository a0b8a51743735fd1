import numpy as np
from scipy.optimize import lsq_linear

from fdiv.numerics.bounded import bounded_minimum


def test_it_agrees_with_scipy_and_reaches_bounds_exactly():
    rng = np.random.default_rng(0)
    for n in [*range(1, 20)] * 3:
        design, target = (
            rng.normal(size=(40, n)) + 5 * rng.normal(size=(40, 1)),
            rng.normal(size=40),
        )
        low, high = np.zeros(n), np.full(n, 0.1)
        low[1::7], high[1::7] = -np.inf, np.inf
        start = rng.choice([0, 0.05, 0.1], n)
        gradient = design.T @ (design @ start - target)
        found = bounded_minimum(design.T @ design, gradient, start, low, high)
        expected = lsq_linear(design, target, (low, high), method="bvls", tol=1e-14)
        np.testing.assert_allclose(found, expected.x, atol=1e-8)
        np.testing.assert_array_equal(found == low, expected.active_mask < 0)
