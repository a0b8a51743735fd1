"""What happened to a column of labels: levels that are respelt, new, lost or in other shares."""

import re
import unicodedata

import attrs
import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings import evidence
from fdiv.findings.changes import (
    MOST_OF,
    SIGNIFICANT_G,
    Change,
    is_enriched,
    share_change,
)
from fdiv.findings.finding import Condition, Mask
from fdiv.support.wording import joined, quoted
from fdiv.tables.columns import Column


def _bare(text: str) -> str:
    """A label without its case, accents, spaces and marks between words."""
    return re.sub(
        r"[\s_\u0300-\u036f]|(?<=[^\W\d])[-.'’/]",
        "",
        unicodedata.normalize("NFKD", text).casefold(),
    )


def _respelling(rule: Column, excess: FloatArray, found: FloatArray) -> Change | None:
    """`excess` is each level's share in the first sample less that in the second."""
    spellings: dict[str, list[int]] = {}
    for code in np.flatnonzero(excess).tolist():
        spellings.setdefault(_bare(rule.levels[code]), []).append(code)
    sets = [own for own in spellings.values() if excess[own].max() > 0 > excess[own].min()]
    if sum(found[own].sum() for own in sets) <= MOST_OF * found.sum():
        return None
    sets.sort(key=lambda own: -found[own].sum())
    pairs = [[rule.levels[own[f(excess[own])]] for f in (np.argmax, np.argmin)] for own in sets]
    examples = [f"{quoted(new)} for {quoted(old)}" for new, old in pairs[:2]]
    examples += [f"{len(pairs) - 2} more"] * (len(pairs) > 2)
    mark = Condition(rule.name, [new for new, _ in pairs])
    return Change("spelling", f"is spelled differently ({joined(examples)})", mark)


def level_counts(rule: Column, sides: tuple[FloatArray, FloatArray]) -> FloatArray:
    """Shape (2, levels + 1), with the gaps last."""
    n = len(rule.levels)
    codes = (np.nan_to_num(side[~(side < 0)], nan=n).astype(np.intp) for side in sides)
    return np.array([np.bincount(own, minlength=n + 1) for own in codes], float)


def level_change(rule: Column, sides: tuple[FloatArray, FloatArray], overall: FloatArray) -> Change:
    """`overall` has the `level_counts` of the whole samples."""
    counts = level_counts(rule, sides)
    found, shares = evidence.g_by_cell(counts), counts / counts.sum(axis=1, keepdims=True)
    excess = shares[0] - shares[1]
    if change := _respelling(rule, excess[:-1], found[:-1]):
        return change
    is_gap, order = np.arange(len(found)) == len(rule.levels), np.argsort(-found, kind="stable")
    strong = found >= min(found.max(), max(found.max() / 5, SIGNIFICANT_G / 2))
    rising, falling = strong & (excess > 0), strong & (excess < 0)

    def mark_of(chosen: Mask) -> Condition:
        levels = [rule.levels[code] for code in order if chosen[code] and not is_gap[code]]
        return Condition(rule.name, levels, missing=bool(chosen[-1]))

    kinds = {"gaps": strong & is_gap, "new level": rising & (overall[1] == 0)}
    kinds |= {"lost level": falling & (overall[0] == 0)}
    usual = max(rising, falling, key=lambda own: found[own].sum() * (1.2 if own is rising else 1))
    kind = next(
        (k for k, own in kinds.items() if found[own].sum() > found[strong].sum() / 4), "shares"
    )
    chosen = kinds.get(kind, usual)
    other = falling if (chosen & rising).any() else rising
    more = {"new level": " (new)", "lost level": " (lost)"}.get(kind, "")
    if kind in ("new level", "lost level") and other.sum() == 1:
        replaced = "in place of" if other is falling else "replaced by"
        more = f"{more[:-1]}, {replaced} {mark_of(other).predicate(rule)})"
    change = share_change(kind, rule, mark_of(chosen), sides, more)
    is_replaced = other is rising and rising.any() and is_enriched(rule, mark_of(rising), sides)
    return change._replace(mark=mark_of(rising)) if is_replaced and kind != "gaps" else change


def code_change(rule: Column, sides: tuple[FloatArray, FloatArray]) -> Change:
    """The change in the shares of a number's codes."""
    codes = np.sort(rule.codes)
    labels = attrs.evolve(rule, kind="text", levels=tuple(str(int(code)) for code in codes))
    # A rare value is none of the levels, and a gap stays one.
    first, second = (np.where(np.isin(x, codes), codes.searchsorted(x), 0 * x - 1) for x in sides)
    return level_change(labels, (first, second), np.ones((2, len(codes) + 1)))
