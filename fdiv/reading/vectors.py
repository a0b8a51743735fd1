"""A column of vectors of one length, such as an embedding, as a column for each part."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fdiv.reading.cells import Series
from fdiv.reading.names import check_width, match


def _parts(column: Series, name: str) -> pd.DataFrame | None:
    if column.dtype.kind not in "OV" or isinstance(
        column.dtype, pd.StringDtype | pd.CategoricalDtype
    ):
        return None
    known = column.notna().to_numpy()
    if not known.any() or not isinstance(
        first := column.iloc[known.argmax()], list | tuple | np.ndarray
    ):
        return None
    cells = column[known].tolist()
    try:
        if not len(first) or any(isinstance(item, str | bytes) for item in first):
            return None
        values = np.array(cells)
        values = values if values.dtype.kind == "f" else values.astype(float)
    except (TypeError, ValueError, OverflowError):  # of several lengths, or no numbers
        return None
    values = values.reshape(len(cells), -1)
    check_width(values.shape[1], f"the column {name!r}")
    full = np.full((len(column), values.shape[1]), np.nan, values.dtype)
    full[known] = values
    return pd.DataFrame(full, columns=[f"{name}[{k}]" for k in range(values.shape[1])], copy=False)


def spread_out(
    frame: pd.DataFrame, names: list[str], whole: Collection[str]
) -> pd.DataFrame | None:
    """`frame`, whose columns are `names`, with each vector's parts; None if it has none.

    The columns in `whole` stay as they are.
    """
    found = {
        k: parts
        for k, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True))
        if dtype.kind in "OV" and name not in whole
        if (parts := _parts(frame.iloc[:, k], name)) is not None
    }
    if not found:
        return None
    plain = frame.set_axis(names, axis=1).reset_index(drop=True)
    spread = pd.concat([found.get(k, plain.iloc[:, k]) for k in range(len(names))], axis=1)
    spread.index, spread.attrs = frame.index, frame.attrs
    return spread


def with_parts(wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    """`wanted`, with the name of a vector replaced by those of its parts."""
    parts: dict[str, list[str]] = {}
    for name in present:
        if stem := re.fullmatch(r"(.*)\[\d+\]", name):
            parts.setdefault(stem[1], []).append(name)
    if not parts:
        return list(wanted)
    stems, own = match(wanted, list(parts)), match(wanted, present)
    each = zip(wanted, stems, own, strict=True)
    groups = (
        [name] if k is None or at is not None else [*parts.values()][k] for name, k, at in each
    )
    return list(dict.fromkeys(name for group in groups for name in group))
