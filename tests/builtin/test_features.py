import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import fdiv
from fdiv.contracts import Samples
from fdiv.inference.features import FeatureSet
from fdiv_builtin.features.columns import PairGrid, pair_grids
from fdiv_builtin.features.kernels import Neighbourhoods
from fdiv_builtin.features.moments import ThirdMoments, WhiteAxes

MODELS = [fdiv.component("model", name) for name in ("moments", "columns", "local")]


def contrast(family, rows, n):
    """That of the first n rows against the others."""
    features = family.means(rows[:, None])
    return (features[:n].mean(0) - features[n:].mean(0)) / np.sqrt(1 / n + 1 / (len(rows) - n))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.sampled_from([4, 9, 150]),
    st.sampled_from([1, 2, 7, 14, 40]),
    st.sampled_from([np.asarray, np.round, np.sign, np.zeros_like, lambda x: x[:, :1] + 0 * x]),
)
def test_any_table_has_finite_statistics_whose_shares_add_up(n, d, form):
    rows = form(np.random.default_rng(n).standard_cauchy((n, d)))
    statistics = FeatureSet(MODELS, rows, 0)
    own = contrast(statistics, rows, n // 2)
    values = statistics.statistics(own[None])
    assert own.shape == (statistics.width,)
    assert values.shape == (1, len(statistics.shares))
    assert np.isfinite(values).all()
    assert np.isfinite(statistics.loadings(own, rows, np.random.default_rng(0))).all()
    assert statistics.shares.sum() == pytest.approx(1)


def test_the_third_moments_statistic_is_a_norm_of_the_residual_tensor():
    rows = np.random.default_rng(0).exponential(size=(90, 3)) - 1
    axes = WhiteAxes(rows)
    bounded = 2 * np.tanh(rows @ axes.whiten / 2)
    cubes = np.einsum("ni,nj,nk->nijk", bounded, bounded, bounded).reshape(90, -1)
    cubes -= bounded @ np.linalg.lstsq(bounded, cubes, rcond=None)[0]
    gap = (cubes[:40].mean(0) - cubes[40:].mean(0)) / np.sqrt(1 / 40 + 1 / 50)
    singular = np.linalg.svd(gap.reshape(3, 9), compute_uv=False)
    third = ThirdMoments(axes, rows)
    found = third.statistics(contrast(third, rows, 40)[None])
    assert found.item() == pytest.approx(np.linalg.norm(singular, 4) ** 2)


@pytest.mark.parametrize("correlation", [0.0, 0.95])
def test_a_grids_statistic_is_standard_under_equal_distributions(correlation):
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 800)
    grid = PairGrid(rows, np.arange(2), 4)
    features = grid.means(rows[:, None])
    values = grid.statistics(
        rng.standard_normal((4000, 800)) @ (features - features.mean(0)) / 800**0.5
    )
    assert values.mean() == pytest.approx(0, abs=0.1)
    assert values.std() == pytest.approx(1, abs=0.1)


def test_grids_pass_over_flags_and_wide_tables():
    rows = np.random.default_rng(0).standard_normal((100, 30))
    assert not pair_grids(rows)
    rows[:, 2:] = rows[:, 2:] > 0
    assert sorted(grid.width for grid in pair_grids(rows)) == [4, 9, 25, 49]


def test_the_scan_finds_a_small_cluster_that_the_kernels_miss():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((1000, 3))
    rows[:25] = 0.5 + 0.1 * rows[:25]
    family = Neighbourhoods(rng.permutation(rows))
    features = family.means(rows[:, None])
    signs = np.repeat([1, -1], 500) / 1000**0.5
    values = family.statistics(
        np.vstack([signs, rng.permuted(np.tile(signs, (999, 1)), axis=1)]) @ features
    )
    *kernels, scan = (values >= values[0]).mean(axis=0)
    assert scan <= 0.002 < min(kernels)


def test_a_binary_columns_statistic_is_pearsons_chi_square():
    rows = np.repeat([0.0, 1, 0, 1], [70, 30, 20, 30])[:, None]
    statistics = FeatureSet(MODELS, rows, 0)
    chi_square = 150 * (70 * 30 - 30 * 20) ** 2 / (100 * 50 * 90 * 60)
    found = statistics.by_column(contrast(statistics, rows, 100)[None])[1]
    assert found.item() == pytest.approx(chi_square, rel=1e-3)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_fit_is_ridge_regression_of_the_labels_on_the_features(model):
    a, b = np.random.default_rng(0).standard_normal((2, 80, 2))
    fit = model.fit(fdiv.component("divergence", "kl"), Samples(a + 0.3, b), {"ridge": 1.0}, 0)
    rows = np.vstack([a + 0.3, b])
    features = fit.features.transform(fit.prepare(rows))
    peer = Ridge(alpha=160.0).fit(features, np.repeat([1, -1], 80)).predict(features)
    inside = np.abs(peer) < 0.9
    np.testing.assert_allclose(np.tanh(fit.score(rows) / 2)[inside], peer[inside], atol=1e-6)
