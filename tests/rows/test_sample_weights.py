import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

import fdiv
from fdiv.contracts import Samples, Weights
from fdiv.registry.catalog import registry

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(90, 2)) + [0.8, 0], RNG.normal(size=(110, 2))  # noqa: RUF005
COUNTS = RNG.integers(1, 5, 90), RNG.integers(1, 5, 110)
REPEATED = A.repeat(COUNTS[0], axis=0), B.repeat(COUNTS[1], axis=0)
# The paired models get their weights from one adapter, so the quickest stands for them all.
PRESETS = [name for name in registry().names("preset") if name not in ("lsmi", "lscde", "mixtures")]


def biased(seed, n=1500):
    """Standard normal rows, kept more often where the first column is large, and their weights."""
    rng = np.random.default_rng(seed)
    pool = rng.normal(size=(2 * n, 3))
    chance = 0.1 + 0.8 * expit(2 * pool[:, 0])
    kept = rng.random(2 * n) < chance
    return pool[kept], 1 / chance[kept]


@pytest.mark.slow
@pytest.mark.parametrize("preset", PRESETS)
def test_equal_weights_give_the_unweighted_fit(preset):
    fit = fdiv.fit(A, B, preset, sample_weight=(np.full(90, 0.3), np.full(110, 7)))
    xr.testing.assert_identical(fit.result, fdiv.fit(A, B, preset).result)


@pytest.mark.parametrize(
    "task", [fdiv.two_sample_test, fdiv.importance_weights, fdiv.outlier_scores]
)
def test_equal_weights_give_each_tasks_unweighted_result(task):
    xr.testing.assert_identical(task(A, B, sample_weight=(np.full(90, 2), None)), task(A, B))


def test_the_scale_of_the_weights_does_not_matter():
    small, large = (fdiv.fit(A, B, sample_weight=(COUNTS[0] * k, None)) for k in (1e-200, 1e200))
    np.testing.assert_allclose(small.ratio(B), large.ratio(B), rtol=1e-6)


def test_a_weighted_kernel_fit_solves_the_weighted_normal_equations():
    model, pearson = fdiv.component("model", "kernel"), fdiv.component("divergence", "pearson")
    weights, params = Weights(*(1.0 * own for own in COUNTS)), {"sigma": 1.0, "regularization": 0.1}
    fit = model.fit(pearson, Samples(A, B), params, 0, weights)
    first, second = (
        np.exp(-np.square(rows[:, None] - fit.centers).sum(axis=2) / (2 * fit.sigma**2))
        for rows in REPEATED
    )
    gram = second.T @ second / len(second) + 0.1 * np.eye(len(fit.centers))
    expected = second @ np.linalg.solve(gram, first.mean(axis=0))
    np.testing.assert_allclose(fit.score(REPEATED[1]), expected, atol=1e-8)


@pytest.mark.parametrize("preset", ["auto", "ulsif", "rulsif", "kliep", "logistic", "d3-lhss"])
def test_whole_weights_give_the_ratio_of_repeated_rows(preset):
    weighted, repeated = fdiv.fit(A, B, preset, sample_weight=COUNTS), fdiv.fit(*REPEATED, preset)
    np.testing.assert_allclose(weighted.ratio(B), repeated.ratio(B), rtol=1e-6, atol=1e-9)


@pytest.mark.slow
def test_a_row_of_no_weight_is_left_out_and_keeps_its_place():
    wild, weights = np.vstack([[[50.0, 50.0]], A]), np.r_[0, np.ones(90)]
    fit = fdiv.fit(wild, B, sample_weight=(weights, None))
    np.testing.assert_allclose(fit.ratio(B), fdiv.fit(A, B).ratio(B))
    found = fdiv.importance_weights(wild, B, sample_weight=(weights, None))["weight"]
    assert len(found) == 91
    assert found[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("preset", PRESETS)
def test_a_biased_sample_with_its_weights_has_the_populations_ratio(preset):
    (rows, weights), population = biased(0, 400), np.random.default_rng(1).normal(size=(400, 3))

    def slope(**options):
        ratio = fdiv.fit(rows, population, preset, **options).ratio(population).values
        return np.cov(ratio, population[:, 0])[0, 1]

    assert abs(slope(sample_weight=(weights, None))) < slope() / 2


@pytest.mark.slow
def test_a_biased_sample_differs_from_the_population_only_without_its_weights():
    (rows, weights), population = biased(0), np.random.default_rng(1).normal(size=(1500, 3))
    survey, census = (pd.DataFrame(x, columns=["p", "q", "r"]) for x in (rows, population))
    assert fdiv.fit(survey, census).result["differ"]
    fit = fdiv.fit(survey.assign(w=weights), census, sample_weight="w")
    assert not fit.result["differ"]
    assert fit.result["marginal_difference"].max() < 0.07
    assert f"{weights.sum() ** 2 / (weights @ weights):.0f} and 1500 effective" in fit.summary()


@pytest.mark.slow
def test_balancing_reaches_the_targets_weighted_means():
    rng = np.random.default_rng(0)
    train, target = rng.normal(size=(2, 3000, 3))
    wanted, own = np.exp(0.6 * target[:, 0]), np.exp(0.4 * train[:, 1])
    result = fdiv.importance_weights(train, target, sample_weight=(own, wanted))
    gap = np.average(train, 0, result["weight"]) - np.average(target, 0, wanted)
    assert np.abs(gap).max() < 0.05
    np.testing.assert_allclose(result["balance_after"], gap, atol=0.01)


@pytest.mark.slow
def test_weights_undo_the_dependence_that_a_selection_made():
    rng = np.random.default_rng(0)
    pool = rng.normal(size=(3000, 2))
    chance = np.where(pool[:, 0] * pool[:, 1] > 0, 0.9, 0.2)
    kept = rng.random(3000) < chance
    (x, y), weights = pool[kept].T, 1 / chance[kept]
    assert fdiv.mutual_information(x, y)["mutual_information"] > 0.1
    result = fdiv.mutual_information(x, y, sample_weight=weights)
    assert result["mutual_information"] < 0.02
    assert result["p_value"] > 0.05
    density = fdiv.conditional_density(x, y, sample_weight=weights).density([1.0, 1.0], [1.0, -1.0])
    assert density[0] / density[1] == pytest.approx(1, abs=0.4)
