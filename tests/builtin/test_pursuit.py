import numpy as np
import pytest

import fdiv
from fdiv.contracts import Samples, SearchProblem, Weights
from fdiv.numerics.logistic import Labels
from fdiv.search import random_basis, subspace_angle
from fdiv_builtin.pursuit import refine
from fdiv_builtin.pursuit.additive import fit_additive
from fdiv_builtin.pursuit.starts import Starts

PURSUIT = fdiv.component("optimizer", "pursuit")


def found(samples, m=1, optimizer=PURSUIT, **given):
    problem = SearchProblem(samples=Samples(*samples), n_components=m, objective_at=None, **given)
    return optimizer.search(problem, np.random.default_rng(0)).basis


def bumps(u):
    return 0.1 + np.exp(-((np.abs(u) - 1) ** 2) / 0.3)


def tilted(pool, direction, rng, n_rows=1200):
    chances = bumps(pool @ direction / np.median(np.abs(pool @ direction)) * 0.67)
    return pool[rng.choice(len(pool), n_rows, p=chances / chances.sum())], pool[:n_rows]


def test_a_shape_is_found_beside_directions_that_differ_more():
    problem = fdiv.problems.make("many-sided", 12, 1500)
    assert subspace_angle(found((problem.numerator, problem.denominator), 3), problem.basis) < 0.35


@pytest.mark.parametrize("kind", ["heavy rows", "heavy columns", "mixed"])
def test_the_background_need_not_be_normal(kind):
    rng = np.random.default_rng(1)
    pool = rng.standard_normal((30_000, 12))
    if kind == "mixed":
        pool[:, 8:] = np.eye(5)[rng.choice(5, len(pool), p=[0.3, 0.2, 0.1, 0.05, 0.35])][:, :4]
    else:
        pool /= np.sqrt(rng.chisquare(2, (len(pool), 1 if kind == "heavy rows" else 12)) / 2)
    direction = random_basis(1, 12, rng)[0]
    projected = pool[:1000] @ np.column_stack([direction, found(tilted(pool, direction, rng))[0]])
    assert abs(np.corrcoef(projected.argsort(axis=0).argsort(axis=0).T)[0, 1]) > 0.95


def test_a_difference_that_only_the_weights_make_is_found():
    rng = np.random.default_rng(2)
    samples, direction = rng.standard_normal((2, 1500, 8)), random_basis(1, 8, rng)
    own = bumps(samples[0] @ direction[0])
    weights = Weights(own * own.sum() / (own @ own), np.ones(1500))
    assert subspace_angle(found(samples, weights=weights), direction) < 0.25


def test_the_last_search_starts_from_what_the_folds_found():
    problem = fdiv.problems.make("bumps", 50, 1000)
    samples = problem.numerator, problem.denominator
    blind = fdiv.component("optimizer", {"name": "pursuit", "starts": 1})
    assert subspace_angle(found(samples, 1, blind), problem.basis) > 1
    assert subspace_angle(found(samples, 1, blind, starts=(problem.basis,)), problem.basis) < 0.4


def test_the_slopes_are_those_of_the_fitted_function():
    rng = np.random.default_rng(3)
    rows = np.vstack(tilted(rng.standard_t(3, (9000, 1)), np.ones(1), rng))
    rows[1] = rows[0] + 1e-2
    rows[2:4] = [[9.0], [9.0 + 1e-2]]  # in the squashed tail
    model = fit_additive(rows, Labels((1200, 1200)), np.ones((1, 1)))
    differences = (model.log_ratio[[1, 3]] - model.log_ratio[[0, 2]]) / 1e-2
    np.testing.assert_allclose(
        model.slopes[0, :4].reshape(2, 2).mean(axis=1), differences, atol=1e-3
    )


@pytest.mark.slow
def test_auto_blends_in_all_three_sides():
    problem = fdiv.problems.make("many-sided", 15, 1500)
    fit = fdiv.fit(problem.numerator, problem.denominator)
    assert fit.n_components == 3
    assert problem.error(fit) < 0.1


def test_a_step_that_loses_the_difference_is_not_taken():
    rows, labels = np.random.default_rng(0).normal(size=(600, 3)), Labels((300, 300))
    rows[:300, 0] += 1
    start = fit_additive(rows, labels, np.eye(3)[:1])
    model, _ = refine.refine(rows, labels, start, lambda *_: np.eye(3)[2], 4)
    np.testing.assert_array_equal(model.directions, start.directions)


def test_the_moments_of_paired_columns_give_a_direction_among_many():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300, 150))
    a[:, 7] = 0.6 * a[:, 3] + 0.8 * a[:, 7]
    directions = Starts(Samples(a, b), 1).paired_directions()
    assert subspace_angle(directions, np.eye(150)[[3, 7]]) < 1e-6
