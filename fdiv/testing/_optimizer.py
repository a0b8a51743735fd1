"""Checks of a subspace optimizer, on the objective of the kernel model under Pearson."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fdiv.contracts.optimizer import Objective, SearchProblem, SearchResult, SubspaceOptimizer
from fdiv.contracts.pair_sampling import PairSampling
from fdiv.contracts.samples import FloatArray, Samples
from fdiv.contracts.sampling import Sampling
from fdiv.fitting.tuning import Learner
from fdiv.registry.checks import checked_dimensions, checked_proposals, checked_search
from fdiv.registry.config import component
from fdiv.search import LineSearchOptimizer, random_basis, subspace_angle
from fdiv.testing._tools import (
    SEED,
    ContractError,
    draw,
    expect,
    expect_close,
    expect_unwritten,
    slope_at_zero,
    true_basis,
)

_FEATURES = 4  # the fewest in which a plane has a plane beside it
_SIZES = (120, 100)  # unequal, to show a mix-up of the samples


def _samples(sizes: tuple[int, int] = _SIZES, seed: int = 0) -> Samples:
    return draw(sizes, _FEATURES, seed, shift=1.5)


def _undeclared(basis: FloatArray) -> Objective:
    raise ContractError("calls objective_at, but its needs_objective is false")


def _problem(
    optimizer: SubspaceOptimizer, m: int, sizes: tuple[int, int] = _SIZES, seed: int = 0
) -> SearchProblem:
    return _posed(optimizer, m, _samples(sizes, seed), PairSampling.independent(sizes))


def _posed(
    optimizer: SubspaceOptimizer, m: int, samples: Samples, sampling: PairSampling
) -> SearchProblem:
    model = component("model", {"name": "kernel", "n_centers": 20, "regularization": 0.1})
    learner = Learner(component("divergence", "pearson"), model, component("selector", "loo"), SEED)
    objective_at = partial(learner.objective_at, samples, sampling=sampling)
    return SearchProblem(
        samples=samples,
        n_components=m,
        objective_at=objective_at if optimizer.needs_objective else _undeclared,
        weights=sampling.weights(samples),
    )


def _search(optimizer: SubspaceOptimizer, problem: SearchProblem) -> SearchResult:
    result = optimizer.search(problem, np.random.default_rng(SEED))
    return checked_search(optimizer, result, (problem.n_components,), _FEATURES)


def orthonormality(optimizer: SubspaceOptimizer) -> None:
    for m in (1, 2, _FEATURES - 1):
        _search(optimizer, _problem(optimizer, m))


def recovery(optimizer: SubspaceOptimizer) -> None:
    found = _search(optimizer, _problem(optimizer, 1, (400, 300))).basis
    cosine = np.cos(subspace_angle(found, true_basis(_FEATURES)))
    expect(cosine > 0.9, f"misses a plain difference in mean and spread (|cos| is {cosine:.2f})")


def weights(optimizer: SubspaceOptimizer) -> None:
    """Most rows differ along another direction, but weigh next to nothing."""
    real, decoy = _samples((300, 240)), _samples((900, 720), seed=1)
    samples = Samples(*(np.vstack([a, b[:, ::-1]]) for a, b in zip(real, decoy, strict=True)))
    each = (np.repeat([1.0, 0.01], sizes) for sizes in zip(real.sizes, decoy.sizes, strict=True))
    sampling = PairSampling(*(Sampling(len(own), own) for own in each))
    found = _search(optimizer, _posed(optimizer, 1, samples, sampling)).basis
    cosine = np.cos(subspace_angle(found, true_basis(_FEATURES)))
    expect(cosine > 0.9, f"misses the direction of the heavy rows (|cos| is {cosine:.2f})")


def determinism(optimizer: SubspaceOptimizer) -> None:
    first, second = (_search(optimizer, _problem(optimizer, 2)).basis for _ in range(2))
    expect_close(first, second, "finds two different bases with the same generator", 1e-12)


def inputs_untouched(optimizer: SubspaceOptimizer) -> None:
    problem = _problem(optimizer, 1)
    _search(optimizer, problem)
    expect_unwritten(problem.samples, _samples())


def proposals(optimizer: SubspaceOptimizer) -> None:
    offered = checked_dimensions(optimizer, optimizer.dimensions(_FEATURES))
    dimensions = tuple(m for m in offered if 0 < m < _FEATURES) or (1,)

    def propose(problem: SearchProblem) -> dict[str, Callable[[], SearchResult]]:
        proposed = optimizer.propose(problem, dimensions, np.random.default_rng(SEED))
        return dict(checked_proposals(optimizer, proposed))

    problem = _problem(optimizer, dimensions[0])
    first = propose(problem)
    other = propose(_problem(optimizer, dimensions[0], (50, 80), seed=1))
    expect(list(first) == list(other), "proposes names that depend on the rows")
    if type(optimizer).propose is SubspaceOptimizer.propose:
        return  # the default only calls `search`
    bases = {
        name: checked_search(optimizer, search(), dimensions, _FEATURES).basis
        for name, search in first.items()
    }
    # The core runs only the searches that it needs, so none may rely on another having run.
    for name, search in reversed(propose(problem).items()):
        message = f"finds another basis for {name!r} when its proposals run in another order"
        expect_close(search().basis, bases[name], message, 1e-9)
    expect_unwritten(problem.samples, _samples())


def move(optimizer: LineSearchOptimizer) -> None:
    rng = np.random.default_rng(SEED)
    basis, gradient = random_basis(2, _FEATURES, rng), rng.standard_normal((2, _FEATURES))
    given = basis.copy(), gradient.copy()
    along = partial(optimizer.move, given[0], optimizer.direction(*given, None, rng))
    expect_close(along(0.0), basis, "does not stay at the basis for a step of 0", 1e-9)
    for step in (0.01, 0.5):
        moved = along(step)
        expect_close(moved @ moved.T, np.eye(2), "moves to rows that are not orthonormal", 1e-8)
    expect(np.vdot(gradient, slope_at_zero(along)) > 1e-6, "does not move up the gradient")
    expect_unwritten(given, (basis, gradient))


def checks(optimizer: SubspaceOptimizer) -> list[Callable[[Any], None]]:
    found: list[Callable[[Any], None]] = [orthonormality, recovery, determinism, inputs_untouched]
    found += [proposals, weights] if optimizer.takes_weights else [proposals]
    return [*found, move] if isinstance(optimizer, LineSearchOptimizer) else found
