"""Columns that record the outcome again, as a revenue that only a sale has, or an amount's tax.

Among rows that agree in such a column the outcome cannot change, so it would take the whole change
for mix.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray
from fdiv.reading.names import match
from fdiv.support.wording import Note, Topic, quoted
from fdiv.tables.columns import Column
from fdiv.tasks.two_tables import TwoTables


def _explained(rule: Column, values: FloatArray, is_event: FloatArray) -> float:
    """The adjusted R² of the event on a column's levels, or on its gaps, zeros and the rest."""
    kinds = values if rule.levels else np.where(np.isnan(values), np.nan, values != 0)
    cells, levels = pd.factorize(kinds, use_na_sentinel=False)
    if 10 * len(levels) > len(cells):
        return 0.0
    residuals = is_event - (np.bincount(cells, is_event) / np.bincount(cells))[cells]
    return float(1 - residuals @ residuals / (len(cells) - len(levels)) / is_event.var(ddof=1))


def _is_linear(values: FloatArray, y: FloatArray) -> bool:
    """Whether the outcome is a line in them, but for rounding."""
    is_known = ~np.isnan(values)
    both = np.array([values, y])[:, is_known]
    if is_known.sum() < max(len(y) / 2, 20) or not np.ptp(both, axis=1).all():
        return False
    return bool(abs(np.corrcoef(both / np.abs(both).max(axis=1, keepdims=True))[0, 1]) > 0.999)


class Leaks(NamedTuple):
    """The `copies` are to be left out. `suspects` may be causes, such as last month's outcome."""

    copies: list[str]
    suspects: list[str]

    @classmethod
    def of(cls, pair: TwoTables, outcomes: list[FloatArray], kept: list[str]) -> "Leaks":
        """Only a change has any. The `kept` columns are not searched."""
        if len(outcomes) < 2:
            return cls([], [])
        y = np.concatenate([own[x.counted] for own, x in zip(outcomes, pair.declared, strict=True)])
        rules, values = pair.encoding.rules, np.vstack([*map(pair.encoding.decode, pair.counted)])
        each = [x for x in zip(rules, values.T, strict=True) if match([x[0].name], kept)[0] is None]
        counts = np.unique(y, return_counts=True)[1]
        if len(counts) != 2 or counts.min() < 10:  # which of two numbers follows, nothing shows
            return cls([], [x.name for x, own in each if not x.levels and _is_linear(own, y)])
        shares = {rule.name: _explained(rule, own, 1.0 * (y == y.max())) for rule, own in each}
        copies = [name for name, share in shares.items() if share > 0.99]
        copies = copies if len(copies) < len(rules) else []
        return cls(copies, [k for k, share in shares.items() if share > 0.8 and k not in copies])

    @property
    def notes(self) -> list[Note]:
        left_out = (
            f"column {quoted(name)} is left out: it gives the outcome away, and would take the "
            "whole change for mix; name it in --columns (columns=) to use it"
            for name in self.copies
        )
        doubted = (
            f"column {quoted(name)} nearly gives the outcome away; if it follows from the outcome, "
            "the mix is overstated, so leave it out with --ignore (ignore=)"
            for name in self.suspects
        )
        return [*map(Note, left_out), *(Note(text, Topic.DOUBT) for text in doubted)]
