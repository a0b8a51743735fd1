"""A column cut into cells, so that any comparison of two samples is one of counts."""

from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.findings.finding import Condition, Mask
from fdiv.numerics.ranks import normal_positions
from fdiv.tables.columns import Column


class View(NamedTuple):
    """One view of a column: each row's cell, and each cell's normal score if they have an order.

    A view of the column's relation to the others has the `side` on which that was learnt.
    """

    cells: IntArray
    size: int
    positions: FloatArray | None = None
    side: int | None = None


@attrs.frozen(eq=False, slots=False)
class ColumnCells:
    """The values `lows[k]` to `highs[k]` were seen in cell k. Gaps are the last cell.

    Of text, those are a level's position, and the cell before the gaps holds all the rare levels.
    """

    rule: Column
    lows: FloatArray
    highs: FloatArray
    positions: FloatArray | None

    @classmethod
    def of(cls, rule: Column, first: FloatArray, second: FloatArray) -> "ColumnCells":
        known = [side[~np.isnan(side)] for side in (first, second)]
        values, counts = np.unique(np.concatenate(known), return_counts=True)
        if rule.kind == "text":
            common = np.sort(values[np.argsort(-counts, kind="stable")[:200]])
            return cls(rule, common[common >= 0], common[common >= 0], None)
        ends = np.arange(len(values))
        if len(values) > 24:  # the hours of a day still get a cell each
            # A frequent value, such as a default, gets a cell of its own.
            is_code = np.isin(values, rule.codes[:200])
            heavy = np.flatnonzero((counts >= 0.025 * counts.sum()) | is_code)
            levels = np.r_[0.01, np.linspace(0.05, 0.95, 19), 0.99]
            quantiles = counts.cumsum().searchsorted(levels * counts.sum())
            # What lies beyond one sample's range gets a cell to itself.
            ranges = [values.searchsorted([x.min(), x.max()]) - [1, 0] for x in known if len(x)]
            ends = np.intersect1d(ends, np.concatenate([heavy - 1, heavy, quantiles, *ranges]))
        sizes = np.diff(counts.cumsum()[ends], prepend=0)
        starts = np.append(0, ends + 1)[:-1]
        return cls(rule, values[starts], values[ends], np.append(normal_positions(sizes), 0.0))

    @property
    def size(self) -> int:
        return len(self.lows) + 1 + (self.positions is None)

    def view(self, values: FloatArray) -> View:
        if self.positions is None:
            places = np.full(len(self.rule.levels) + 1, len(self.lows))
            places[self.lows.astype(np.intp)] = np.arange(len(self.lows))
            cells = places[np.nan_to_num(values).astype(np.intp)]
        else:
            cells = (self.highs[:-1] / 2 + self.lows[1:] / 2).searchsorted(values)
        return View(np.where(np.isnan(values), self.size - 1, cells), self.size, self.positions)

    @cached_property
    def subsets(self) -> Mask:
        """The sets of cells that a subgroup may start as, shape (subsets, cells)."""
        cells, n = np.arange(self.size), len(self.lows)
        alone = np.eye(self.size, dtype=bool)[[*range(n), -1]]
        if self.positions is None:
            return np.vstack([alone, ~alone]) if n > 2 or self.rule.flagged else alone
        runs = [(0, k) for k in range(1, n)] + [(k, n) for k in range(1, n)]
        runs += [(k, k + width) for width in (1, 2, 4) for k in range(1, n - width, width)]
        return np.array([alone[-1], *((cells >= start) & (cells < end) for start, end in runs)])

    def condition(self, subset: Mask) -> Condition:
        """For any set of levels, or a run of a number's cells, with or without the gaps."""
        name, n = self.rule.name, len(self.lows)
        if self.positions is None:
            negated = bool(subset[n])
            chosen = subset ^ negated
            levels = [self.rule.levels[int(code)] for code in self.lows[chosen[:n]]]
            missing = bool(chosen[-1]) and self.rule.flagged
            return Condition(name, levels, missing=missing, negated=negated)
        if not len(run := np.flatnonzero(subset[:n])):
            return Condition(name, missing=True)
        low, high = float(self.lows[run[0]]), float(self.highs[run[-1]])
        if low == high:
            return Condition(name, low=low, high=high)
        return Condition(name, low=low if run[0] else None, high=high if run[-1] < n - 1 else None)
