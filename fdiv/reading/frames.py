"""One view of every accepted input: named columns, a row index, and its numbers if clean."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.reading.cells import Series
from fdiv.reading.containers import column_names, computed, is_lazy, to_container
from fdiv.reading.files import read_array, read_file
from fdiv.reading.names import check_width, default_names
from fdiv.reading.origin import Origin
from fdiv.reading.sparse import SparseRows
from fdiv.reading.spelling import ATTRS_KEY, Spelling
from fdiv.reading.vectors import expand_vectors

_UNKNOWN = Spelling()


def _all_finite(values: NDArray[Any]) -> bool:
    if values.dtype.kind != "f" or isinstance(values, SparseRows):
        return True
    if values.flags.f_contiguous:
        values = values.T.reshape(-1, 1)
    # In blocks, so that a mapped file is never held whole.
    step = max(2**18 // max(values.shape[1], 1), 1)
    return all(np.isfinite(values[i : i + step]).all() for i in range(0, len(values), step))


@attrs.frozen(eq=False)
class Table:
    """A sample as it was given.

    `named` is False where columns can only be matched by position. `bare` marks a block of
    numbers that a program made, in which no column is taken for an id. If these are only some of
    the sample's rows, `in_full` fetches a column with all of them.
    """

    name: str
    data: "NDArray[Any] | pd.DataFrame"
    names: list[str]
    index: "pd.Index[Any]"
    named: bool
    bare: bool
    origin: Origin = attrs.Factory(Origin)
    in_full: "Callable[[str], Table | None] | None" = None

    @property
    def spelling(self) -> Spelling:
        return self.origin.spelling

    def keeping_spellings(self) -> "Table":
        """With "Private" and "PRIVATE" as two levels."""
        spelling = attrs.evolve(self.spelling, keep_spellings=True)
        return attrs.evolve(self, origin=attrs.evolve(self.origin, spelling=spelling))

    def dtypes(self) -> list[Any]:
        """Each column's."""
        if isinstance(self.data, pd.DataFrame):
            return self.data.dtypes.tolist()
        return [self.data.dtype] * len(self.names)

    def column(self, position: int) -> Series:
        """One column."""
        if isinstance(self.data, pd.DataFrame):
            return self.data.iloc[:, position]
        return pd.Series(self.data[:, position], copy=False)

    def numbers(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """Those columns as (rows, columns) if all their cells are finite numbers, else None."""
        whole = list(positions) == list(range(len(self.names)))
        if isinstance(self.data, pd.DataFrame):
            dtypes = self.data.dtypes.tolist()
            kinds = {dtypes[position] for position in positions}
            if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
                return None
            frame = self.data if whole else self.data.iloc[:, list(positions)]
            as_it_is = len(kinds) == 1 and kinds.pop().char not in "?eg"
            values = frame.to_numpy(dtype=None if as_it_is else float)
        elif self.data.dtype.kind in "iuf":
            values = self.data if whole else self.data[:, list(positions)]
        else:
            return None
        return values if _all_finite(values) else None


@attrs.frozen
class StatedFile:
    """A file that is yet to be read, and the options that were `given` for it."""

    path: str
    given: Spelling


def as_table(
    table: object, name: str, usual: Spelling = _UNKNOWN, fitted: Mapping[str, int] | None = None
) -> Table:
    """View `table`, which `name` names in errors. A file is read with the `usual` spelling.

    A column of vectors is spread out. For a query, `fitted` has the lengths that they must have.
    """
    if isinstance(table, Table):
        return table
    if is_lazy(table):
        view = as_table(computed(table, name), name, usual, fitted)
        note = f"this task cannot stream, so it loads and uses all {len(view.index)} rows"
        notes = [*view.origin.notes, note]
        return attrs.evolve(view, origin=attrs.evolve(view.origin, notes=notes))
    if isinstance(table, StatedFile):
        table = read_file(Path(table.path).expanduser(), table.given, usual)
    elif isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        is_array = path.suffix.lower() == ".npy"
        table = read_array(path) if is_array else read_file(path, _UNKNOWN, usual)
    data = to_container(table, name)
    if not isinstance(data, pd.DataFrame | pd.Series):
        names = default_names(data.shape[1])
        return Table(name, data, names, pd.RangeIndex(len(data)), False, data.dtype.kind in "iuf")
    frame = data.to_frame() if isinstance(data, pd.Series) else data
    names, named = column_names(frame)
    # Two Series are compared whatever they are called.
    named = named and frame is data
    if (origin := Origin.of(frame)) is not None:
        named = named and (
            origin.spelling.header or not all(re.fullmatch(r"x\d+", n) for n in names)
        )
        named = named and not origin.by_position
    if (spread := expand_vectors(frame, names, fitted or {})) is not None:
        frame, names = spread, column_names(spread)[0]
        check_width(len(names), name)
    origin = origin or Origin()
    return Table(name, frame, names, frame.index, named, origin.typed and not named, origin)


def as_frame(table: object) -> pd.DataFrame:
    """Any accepted input as a pandas frame whose column names are distinct strings."""
    view = as_table(table, "the table")
    if isinstance(view.data, pd.DataFrame):
        frame = view.data.copy(deep=False)
    else:
        frame = pd.DataFrame(np.asarray(view.data), copy=False).infer_objects()
    frame.columns = pd.Index(view.names)
    if not view.named and ATTRS_KEY not in frame.attrs:
        # So that the frame is still matched by position, and none of its columns is an id.
        Origin(spelling=Spelling(header=False), by_position=True).attached_to(frame)
    return frame
