"""The main story: numbers that moved in all the rows, which are taken out before any subgroup.

A shift is taken out by carrying the second sample's values to the first's quantiles. The first
sample stays as it is, so a later finding's conditions hold of its rows as they were read.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray
from fdiv.findings import evidence, number_changes
from fdiv.findings.discovery import Step, first_state, marginal_state, selection
from fdiv.findings.finding import Mask
from fdiv.findings.pooled import PooledSample
from fdiv.findings.relations import Relations
from fdiv.findings.subgroups import Candidate, SubgroupSearch


class MainStory(NamedTuple):
    """A step for each shift, and what they leave: rows with some columns `moved`, and weights.

    Each of the `exceptions` is a subgroup that stands apart from its column's other rows.
    """

    steps: list[Step]
    rest: PooledSample
    factors: FloatArray
    moved: list[int]
    exceptions: list[Candidate]


class _Shift(NamedTuple):
    """It is measured in the `rows`, which leave out any exception, even one that is not apart."""

    candidate: Candidate
    rows: Mask
    has_rows_apart: bool


def _sides(pooled: PooledSample, column: int, rows: Mask) -> list[FloatArray]:
    """The known values, which need no weights."""
    values = pooled.values[:, column]
    rows = rows & ~np.isnan(values)
    if not all(map(len, pooled.sides(values, rows))):
        return [values[:0], values[:0]]
    return [values[at] for at in pooled.unweighted_rows(rows)]


def matched_quantiles(
    values: FloatArray, source: FloatArray, target: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Each value at its rank in `source`, as a value of `target`. Ties are broken at random."""
    source, target = np.sort(source), np.sort(target)
    below, upto = source.searchsorted(values), source.searchsorted(values, "right")
    shares = (below + rng.random(len(values)) * (upto - below)) / len(source)
    places = np.minimum((shares * len(target)).astype(np.intp), len(target) - 1)
    scale = number_changes.spread(target) / (number_changes.spread(source) or np.inf)
    return np.asarray(target[places] + scale * (values - values.clip(source[0], source[-1])))


def _without_shifts(
    pooled: PooledSample, rows: dict[int, Mask], rng: np.random.Generator
) -> PooledSample:
    """`rows` has, by column, those that show its shift."""
    values, is_second = pooled.values.copy(), pooled.side == 1
    for column, own in rows.items():
        first, second = _sides(pooled, column, own)
        values[is_second, column] = matched_quantiles(values[is_second, column], second, first, rng)
    return PooledSample(pooled.rules, values, pooled.sampling, pooled.is_train) if rows else pooled


def ordinary_rows(pooled: PooledSample, column: int) -> Mask:
    """Those whose value is known, and neither stuck nor far from where a shift could put it."""
    values = pooled.values[:, column]
    found = ~np.isnan(values)
    sides = _sides(pooled, column, found)
    if not len(sides[0]):
        return np.zeros(len(values), bool)
    for side, (own, other) in enumerate([sides, sides[::-1]]):
        found &= (pooled.side != side) | ~number_changes.strays(values, own, other)
    return found & all(map(len, pooled.sides(values, found)))


def _candidate(pooled: PooledSample, column: int, rows: Mask) -> Candidate | None:
    """Its score is linear in the normal scores or in their squares, if that is a plain shift."""
    first, second = _sides(pooled, column, rows)
    if not (
        len(first) and (shift := number_changes.plain_shift(pooled.rules[column], first, second))
    ):
        return None
    view = pooled.marginals[column]
    assert view.positions is not None
    shape = np.square(view.positions) if shift.kind == "spread" else view.positions
    counts = pooled.counts(view, pooled.weights * pooled.is_train * rows)
    statistic, slope = evidence.trend(counts, shape)
    return Candidate(column, (), rows, view, slope * shape[view.cells], float(statistic))


