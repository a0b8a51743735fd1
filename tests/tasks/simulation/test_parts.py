import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax

from fdiv.numerics.network import Network
from fdiv.tasks.simulation.importance_sampling import is_normal, posterior_draws
from fdiv_builtin.paired.mixtures import mixture_network as mixtures
from fdiv_builtin.paired.mixtures.stack import stack_weights


def network(d, rng):
    each = 1 + 2 * d + d * (d - 1) // 2
    return Network.random([2, 5], rng, 8 * each, 0.5)


@given(st.integers(1, 4), st.integers(0, 100))
@settings(max_examples=10, deadline=None, derandomize=True)
def test_the_density_is_that_of_scipys_gaussians(d, seed):
    rng = np.random.default_rng(seed)
    net, x, y = network(d, rng), rng.normal(size=(3, 2)), rng.normal(size=(3, d))
    shifts, expected = rng.normal(size=(3, d)), np.empty((3, 3))
    for i, outputs in enumerate(net(x).reshape(3, 8, -1)):
        each = []
        for own in outputs:
            mixing = np.eye(d)
            mixing[np.tril_indices(d, -1)] = own[1 + 2 * d :]
            root = np.linalg.inv(np.exp(own[1 + d : 1 + 2 * d])[:, None] * mixing)
            normal = stats.multivariate_normal(own[1 : 1 + d] + shifts[i], root @ root.T)
            each.append(normal.logpdf(y))
        expected[i] = logsumexp(each, axis=0, b=softmax(outputs[:, :1]))
    np.testing.assert_allclose(mixtures.crossed_log_density(net, x, shifts, y), expected, 1e-6)
    np.testing.assert_allclose(mixtures.log_density(net, x, y - shifts), expected.diagonal(), 1e-6)


@pytest.mark.parametrize("d", [1, 3])
def test_the_gradient_matches_finite_differences(d):
    rng = np.random.default_rng(d)
    net, x, y = network(d, rng), rng.normal(size=(6, 2)), rng.normal(size=(6, d))
    gradient = mixtures.likelihood_gradient(net, x, y)
    for step in 1e-6 * rng.normal(size=(5, len(net.weights))):
        above, below = (
            mixtures.log_density(Network(net.widths, net.weights + s), x, y).mean()
            for s in (step, -step)
        )
        assert (below - above) / 2 == pytest.approx(gradient @ step, rel=1e-5)


def test_the_stack_finds_the_blend_that_is_the_true_ratio():
    rng = np.random.default_rng(0)
    own, contrasts = rng.normal(size=(3000, 1)), rng.normal(size=(3000, 100))
    x = own + 0.5 * rng.normal(size=own.shape)
    # Their means are off by 0.75 and -0.25, so a quarter of the first cancels the second.
    gaps = [2 * ((x - own - b) ** 2 - (x - contrasts - b) ** 2) for b in (0.75, -0.25)]
    weights = stack_weights(np.stack([*gaps, 3 * rng.normal(size=gaps[0].shape)]))
    np.testing.assert_allclose(weights, [0.25, 0.75, 0], atol=0.03)


def test_fresh_draws_give_the_exact_posterior_under_a_correlated_prior():
    shape, center = np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 4]]), np.array([1.0, 0.0, -1.0])
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(3), shape, 20_000)
    fresh, weights, effective = posterior_draws(
        lambda rows: -np.square(rows - center).sum(axis=1) / 0.02, draws, 2000, 0
    )
    spread = np.linalg.inv(np.linalg.inv(shape) + 100 * np.eye(3))
    assert effective > 1000
    np.testing.assert_allclose(weights @ fresh, spread @ center * 100, atol=0.01)
    np.testing.assert_allclose(np.cov(fresh.T, aweights=weights), spread, atol=1e-3)


def test_fresh_draws_keep_to_a_columns_bounds_and_levels():
    rng = np.random.default_rng(0)
    draws = np.column_stack([rng.integers(0, 3, 3000), rng.uniform(size=3000)])
    fresh, weights, _ = posterior_draws(lambda rows: rows[:, 0] + 20 * rows[:, 1], draws, 4000, 0)
    assert len(fresh) > len(draws)
    assert set(fresh[:, 0]) == {0, 1, 2}
    assert 0 <= fresh[:, 1].min() < fresh[:, 1].max() <= 1
    shares = np.bincount(fresh[:, 0].astype(int), weights)
    np.testing.assert_allclose(shares, softmax([0, 1, 2]), atol=0.03)


def test_a_prior_whose_columns_bound_each_other_gets_no_fresh_draws():
    draws = np.sort(np.random.default_rng(0).uniform(size=(2000, 2)), axis=1)
    same, weights, effective = posterior_draws(lambda rows: 50 * rows[:, 0], draws, 2000, 0)
    assert same is draws
    np.testing.assert_allclose(weights, softmax(50 * draws[:, 0]))
    assert effective == pytest.approx(1 / (weights @ weights))


def test_normal_draws_pass_for_normal():
    rngs = map(np.random.default_rng, range(20))
    assert all(is_normal(rng.normal(size=(1000, 6))) for rng in rngs)


@pytest.mark.parametrize(
    ("normal", "bound", "center"),
    [([1, 1, 1], 2.5, [0.85, 0.85, 0.85]), ([1, -1, 0], 0.85, [0.93, 0.07, 0.5])],
)
def test_no_draw_is_made_in_a_corner_that_the_prior_lacks(normal, bound, center):
    draws = np.random.default_rng(0).uniform(size=(5000, 3))
    found, _, _ = posterior_draws(
        lambda rows: -np.square(rows - center).sum(axis=1) / 0.005,
        draws[draws @ normal < bound],
        2000,
        0,
    )
    assert (found @ normal < bound).all()
