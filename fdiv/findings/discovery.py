"""Forward selection of candidate findings, each in what the earlier ones leave unexplained.

A column can change in two ways. Its cells may be *corrupted*, as by a wrong unit: the other columns
stay, but their relations to it break. Or rows may be *selected* by it: related columns then move
too. Whichever account leaves less is taken, so that no side effect becomes a finding.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings.evidence import smoothed_log_ratios
from fdiv.findings.finding import Mask
from fdiv.findings.pooled import PooledSample
from fdiv.findings.relations import Relations
from fdiv.findings.subgroups import Candidate, SearchState, SubgroupSearch

MAX_FINDINGS = 6  # a few findings are read; more are skimmed


class Step(NamedTuple):
    """A candidate, the weights' factors before and after it, and how many columns it explains."""

    candidate: Candidate
    before: FloatArray
    after: FloatArray
    n_explained: int


def _remaining_evidence(
    pooled: PooledSample, state: SearchState, candidate: Candidate, kept: float = 1.0
) -> FloatArray:
    """Each column's evidence beyond chance in the candidate's rows, as if they were all `kept`."""
    search = SubgroupSearch(pooled, state)
    found = [
        0.0 if reported.all() else search.evidence_in(column, candidate.rows)[0]
        for column, reported in enumerate(state.reported.T)
    ]
    return np.asarray(np.maximum(np.array(found) - search.least, 0.0) / kept)


def _balancing_factors(
    pooled: PooledSample, state: SearchState, candidate: Candidate
) -> tuple[FloatArray, float]:
    """Factors that make the candidate's column alike in both samples, and the share they keep."""
    view = pooled.marginals[candidate.column]
    weights = pooled.weights * state.factors * candidate.rows
    log_ratio = smoothed_log_ratios(pooled.counts(view, weights * pooled.is_train))[view.cells]
    factors = np.exp(np.minimum(np.where(pooled.side, log_ratio, -log_ratio), 0.0) * candidate.rows)
    return state.factors * factors, float(np.average(factors, weights=weights))


def _state_after(
    pooled: PooledSample, relations: Relations, state: SearchState, candidate: Candidate
) -> tuple[SearchState, int]:
    """What the candidate leaves, and how many other columns it explains."""
    cells = candidate.rows[:, None] & (np.arange(len(pooled.rules)) == candidate.column)
    reported = state._replace(reported=state.reported | cells)
    masked = state.corrupted | cells
    corrupted = reported._replace(corrupted=masked, views=relations.views(masked))
    factors, kept = _balancing_factors(pooled, state, candidate)
    # Weights that keep little of a subgroup would hide any other change in it.
    if candidate.view.side is not None or kept < 0.3:
        return corrupted, 0
    selected = reported._replace(factors=factors)
    if_corrupted = _remaining_evidence(pooled, corrupted, candidate)
    if_selected = _remaining_evidence(pooled, selected, candidate, kept)
    n_explained = int(np.count_nonzero(if_selected < if_corrupted / 4))
    # Labels whose shares drift a little must still mark the subgroups of later candidates.
    is_mild = pooled.rules[candidate.column].kind == "text" and kept > 0.75
    if (n_explained or is_mild) and if_selected.sum() * 0.75 <= if_corrupted.sum():
        return selected, n_explained
    return corrupted, 0


def first_state(
    pooled: PooledSample, relations: Relations, only: Mask | None = None
) -> SearchState:
    none = np.zeros(pooled.values.shape, bool)
    reported = none if only is None else none | ~only
    return SearchState(np.ones(len(none)), reported, none, relations.views(none))


def discover(
    pooled: PooledSample, relations: Relations, only: Mask | None = None
) -> Iterator[Step]:
    """If `only` some columns are known to have changed, each gets one candidate at most."""
    state = first_state(pooled, relations, only)
    for _ in range(MAX_FINDINGS):
        if (candidate := SubgroupSearch(pooled, state).best()) is None:
            return
        after, n_explained = _state_after(pooled, relations, state, candidate)
        yield Step(candidate, state.factors, after.factors, n_explained)
        state = after
        if only is not None:
            state.reported[:, candidate.column] = True
