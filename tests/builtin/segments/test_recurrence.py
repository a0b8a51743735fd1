import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.stats import chi2_contingency

from fdiv_builtin.segments.neighbours import POINTS, Graph
from fdiv_builtin.segments.recurrence import shaped_channels, subsequences, z_normalised
from fdiv_builtin.segments.seasons import find_season, fold
from fdiv_builtin.segments.shapes import find_shape_changes

ROWS = np.arange(1200)


def noise(n=1200, seed=0):
    return np.random.default_rng(seed).standard_normal(n)


def column(y):
    return ((y - y.mean()) / y.std())[:, None]


def lopsided(phase, second=0.5):
    return np.sin(phase) + second * np.sin(2 * phase + 1)


def wandering_phase(seed):
    return np.cumsum(0.2 + 0.04 * noise(seed=seed))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(4, 60), st.integers(0, 99))
def test_any_period_is_found(period, seed):
    y = lopsided(2 * np.pi * ROWS / period) + 0.3 * noise(seed=seed) + ROWS / 300
    assert find_season(column(y), None).periods[0] == pytest.approx(period, rel=0.004)


def test_two_unrelated_periods_are_both_found():
    y = 2 * (ROWS % 7 > 4) + np.sin(2 * np.pi * ROWS / 101.3) + 0.3 * noise()
    assert sorted(find_season(column(y), None).periods) == pytest.approx([7, 101.3], rel=0.004)


def test_a_fold_is_the_pattern_whatever_steps_and_spikes_there_are():
    pattern = (ROWS % 100 < 30) - 0.3
    y = pattern + 0.05 * noise() + 20 * (ROWS >= 540) + 1000 * (ROWS == 77)
    np.testing.assert_allclose(fold(y[:, None], 100.0)[:, 0], pattern, atol=0.15)


LINEAR = {
    "noise": noise(),
    "walk": noise().cumsum(),
    "smooth": gaussian_filter1d(noise(), 8),
    "resonance": lfilter([1], [1, -1.8, 0.93], noise()),
    "skewed shocks": lfilter([1], [1, -0.7], np.exp(noise())),
    "random levels": np.repeat(3 * noise(24, 1), 50) + noise(),
    "staircase": ROWS // 50 + 0.1 * noise(),
}


@pytest.mark.parametrize("name", LINEAR)
def test_memory_and_steps_are_neither_seasons_nor_shapes(name):
    assert find_season(column(LINEAR[name]), None) is None
    assert shaped_channels(column(LINEAR[name]), np.arange(1)).size == 0


def test_shapes_are_found_in_the_channel_that_has_them():
    values = np.hstack([column(LINEAR["resonance"]), column(lopsided(wandering_phase(0)))])
    assert shaped_channels(values, np.arange(2)).tolist() == [1]


def test_a_subsequence_holds_the_means_of_its_parts():
    y = noise(100)
    expected = y[7 : 7 + 48].reshape(12, 4).mean(axis=1)
    np.testing.assert_allclose(subsequences(y[:, None], 48, 12)[7, 0], expected)


def test_the_first_link_is_to_the_nearest_subsequence_that_does_not_overlap():
    values, width = noise(306)[:, None], 12
    source, target = Graph(values, np.ones(306, bool), width)._links(0, 306)
    shapes = z_normalised(subsequences(values, width, POINTS))[:294, 0]
    hits = []
    for query, cell in zip(source[: len(source) // 3] - 6, target - 6, strict=False):
        assert abs(query - cell) >= width
        distance = np.square(shapes - shapes[min(query, 293)]).sum(axis=1)
        distance[np.abs(np.arange(294) - query) < width] = np.inf
        hits.append(abs(distance.argmin() - cell) <= 3)
    # The rest lie just beside the query, in a half width that partly overlaps it.
    assert np.mean(hits) > 0.9


def test_the_separation_is_a_likelihood_ratio_test_of_the_links():
    # So long that the pairs which overlap, and cannot be linked, hardly count.
    n, half = 6000, 3000
    second = np.where(np.arange(n) < half, 0.5, 0.8)
    values = column(lopsided(np.cumsum(0.2 + 0.04 * noise(n, 1)), second) + 0.1 * noise(n))
    graph = Graph(values, np.ones(n, bool), 12)
    table = np.histogram2d(*graph._links(0, n), [[0, half, n]] * 2)[0]
    statistic = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    score = graph.separation(0, n, 100, np.array([[50], [100]])).item()
    assert score == pytest.approx(np.sqrt(statistic / graph.overdispersion), rel=0.03)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (0.3 + 0.6 * ROWS / 1200, []),
        (np.where(ROWS < 500, 0.3, 0.9), [500]),
        (np.where(abs(ROWS - 600) < 200, 0.3, 0.9), [400, 800]),
    ],
    ids=["drift", "step", "episode"],
)
def test_a_shape_must_change_abruptly(second, expected):
    values = column(lopsided(wandering_phase(1), second) + 0.05 * noise())
    found = find_shape_changes(values, np.ones(1200, bool), [12, 24, 48], 0)
    assert found.tolist() == pytest.approx(expected, abs=25)
