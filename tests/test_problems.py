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


@pytest.mark.slow
@pytest.mark.parametrize("name", ["many-sided", "diffuse"])
@pytest.mark.parametrize("n_features", [2, 10])
def test_a_shift_in_many_directions_has_the_divergences_of_its_rows(name, n_features):
    problem = fdiv.problems.make(name, n_features)
    first, second = problem.fresh(400_000)
    assert len(problem.basis) == min(n_features, 3 if name == "many-sided" else 8)
    assert problem.ratio(second).mean() == pytest.approx(1, abs=0.01)
    assert problem.divergence("kl") == pytest.approx(problem.log_ratio(first).mean(), rel=0.02)
    assert problem.divergence() == pytest.approx(problem.ratio(second).var() / 2, rel=0.03)
