"""Strong, curved and rare dependence, against the information that each law is known to have."""

import json
import warnings

import numpy as np
import pytest
from scipy.special import entr

import fdiv

pytestmark = pytest.mark.filterwarnings("ignore:the squared-loss information")


def information(x, y, **options):
    return fdiv.mutual_information(x, y, **{"permutations": 0, "n_jobs": 1, **options})


def nats(x, y, **options):
    return float(information(x, y, **options)["mutual_information"])


def normal(total, n, d=1):
    x, noise = np.random.default_rng(0).normal(size=(2, n, d))
    return x, x + noise / np.sqrt(np.expm1(2 * total / d))


def rare(n, ones):
    return (np.random.default_rng(1).permutation(n) < ones).astype(int)


@pytest.mark.parametrize(("total", "d"), [(5, 1), (9, 1), (6, 2)])
def test_strong_dependence_has_no_cap(total, d):
    assert nats(*normal(total, 300, d)) == pytest.approx(total, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("ones", [3, 20])
def test_a_rare_label_gives_its_entropy_with_itself(ones):
    y = rare(4000, ones)
    entropy = entr([y.mean(), 1 - y.mean()]).sum()
    assert 0.8 * entropy < nats(y, y) <= entropy


@pytest.mark.slow
@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_label_too_rare_for_a_subsample_is_measured(is_swapped):
    y = rare(200_000, 12)
    x = y + 0.01 * np.random.default_rng(3).normal(size=len(y))
    entropy = entr([y.mean(), 1 - y.mean()]).sum()
    assert nats(*((y, x) if is_swapped else (x, y))) == pytest.approx(entropy, rel=0.25)


@pytest.mark.slow
def test_the_test_uses_every_row_of_a_rare_label():
    y = rare(200_000, 12)
    x = 1.5 * y + np.random.default_rng(3).normal(size=len(y))
    assert information(x, y, permutations=99)["p_value"] == 0.01


@pytest.mark.slow
def test_many_labels_give_the_information_of_their_table():
    rng = np.random.default_rng(4)
    x, other = rng.integers(0, 60, (2, 1500))
    y = np.where(rng.random(1500) < 0.9, 7 * x % 60, other)
    expected = np.log(60) - entr([0.9 + 0.1 / 60, *[0.1 / 60] * 59]).sum()
    assert nats(x, y, categorical=True) == pytest.approx(expected, rel=0.05)


def test_ties_are_not_taken_for_an_exact_function():
    x = np.random.default_rng(5).integers(0, 40, 400) / 4
    assert nats(x, x) == pytest.approx(np.log(40), rel=0.05)


def test_a_squared_loss_that_shannons_rules_out_is_raised_and_flagged():
    with pytest.warns(fdiv.FdivWarning, match=r"which 6.* nats rule out"):
        result = information(*normal(6.3, 200))
    least = np.expm1(result["mutual_information"].item()) / 2
    assert result["squared_loss_mutual_information"] == pytest.approx(least)
    assert "rule out" in json.loads(result.attrs["warnings"])[0]
    with warnings.catch_warnings(action="error"):
        for pair in (normal(0.5, 200), [rare(200, 100)] * 2):
            assert json.loads(information(*pair).attrs["warnings"]) == []


@pytest.mark.slow
def test_telescoping_passes_what_the_rows_can_confirm_and_says_so():
    result = information(*normal(12, 500, 4), method="telescoping")
    assert result["mutual_information"] == pytest.approx(12, rel=0.15)
    assert "no lower bound" in result.attrs["notes"]


@pytest.mark.slow
def test_a_network_gives_a_lower_bound():
    result = information(*normal(1, 600), method="neural")
    assert 0.75 < result["mutual_information"] < 1.1
    assert "no lower bound" not in result.attrs["notes"]
