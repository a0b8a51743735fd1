import itertools

import numpy as np
import pytest
from scipy.stats import binom

from fdiv.contracts import PairSampling, Sampling
from fdiv.inference.permutation import score_test
from fdiv.inference.resampling import bonferroni, combined, p_value, resampling_test
from fdiv.parallel import threads

SIGNS = np.array(list(itertools.product([1.0, -1.0], repeat=8)))
ROWS = np.random.default_rng(0).normal(0.4, 1, (8, 3))


def flips(statistics):
    return lambda count, rng: statistics(Sampling(8).signs(count, rng))


def test_the_p_value_is_that_of_every_change_of_signs():
    def total(signs):
        return signs @ ROWS[:, :1]

    exact = np.mean(total(SIGNS) >= total(SIGNS[0]))
    found = resampling_test(total(SIGNS[0]), [flips(total)], 20_000, np.random.default_rng(0))
    assert found == pytest.approx(exact, abs=3 * (exact / 20_000) ** 0.5)


@pytest.mark.parametrize("form", [np.asarray, np.round, np.zeros_like])
@pytest.mark.parametrize("shares", [None, np.array([0.7, 0.2, 0.1])])
def test_combined_statistics_keep_every_level_whichever_draw_is_observed(form, shares):
    values = np.square(SIGNS @ form(ROWS))
    each = [p_value(combined(np.roll(values, -k, axis=0), shares)) for k in range(len(values))]
    for level in np.unique(each):
        assert np.mean(each <= level) <= level


def test_the_combined_statistic_is_the_log_of_the_sum_of_shares_over_p_values():
    values, shares = np.random.default_rng(0).random((200, 2)), np.array([0.8, 0.2])
    p_values = (values[:, None] <= values).mean(axis=1)
    counted = (p_values > 0.01).all(axis=1)
    expected = np.log((shares / p_values).sum(axis=1))
    np.testing.assert_allclose(combined(values, shares)[counted], expected[counted], atol=0.03)


def test_one_strong_statistic_among_many_gives_the_least_p_value():
    def null(count, rng):
        return rng.chisquare(3, (count, 300))

    rng = np.random.default_rng(0)
    assert resampling_test(np.r_[60.0, null(1, rng)[0, 1:]], [null], 99, rng) == 0.01


def test_rounding_splits_no_tie():
    def null(count, rng):
        return 7 + 1e-6 * rng.random((count, 2))

    assert resampling_test(np.full(2, 7 + 2e-6), [null], 99, np.random.default_rng(0)) == 1


def test_the_most_cautious_null_decides():
    nulls = [lambda count, rng, scale=scale: scale * rng.random((count, 1)) for scale in (1, 4)]
    found = resampling_test(np.array([2.0]), nulls, 9999, np.random.default_rng(0))
    assert found == pytest.approx(0.5, abs=0.02)


def test_threads_do_not_change_a_p_value():
    found = set()
    for count in (1, 2):
        with threads(count):
            null = flips(lambda signs: signs @ ROWS)
            found.add(resampling_test(ROWS.sum(axis=0), [null], 999, np.random.default_rng(0)))
    assert len(found) == 1


@pytest.mark.parametrize("shift", [0, 37, 100])
def test_bonferroni_keeps_every_level_however_the_tests_are_related(shift):
    uniform = np.arange(1, 201) / 200
    pairs = zip(uniform, np.roll(uniform, shift), strict=True)
    each = np.array([bonferroni(pair, [0.9, 0.1]) for pair in pairs])
    assert each.min() == pytest.approx(1 / 180)
    assert each.max() <= 1
    for level in each:
        assert np.mean(each <= level) <= level + 1e-12


def test_the_score_test_of_groups_matches_every_relabelling_of_them():
    scores = np.random.default_rng(1).normal(size=(9, 1)) + np.array([-0.3, 0.1, 0.2])
    scores[:4] += 0.6
    totals = scores.sum(axis=1)
    exact = np.mean([sum(own) >= sum(totals[:4]) for own in itertools.combinations(totals, 4)])
    units = np.arange(27) // 3
    sampling = PairSampling(Sampling(12, units=units[:12]), Sampling(15, units=units[12:]))
    found = score_test(*np.split(scores.ravel(), [12]), sampling, 20_000, np.random.default_rng(0))
    assert found == pytest.approx(exact, abs=3 * (exact / 20_000) ** 0.5)


def test_the_score_test_keeps_its_level_on_serial_rows():
    rng, steps = np.random.default_rng(0), np.arange(400)
    sampling = PairSampling(*(Sampling(400, None, k + steps // 40, steps, 10) for k in (0, 10)))
    rejected = 0
    for _ in range(200):
        first, second = (np.convolve(x, np.ones(10), "valid") for x in rng.normal(size=(2, 409)))
        rejected += score_test(first, second, sampling, 99, rng) <= 0.1
    low, high = binom.interval(0.995, 200, 0.1)
    assert low <= rejected <= high
