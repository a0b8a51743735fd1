"""Forward selection of candidate findings, each in what the earlier ones leave unexplained.

A column can change in two ways. Its cells may be *corrupted*, as by a wrong unit: the other columns
stay, but their relations to it break. Or rows may be *selected* by it: related columns then move
too. Whichever account leaves less is taken, so that no side effect becomes a finding.
"""

from collections.abc import Collection, Iterator, Sequence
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
    is_shift: bool = False


def _remaining_evidence(
    pooled: PooledSample, state: SearchState, rows: Mask, kept: float = 1.0
) -> FloatArray:
    """Each column's evidence beyond chance in these rows, as if they were all `kept`."""
    search = SubgroupSearch(pooled, state)
    found = [
        0.0 if reported.all() else search.evidence_in(column, rows)[0]
        for column, reported in enumerate(state.reported.T)
    ]
    return np.asarray(np.maximum(np.array(found) - search.least, 0.0) / kept)


def _with_reported(state: SearchState, column: int, rows: Mask) -> SearchState:
    cells = rows[:, None] & (np.arange(state.reported.shape[1]) == column)
    return state._replace(reported=state.reported | cells)


def selection(
    pooled: PooledSample,
    state: SearchState,
    column: int,
    rows: Mask,
    corrupted: SearchState | None = None,
) -> tuple[FloatArray | None, Mask]:
    """The factors that make a column alike in the `rows`, and the other columns that they explain.

    There are none unless that leaves less than if its cells were `corrupted`.
    """
    view, weights = pooled.marginals[column], pooled.weights * state.factors * rows
    log_ratio = smoothed_log_ratios(pooled.counts(view, weights * pooled.is_train))[view.cells]
    factors = np.exp(np.minimum(np.where(pooled.side, log_ratio, -log_ratio), 0.0) * rows)
    kept, none = float(np.average(factors, weights=weights)), np.zeros(len(pooled.rules), bool)
    if kept < 0.3:  # weights that keep little of a subgroup would hide any other change in it
        return None, none
    reported = _with_reported(state, column, rows)
    selected = reported._replace(factors=state.factors * factors)
    if_corrupted = _remaining_evidence(pooled, corrupted or reported, rows)
    if_selected = _remaining_evidence(pooled, selected, rows, kept)
    explained = if_selected < if_corrupted / 4
    # Labels whose shares drift a little must still mark the subgroups of later candidates.
    is_mild = pooled.rules[column].kind == "text" and kept > 0.75
    if (explained.any() or is_mild) and if_selected.sum() * 0.75 <= if_corrupted.sum():
        return selected.factors, explained
    return None, none


def _state_after(
    pooled: PooledSample, relations: Relations, state: SearchState, candidate: Candidate
) -> tuple[SearchState, int]:
    """What the candidate leaves, and how many other columns it explains."""
    column, rows = candidate.column, candidate.rows
    reported, masked = _with_reported(state, column, rows), state.corrupted.copy()
    masked[rows, column] = True
    corrupted = reported._replace(corrupted=masked, views=relations.views(masked))
    if candidate.view.side is None:
        factors, explained = selection(pooled, state, column, rows, corrupted)
        if factors is not None:
            return reported._replace(factors=factors), int(explained.sum())
    return corrupted, 0


def marginal_state(pooled: PooledSample, only: Mask | None = None) -> SearchState:
    """Before any finding, with each column seen alone."""
    none = np.zeros(pooled.values.shape, bool)
    reported = none if only is None else none | ~only
    return SearchState(np.ones(len(none)), reported, none, [[own] for own in pooled.marginals])


def first_state(
    pooled: PooledSample, relations: Relations, only: Mask | None = None
) -> SearchState:
    state = marginal_state(pooled, only)
    return state._replace(views=relations.views(state.corrupted))


def _is_artefact(
    pooled: PooledSample, relations: Relations, moved: Collection[int], candidate: Candidate
) -> bool:
    """Columns that were `moved` one by one keep their correlations, but not their intercepts."""
    column, side = candidate.column, candidate.view.side
    if side is None or candidate.where or not moved:
        return False
    rows = pooled.sides(np.arange(len(pooled.side)), pooled.is_train)
    first, second = (relations.strength(column, side, own) for own in rows)
    is_moved = column in moved or relations.partner(column, rows[side]) in moved
    return is_moved and abs(first - second) < 0.15


def discover(
    pooled: PooledSample,
    relations: Relations,
    only: Mask | None,
    factors: FloatArray,
    moved: Collection[int],
    exceptions: Sequence[Candidate],
    most: int,
) -> Iterator[Step]:
    """If `only` some columns are known to have changed, each gets one candidate at most.

    The columns of the `exceptions` go first, and alone, since they spoil the others' relations.
    """
    state, muted = (
        first_state(pooled, relations, only)._replace(factors=factors, moved=moved),
        set[int](),
    )
    waiting = exceptions[: most - 2]  # the other columns keep two turns
    while most:
        turn, waiting = waiting[:1], waiting[1:]
        views = [own[:1] if k in muted or turn else own for k, own in enumerate(state.views)]
        search = SubgroupSearch(pooled, state._replace(views=views))
        candidate = search.best([own.column for own in turn])
        if turn and not (candidate and candidate.where):  # a large fault shows in all the rows too
            candidate = search.candidate(turn[0].column, turn[0].where)
            if candidate.value <= 0:
                continue
        if candidate is None:
            return
        if _is_artefact(pooled, relations, moved, candidate):
            muted.add(candidate.column)
            continue
        after, n_explained = _state_after(pooled, relations, state, candidate)
        yield Step(candidate, state.factors, after.factors, n_explained)
        state, most = after, most - 1
        if only is not None:
            state.reported[:, candidate.column] = True
