"""Tables and a call's options become encoded rows and their sampling, alike in every task."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import IntArray
from fdiv.reading.frames import Table
from fdiv.reading.sparse import SparseRows
from fdiv.rows.clues import Clues, with_clues
from fdiv.support.errors import FdivWarning
from fdiv.support.limits import MIN_ROWS
from fdiv.tables import Encoded, Encoding, encode_samples
from fdiv.tables.declarations import Declared, RowOptions


def _rows_of(table: Table, rows: IntArray) -> Table:
    """The table with only the rows at these increasing positions."""
    data: Any = table.data
    if isinstance(data, SparseRows):
        data = SparseRows.of(data.matrix[rows], table.name)
    else:
        data = data.iloc[rows] if isinstance(data, pd.DataFrame) else data[rows]
    return attrs.evolve(table, data=data, index=table.index[rows])


def counted_rows(table: Table, declared: Declared) -> tuple[Table, Declared]:
    """Both without their rows of weight 0."""
    if declared.n_counted == declared.n_rows:
        return table, declared
    return _rows_of(table, declared.counted), declared.take(declared.counted)


class Counted(NamedTuple):
    """The rows that have any weight: their encoding, their `values`, and what is known of them."""

    encoding: Encoding
    values: list[NDArray[Any]]
    declared: list[Declared]
    clues: Clues

    @classmethod
    def open(
        cls,
        tables: Sequence[Table],
        declared: Sequence[Declared],
        options: RowOptions,
        columns: Sequence[str] | None,
        ignore: Sequence[str],
        min_rows: int = MIN_ROWS,
        n_checked: int | None = None,
        *,
        takes_text: bool = True,
    ) -> "Counted":
        """Nothing is learnt from the other rows, so they change nothing."""
        kept, given = zip(*map(counted_rows, tables, declared), strict=True)
        known, clues = with_clues(kept, given, options, columns, ignore, n_checked)
        encoding, samples = encode_samples(
            {table.name: table for table in kept},
            columns=columns,
            ignore=[*ignore, *clues.ids],
            min_rows=min_rows,
            text=options.for_text(known) if takes_text else None,
        )
        return cls(clues.noted_in(encoding), [each.values for each in samples], known, clues)

    def every_row(self, side: int, table: Table, declared: Declared) -> Encoded:
        """With the rows of weight 0 too, for a result that has a place for each."""
        if declared.n_counted == declared.n_rows:
            return Encoded(self.values[side], table.index)
        values = np.empty((declared.n_rows, len(self.encoding.features)))
        others = np.setdiff1d(np.arange(declared.n_rows), declared.counted)
        values[declared.counted] = self.values[side]
        # A level or a gap that only they have is no news.
        with warnings.catch_warnings(action="ignore", category=FdivWarning):
            values[others] = self.encoding.encode(_rows_of(table, others), name=table.name).values
        return Encoded(values, table.index)
