"""The other models of the joint ratio, and the choice among them, each against its definition."""

import numpy as np
import pytest
from scipy.special import log_softmax

from fdiv.contracts import Sampling
from fdiv.numerics.dependence.bases import with_rare
from fdiv.numerics.network import Network
from fdiv_builtin.paired.lsmi.candidates import best_gain
from fdiv_builtin.paired.lsmi.counts import table_log_ratio
from fdiv_builtin.paired.lsmi.critic import (
    contrastive_gradients,
    contrastive_log_ratio,
    critic_log_ratio,
)
from fdiv_builtin.paired.lsmi.joint_mixture import (
    canonical_variates,
    mixture_log_ratio,
    standard_scale,
)


def test_the_critics_ratio_and_gradient_match_their_definitions():
    rng = np.random.default_rng(0)
    sides = [rng.normal(size=(7, d)) for d in (2, 3)]
    networks = [Network.random([rows.shape[1], 4], rng, 3, 1.0) for rows in sides]

    def logs():
        scores = networks[0](sides[0]) @ networks[1](sides[1]).T
        return log_softmax(scores, axis=1).diagonal() + np.log(7)

    np.testing.assert_allclose(contrastive_log_ratio(networks, sides, 7), logs())
    for net, gradient in zip(networks, contrastive_gradients(networks, sides), strict=True):
        for k, weight in enumerate(net.weights.copy()):
            means = []
            for step in (-1e-6, 1e-6, 0.0):
                net.weights[k] = weight + step
                means.append(logs().mean())
            assert gradient[k] == pytest.approx((means[0] - means[1]) / 2e-6, abs=1e-6)


def test_networks_follow_what_many_columns_share_only_in_scale():
    rng = np.random.default_rng(2)
    x, y = rng.choice([0.15, 1.5], (2000, 1)) * rng.normal(size=(2, 2000, 7))
    logs = critic_log_ratio(x, y, 0, np.arange(1600), np.arange(1600, 2000))
    assert logs[1600:].mean() == pytest.approx(np.log(2), abs=0.1)


def test_a_marginal_that_is_not_normal_is_not_taken_for_information():
    # x and y share only which of two far clusters they are in; their correlation is worth 3.6 nats.
    rng = np.random.default_rng(2)
    x, y = rng.choice([-1, 1], (1000, 1)) + 0.02 * rng.normal(size=(2, 1000, 1))
    logs = mixture_log_ratio(standard_scale, x, y, np.arange(800), np.arange(800, 1000))
    assert logs[800:].mean() == pytest.approx(np.log(2), abs=0.02)


def test_a_tables_ratio_averages_to_one_over_y():
    rng = np.random.default_rng(3)
    x = rng.integers(0, 6, 200)
    y = (x + rng.poisson(0.4, 200)) % 6
    every_x, every_y = np.divmod(np.arange(36), 6)
    logs = table_log_ratio(
        np.r_[x, every_x], np.r_[y, every_y], np.arange(150), np.arange(150, 200)
    )
    np.testing.assert_allclose(np.exp(logs[200:]).reshape(6, 6) @ np.bincount(y[:150]) / 150, 1)
    assert (logs[200:].reshape(6, 6).argmax(axis=1) == np.arange(6)).all()


def test_canonical_pairs_are_those_that_stand_out_from_chance():
    x, y = np.random.default_rng(4).normal(size=(2, 2000, 8))
    y[:, :2] += x[:, 3:5] * [3.0, 1.0]
    left, right = canonical_variates(x, y @ np.triu(np.ones((8, 8))), np.arange(2000))
    expected = np.diag([3 / 10**0.5, 1 / 2**0.5])
    np.testing.assert_allclose((left.T @ right / 2000)[:2, :2], expected, atol=0.03)
    assert left.shape[1] <= 3


def test_a_candidate_that_learns_units_by_heart_gains_nothing():
    units, noise = np.repeat(np.arange(20), 10), np.random.default_rng(5).normal(0, 0.1, 200)

    def by_heart(train, _):
        return 3.0 * np.isin(units, units[train]) + noise - noise.mean()

    assert best_gain([by_heart], np.zeros(200), Sampling(200, units=units)) == 0
    assert best_gain([by_heart], np.ones(200), Sampling(200)) == pytest.approx(2.0, abs=0.01)


def test_rare_labels_are_topped_up_and_common_ones_are_left():
    labels = np.repeat([0.0, 1.0, 2.0], [9000, 990, 10])
    rows = np.arange(0, 10_000, 20)
    found = with_rare(rows, labels, 0)
    assert len(set(found)) == len(found)
    assert np.bincount(labels[found].astype(int)).tolist() == [450, 50, 10]
    assert with_rare(rows, np.minimum(labels, 1), 0) is rows
