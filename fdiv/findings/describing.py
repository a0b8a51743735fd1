"""A lead as a finding: whether a column or its relation to others changed, and for whom."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from fdiv.contracts import IntArray
from fdiv.findings import evidence, level_changes, number_changes
from fdiv.findings.changes import Change, is_telling
from fdiv.findings.finding import Finding, Subgroup
from fdiv.findings.relations import Relations
from fdiv.findings.sheet import Sheet
from fdiv.findings.subgroups import Lead

_SWAP_LEVELS = 6  # those that differ most are tried in pairs
_MENDED = 0.2  # of the evidence is the most that a repair may leave
_ALONE = 0.3  # of a relation's evidence; if the column alone has it, that is the plainer account
_NO_RELATION = 0.25  # of the other sample's correlation
_POSITIVE = 0.9  # of the values; a change is then given as a factor
_MOVED = 0.5  # of the residuals' whole displacement, for their shift to be the account


def _swap(sheet: Sheet, column: int, partner: int, rows: Sequence[IntArray]) -> Change | None:
    """Two values that changed places, which only another column can show."""
    bins, own, other = sheet.bins[column], sheet.alone[column], sheet.alone[partner]
    keys = (own.cells[at] * other.size + other.cells[at] for at in rows)
    counts = np.array([np.bincount(at, minlength=own.size * other.size) for at in keys], float)
    table, before = counts.reshape(2, own.size, -1), evidence.evidence(counts)
    by_cell = evidence.cell_evidence(counts).reshape(own.size, -1).sum(axis=1)
    usable = np.flatnonzero(
        (bins.lows == bins.highs) & table.sum(axis=2).all(axis=0)[: len(bins.lows)]
    )
    if before < 1.5 * evidence.evidence(table.sum(axis=2)):
        return None
    for pair in combinations(usable[np.argsort(-by_cell[usable], kind="stable")][:_SWAP_LEVELS], 2):
        mended = table.copy()
        mended[0, list(pair)] = table[0, list(pair[::-1])]
        if evidence.evidence(mended.reshape(2, -1)) < _MENDED * before:
            first, second = (bins.condition(np.arange(own.size) == k) for k in pair)
            words = f"has {first.predicate(bins.rule)} and {second.predicate(bins.rule)} swapped"
            return Change("swap", f"{words}, going by {sheet.names[partner]}", None, partner)
    return None


def _residual_shift(
    sheet: Sheet, relations: Relations, column: int, side: int, rows: Sequence[IntArray]
) -> Change | None:
    """A number that moved, though too little to stand out without the columns that predict it."""
    values, rule = sheet.values[:, column], sheet.rules[column]
    actual, expected = (own[:, 0] for own in relations.pair(column, side))
    rows = [at[~np.isnan(values[at])] for at in rows]
    if rule.kind == "text" or not all(map(len, rows)):
        return None
    levels = np.linspace(0.05, 0.95, 19)
    moves = np.subtract(*(np.quantile((actual - expected)[at], levels) for at in rows))
    if np.median(moves) ** 2 < _MOVED * np.square(moves).mean():
        return None
    usual = [np.nanquantile(values, ndtr(expected[at])) for at in rows]
    found = [values[at] for at in rows]
    kept = [(own > 0) & (other > 0) for own, other in zip(found, usual, strict=True)]
    if rule.kind == "number" and min(own.mean() for own in kept) > _POSITIVE:
        first, second = (
            np.median(x[at] / y[at]) for x, y, at in zip(found, usual, kept, strict=True)
        )
        size = number_changes.factor_words(float(first / second))
    else:
        gaps = [np.mean(x - y) for x, y in zip(found, usual, strict=True)]
        size = number_changes.offset_words(rule, float(gaps[0] - gaps[1]))
    partner = relations.partner(column, rows[side])
    return Change(
        "shift", f"is {size}, given {sheet.names[partner]} and the other columns", None, partner
    )


def _relation(
    sheet: Sheet, relations: Relations, column: int, side: int, rows: Sequence[IntArray]
) -> Change:
    partner = relations.partner(column, *rows)
    first, second = (relations.strength(column, side, at) for at in rows)
    how = "a weaker" if abs(first) < abs(second) else "a stronger"
    if min(abs(first), abs(second)) < _NO_RELATION * max(abs(first), abs(second)):
        how = "lost its" if abs(first) < abs(second) else "gained a"
    elif first * second < 0:
        how = "a reversed"
    figures = f" (correlation with its prediction {first:z.2f}, against {second:z.2f})"
    if f"{first:.2f}" == f"{second:.2f}":
        how, figures = "another", ""
    return Change(
        "relation", f"has {how} relation to {sheet.names[partner]}{figures}", None, partner
    )


def _change(sheet: Sheet, relations: Relations, lead: Lead, rows: Sequence[IntArray]) -> Change:
    column, side = lead.column, lead.aspect.side
    rule, values = sheet.rules[column], sheet.values[:, column]
    sides = values[rows[0]], values[rows[1]]
    if len(sheet.rules) > 1 and (
        swap := _swap(sheet, column, relations.partner(column, *rows), rows)
    ):
        return swap
    if side is not None:
        alone, related = (
            evidence.evidence(sheet.counts(own, sheet.weights * lead.rows), own.positions)
            for own in (sheet.alone[column], lead.aspect)
        )
        if alone < _ALONE * related:
            account = sheet, relations, column, side, rows
            return _residual_shift(*account) or _relation(*account)
    if rule.kind != "text":
        return number_changes.number_change(rule, sides)
    overall = level_changes.level_counts(rule, sheet.sides(values, np.ones(len(values), bool)))
    return level_changes.level_change(rule, sides, overall)


def _where(sheet: Sheet, subgroup: Subgroup) -> str:
    rules = dict(zip(sheet.names, sheet.rules, strict=True))
    each = (f"{own.column} is {own.predicate(rules[own.column])}" for own in subgroup)
    return f"where {' and '.join(each)}"


def describe(sheet: Sheet, relations: Relations, lead: Lead, apart: Sequence[Subgroup]) -> Finding:
    """From all the rows. The subgroups `apart` are earlier findings' in this column."""
    rule, values = sheet.rules[lead.column], sheet.values[:, lead.column]
    rows = sheet.typical(lead.rows)
    change, sides = _change(sheet, relations, lead, rows), (values[rows[0]], values[rows[1]])
    places = [_where(sheet, lead.where)] * bool(lead.where)
    places += [f"except {_where(sheet, other)}" for other in apart]
    # In a subgroup, a mark that many rows would have anyway says less than the subgroup does.
    is_marked = change.mark and (not places or is_telling(rule, change.mark, sides))
    # The root of Jeffreys' divergence is the distance in deviations between two normal laws.
    distance = np.sqrt(max(sheet.gap(lead.score, lead.rows), 0.0))
    if rule.kind != "text" and change.kind != "gaps":
        distance = max(distance, number_changes.distance(*sides))
    return Finding(
        kind=change.kind,
        words=", ".join([*places, f"{rule.name} {change.words}"]),
        column=rule.name,
        partners=[] if change.partner is None else [sheet.names[change.partner]],
        where=lead.where,
        apart=tuple(apart),
        mark=change.mark if is_marked else None,
        severity=float(distance * np.sqrt(np.average(lead.rows, weights=sheet.weights))),
    )
