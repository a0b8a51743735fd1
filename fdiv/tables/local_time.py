"""What the local clock showed at each time of a column, whichever way its zone is given."""

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray
from fdiv.reading.dates import days
from fdiv.reading.zones import offsets_at, written_offsets
from fdiv.tables.columns import RawColumn


def utc_offsets(column: RawColumn) -> FloatArray:
    """For a column of dates, each row's local time less its UTC, in days."""
    if column.kind != "M":
        offsets = written_offsets(pd.Series(column.cells.texts), column.where)
        return np.asarray(np.append(offsets, np.nan)[column.cells.codes])
    if changes := column.lost().get("clock_changes"):
        return offsets_at(column.days(), changes)
    return days(pd.Series(pd.DatetimeIndex(column.series).tz_localize(None))) - column.days()
