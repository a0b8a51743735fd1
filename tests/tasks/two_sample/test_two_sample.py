import itertools

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import fdiv
from fdiv.contracts import PairSampling, RatioFit, Sampling
from fdiv.inference.permutation import refitted_test, score_test
from fdiv.parallel import threads
from fdiv.rows import relabelling
from fdiv.search import random_basis

MODELS = [fdiv.component("model", name) for name in ("moments", "columns", "local")]
KERNEL = {"name": "kernel", "sigma": 1.0, "regularization": 0.1}
FAST = {"preset": "rulsif", "model": KERNEL, "test_models": MODELS}


@pytest.fixture(autouse=True)
def one_thread():
    """BLAS's own threads slow the tiny matrices of the tests that call below the public API."""
    with threads(1):
        yield


def normal(n=200, d=5, seed=0):
    return np.random.default_rng(seed).standard_normal((2, n, d))


@pytest.mark.slow
@pytest.mark.parametrize("batched", [False, True])
def test_refitted_p_values_are_uniform_under_ties_tails_and_unequal_sizes(batched, monkeypatch):
    if batched:
        monkeypatch.setattr(relabelling, "_MIN_BATCHES", 3)
        monkeypatch.setattr(relabelling, "_MAX_ATOMS", 12)
    rng = np.random.default_rng(0)
    p_values = np.array(
        [
            refitted_test(
                MODELS,
                np.split(rng.standard_cauchy((40, 2)).round(), [12]),
                PairSampling.independent([12, 28]),
                19,
                rng,
            ).p_value
            for _ in range(200)
        ]
    )
    for level in (0.05, 0.5):
        low, high = binom.interval(0.995, 200, level)
        assert low <= np.sum(p_values <= level) <= high


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["groups", "shared groups", "weights"])
def test_refitted_p_values_keep_their_level_on_dependent_rows(kind):
    rng, units, rejected = np.random.default_rng(0), np.arange(45) // 3, 0
    if kind == "weights":
        sampling = PairSampling(*(Sampling(45, rng.uniform(1, 2, 45)) for _ in "ab"))
    else:
        other = units + 15 * (kind == "groups")
        sampling = PairSampling(Sampling(45, units=units), Sampling(45, units=other))
    for _ in range(120):
        effects = rng.standard_normal((30, 1)) * (kind != "weights")
        samples = [effects[side.labels % 30] + rng.standard_normal((45, 1)) for side in sampling]
        rejected += refitted_test(MODELS, samples, sampling, 19, rng).p_value <= 0.2
    low, high = binom.interval(0.995, 120, 0.2)
    assert low <= rejected <= high


def test_a_ratio_that_found_nothing_leaves_most_of_the_level_to_the_others():
    result = fdiv.two_sample_test(*normal(60, 2, seed=1), FAST)
    as_large = int((result["null_statistic"] >= result["statistic"]).sum())
    assert 100 < as_large < 900
    assert result["p_value"] == pytest.approx((1 + as_large) / 1000 / (17 / 19))


@pytest.mark.slow
def test_trees_that_the_fit_passed_over_find_stripes_and_their_column():
    rng = np.random.default_rng(4)
    rows = rng.standard_normal((800, 6))
    is_first = rng.random(800) < 0.5 + 0.22 * np.sign(np.sin(6 * rows[:, 2]))
    result = fdiv.two_sample_test(rows[is_first], rows[~is_first])
    assert result["divergence"] == 0
    assert result["part_p_value"].drop_sel(part="ratio").min() > 0.05
    assert result["p_value"] < 0.02
    assert result["feature_importance"].argmax("feature") == 2


def test_a_fine_pattern_in_two_columns_among_others_is_found_and_named():
    rng = np.random.default_rng(0)
    rows = rng.random((1000, 6))
    is_first = rng.random(1000) < 0.5 + 0.3 * np.sin(14 * rows[:, [1, 4]]).prod(axis=1)
    result = fdiv.two_sample_test(rows[is_first], rows[~is_first], FAST)
    assert result["p_value"] < 0.02
    assert result["part_p_value"].idxmin() == "kernel"
    assert set(np.argsort(result["feature_importance"].values)[-2:]) == {1, 4}


def test_correlations_that_cancel_between_two_modes_are_found():
    (a, b), rng = normal(1500, 8), np.random.default_rng(1)
    modes = rng.choice([-1, 1], (2, 1500, 1))
    a[:, 1] = 0.5 * modes[0, :, 0] * a[:, 0] + 0.75**0.5 * a[:, 1]
    rotation = random_basis(8, 8, rng)
    result = fdiv.two_sample_test(*(np.array([a, b]) + 0.35 * modes) @ rotation, FAST)
    assert result["p_value"] < 0.01
    assert result["part_p_value"].idxmin() == "covariances"


