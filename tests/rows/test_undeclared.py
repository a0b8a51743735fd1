import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fdiv
from fdiv.rows.copies import find_copies
from fdiv.rows.serial import correlation_time, looks_serial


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
    assert sum(map(looks_serial, samples)) <= 4
    pairs = zip(samples[::2], samples[1::2], strict=True)
    assert all(own is None for a, b in pairs for own in find_copies([[a], [b]]))


@pytest.mark.parametrize(
    "task", [fdiv.fit, fdiv.two_sample_test, fdiv.importance_weights, fdiv.outlier_scores]
)
def test_serial_rows_warn_once_at_the_callers_line(task):
    with pytest.warns(fdiv.DependenceWarning, match=r"--time \(time=\)") as caught:
        result = task(series(0), series(1), "ulsif")
    assert [each.filename for each in caught] == [__file__]
    assert json.loads(getattr(result, "result", result).attrs["doubts"]) == ["time"]


def test_the_summary_qualifies_a_verdict_on_rows_that_look_dependent():
    with pytest.warns(fdiv.DependenceWarning):
        summary = fdiv.fit(series(0), series(1), "ulsif").summary()
    assert summary.startswith("The samples seem to differ, but rows that look dependent")


@pytest.mark.slow
def test_information_warns_only_if_both_sides_are_serial():
    with pytest.warns(fdiv.DependenceWarning):
        fdiv.mutual_information(series(0), series(1, d=1), permutations=0)
    with warnings.catch_warnings(action="error"):
        fdiv.mutual_information(series(0), series(1, rho=0, d=1), permutations=0)


@pytest.mark.parametrize(
    ("name", "label"), [("patient_id", int), ("subject", int), ("who", "p{}".format)]
)
def test_a_column_like_a_subjects_id_warns_until_it_is_declared(name, label):
    rng = np.random.default_rng(0)
    a, b = (
        pd.DataFrame({name: [label(k + first) for k in rng.integers(0, 15, 150)]}).assign(
            dose=rng.normal(size=150)
        )
        for first in (0, 15)
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        fdiv.fit(a, b, "ulsif")
    (said,) = (str(each.message) for each in caught if each.category is fdiv.DependenceWarning)
    assert f"column {name!r}" in said
    assert "--groups (groups=)" in said
    with warnings.catch_warnings(action="error"):
        assert fdiv.fit(a, b, "ulsif", groups=name).result["feature"].values.tolist() == ["dose"]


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
