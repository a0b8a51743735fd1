"""The candidates of several optimizers as one list, for an optimizer that offers others' too."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np

from fdiv.contracts import Proposal, SearchProblem, SearchResult, SubspaceOptimizer
from fdiv.contracts.optimizer import complexity_of
from fdiv.reading.names import distinct_names
from fdiv.registry.checks import checked_dimensions, checked_proposals, checked_search
from fdiv.registry.config import short_name


def proposals_of(
    optimizers: Sequence[SubspaceOptimizer],
    problem: SearchProblem,
    dimensions: Sequence[int],
    rng: np.random.Generator,
) -> dict[str, Proposal]:
    """What each proposes at those `dimensions` that it prefers, under names such as "lfda m=2".

    All get the same random numbers, so that a place in the list changes nothing. One that takes no
    weights gets representative rows.
    """
    d, child, found = problem.samples.n_features, rng.spawn(1)[0], {}
    for label, each in zip(distinct_names(map(short_name, optimizers)), optimizers, strict=True):
        preferred = checked_dimensions(each, each.dimensions(d))
        own = tuple(m for m in dimensions if m in preferred) or tuple(dimensions[:1])
        posed = attrs.evolve(problem, n_components=own[0])
        if not each.takes_weights:
            posed = attrs.evolve(posed, samples=problem.representative(), weights=None)
        proposed = checked_proposals(each, each.propose(posed, own, copy.deepcopy(child)))
        for name, search in proposed.items():
            checked = partial(_checked, each, search, own, d)
            found[f"{label} {name}"] = Proposal(checked, complexity_of(search))
    return found


def _checked(
    optimizer: SubspaceOptimizer,
    search: Callable[[], SearchResult],
    dimensions: tuple[int, ...],
    n_features: int,
) -> SearchResult:
    return checked_search(optimizer, search(), dimensions, n_features)
