import numpy as np
import pytest

import fdiv
from fdiv.contracts import Axis, Grid, Scores, Tuning

KL, BLEND = fdiv.component("divergence", "kl"), fdiv.component("selector", "blend")


def selections(n_rows):
    """With a race and without, and how many folds each candidate ran in the race."""
    rng = np.random.default_rng(0)
    shift = np.array([1.5, 0.7, 0.0])
    sides = rng.standard_normal((n_rows, 3)) + shift, rng.standard_normal((n_rows, 3))
    # The constant, a strong direction, a noisy copy of it, a weak one that adds to it, and noise.
    slopes = np.array([[0, 0, 0], [1.5, 0, 0], [0.7, 0, 0.9], [0, 0.7, 0], [0, 0, 1]])
    scores = [KL.to_score(slopes @ (side - shift / 2).T) for side in sides]
    runs = []

    def some(train, test, points):
        runs.extend(points)
        return Scores(
            *(side[np.ix_(points, rows)] for side, rows in zip(scores, test, strict=True))
        )

    def select(partial_holdout):
        tuning = Tuning(
            divergence=KL,
            grid=Grid({"candidate": Axis(tuple("abcde"))}),
            sizes=(n_rows, n_rows),
            holdout=lambda train, test: some(train, test, np.arange(5)),
            partial_holdout=partial_holdout,
        )
        return BLEND.select(tuning, np.random.default_rng(1))

    raced, counts = select(some), np.bincount(runs)
    return raced, select(None), counts.tolist()


def test_losers_leave_after_one_fold_and_the_answer_is_that_of_all_the_folds():
    raced, full, counts = selections(1000)
    assert counts == [4, 4, 1, 4, 1]
    assert raced.best == full.best == 1
    np.testing.assert_allclose(raced.blend.weights, full.blend.weights, atol=1e-9)
    np.testing.assert_allclose(np.hstack(raced.scores), np.hstack(full.scores), rtol=1e-9)
    assert raced.loss == pytest.approx(full.loss, abs=0.03)


def test_a_few_rows_rule_nothing_out():
    assert selections(15)[2] == [4] * 5
