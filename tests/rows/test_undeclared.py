import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

import fdiv
from fdiv.rows.copies import find_copies
from fdiv.rows.order import Order, order_of
from fdiv.rows.serial import correlation_time


def series(seed, n=400, rho=0.9, d=3):
    noise = np.random.default_rng(seed).standard_normal((n + 100, d))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise, axis=0)[100:]


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.9])
def test_the_correlation_time_is_that_of_the_process(rho):
    found = correlation_time(series(0, 40_000, rho, 1))
    assert found == pytest.approx((1 + rho) / (1 - rho), rel=0.15)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.standard_cauchy((300, 20)),
        lambda rng: rng.integers(0, 3, (300, 4)),
        lambda rng: rng.random((300, 10)) < 0.01,
    ],
    ids=["heavy tails", "ties", "rare flags"],
)
def test_independent_rows_seldom_look_serial_or_copied(draw):
    samples = [draw(np.random.default_rng(seed)).astype(float) for seed in range(200)]
    assert sum(order_of([rows], 0.004) is not Order.RANDOM for rows in samples) <= 4
    pairs = zip(samples[::2], samples[1::2], strict=True)
    assert all(own is None for a, b in pairs for own in find_copies([[a], [b]]))


def test_a_drift_that_outlasts_the_blocks_warns_though_time_is_declared():
    walks = [series(seed, rho=0).cumsum(axis=0) for seed in (0, 1)]
    with pytest.warns(fdiv.DependenceWarning, match="drift of . outlasts"):
        fdiv.two_sample_test(*walks, "ulsif", time=(np.arange(400), np.arange(400)))


def test_copies_stay_with_their_originals_and_are_no_difference():
    rng = np.random.default_rng(0)
    a, b = (rng.permutation(series(seed, 60, 0).repeat(4, axis=0)) for seed in (0, 1))
    with warnings.catch_warnings(action="error"):
        fit = fdiv.fit(a, b, "ulsif")
    assert not fit.result["differ"]
    assert "60 and 60 distinct rows" in fit.summary()
    assert "180 rows of numerator are copies" in fit.result.attrs["notes"]


def test_one_stuck_reading_is_a_finding_and_no_copy():
    a = series(0, 300, 0)
    a[np.random.default_rng(0).random(300) < 0.2] = [1.0, 1.0, 1.0]
    result = fdiv.two_sample_test(a, series(1, 300, 0), "ulsif")
    assert result["differ"]
    assert result.attrs["sampling_unit"] == "rows"


def test_doubled_rows_hold_no_information():
    rows = np.random.default_rng(0).permutation(series(0, 300, 0).repeat(2, axis=0))
    result = fdiv.mutual_information(rows[:, :2], rows[:, 2])
    assert result["mutual_information"] < 0.03
    assert result["p_value"] > 0.05
