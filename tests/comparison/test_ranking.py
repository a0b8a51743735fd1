import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fdiv.comparison.ranking import p_value, rank


def marks(values, status=None, overlap=0.0):
    values = np.array(values, dtype=float)
    status = np.full(values.shape, "ok") if status is None else np.array(status)
    return [mark.tolist() for mark in rank(values, status, overlap)]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.integers(2, 5), st.integers(2, 12))
def test_no_tie_is_marked_that_scipys_paired_test_denies(seed, n_methods, n_repeats):
    rng = np.random.default_rng(seed)
    values = rng.normal(np.arange(n_methods)[:, None], 1, (n_methods, n_repeats))
    values += rng.normal(0, 10, n_repeats)
    winner = values.mean(axis=1).argmin()
    best, comparable = marks(values)
    assert best == [k == winner for k in range(n_methods)]
    for k in np.flatnonzero(comparable):
        assert k == winner or stats.ttest_rel(values[k], values[winner]).pvalue >= 0.01


@pytest.mark.parametrize("draw", ["lognormal", "exponential", "normal"])
def test_methods_of_one_law_are_nearly_always_tied(draw):
    rng = np.random.default_rng(0)
    ties = [all(marks(getattr(rng, draw)(size=(2, 10)))[1]) for _ in range(100)]
    assert np.mean(ties) >= (0.85 if draw == "lognormal" else 0.95)


@pytest.mark.parametrize("wild", [1e22, 30.0, np.inf])
@pytest.mark.parametrize("overlap", [0.0, 0.25])
def test_one_wild_run_earns_no_tie(wild, overlap):
    good = np.random.default_rng(0).normal(0.535, 0.02, 10)
    assert marks([good, [*good[1:], wild]], overlap=overlap)[1] == [True, False]


def test_nor_does_it_hide_a_method_that_is_always_a_little_worse():
    good = np.linspace(1, 2, 10)
    worse = good + np.append(np.linspace(0.01, 0.02, 9), 2.0)
    assert stats.ttest_rel(worse, good).pvalue > 0.2
    assert marks([good, worse])[1] == [True, False]


def test_shared_rows_widen_the_test():
    differences = np.random.default_rng(0).normal(1, 1, 20)
    t = stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 20 * 0.25)
    assert p_value(differences, 0.25) == pytest.approx(2 * stats.t.sf(t, 19))


def test_equal_methods_tie_and_a_constant_gap_separates():
    assert marks([[1, 2], [1, 2], [2, 3]]) == [[True, False, False], [True, True, False]]


def test_one_repeat_marks_only_the_best():
    assert marks([[2], [1]]) == [[False, True], [False, True]]


def test_a_method_cannot_win_by_failing_on_the_hard_draws():
    values = [[0.1, np.nan, 0.1], [0.2, 9, 0.2]]
    assert marks(values, [["ok", "failed", "ok"], ["ok"] * 3]) == [[False, True], [False, True]]
    assert marks([[np.nan]], [["refused"]]) == [[False], [False]]


def test_nor_by_not_having_been_run_on_them():
    values = [[0.3, np.nan, 0.4], [0.2, 9, 0.2]]
    assert marks(values, [["ok", "missing", "ok"], ["ok"] * 3])[0] == [False, True]
