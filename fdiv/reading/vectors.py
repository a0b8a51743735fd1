"""A column of vectors of one length, such as an embedding, as a column for each part."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.reading.cells import Series
from fdiv.reading.names import check_width, match
from fdiv.support.errors import InputError
from fdiv.support.wording import quoted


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
    return _named(full, name)


def _named(values: NDArray[Any], name: str) -> pd.DataFrame:
    return pd.DataFrame(
        values, columns=[f"{name}[{k}]" for k in range(values.shape[1])], copy=False
    )


def _by_stem(names: Iterable[str]) -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {}
    for name in names:
        if name.endswith("]") and (stem := re.fullmatch(r"(.*)\[\d+\]", name)):
            parts.setdefault(stem[1], []).append(name)
    return parts


def fitted_lengths(inputs: Sequence[str], used: Sequence[str]) -> dict[str, int]:
    """The length of each vector that a fit uses, and 0 for each column that it uses whole."""
    lengths = {stem: len(own) for stem, own in _by_stem(inputs).items() if {*own} & {*used}}
    return lengths | dict.fromkeys(used, 0)


def expand_vectors(
    frame: pd.DataFrame, names: list[str], fitted: Mapping[str, int]
) -> pd.DataFrame | None:
    """`frame`, whose columns are `names`, with each vector's parts; None if it has none."""
    found = {}
    for k, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True)):
        if (length := fitted.get(name)) == 0 or not (length or dtype.kind in "OV"):
            continue
        if length and frame.iloc[:, k].isna().all():
            found[k] = _named(np.full((len(frame), length), np.nan), name)
        elif (parts := _parts(frame.iloc[:, k], name)) is not None:
            if length and parts.shape[1] != length:
                raise InputError(
                    f"column {quoted(name)} holds vectors of length {parts.shape[1]}, but the fit "
                    f"used length {length}"
                )
            found[k] = parts
    if not found:
        return None
    plain = frame.set_axis(names, axis=1).reset_index(drop=True)
    spread = pd.concat([found.get(k, plain.iloc[:, k]) for k in range(len(names))], axis=1)
    spread.index, spread.attrs = frame.index, frame.attrs
    return spread


def with_parts(wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    """`wanted`, with the name of a vector replaced by those of its parts."""
    parts = _by_stem(present)
    if not parts:
        return list(wanted)
    stems, own = match(wanted, list(parts)), match(wanted, present)
    each = zip(wanted, stems, own, strict=True)
    groups = (
        [name] if k is None or at is not None else [*parts.values()][k] for name, k, at in each
    )
    return list(dict.fromkeys(name for group in groups for name in group))
