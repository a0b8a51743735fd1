import numpy as np
import pytest

import fdiv
from fdiv.contracts import Axis, Grid, Scores, Tuning

PEARSON = fdiv.component("divergence", "pearson")


def tuning_of(scores, seen):
    def holdout(train, test):
        seen.append((train, test))
        return Scores(*(side[:, rows] for side, rows in zip(scores, test, strict=True)))

    grid = Grid({"point": Axis(range(len(scores[0])))})
    sizes = tuple(side.shape[1] for side in scores)
    return Tuning(divergence=PEARSON, grid=grid, sizes=sizes, holdout=holdout)


def test_kfold_holds_out_each_row_once_and_scores_the_clipped_ratio():
    rng, seen = np.random.default_rng(0), []
    scores = Scores(rng.normal(1, 1, (3, 11)), rng.normal(1, 1, (3, 23)))
    selection = fdiv.component("selector", "kfold").select(tuning_of(scores, seen), rng)
    for side, size in enumerate((11, 23)):
        assert sorted(np.concatenate([test[side] for _, test in seen])) == list(range(size))
        assert all(sorted([*train[side], *test[side]]) == list(range(size)) for train, test in seen)
    nu, de = (side.clip(0) for side in scores)
    expected = (de**2).mean(axis=1) / 2 - nu.mean(axis=1) + 0.5
    np.testing.assert_allclose(selection.loss, expected)
    assert selection.best == expected.argmin()


@pytest.mark.parametrize(("tolerance", "best"), [(0, 2), (1, 1)])
def test_a_tolerance_prefers_the_first_point_that_is_as_good(tolerance, best):
    wobble = np.tile([0.5, -0.5], 50)
    scores = Scores(np.array([0 * wobble, 2 + 0 * wobble, 2.01 + wobble]), np.ones((3, 100)))
    selector = fdiv.component("selector", {"name": "kfold", "tolerance": tolerance})
    assert selector.select(tuning_of(scores, []), np.random.default_rng(0)).best == best


def test_a_blend_moves_to_its_limit_as_unsearched_rows_are_added():
    blend = fdiv.contracts.Blend(np.array([0.6]), 0.2, fdiv.contracts.Blend(np.array([1.0])))
    assert [blend.diluted(share).weights[0] for share in (1, 0.25)] == pytest.approx([0.6, 0.9])
    assert blend.diluted(0.25).offset == pytest.approx(0.05)
