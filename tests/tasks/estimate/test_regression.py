import itertools
import math

import numpy as np
import pytest

from fdiv.contracts import PairSampling, Sampling
from fdiv.tasks.estimate.regression import Regression, _Spline, level_effects
from fdiv.tasks.estimate.splines import Factor, design, select, stepwise


def test_the_search_finds_a_step_times_a_line_and_nothing_in_noise():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((1500, 8)), rng.normal(0, 0.3, 1500)
    signal = (x[:, 1] > 0.5) * x[:, 4] + x[:, 6] ** 2 / 2
    terms = select(x, signal + noise, np.ones(1500))
    assert {own.feature for term in terms for own in term} == {1, 4, 6}
    values = design([(), *terms], x).T
    assert np.std(values @ np.linalg.lstsq(values, signal)[0] - signal) < 0.1
    assert select(x, noise, np.ones(1500)) == []


@pytest.mark.parametrize("seed", range(5))
def test_no_single_change_improves_the_stepwise_choice(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((60, 8)) + rng.standard_normal((60, 1))
    y = x[:, 3:6] @ rng.standard_normal(3) + rng.standard_normal(60)
    both = np.column_stack([x, y])
    kept = set(stepwise(both.T @ both, 2, np.full(8, 0.1)))

    def criterion(used):
        own = x[:, sorted(used)]
        return np.log(np.sum((y - own @ np.linalg.lstsq(own, y)[0]) ** 2)) + 0.1 * len(used)

    assert all(criterion(kept ^ {k}) > criterion(kept) for k in range(8))


def test_a_term_is_shared_as_shapley_would():
    x = np.random.default_rng(0).normal(1, 1, (5, 3))
    term = Factor(0), Factor(1, 1, True, 1.0), Factor(2, -1, False, 2.0)
    values = design([(own,) for own in term], x)
    expected = np.zeros((3, 5))
    for order in itertools.permutations(range(3)):
        now = np.tile(values.mean(axis=1, keepdims=True), 5)
        for k in order:
            before = now.prod(axis=0)
            now[k] = values[k]
            expected[k] += 2 * (now.prod(axis=0) - before) / math.factorial(3)
    found = _Spline([term], np.array([2.0])).contributions(x)
    np.testing.assert_allclose(found, expected.T, atol=1e-12)


def test_levels_are_shrunk_by_their_share_of_signal():
    rng, levels = np.random.default_rng(0), np.arange(2000).repeat(4)
    y = rng.normal(0, 1, 2000)[levels] + rng.normal(0, 2, 8000)
    effects = level_effects(levels[:, None], y, np.ones(8000), 2001)
    means = y.reshape(-1, 4).mean(axis=1) - y.mean()
    np.testing.assert_allclose(effects[:-1], 0.5 * means, rtol=0.1)
    assert effects[-1] == 0
    assert not level_effects(np.arange(8000)[:, None], y, np.ones(8000), 8000).any()


def test_no_row_is_predicted_from_its_own_unit():
    """Each unit has a level of its own, in both samples, and nothing else predicts its outcome."""
    rng, units = np.random.default_rng(0), np.arange(100).repeat(4)
    y, sampling = rng.standard_normal(100)[units], Sampling(400, units=units)
    rows, levels = rng.standard_normal((800, 2)), np.tile(units, 2)[:, None]
    model = Regression(rows, levels, y, PairSampling(sampling, sampling), 0)
    assert np.corrcoef(model.by_fold.mean(axis=0), np.tile(y, 2))[0, 1] > 0.9
    assert np.corrcoef(model.expected, np.tile(y, 2))[0, 1] < 0.1


def test_stepwise_passes_over_a_term_whose_pivot_has_rounded_to_nothing():
    gram = np.array([[0.0, 0.0, 1e5], [0.0, 1e12, 9e11], [1e5, 9e11, 1e12]])
    assert stepwise(gram, 0, np.full(2, 0.01)).tolist() == [1]
