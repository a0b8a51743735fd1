"""Tell a table of census cells from a sample of rows."""

import numpy as np
import pandas as pd

from fdiv.reading.frames import Table
from fdiv.reading.names import match
from fdiv.support.errors import InputError
from fdiv.support.wording import quoted
from fdiv.tables.columns import RawColumn
from fdiv.tables.declarations import group_codes


def refuse_cells(train: Table, target: Table, has_weights: bool) -> None:
    """A row for each combination of levels, with its count, has no row to hold out.

    Such a target has no two rows alike, although the training rows repeat, and mostly are its rows.
    """
    places = match(target.names, train.names)
    counts = [name for name, at in zip(target.names, places, strict=True) if at is None]
    if not (has_weights or counts) or len(counts) == len(places):
        return
    n, keys = len(train.index), np.zeros(len(train.index) + len(target.index), np.intp)
    for own, at in enumerate(places):
        if at is None:
            continue
        columns = [RawColumn(table, k, table.spelling) for table, k in ((train, at), (target, own))]
        if 2 * columns[0].series.head(2000).astype(str).nunique() > min(n, 2000):
            continue  # such as a measurement, or the weights
        codes, names = group_codes(columns)
        joined = np.concatenate([each for each in codes if each is not None])
        keys = pd.factorize(keys * (len(names) + 1) + joined + 1)[0]
    rows, cells = keys[:n], keys[n:]
    is_distinct = len(np.unique(cells)) == len(cells) > 1
    if is_distinct and 2 * len(np.unique(rows)) <= n and np.isin(rows, cells).mean() > 0.9:
        example = quoted(next(name for name in target.names if name not in counts))
        raise InputError(
            f"{target.name} is a table of cells with their counts, and no sample of rows; give its "
            f"counts as fdiv.Totals({{{example}: {{level: count, ...}}}}), or with --totals"
        )
