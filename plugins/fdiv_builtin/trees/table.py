"""Features as trees take them: a category as one column, a gap as NaN, and directions beside."""

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Indicators, IntArray
from fdiv.storage.pickles import FillsDefaults
from fdiv_builtin.trees.levels import looked_up


@attrs.frozen(eq=False, kw_only=True, getstate_setstate=False)
class TreeColumns(FillsDefaults):
    """Saved fits hold these fields, so their meaning must not change.

    The columns are the `numbers`, then the categories, then the `directions`, then what the
    training rows say of the level at each of the `ranks`. `levels` holds the categories'
    indicators end to end, and `level_counts` how many each has.
    """

    numbers: IntArray
    gaps: IntArray  # a place among the numbers and the feature that marks its gaps, shape (gaps, 2)
    levels: IntArray
    level_counts: IntArray
    directions: FloatArray
    ranks: IntArray = attrs.Factory(lambda: np.zeros(0, np.intp))
    # Rows of a rank's feature, one of its values, and that level's log ratio.
    level_ratios: FloatArray = attrs.Factory(lambda: np.zeros((0, 3)))
    # Each column's lowest bin edge, highest edge and origin. Trees of 0.1.0 have none.
    ranges: FloatArray = attrs.Factory(lambda: np.zeros((3, 0)))

    @classmethod
    def of(cls, indicators: Indicators, n_features: int) -> "TreeColumns":
        levels = np.array([k for own in indicators.categories for k in own], np.intp)
        gaps = np.array(indicators.gaps, np.intp).reshape(-1, 2)
        numbers = np.setdiff1d(np.arange(n_features), np.append(levels, gaps[:, 1]))
        gaps[:, 0] = numbers.searchsorted(gaps[:, 0])
        counts = np.array([len(own) for own in indicators.categories], np.intp)
        directions = np.zeros((0, n_features))
        return cls(
            numbers=numbers, gaps=gaps, levels=levels, level_counts=counts, directions=directions
        )

    def keeping(self, numbers: IntArray) -> "TreeColumns":
        """With only these of the numbers, and those that have gaps."""
        gapped = self.numbers[self.gaps[:, 0]]
        numbers = np.union1d(numbers, gapped)
        gaps = np.column_stack([numbers.searchsorted(gapped), self.gaps[:, 1]])
        return attrs.evolve(self, numbers=numbers, gaps=gaps)

    @property
    def kinds(self) -> list[str]:
        """In XGBoost's letters."""
        return (
            ["q"] * len(self.numbers)
            + ["c"] * len(self.level_counts)
            + ["q"] * (len(self.directions) + len(self.ranks))
        )

    def gathered(self, rows: FloatArray) -> FloatArray:
        numbers = rows[:, self.numbers]
        for place, flag in self.gaps:
            numbers[rows[:, flag] > 0, place] = np.nan
        parts = [numbers]
        for own in np.split(self.levels, self.level_counts.cumsum())[:-1]:
            is_on = rows[:, own] > 0
            parts.append(np.where(is_on.any(axis=1), is_on.argmax(axis=1), np.nan)[:, None])
        parts.append(rows @ self.directions.T)
        for feature in self.ranks:
            known = self.level_ratios[self.level_ratios[:, 0] == feature, 1:]
            parts.append(looked_up(known, rows[:, feature])[:, None])
        return np.hstack(parts)

    def single(self, table: FloatArray) -> NDArray[np.float32]:
        """Gathered columns in single precision. It overwrites `table`."""
        if self.ranges.size:
            # Further out, a number would pass the split that parts the gaps from all numbers.
            table.clip(self.ranges[0], self.ranges[1], out=table)
            table -= self.ranges[2]
        return table.clip(-1e30, 1e30, out=table).astype(np.float32, order="C")  # finite as float32

    def __call__(self, rows: FloatArray) -> NDArray[np.float32]:
        table = self.single(self.gathered(rows))
        if not self.ranges.size:
            # These splits lie on values that were seen, which may have been rounded up.
            table[:, : len(self.numbers)] += np.float32(1e-5)
        return table
