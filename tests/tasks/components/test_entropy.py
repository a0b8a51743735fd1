import numpy as np
import pytest
from scipy import stats

from fdiv.tasks.components.entropy import BinnedEntropy, SplineEntropy

DISTRIBUTIONS = [stats.norm(), stats.uniform(), stats.expon(), stats.laplace(), stats.t(3)]


def test_the_entropies_are_the_known_ones():
    sources = np.array([distribution.rvs(20_000, random_state=0) for distribution in DISTRIBUTIONS])
    known = [distribution.entropy() - stats.norm.entropy() for distribution in DISTRIBUTIONS]
    np.testing.assert_allclose(SplineEntropy(sources)(sources), known, atol=0.025)
    np.testing.assert_allclose(BinnedEntropy(20_000, 8)(sources), known, atol=0.15)


@pytest.mark.parametrize("make", [SplineEntropy, lambda sources: BinnedEntropy(200, 8)])
def test_the_gradient_matches_finite_differences(make):
    sources = np.array([distribution.rvs(200, random_state=1) for distribution in DISTRIBUTIONS])
    entropy, move = make(sources), 1e-7 * np.random.default_rng(0).normal(size=sources.shape)
    slopes = (entropy.with_gradient(sources)[1] * move).sum(axis=1)
    differences = (entropy(sources + move) - entropy(sources - move)) / 2
    np.testing.assert_allclose(slopes, differences, rtol=1e-3)
