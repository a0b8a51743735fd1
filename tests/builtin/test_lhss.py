from functools import partial

import numpy as np
import pytest

import fdiv
from fdiv import problems
from fdiv.contracts import Samples, SearchProblem
from fdiv.fitting.pipeline import learner_of
from fdiv.search import _rounds, random_basis, subspace_angle

OPTIMIZERS = ["gradient", "natural-gradient", "givens", "rotation"]


def search(problem, divergence, optimizer):
    estimator = fdiv.Estimator(divergence=divergence, optimizer=optimizer)
    samples = Samples(problem.numerator, problem.denominator)
    objective_at = partial(learner_of(estimator, 0).objective_at, samples)
    task = SearchProblem(samples=samples, n_components=1, objective_at=objective_at)
    return estimator.optimizer.search(task, np.random.default_rng(0))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("divergence", ["pearson", "relative-pearson", "kl"])
def test_every_pair_climbs_to_the_true_direction_without_the_moment_start(
    monkeypatch, divergence, optimizer
):
    problem = problems.make("overlapped", 5)
    poor = random_basis(1, 5, np.random.default_rng(3))
    assert np.cos(subspace_angle(poor, problem.basis)) < 0.8
    monkeypatch.setattr(_rounds.Moments, "directions", lambda *_: poor)
    result = search(problem, divergence, {"name": optimizer, "starts": 1})
    assert np.cos(subspace_angle(result.basis, problem.basis)) > 0.95
    assert result.status == "converged"


@pytest.mark.slow
def test_d3_lhss_picks_one_dimension_and_beats_ulsif():
    problem = problems.make("overlapped", 10)
    plain, reduced = (
        fdiv.fit(problem.numerator, problem.denominator, method) for method in ("ulsif", "d3-lhss")
    )
    assert reduced.n_components == 1
    assert problem.error(reduced) < problem.error(plain) / 3
    assert problem.angle(reduced) < 0.25


@pytest.mark.slow
def test_nested_validation_sees_the_overfitting_that_the_papers_rule_misses():
    rows = np.random.default_rng(0).standard_normal((2, 150, 20))
    config = {"preset": "d3-lhss", "n_components": [1, 2], "optimizer": {"starts": 1}}
    nested = fdiv.fit(*rows, config).result
    paper = fdiv.fit(*rows, config | {"dimension_rule": "paper"}).result
    assert paper["candidate_loss"].min() < -0.1 < 0 < nested["candidate_loss"].min()
    assert paper["divergence"] < 2 * paper["divergence_se"]


def test_a_search_that_hits_its_step_limit_warns():
    problem = problems.make("separate", 8, 200)
    optimizer = {"name": "gradient", "max_steps": 1, "tolerance": 0}
    with pytest.warns(fdiv.ConvergenceWarning, match="max_steps"):
        fit = fdiv.fit(
            problem.numerator, problem.denominator, {"optimizer": optimizer, "n_components": 1}
        )
    assert fit.result.attrs["status"] == "step-limit"
