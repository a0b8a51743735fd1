import numpy as np
import pytest

import fdiv
from fdiv import problems


@pytest.mark.parametrize("name", problems.NAMES)
def test_the_true_ratio_carries_the_denominator_onto_the_numerator(name):
    problem = problems.make(name, 3, (7, 9))
    assert (problem.numerator.shape, problem.denominator.shape) == ((7, 3), (9, 3))
    numerator, denominator = problem.fresh(100_000)
    weights = problem.ratio(denominator)
    assert weights.mean() == pytest.approx(1, abs=0.01)
    weighted = np.cov(denominator.T, aweights=weights)
    np.testing.assert_allclose(weighted, np.cov(numerator.T), atol=0.04)
    assert np.mean((weights - 1) ** 2) / 2 == pytest.approx(problem.divergence(), rel=0.02)


def test_an_unknown_or_too_small_problem_is_refused():
    with pytest.raises(fdiv.ConfigError, match="valid: bumps"):
        problems.make("nope")
    with pytest.raises(fdiv.ConfigError, match="at least 2 feature"):
        problems.make("dependent", 1)
