"""These need the package installed beside fdiv, since they find the optimizer by name."""

import numpy as np
import pytest

import fdiv
from fdiv.search import random_basis
from fdiv.testing import contract_checks
from fdiv_example import Cayley


@pytest.mark.parametrize("check", contract_checks(Cayley()), ids=str)
def test_contract(check):
    check()


@pytest.mark.parametrize("step", [0.0, 0.01, 0.7, 30.0])
def test_move_equals_the_full_cayley_transform(step):
    rng = np.random.default_rng(0)
    basis, direction = random_basis(2, 6, rng), rng.standard_normal((2, 6))
    half = step * (basis.T @ direction - direction.T @ basis) / 2
    rotation = np.linalg.solve(np.eye(6) - half, np.eye(6) + half)
    np.testing.assert_allclose(Cayley().move(basis, direction, step), basis @ rotation, atol=1e-10)


def test_move_forms_no_square_of_the_features():
    rng = np.random.default_rng(0)
    basis = random_basis(2, 200_000, rng)  # a square would take 320 GB
    moved = Cayley().move(basis, rng.standard_normal(basis.shape), 1e-3)
    np.testing.assert_allclose(moved @ moved.T, np.eye(2), atol=1e-10)


@pytest.mark.parametrize("method", [{"optimizer": "cayley"}, {"preset": "d3-cayley"}])
def test_is_found_by_name_and_finds_the_subspace(method):
    problem = fdiv.problems.make("overlapped", n_features=5, n_rows=500)
    fit = fdiv.fit(problem.numerator, problem.denominator, {**method, "n_components": 1})
    assert fit.estimator.optimizer == Cayley()
    assert np.cos(problem.angle(fit)) > 0.95


def test_its_preset_adds_it_to_the_candidates_of_auto():
    problem = fdiv.problems.make("skew", n_features=4, n_rows=300)
    fit = fdiv.fit(problem.numerator, problem.denominator, "auto-cayley")
    assert {"cayley m=1", "moments-1", "trees"} <= set(fit.result["candidate"].values)


def test_its_problem_is_drawn_with_the_ratio_that_it_states():
    problem = fdiv.problems.make("skew", n_features=3, n_rows=100_000)
    weighted = np.average(problem.denominator, axis=0, weights=problem.ratio(problem.denominator))
    np.testing.assert_allclose(problem.numerator.mean(axis=0), weighted, atol=0.02)
