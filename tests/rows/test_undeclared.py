import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fdiv
from fdiv.rows.copies import find_copies
from fdiv.rows.order import Order, order_of
from fdiv.rows.serial import are_alike_within, correlation_time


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


@pytest.mark.parametrize("n_pairs", [1, 5, 30, 100])
def test_a_few_pairs_among_lone_rows_are_seldom_alike_by_chance(n_pairs):
    groups, rng = np.r_[np.arange(600), np.arange(n_pairs)], np.random.default_rng(0)
    flags = (rng.random((len(groups), 4)) < [0.5, 0.1, 0.02, 0.01] for _ in range(50))
    assert sum(are_alike_within([groups], [own], 0.01) for own in flags) <= 2


def test_pairs_among_lone_rows_show_a_trait_that_they_share():
    groups, rng = np.r_[np.arange(600), np.arange(30)], np.random.default_rng(0)
    rows = rng.normal(size=(600, 1))[groups] + rng.normal(0, 0.3, (630, 1))
    assert are_alike_within([groups], [rows], 0.01)


def orders(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"Customer": rng.integers(1000, 1400, 300), "amount": rng.normal(size=300)})


def test_numbered_customers_who_return_are_subjects_without_a_warning():
    with warnings.catch_warnings(action="error"):
        result = fdiv.two_sample_test(orders(0), orders(1), "ulsif")
    assert result.attrs["sampling_unit"] == "groups"
    assert result["feature"].values.tolist() == ["amount"]


def test_a_column_that_one_table_lacks_is_named_though_there_are_subjects():
    new, old = (orders(seed).assign(size=np.arange(300) % 7) for seed in (0, 1))
    with pytest.raises(fdiv.InputError, match="only a has 'channel'"):
        fdiv.two_sample_test(new.assign(channel="web"), old, "ulsif")


def test_named_customers_of_both_tables_whose_rows_are_not_alike_give_no_warning():
    new, old = (
        own.assign(Customer=[f"C{k % 130}" for k in own["Customer"]]) for own in map(orders, (0, 1))
    )
    with warnings.catch_warnings(action="error"):
        assert "Customer" in fdiv.two_sample_test(new, old, "ulsif")["feature"]
