import numpy as np

from fdiv.numerics.adam import adam
from fdiv.numerics.stopping import early_stopping
from fdiv.numerics.training import train_weights


def test_early_stopping_keeps_the_best_and_asks_for_no_more_than_its_patience():
    scores = iter([1.0, 0.5, 2.0, 2.05, 1.0, 9.0])
    assert early_stopping(0.0, scores, float, patience=2, min_gain=0.1) == 2.0
    assert list(scores) == [9.0]


def test_early_stopping_keeps_a_start_that_nothing_beats():
    assert early_stopping(3.0, [1.0, np.nan, 2.0], float, patience=5) == 3.0


def test_adams_first_step_is_the_rate_whatever_the_gradient():
    start, rates = np.ones(2), np.array([0.1, 0.2])
    slopes = np.array([1e3, -10.0])
    (moved,) = adam(lambda _: slopes, start, rates, max_steps=1, yield_every=5, weight_decay=0.0)
    np.testing.assert_allclose(moved, [0.9, 1.2], atol=1e-6)
    assert start.tolist() == [1, 1]


def test_adam_finds_the_minimum_within_its_bounds():
    bounds = np.array([-np.inf, -1.0])
    options = {"max_steps": 450, "yield_every": 100, "weight_decay": 0.0, "lower_bounds": bounds}
    checkpoints = list(adam(lambda weights: weights - [2, -3], np.zeros(2), 0.05, **options))
    assert len(checkpoints) == 5
    np.testing.assert_allclose(checkpoints[-1], [2, -1], atol=0.01)


def test_training_reaches_the_least_squares_solution():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 2))
    y = x @ [1.0, -0.5] + 0.1 * rng.normal(size=1000)
    found = train_weights(
        np.zeros(2),
        lambda weights, rows: x[rows].T @ (x[rows] @ weights - y[rows]) / len(rows),
        lambda weights: -np.square(x[800:] @ weights - y[800:]).mean() / 0.02,
        800,
        rng,
        rate=0.02,
    )
    np.testing.assert_allclose(found, np.linalg.lstsq(x, y, rcond=None)[0], atol=0.02)