def stands_apart(pooled: PooledSample, column: int, rows: Mask, others: Mask) -> bool:
    """Whether the `rows` lie over a deviation from where the shift of the `others` puts them."""
    (first, second), (target, source) = (_sides(pooled, column, own) for own in (rows, others))
    if not (len(first) and len(target)):
        return False
    expected = matched_quantiles(second, source, target, np.random.default_rng(0))
    moves = np.subtract(*(np.quantile(x, np.linspace(0.05, 0.95, 19)) for x in (first, expected)))
    return bool(np.abs(moves).mean() > number_changes.spread(target))


def is_lost(pooled: PooledSample, ordinary: Mask, inside: Mask) -> bool:
    """Whether one sample has lost most of a subgroup's values, as to gaps or a stuck value."""
    kept = [own.sum() / max(len(own), 1) for own in pooled.sides(ordinary, inside)]
    return bool(2 * min(kept) < max(kept))


def _parted(pooled: PooledSample, column: int, rows: Mask, inside: Mask) -> tuple[Mask, Mask, bool]:
    """The `rows` in and out of a subgroup, the fewer first, and whether those stand apart."""
    few, most = sorted([rows & inside, rows & ~inside], key=np.count_nonzero)
    return few, most, is_lost(pooled, rows, inside) or stands_apart(pooled, column, few, most)


def _shift(
    pooled: PooledSample, search: SubgroupSearch, column: int, rows: Mask, inside: Mask | None
) -> _Shift | None:
    """The one that most of the `rows` share, if those `inside` differ from the others."""
    most, is_apart = rows, False
    if inside is not None:
        few, most, is_apart = _parted(pooled, column, rows, inside)
        in_few, in_most, in_all = (search.evidence_in(column, own)[0] for own in (few, most, rows))
        margin = 1.0 if is_apart else 1.25
        if in_few < search.least and in_most > margin * in_all:  # it is a large subgroup's change
            return None
        if in_most > 2 * in_all:  # it is the relation to the subgroup's column that changed
            return _shift(pooled, search, column, rows, None)
    found = _candidate(pooled, column, most)
    if inside is not None:  # a drift that is no plain shift would hide its exception all the same
        found = found or search.whole(column, most)
    if found is None or found.value < search.least:
        return None
    if inside is None or is_apart:
        return _Shift(found, most, is_apart)
    return _Shift(_candidate(pooled, column, rows) or found, most, False)


def _is_confined(search: SubgroupSearch, related: SubgroupSearch, column: int, rows: Mask) -> bool:
    """Whether one subgroup shows a column's change better than all the rows, and has it all."""
    if (found := related.best([column])) is None or not found.where:
        return False
    parts = rows & found.rows, rows & ~found.rows, rows
    inside, outside, whole = (search.evidence_in(column, own)[0] for own in parts)
    margin = 1.5 if found.rows.mean() > 0.5 else 1.0  # few rows outside may fail to show a shift
    return inside > margin * whole and outside < search.least


def _fills_a_gap(values: FloatArray, others: FloatArray) -> bool:
    """Whether the middle half of the `values` has `others` on both sides, and few among it."""
    if not (len(values) and len(others)):
        return False
    low, high = np.quantile(values, [0.25, 0.75])
    below, above = np.mean(others < low), np.mean(others > high)
    return bool(low < high and min(below, above) > 0.05 and below + above > 0.9)


def _exception(pooled: PooledSample, contrasts: SubgroupSearch, column: int) -> Candidate | None:
    """A subgroup that moved otherwise, unless the other rows say nothing of its values."""
    if (found := contrasts.best([column])) is None or not found.where:
        return None
    each = (_sides(pooled, column, rows) for rows in (found.rows, ~found.rows))
    return None if all(map(_fills_a_gap, *each)) else found


def _is_own_change(pooled: PooledSample, exception: Candidate, rows: Mask) -> bool:
    """Whether it stands apart. A partner's range would also do so if their relation broke."""
    related = are_related(pooled.values[pooled.side == 1], [exception.column], 0.5)
    marks = (pooled.names.index(own.column) for own in exception.where)
    if any(related[k] and pooled.rules[k].kind != "text" for k in marks):
        return False
    return _parted(pooled, exception.column, rows, exception.rows)[2]


