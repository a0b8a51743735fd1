"""Levels and gaps that the reference never had. No distance says how unusual those are.

Good and Turing's estimate does: a clean row has a new level about as often as a reference row has
a level that no other has. Where that is rare, a row with a new one scores at least as high as clean
rows do still more rarely. The reference's lone rows get the same floor, which keeps the threshold's
rate.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.reading.frames import Table, as_table
from fdiv.reading.names import match
from fdiv.reading.vectors import fitted_lengths
from fdiv.rows.all_rows import AllRows
from fdiv.tables import Encoded, Encoding
from fdiv.tables.columns import Column, RawColumn, level_key
from fdiv.tables.screening import is_spare, name_suggests
from fdiv.tasks.outliers.limits import upper_limit

Levels = dict[str, tuple[str, ...]]

_ANSWERS = ("no", "yes", "false", "true", "0", "1")  # the parity of its place is each one's number
_OTHER, _GAP = -2, -1


def hidden_levels(encoding: Encoding, tables: Sequence[Table]) -> Levels:
    """The levels of columns whose encoding would hide a new one: empty, constant, or yes and no."""

    def sources(name: str) -> list[RawColumn]:
        places = [(table, match([name], table.names)[0]) for table in tables]
        return [RawColumn(table, at, table.spelling) for table, at in places if at is not None]

    def keys(columns: list[RawColumn]) -> set[str]:
        return {level_key(text, False) for column in columns for text in column.cells.texts}

    found: Levels = {}
    # A column that the user left out has no note.
    for name in (note.column for note in encoding.notes if note.column):
        if name in encoding.columns or name_suggests(name) == "id" or not (own := sources(name)):
            continue
        first = own[0]
        if not any(source.series.notna().any() for source in own):
            found |= {} if is_spare(first.table, first.position) else {name: ()}
        elif (first.categorical or not first.numeric) and not first.dated and len(keys(own)) == 1:
            found[name] = tuple(first.cells.texts[:1])
    types = dict(zip(tables[0].names, tables[0].dtypes(), strict=True))
    for rule in encoding.rules:
        is_worded = rule.name in types and types[rule.name].kind not in "iufm"
        if rule.kind == "number" and is_worded and keys(sources(rule.name)) <= set(_ANSWERS):
            found[rule.name] = _ANSWERS
        if len(rule.levels) == 1:
            found[rule.name] = rule.levels
    return found


def _states(rule: Column, features: NDArray[Any]) -> IntArray:
    """Each cell's position among the levels, `_OTHER` or `_GAP`. Any number is at position 0."""
    values = rule.read(features)
    known = np.where((values >= 0) & (values % 1 == 0), values, _OTHER) if rule.levels else 0
    return np.asarray(np.where(np.isnan(values), _GAP, known), np.intp)


def _tally(rule: Column, features: NDArray[Any], units: IntArray | None) -> IntArray:
    """The rows and the units that have each level, any other, and a gap; shape (2, states)."""
    width = max(len(rule.levels), 1) + 2
    if not (rule.levels or rule.flagged):
        return np.array([[len(features), 0, 0]] * 2)
    states = _states(rule, features) % width
    once = states if units is None else np.unique(units * width + states) % width
    return np.array([np.bincount(each, minlength=width) for each in (states, once)])


def _rows_by_state(
    encoding: Encoding, rows: FloatArray, _: IntArray, weights: FloatArray | None
) -> IntArray:
    features = encoding.split(rows if weights is None else rows[weights > 0])
    each = zip(encoding.rules, features, strict=True)
    return np.concatenate([_tally(rule, own, None)[0] for rule, own in each])


def _floors(lone: IntArray, shares: FloatArray, clean: FloatArray) -> FloatArray:
    """The floor of each kind of cell, which has so many `lone` states in such `shares` of rows."""
    # False alarms add up, so a kind answers for all that are at most as prone to them.
    ranks = np.maximum(lone, 1)
    pooled = np.bincount(ranks.ravel(), shares.ravel()).cumsum()[ranks]
    # A kind with no lone state is closed, unless several others show that it may be so by luck.
    pooled[(lone == 0) & (np.count_nonzero(lone == 1) <= 2)] = min(1e-4, 0.01 / len(clean))
    chances, at = np.unique(pooled, return_inverse=True)
    floors = [upper_limit(clean, p / 4) if p <= 0.05 else -np.inf for p in chances]
    return np.array(floors)[at].reshape(lone.shape)


