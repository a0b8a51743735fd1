"""A column's change that only all the rows show, described from their sums.

Other findings take their words from a subsample, in which such a change is lost in noise.
"""

import math
from functools import partial
from typing import Any

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray, Rows
from fdiv.findings import evidence
from fdiv.findings.bins import ColumnCells
from fdiv.findings.changes import Change
from fdiv.findings.explanation import Explanation
from fdiv.findings.finding import Condition, Finding, in_order, shown_value
from fdiv.findings.number_changes import offset_words
from fdiv.findings.refining import rounded_ends
from fdiv.fitting.verdict import Verdict
from fdiv.rows.sources import ArraySource
from fdiv.support.wording import digits_to_show, number
from fdiv.tables import Encoding
from fdiv.tables.columns import Column

_CLEAR = 40.0  # evidence, in χ², from which a subsample's own account holds
_RANGE_COST = 8.0  # in χ², for being the best of some 250 ranges


def _read(encoding: Encoding, column: int, rows: FloatArray) -> FloatArray:
    return encoding.rules[column].read(encoding.split(rows)[column])


def _sums(
    encoding: Encoding,
    column: int,
    bins: ColumnCells,
    center: float,
    rows: FloatArray,
    _: IntArray,
    weights: FloatArray | None,
) -> FloatArray:
    """Each cell's weight, and its sums of the deviations from the `center` and of their sizes."""
    values, ones = _read(encoding, column, rows), np.ones(len(rows))
    cells, deviations = bins.view(values).cells, np.nan_to_num(values - center)
    terms = np.array([ones, deviations, np.abs(deviations)]) * (
        ones if weights is None else weights
    )
    return np.array([np.bincount(cells, own, bins.size) for own in terms])


def _share_change(kind: str, rule: Column, mark: Condition, shares: FloatArray) -> Change:
    places = max(math.ceil(-math.log10(max(np.ptp(shares), 1e-12))) - 1, 0)
    first, second = (f"{own:.{places if own else 0}%}" for own in shares)
    more = {"new level": " (new)", "lost level": " (lost)"}.get(kind, "")
    words = f"is {mark.predicate(rule)} in {first} of rows, against {second}{more}"
    return Change(kind, words, mark)


def _of_cells(bins: ColumnCells, counts: FloatArray, values: FloatArray) -> tuple[float, Change]:
    """The gaps, the level or the range whose share differs most, and the evidence for it."""
    cells, is_text = np.arange(bins.size), bins.positions is None
    starts, ends = (cells[:-2], cells[1:-1]) if is_text else np.triu_indices(bins.size, 1)
    sets = np.vstack([cells == cells[-1], (starts[:, None] <= cells) & (cells < ends[:, None])])
    inside, totals = counts @ sets.T, counts.sum(axis=1, keepdims=True)
    found = evidence.g_statistic(inside, totals)
    found[1:] -= 0.0 if is_text or bins.size < 6 else _RANGE_COST
    best = int(found.argmax())
    shares, mark = (inside / totals)[:, best], bins.condition(sets[best])
    kind = "shares" if best else "gaps"
    if best and is_text and not shares.all():
        kind = "new level" if shares[0] else "lost level"
    elif best and not is_text:
        mark = rounded_ends(mark, values[~np.isnan(values)], 0)
    return float(found[best]), _share_change(kind, bins.rule, mark, shares)


def _of_moments(bins: ColumnCells, sums: FloatArray, center: float) -> list[tuple[float, Change]]:
    """A shift and a change of spread, each with its evidence, if ranks and sums agree on it."""
    known, rule = sums[:, 0, :-1], bins.rule
    if bins.positions is None or len(bins.lows) < 8 or not known.sum(axis=1).all():
        return []
    means, spreads = (sums[:, 1:].sum(axis=2) / known.sum(axis=1, keepdims=True)).T
    found, gap = [], float(means[0] - means[1])
    statistic, slope = evidence.trend(known, bins.positions[:-1])
    if slope * gap > 0:
        digits = digits_to_show(float(np.abs(center + means).min()), abs(gap))
        both = " against ".join(shown_value(rule, center + own, digits) for own in means)
        words = f"is {offset_words(rule, gap)} (mean {both})"
        found.append((float(statistic), Change("shift", words)))
    statistic, slope = evidence.trend(known, np.square(bins.positions[:-1]))
    if spreads.all() and slope * ((factor := float(spreads[0] / spreads[1])) - 1) > 0:
        shown = number(factor, digits_to_show(factor, abs(factor - 1)))
        found.append((float(statistic), Change("spread", f"is spread {shown} times as widely")))
    return found


def _redescribed(finding: Finding, verdict: Verdict, seen: Rows) -> Finding:
    encoding, every = verdict.encoding, verdict.every
    column = encoding.columns.index(finding.column)
    read, rule = partial(_read, encoding, column), encoding.rules[column]
    sides = [read(rows[at]) for rows, at in zip(verdict.samples, seen, strict=True)]
    bins, pooled = ColumnCells.of(rule, *sides), np.concatenate(sides)
    each = zip(sides, verdict.sampling.take(seen), strict=True)
    few = np.array([np.bincount(bins.view(x).cells, own.weights, bins.size) for x, own in each])
    if not len(bins.lows) or evidence.evidence(few.astype(float), bins.positions) > _CLEAR:
        return finding
    if rule.kind == "text":  # a level that the subsample lacks may be the one that changed
        levels = np.arange(len(rule.levels), dtype=float)
        bins = ColumnCells(rule, levels, levels, None) if len(levels) <= 2000 else bins
    center = float(np.nanmedian(pooled))
    sources = every.sources if every else list(map(ArraySource, verdict.samples))
    sampling = every.sampling if every else verdict.sampling
    function = partial(_sums, encoding, column, bins, center)
    sums = np.array(
        [x.sum_spans(function, own.weights) for x, own in zip(sources, sampling, strict=True)]
    )
    accounts = [*_of_moments(bins, sums, center), _of_cells(bins, sums[:, 0], pooled)]
    found, change = max(accounts, key=lambda own: own[0])
    return Finding(
        kind=change.kind,
        words=f"{rule.name} {change.words}",
        column=rule.name,
        mark=change.mark,
        severity=math.sqrt(max(found, 0.0) * np.sum(1 / sums[:, 0].sum(axis=1))),
        p_value=finding.p_value,
    )


def from_all_rows(found: Explanation, verdict: Verdict, seen: Rows) -> Explanation:
    """`found` has findings of whole columns, in words that come from the rows `seen`."""
    if not verdict.every and list(map(len, seen)) == list(map(len, verdict.samples)):
        return found
    findings, members, encoding = list(found.findings), found.members.copy(), verdict.encoding
    for k, before in enumerate(found.findings):
        if (own := _redescribed(before, verdict, seen)) is not before:
            column = encoding.columns.index(own.column)
            read = partial(_read, encoding, column)
            each = [
                own.members([encoding.rules[column]], ArraySource(rows).apply(read)[:, None])
                for rows in verdict.samples
            ]
            members[k] = each[0]
            sizes: Any = [int(x.sum()) for x in each]
            findings[k] = attrs.evolve(own, n_members=sizes)
    order = in_order(findings)
    return found._replace(findings=[findings[k] for k in order], members=members[order])