def are_related(values: FloatArray, columns: Sequence[int], least: float = 0.15) -> Mask:
    """Which columns of numbers have a rank correlation over the `least` with any of these."""
    ranks = pd.DataFrame(values).rank(pct=True).fillna(0.5).to_numpy()
    ranks = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-12)
    return np.asarray(np.abs(ranks.T @ ranks[:, columns]).max(axis=1) > least * len(ranks))


def _evidence_in_all(pooled: PooledSample, column: int) -> float:
    view = pooled.marginals[column]
    return float(evidence.evidence(pooled.counts(view, pooled.weights), view.positions))


def main_story(pooled: PooledSample, only: Mask | None, rng: np.random.Generator) -> MainStory:
    """The columns are taken in the order of their evidence, and one that follows another is not."""
    state = marginal_state(pooled, only)
    search, every = SubgroupSearch(pooled, state), np.ones(len(pooled.side), bool)
    found = np.array([search.evidence_in(k, every)[0] for k in range(len(pooled.rules))])
    columns = np.flatnonzero(found > search.least).tolist()
    # Which of two related columns leads should not hang on the halves.
    columns.sort(key=lambda k: -_evidence_in_all(pooled, k))
    numbers = (k for k in columns if pooled.rules[k].kind in ("number", "date"))
    ordinary = {k: rows for k in numbers if (rows := ordinary_rows(pooled, k)).any()}
    if not ordinary:
        return MainStory([], pooled, state.factors, [], [])
    # Where each sample has the same quantiles, all that can differ is a subgroup against the rest.
    ranked = _without_shifts(pooled, ordinary, rng)
    contrasts = SubgroupSearch(ranked, marginal_state(ranked)._replace(moved=ordinary))
    related = SubgroupSearch(pooled, first_state(pooled, Relations(pooled, rng)))
    steps, followers = [], np.zeros(len(found), bool)
    moved: dict[int, Mask] = {}
    exceptions: dict[int, Candidate] = {}
    for column in columns:
        if followers[column] or search.evidence_in(column, every)[0] < search.least:
            continue
        shift, before = None, state.factors
        if column in ordinary and not _is_confined(search, related, column, every):
            exception = _exception(pooled, contrasts, column)
            inside = exception.rows if exception else None
            shift = _shift(pooled, search, column, ordinary[column], inside)
            if exception and _is_own_change(pooled, exception, ordinary[column]):
                exceptions[column] = exception
        factors, explained = selection(pooled, state, column, ordinary[column] if shift else every)
        explained &= not (shift and shift.has_rows_apart)
        # Weights cost evidence, so a weak change in an unrelated column may seem explained.
        if column in ordinary:
            explained[list(ordinary)] &= are_related(pooled.values, [column])[list(ordinary)]
        followers |= explained
        if shift is None:
            continue
        others = np.flatnonzero(explained).tolist()
        if all(k in ordinary for k in others):
            for k in (k for k in others if k not in moved):
                moved[k] = ordinary[k]
                exception = _exception(pooled, contrasts, k)
                if exception and _is_own_change(pooled, exception, ordinary[k]):
                    moved[k] = _parted(pooled, k, ordinary[k], exception.rows)[1]
                    exceptions[k] = exception
            moved[column] = shift.rows
        elif factors is not None:  # labels follow it, and only weights can move those
            search = SubgroupSearch(pooled, state := state._replace(factors=factors))
        steps.append(Step(shift.candidate, before, state.factors, int(explained.sum()), True))
    rest = _without_shifts(pooled, moved, rng)
    return MainStory(steps, rest, state.factors, list(moved), list(exceptions.values()))


def carried(values: FloatArray, sides: Sequence[FloatArray]) -> FloatArray:
    """The second sample's `values`, given the first's median and spread. Nothing else changes."""
    first, second = (own[~np.isnan(own)] for own in sides)
    if not (len(first) and len(second)):
        return values
    widths = [np.subtract(*np.quantile(own, [0.75, 0.25])) for own in (first, second)]
    scale = widths[0] / widths[1] if all(widths) else 1.0
    return np.asarray(np.median(first) + scale * (values - np.median(second)))