def test_a_method_that_memorises_its_rows_cannot_cause_rejections():
    sharp = {"model": {"name": "kernel", "sigma": 0.05, "regularization": 1e-3}}
    p_values = [
        fdiv.two_sample_test(*normal(30, 2, seed), sharp, permutations=19)["part_p_value"][-1]
        for seed in range(12)
    ]
    assert np.median(p_values) > 0.2


def test_the_score_test_matches_every_relabelling():
    first, second = np.array([31.0, 20, 20, 9]), np.array([0.0, 3, 20, 12, 25])
    sums = [sum(chosen) for chosen in itertools.combinations([*first, *second], 4)]
    exact = np.mean(np.array(sums) >= first.sum())
    assert score_test(
        first, second, PairSampling.independent([4, 5]), 20_000, np.random.default_rng(0)
    ) == pytest.approx(exact, 0.05)


def test_a_scale_change_in_one_of_thirty_directions_is_found():
    a, b = normal(500, 30)
    a[:, 0] *= 0.6
    rotation = random_basis(30, 30, np.random.default_rng(1))
    result = fdiv.two_sample_test(a @ rotation, b @ rotation, FAST, permutations=199)
    assert result["p_value"] < 0.01
    assert result["part_p_value"].idxmin() == "covariances"
    assert np.corrcoef(result["feature_importance"], rotation[0] ** 2)[0, 1] > 0.6


@pytest.mark.slow
def test_the_default_names_the_columns_behind_a_difference():
    a, b = (pd.DataFrame(x, columns=list("vwxyz")) for x in normal())
    a["x"] += 0.8
    a["kind"], b["kind"] = ["ash", "elm", "elm", "elm", "elm"] * 40, ["ash", "elm"] * 100
    result = fdiv.two_sample_test(a, b)
    assert result["p_value"] < 0.002
    assert set(result["feature_importance"].to_series().nlargest(2).index) == {"x", "kind"}
    assert list(result["feature"][result["feature_p_value"] < 0.05]) == ["x", "kind"]


def test_a_plugins_model_finds_what_the_built_in_statistics_cannot():
    class Parity(RatioFit):
        def score(self, rows):
            return 1 + 0.5 * np.sign(rows).prod(axis=1)

    @attrs.frozen(kw_only=True)
    class Knowing(fdiv.RatioModel):
        def fit(self, divergence, samples, params, seed):
            return Parity()

    a, b = normal(100, 12)
    a[:, 0] *= np.sign(a).prod(axis=1)
    assert fdiv.two_sample_test(a, b, FAST)["p_value"] > 0.05
    assert (
        fdiv.two_sample_test(a, b, fdiv.Estimator(model=Knowing(), scale=False))["p_value"] < 0.002
    )


@pytest.mark.slow
def test_large_samples_use_all_their_rows():
    a, b = normal(60_000, 1)
    result = fdiv.two_sample_test(a + 0.03, b, FAST | {"max_rows": 200}, permutations=199)
    assert result["p_value"] < 0.01
    assert "random rows" not in result.attrs["notes"]


@pytest.mark.parametrize("rows", [normal(40)[0], np.ones((40, 2))])
def test_a_sample_does_not_differ_from_itself(rows):
    assert fdiv.two_sample_test(rows, rows, FAST, permutations=99)["p_value"] == 1


def test_a_column_that_is_constant_in_half_the_rows_is_not_called_constant():
    a, b = (pd.DataFrame(x) for x in normal(20, 6))
    a.iloc[:, 1:], b.iloc[:, 1:] = np.eye(20, 5), 0.0
    assert "constant" not in fdiv.two_sample_test(a, b, FAST, permutations=19).attrs["notes"]


def test_tiny_samples_are_tested_without_a_ratio():
    a, b = normal(6, 1)
    result = fdiv.two_sample_test(a + 10, b)
    assert result["p_value"] < 0.02
    assert np.isnan(result["divergence"])
    assert "no ratio is fitted" in result.attrs["notes"]


@pytest.mark.parametrize("permutations", [0, 5, 99.5, 10**9])
def test_an_unusable_number_of_permutations_is_refused(permutations):
    with pytest.raises(fdiv.ConfigError, match="permutations must"):
        fdiv.two_sample_test(*normal(), permutations=permutations)
