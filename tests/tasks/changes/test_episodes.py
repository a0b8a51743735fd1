"""Bursts that recur are no changes, but a change in them or beneath them is."""

import numpy as np
import pytest

import fdiv

N = 1200
STARTS = np.random.default_rng(4).integers(45, 90, 16).cumsum()
EARLY, LATE = STARTS[STARTS < 600], STARTS[STARTS >= 600]


def bursts(starts, length=7):
    return np.isin(np.arange(N), np.add.outer(starts, np.arange(length))).astype(float)


def noise():
    return np.random.default_rng(5).standard_normal(N)


def changes(series, **options):
    return fdiv.change_points(series, window=5, lag=1, **options)


STEADY = {
    "level": noise() + 9 * bursts(STARTS),
    "spread": noise() * (1 + 9 * bursts(STARTS, 15)),
    "no noise": bursts(STARTS),
    "few and even": noise() - 9 * bursts([100, 250, 420, 560, 730, 880, 1040], 12),
    "with gaps": np.where(np.arange(N) % 37 == 0, np.nan, noise() + 9 * bursts(STARTS)),
}


@pytest.mark.parametrize("name", STEADY)
def test_steady_bursts_are_no_change(name):
    assert changes(STEADY[name]).sizes["change"] == 0


@pytest.mark.slow
def test_each_burst_can_be_asked_for():
    assert "16 brief episodes" in changes(STEADY["level"]).attrs["notes"]
    found = changes(STEADY["level"], period=0)["change_point"].values
    assert found.tolist() == sorted([*STARTS, *(STARTS + 7)])


CHANGED = {
    "level": bursts(STARTS) + (np.arange(N) >= LATE[0] - 20) / 3,
    "amplitude": bursts(EARLY) + 2 * bursts(LATE),
    "duration": bursts(EARLY) + bursts(LATE, 18),
    "rate": bursts(np.r_[EARLY, LATE[0] + np.random.default_rng(2).integers(22, 36, 18).cumsum()]),
}


@pytest.mark.parametrize("kind", CHANGED)
def test_a_change_in_or_beneath_the_bursts_is_found_once(kind):
    result = changes(noise() + 9 * CHANGED[kind])
    assert result["change_point"].values == pytest.approx([LATE[0]], abs=70)
    assert result["kind"].values.tolist() == [kind]


def test_bursts_that_cease_are_a_change():
    result = changes(noise() + 9 * bursts(STARTS[:12] * 2 // 3))
    assert result["change_point"].values == pytest.approx([STARTS[11] * 2 // 3 + 7], abs=40)


def test_an_outage_among_bursts_is_reported():
    start = STARTS[8] + 20
    result = changes(STEADY["level"] - 12 * bursts([start], 12))
    assert result["change_point"].values.tolist() == [start, start + 12]


@pytest.mark.slow
def test_two_states_that_last_alike_are_regimes():
    edges = np.random.default_rng(3).integers(20, 70, 25).cumsum()
    series = noise() + 9 * (np.searchsorted(edges, np.arange(N), "right") % 2)
    assert changes(series)["change_point"].values.tolist() == edges[edges < N].tolist()