@attrs.frozen(eq=False)
class Novelty:
    """The least score of a row, by its cells.

    Attributes:
        floors: For each column, that of a new level and of a gap, shape (columns, 2). It is -inf
            where those say nothing. Columns that are only in `hidden` come last.
        new: For the columns that have levels, the positions of those that count as new.
        hidden: As `hidden_levels` gave them.
    """

    floors: FloatArray
    new: dict[int, IntArray]
    hidden: Levels

    @classmethod
    def learn(
        cls,
        encoding: Encoding,
        reference: NDArray[Any],
        sampling: Sampling,
        hidden: Levels,
        clean: FloatArray,
        every: AllRows | None = None,
    ) -> tuple["Novelty", "Novelty"]:
        """For fresh rows, and for the reference's own, each left out. `clean` is in order.

        The reference may be a subsample of `every` row. Each other row counts as a unit.
        """
        pairs = zip(encoding.rules, encoding.split(reference), strict=True)
        tallies = [_tally(rule, features, sampling.units) for rule, features in pairs]
        n_rows = every.sizes[0] if every else len(reference)
        if every and any(rule.levels or rule.flagged for rule in encoding.rules):
            counts = every.sources[0].sum_spans(
                partial(_rows_by_state, encoding), every.sampling[0].weights
            )
            ends = np.cumsum([own.shape[1] for own in tallies[:-1]], dtype=int)
            each = zip(tallies, np.split(counts.astype(np.intp), ends), strict=True)
            tallies = [own + (rows - own[0]) for own, rows in each]
        unused = [own for name, own in hidden.items() if name not in encoding.columns]
        tallies += [n_rows * np.array([[len(own), 0, not own]] * 2) for own in unused]
        alone = [rows * (units == 1) for rows, units in tallies]
        lone = np.array([[np.count_nonzero(own[:_GAP]), own[_GAP] > 0] for own in alone])
        shares = np.array([[own[:_GAP].sum(), own[_GAP]] for own in alone]) / n_rows
        floors = _floors(lone, shares, clean)

        def new_at(count: int) -> "Novelty":
            is_new = np.array([[True, units[_GAP] == count] for _, units in tallies])
            new = {
                k: np.flatnonzero(tallies[k][1, :_OTHER] == count)
                for k, rule in enumerate(encoding.rules)
                if rule.levels
            }
            return cls(np.where(is_new, floors, -np.inf), new, hidden)

        return new_at(0), new_at(1)

    def least(self, encoding: Encoding, rows: NDArray[Any]) -> FloatArray:
        """Of each encoded row."""
        least = np.full(len(rows), -np.inf)
        for k, (rule, own) in enumerate(zip(encoding.rules, encoding.split(rows), strict=True)):
            if rule.levels or rule.flagged:
                states = _states(rule, own)
                is_new = np.isin(states, [_OTHER, *self.new.get(k, ())])
                np.maximum(least, self.floors[k, 0], out=least, where=is_new)
                np.maximum(least, self.floors[k, 1], out=least, where=states == _GAP)
        return least

    def encode(self, encoding: Encoding, rows: object) -> tuple[Encoded, FloatArray]:
        """Fresh rows as `encoding` gives them, which may hide what is new; and their floors."""
        rules = {rule.name: attrs.evolve(rule, flagged=True) for rule in encoding.rules}
        lengths, kept = fitted_lengths(encoding.inputs, encoding.columns), list(range(len(rules)))
        table = as_table(rows, "query", encoding.spelling, lengths)
        unused = [name for name in self.hidden if name not in rules]
        # The rows need not have a column that the model leaves out.
        absent = {name for name in unused if table.named and match([name], table.names)[0] is None}
        kept += [k for k, name in enumerate(unused, len(rules)) if name not in absent]
        for name, levels in self.hidden.items():
            if name in absent:
                continue
            # No cell is blank, but only beside two levels does any other one show.
            padded = levels + ("", " ")[len(levels) :]
            rules[name] = Column(name, "text", flagged=True, levels=padded)
        wide = attrs.evolve(encoding, rules=tuple(rules.values()))
        encoded, parts = wide.encode(table), []
        for rule, own in zip(encoding.rules, wide.split(encoded.values), strict=False):
            if len(rule.levels) == 1:
                own = own[:, -1:]
            elif rule.name in self.hidden:
                states = _states(rules[rule.name], own)
                own = np.column_stack([np.where(states < 0, rule.fill, states % 2), own[:, -1]])
            parts.append(own[:, : len(rule.features)])
        least = attrs.evolve(self, floors=self.floors[kept]).least(wide, encoded.values)
        return Encoded(np.hstack(parts), encoded.index), least
