"""Rows whose dates must be wrong: they are none, or lie far from the others."""

from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray
from fdiv.reading.cells import row_name
from fdiv.reading.dates import is_date
from fdiv.reading.frames import Table
from fdiv.reading.names import match
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import Note, Topic, counted
from fdiv.tables.columns import RawColumn


def without_undated(table: Table, time: str) -> tuple[Table, list[Note]]:
    """Without a few rows whose date is missing, or is none, as 9999-12-31 is."""
    if (at := match([time], table.names)[0]) is None:
        return table, []
    column = RawColumn(table, at, table.spelling)
    is_bad = column.series.isna().to_numpy()
    if column.kind != "M" and column.dated:
        is_bad = ~np.array([*map(is_date, column.cells.texts), False])[column.cells.codes]
    if not 0 < is_bad.mean() <= 0.1:
        return table, []
    row = row_name(table.index, int(is_bad.argmax()))
    text = (
        f"{column.where} has no usable time in {counted(int(is_bad.sum()), 'row')}, first in "
        f"{row}; those are set aside, so give them again with their times corrected"
    )
    kept = attrs.evolve(table, data=table.data[~is_bad], index=table.index[~is_bad])
    return kept, [Note(text, Topic.DOUBT)]


class Pace(NamedTuple):
    """A `gap` parts clusters of rows, and one with `n_rows` is more than a slip of the pen.

    Past a `far` gap even a whole batch may be misdated, so a cluster must last a tenth as long.
    """

    gap: float
    n_rows: float
    far: float = np.inf

    def _joins(self, cluster: FloatArray, gap: float) -> bool:
        is_large = len(cluster) >= self.n_rows or len(np.unique(cluster)) >= 2 * MIN_ROWS
        is_lasting = gap <= self.far or np.ptp(cluster) >= gap / 10
        return bool(len(cluster) >= 2 * MIN_ROWS and is_large and is_lasting)

    def strays(self, times: FloatArray, known: FloatArray | None = None) -> NDArray[np.bool_]:
        """Among ordered times. The `known` ones are no strays; else the largest cluster is none."""
        clusters = np.split(times, np.flatnonzero(np.diff(times) > self.gap) + 1)
        low, high = (max(clusters, key=len) if known is None else known)[[0, -1]]
        for own in clusters:
            if own[-1] > high and (own[0] <= high or self._joins(own, own[0] - high)):
                high = own[-1]
        for own in reversed(clusters):
            if own[0] < low and (own[-1] >= low or self._joins(own, low - own[-1])):
                low = own[0]
        return np.asarray((times < low) | (times > high))
