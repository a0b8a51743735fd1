"""A candidate as a finding: whether a column or its relation to others changed, and for whom."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from fdiv.contracts import IntArray
from fdiv.findings import evidence, level_changes, number_changes
from fdiv.findings.changes import Change, is_enriched, share_change
from fdiv.findings.finding import Finding, Mask, Subgroup
from fdiv.findings.pooled import PooledSample
from fdiv.findings.relations import Relations
from fdiv.findings.subgroups import Candidate

UNMOVED = "has not moved as the other rows have"


def _swap(
    pooled: PooledSample, column: int, partner: int, rows: Sequence[IntArray]
) -> Change | None:
    """Two values that changed places, which only another column can show."""
    bins, own, other = pooled.bins[column], pooled.marginals[column], pooled.marginals[partner]
    keys = (own.cells[at] * other.size + other.cells[at] for at in rows)
    counts = np.array([np.bincount(at, minlength=own.size * other.size) for at in keys], float)
    table, before = counts.reshape(2, own.size, -1), evidence.evidence(counts)
    by_cell = evidence.g_by_cell(counts).reshape(own.size, -1).sum(axis=1)
    usable = np.flatnonzero(
        (bins.lows == bins.highs) & table.sum(axis=2).all(axis=0)[: len(bins.lows)]
    )
    if before < 1.5 * evidence.evidence(table.sum(axis=2)):
        return None
    for pair in combinations(usable[np.argsort(-by_cell[usable], kind="stable")][:6], 2):
        swapped = table.copy()
        swapped[0, list(pair)] = table[0, list(pair[::-1])]
        if evidence.evidence(swapped.reshape(2, -1)) < 0.2 * before:
            first, second = (bins.condition(np.arange(own.size) == k) for k in pair)
            words = f"has {first.predicate(bins.rule)} and {second.predicate(bins.rule)} swapped"
            return Change("swap", f"{words}, going by {pooled.names[partner]}", None, partner)
    return None


def _residual_shift(
    pooled: PooledSample, relations: Relations, column: int, side: int, rows: Sequence[IntArray]
) -> Change | None:
    """A number that moved, though too little to stand out without the columns that predict it."""
    values, rule = pooled.values[:, column], pooled.rules[column]
    actual, expected = (own[:, 0] for own in relations.pair(column, side))
    rows = [at[~np.isnan(values[at])] for at in rows]
    if rule.kind == "text" or not all(map(len, rows)):
        return None
    levels = np.linspace(0.05, 0.95, 19)
    moves = np.subtract(*(np.quantile((actual - expected)[at], levels) for at in rows))
    if np.median(moves) ** 2 < 0.5 * np.square(moves).mean():
        return None
    usual = [np.nanquantile(values, ndtr(expected[at])) for at in rows]
    found = [values[at] for at in rows]
    kept = [(own > 0) & (other > 0) for own, other in zip(found, usual, strict=True)]
    first = second = 1.0
    if rule.kind == "number" and min(own.mean() for own in kept) > 0.9:
        first, second = (
            np.median(x[at] / y[at]) for x, y, at in zip(found, usual, kept, strict=True)
        )
    if first != second:
        size = number_changes.factor_words(float(first / second))
    else:
        gaps = [np.mean(x - y) for x, y in zip(found, usual, strict=True)]
        size = number_changes.offset_words(rule, float(gaps[0] - gaps[1]))
    partner = relations.partner(column, rows[side])
    return Change(
        "shift", f"is {size}, given {pooled.names[partner]} and the other columns", None, partner
    )


def _relation(
    pooled: PooledSample, relations: Relations, column: int, side: int, rows: Sequence[IntArray]
) -> Change:
    partner = relations.partner(column, *rows)
    first, second = (relations.strength(column, side, at) for at in rows)
    how = "a weaker" if abs(first) < abs(second) else "a stronger"
    if min(abs(first), abs(second)) < 0.25 * max(abs(first), abs(second)):
        how = "lost its" if abs(first) < abs(second) else "gained a"
    elif first * second < 0:
        how = "a reversed"
    figures = f" (correlation with its prediction {first:z.2f}, against {second:z.2f})"
    if f"{first:.2f}" == f"{second:.2f}":
        how, figures = "another", ""
    return Change(
        "relation", f"has {how} relation to {pooled.names[partner]}{figures}", None, partner
    )


def _exception(
    pooled: PooledSample, read: PooledSample, candidate: Candidate, rows: Sequence[IntArray]
) -> Change:
    """What a shift leaves of a number, in the values that were `read`."""
    column, rule = candidate.column, pooled.rules[candidate.column]
    first, second = (read.values[at, column] for at in rows)
    left = number_changes.number_change(rule, (first, pooled.values[rows[1], column]))
    if (
        left.kind in ("gaps", "values")
        and left.mark
        and is_enriched(rule, left.mark, (first, second))
    ):
        return share_change(left.kind, rule, left.mark, (first, second))
    first, second = (own[~np.isnan(own)] for own in (first, second))
    if not (len(first) and len(second)):
        return left
    if number_changes.distance(first, second) > 0.2:
        change = number_changes.plain_shift(rule, first, second)
        return change or number_changes.number_change(rule, (first, second))
    figures = number_changes.typical(rule, first, second, "mean")
    return Change("shift", f"{UNMOVED} {figures}")


def _change(
    pooled: PooledSample,
    read: PooledSample,
    relations: Relations,
    candidate: Candidate,
    rows: Sequence[IntArray],
) -> Change:
    column, side = candidate.column, candidate.view.side
    rule, values = pooled.rules[column], pooled.values[:, column]
    sides = values[rows[0]], values[rows[1]]
    if len(pooled.rules) > 1 and (
        swap := _swap(pooled, column, relations.partner(column, *rows), rows)
    ):
        return swap
    if side is not None:
        marginal, related = (
            evidence.evidence(pooled.counts(own, pooled.weights * candidate.rows), own.positions)
            for own in (pooled.marginals[column], candidate.view)
        )
        if marginal < 0.3 * related:  # otherwise the column itself is the simpler account
            account = pooled, relations, column, side, rows
            return _residual_shift(*account) or _relation(*account)
    if not np.array_equal(values, read.values[:, column], equal_nan=True):
        return _exception(pooled, read, candidate, rows)
    if rule.kind != "text":
        return number_changes.number_change(rule, sides)
    overall = level_changes.level_counts(rule, pooled.sides(values, np.ones(len(values), bool)))
    return level_changes.level_change(rule, sides, overall)


def _where(pooled: PooledSample, subgroup: Subgroup) -> str:
    rules = dict(zip(pooled.names, pooled.rules, strict=True))
    each = (f"{own.column} is {own.predicate(rules[own.column])}" for own in subgroup)
    return f"where {' and '.join(each)}"


def describe_shift(
    pooled: PooledSample, candidate: Candidate, rows: Mask, apart: Sequence[Subgroup]
) -> Finding | None:
    """Of the `rows`, whose values are known and lie outside the subgroups `apart`, if it holds."""
    if not all(map(len, pooled.sides(rows, rows))):
        return None
    rule = pooled.rules[candidate.column]
    first, second = (pooled.values[at, candidate.column] for at in pooled.unweighted_rows(rows))
    change = number_changes.plain_shift(rule, first, second)
    if change is None and not candidate.is_fitted:
        return None
    change = change or number_changes.number_change(rule, (first, second))
    places = [f"except {_where(pooled, other)}" for other in apart]
    share = np.average(rows, weights=pooled.weights)
    return Finding(
        kind=change.kind,
        words=", ".join([f"{rule.name} {change.words}", *places]),
        column=rule.name,
        apart=tuple(apart),
        mark=change.mark,
        severity=float(number_changes.distance(first, second) * np.sqrt(share)),
    )


def describe(
    pooled: PooledSample,
    read: PooledSample,
    relations: Relations,
    candidate: Candidate,
    apart: Sequence[Subgroup],
) -> Finding:
    """From all the rows, which were `read` with the shifts that `pooled` lacks.

    The subgroups `apart` are earlier findings' in this column.
    """
    rule, values = pooled.rules[candidate.column], pooled.values[:, candidate.column]
    rows = pooled.unweighted_rows(candidate.rows)
    change = _change(pooled, read, relations, candidate, rows)
    sides = values[rows[0]], values[rows[1]]
    places = [_where(pooled, candidate.where)] * bool(candidate.where)
    places += [f"except {_where(pooled, other)}" for other in apart]
    # In a subgroup, a mark that many rows would have anyway says less than the subgroup does.
    is_marked = change.mark and (not places or is_enriched(rule, change.mark, sides))
    # Between two normal distributions, the root of Jeffreys' divergence is the gap in deviations.
    distance = np.sqrt(max(pooled.gap(candidate.score, candidate.rows), 0.0))
    if rule.kind != "text" and change.kind != "gaps":
        distance = max(distance, number_changes.distance(*sides))
    return Finding(
        kind=change.kind,
        words=", ".join([*places, f"{rule.name} {change.words}"]),
        column=rule.name,
        partners=[] if change.partner is None else [pooled.names[change.partner]],
        where=candidate.where,
        apart=tuple(apart),
        mark=change.mark if is_marked else None,
        severity=float(distance * np.sqrt(np.average(candidate.rows, weights=pooled.weights))),
    )
