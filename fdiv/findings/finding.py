"""A finding as plain data, and the conditions on columns that say which rows it is about."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray
from fdiv.support.wording import counted, joined, number, quoted
from fdiv.tables.columns import Column, level_key

Mask: TypeAlias = NDArray[np.bool_]


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(given)


def shown_value(rule: Column, value: float, digits: int = 3) -> str:
    """A number, or the date that it stands for."""
    if rule.kind == "date":
        return str(np.datetime64(int(np.floor(value)), "D"))
    return number(value, digits)


@attrs.frozen
class Condition:
    """That a column holds one of the `levels`, lies from `low` to `high`, or is `missing`.

    An end that is None is open, and with both None there is no range.
    """

    column: str
    levels: tuple[str, ...] = attrs.field(default=(), converter=_names)
    low: float | None = None
    high: float | None = None
    missing: bool = False
    negated: bool = False

    def holds(self, rule: Column, values: FloatArray) -> Mask:
        """`values` are the column's, as `Column.read` gives them."""
        found = np.isnan(values) & self.missing
        if self.levels and rule.kind == "number":  # they are codes
            found |= np.isin(values, [float(text) for text in self.levels])
        elif self.levels:
            keys = {level_key(text, rule.keep_case) for text in self.levels}
            own = [level_key(text, rule.keep_case) in keys for text in rule.levels]
            found |= np.isin(values, np.flatnonzero(own))
        if (self.low, self.high) != (None, None):
            low = -np.inf if self.low is None else self.low
            found |= (values >= low) & (values <= (np.inf if self.high is None else self.high))
        return found ^ self.negated

    def predicate(self, rule: Column) -> str:
        """What follows the column's name and "is"."""
        parts = [text if rule.codes else quoted(text) for text in self.levels[:3]]
        if (more := len(self.levels) - len(parts)) > 0:
            parts.append(counted(more, "other level"))
        low, high = (None if x is None else shown_value(rule, x, 12) for x in (self.low, self.high))
        if low and high:
            parts.append(low if low == high else f"from {low} to {high}")
        elif low or high:
            parts.append(f"at least {low}" if low else f"at most {high}")
        return "not " * self.negated + joined([*parts, *["missing"] * self.missing], "or")


Subgroup: TypeAlias = tuple[Condition, ...]


def rows_in(subgroup: Iterable[Condition], rules: Sequence[Column], values: FloatArray) -> Mask:
    """The rows of `values`, shape (rows, columns), that meet every condition."""
    names, inside = [rule.name for rule in rules], np.ones(len(values), bool)
    for condition in subgroup:
        at = names.index(condition.column)
        inside &= condition.holds(rules[at], values[:, at])
    return inside


@attrs.frozen(kw_only=True)
class Finding:
    """One change. Saved fits hold these fields, so their meaning must not change.

    The subgroup is the rows `where` the conditions hold, less the subgroups `apart`. The members
    are those of them that have any `mark`. A finding of the whole ratio has no `column`, and its
    members are the rows whose log ratio is past its `cut`, on the side away from 0.
    """

    kind: str
    words: str
    column: str = ""
    partners: tuple[str, ...] = attrs.field(default=(), converter=_names)
    where: Subgroup = ()
    apart: tuple[Subgroup, ...] = ()
    mark: Condition | None = None
    cut: float = 0.0
    severity: float
    p_value: float = 1.0
    n_members: tuple[int, ...] = attrs.field(default=(), converter=tuple)

    @property
    def text(self) -> str:
        own, other = self.n_members
        is_loss = (self.mark or not self.column) and other > 2 * own
        return f"{self.words}: {counted(own, 'row')}" + (f", against {other}" if is_loss else "")

    @property
    def columns(self) -> list[str]:
        """All that it reads, the changed one first."""
        named = (own.column for subgroup in (self.where, *self.apart) for own in subgroup)
        return list(dict.fromkeys(filter(None, [self.column, *named, *self.partners])))

    @property
    def is_shared(self) -> bool:
        """Whether it is a shift of all the rows, apart from any exceptions."""
        return self.kind in ("shift", "spread", "units") and not (
            self.where or self.partners or self.mark
        )

    def subgroup(self, rules: Sequence[Column], values: FloatArray) -> Mask:
        inside = rows_in(self.where, rules, values)
        for other in self.apart:
            inside &= ~rows_in(other, rules, values)
        return inside

    def members(self, rules: Sequence[Column], values: FloatArray) -> Mask:
        """Of a finding that has a column."""
        return self.subgroup(rules, values) & rows_in(filter(None, [self.mark]), rules, values)

    def past_cut(self, log_ratio: FloatArray) -> Mask:
        """The members of a finding that has no column."""
        return log_ratio >= self.cut if self.cut >= 0 else log_ratio <= self.cut


def _is_detail(finding: Finding, shifts: Sequence[Finding]) -> bool:
    """Whether it is a lesser part of the main story: all rows' relations, or a shifted column's."""
    if finding.kind in ("new rows", "lost rows", "swap"):
        return False
    if not finding.where:
        return bool(finding.partners)
    is_on_shift = {own.column for own in finding.where} <= {own.column for own in shifts}
    return is_on_shift and finding.severity < shifts[0].severity


def in_order(findings: Sequence[Finding]) -> list[int]:
    """Their positions: the shifts first, and each part by its severity.

    But only the leading shift goes before a finding whose own rows moved further.
    """
    order = sorted(range(len(findings)), key=lambda k: -findings[k].severity)
    if not any(own.is_shared for own in findings):
        return order
    # Labels that have other shares in all the rows belong with the shifts.
    is_main = [own.is_shared or (own.kind == "shares" and not own.where) for own in findings]
    shifts = [k for k in order if is_main[k]]
    last = [
        k
        for k in order
        if k not in shifts and _is_detail(findings[k], [findings[j] for j in shifts])
    ]
    others, found = [k for k in order if k not in shifts + last], shifts[:1]
    n_rows = max(findings[k].n_members[0] for k in shifts)
    for k in shifts[1:]:
        while others and (
            findings[others[0]].severity ** 2 * n_rows
            > findings[k].severity ** 2 * findings[others[0]].n_members[0]
        ):
            found.append(others.pop(0))
        found.append(k)
    return found + others + last


def to_json(findings: Iterable[Finding]) -> str:
    return json.dumps([{"text": each.text} | attrs.asdict(each) for each in findings])


def from_json(text: str) -> list[Finding]:
    def subgroup(stored: list[dict[str, Any]]) -> Subgroup:
        return tuple(Condition(**own) for own in stored)

    def finding(stored: dict[str, Any]) -> Finding:
        fields = {name: stored[name] for name in attrs.fields_dict(Finding)}
        fields["where"] = subgroup(stored["where"])
        fields["apart"] = tuple(map(subgroup, stored["apart"]))
        fields["mark"] = stored["mark"] and Condition(**stored["mark"])
        return Finding(**fields)

    return list(map(finding, json.loads(text)))
