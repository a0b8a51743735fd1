"""Files to frames. The suffix picks the reader; anything unknown is delimited text."""

import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.reading.cells import spell
from fdiv.reading.containers import labelled, to_container
from fdiv.reading.delimited import read_delimited
from fdiv.reading.layout import HEAD_ROWS, Layout, cut_table, find_layout
from fdiv.reading.names import check_width, match
from fdiv.reading.spelling import ATTRS_KEY, Spelling, convert
from fdiv.support.errors import ConfigError, FdivError, InputError
from fdiv.support.extras import require
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import listed, quoted

_EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_PARQUET = (".parquet", ".pq", ".parq")
_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises on a damaged file into an error that names the file."""
    try:
        yield
    except (FdivError, MemoryError):
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise InputError(f"cannot read {path}: {reason}") from error


def read_array(path: Path) -> NDArray[Any]:
    """Map an NPY file into memory. Pickled objects are refused."""
    with _reading(path):
        return np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-any-return,no-untyped-call,unused-ignore]


def _read_sheet(
    path: Path, sheet: str | int | None, header: bool | None, usual: Spelling
) -> tuple[pd.DataFrame, Layout]:
    if path.suffix.lower() in _EXCEL[:2]:
        require("openpyxl", "files")
    with pd.ExcelFile(path) as book:
        names = [str(name) for name in book.sheet_names]

        def load(position: int, rows: int | None = None) -> pd.DataFrame:
            return pd.read_excel(
                book, position, header=None, nrows=rows, dtype=object, keep_default_na=False
            )

        notes = []
        if sheet is None:
            # The first sheet that holds a table, rather than a cover or a few remarks.
            shapes = [load(position, HEAD_ROWS).shape for position in range(len(names))]
            sizes = [
                (rows > MIN_ROWS, min(width, 2), min(rows, MIN_ROWS)) for rows, width in shapes
            ]
            chosen = sizes.index(max(sizes))
            if others := [n for i, n in enumerate(names) if i != chosen and shapes[i][0]]:
                notes.append(
                    f"read sheet {quoted(names[chosen])}, not {listed(others)}; "
                    "choose with --sheet (sheet= in fdiv.read_table)"
                )
        elif isinstance(sheet, str) and (named := match([sheet], names)[0]) is not None:
            chosen = named
        elif str(sheet).isdecimal() and int(sheet) < len(names):
            chosen = int(sheet)
        else:
            raise InputError(f"{path} has no sheet {sheet!r}; its sheets are {listed(names)}")
        grid = load(chosen)
    check_width(grid.shape[1], str(path))
    top = grid.head(HEAD_ROWS).to_numpy()
    head = [["" if pd.isna(cell) else spell(cell) for cell in row] for row in top]
    layout = find_layout(head, header, expected=usual.header)
    return grid.iloc[layout.start :], attrs.evolve(layout, notes=notes + layout.notes)


def _read_typed(path: Path) -> pd.DataFrame:
    """Read a format that has no layout to find."""
    suffix = path.suffix.lower()
    if suffix in _PARQUET:
        require("pyarrow", "files")
        schema = require("pyarrow.dataset", "files").dataset(path).schema
        check_width(len(schema), str(path))
        return pd.read_parquet(path)
    if suffix == ".npy":
        return pd.DataFrame(to_container(read_array(path), str(path)), copy=False)
    import xarray as xr  # slow to import, and needed only here

    path.stat()
    with xr.open_dataset(path) as dataset:
        return pd.DataFrame(to_container(dataset, str(path)))


def read_file(
    path: Path,
    given: Spelling,
    usual: Spelling,
    *,
    separator: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """`read_table` with checked options. `usual` is assumed where the file does not tell."""
    suffix = path.suffix.lower()
    notes: list[str] = []
    typed = suffix in (".npy", *_PARQUET, *_NETCDF)
    with _reading(path):
        if typed:
            frame, named = labelled(_read_typed(path))
        else:
            if suffix in _EXCEL:
                separator = None
                body, layout = _read_sheet(path, sheet, header, usual)
            else:
                body, layout, separator = read_delimited(path, separator, header, given, usual)
            frame, notes = cut_table(body, layout)
            named = layout.header is not None
    try:
        frame, spelling = convert(frame, given, usual, None if typed else separator, notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    spelling = attrs.evolve(spelling, header=named)
    frame.attrs[ATTRS_KEY] = {"notes": notes, "spelling": attrs.asdict(spelling), "typed": typed}
    return frame


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    missing: Iterable[str | float] | str | float = (),
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read a CSV or other delimited text, Excel, Parquet, NPY or netCDF file.

    Every call that takes a table also takes a path; use this one to set an option. An option
    left as None is found from the file. Notes on the reading travel in the frame's `attrs`
    and appear among the notes of a fit.

    Args:
        separator: The character between cells; " " means any run of spaces and tabs.
        decimal: "." or ",": how to read a number such as "1.360".
        header: Whether a row names the columns. Without one they are "x0", "x1", ...
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        day_first: Whether "01/02/2024" is the first of February.
        missing: More values that mark a missing cell, such as -200.
        sheet: An Excel sheet's name, or its position from 0.
    """
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator, separator)
        if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
            raise ConfigError(f"separator must be one ASCII character or 'tab', not {separator!r}")
    if decimal not in (None, ".", ","):
        raise ConfigError(f"decimal must be '.' or ',', not {decimal!r}")
    for option, value in (("header", header), ("day_first", day_first)):
        # pandas' header=0 means the opposite of False.
        if not isinstance(value, bool | np.bool_ | None):
            raise ConfigError(f"{option} must be True, False or None, not {value!r}")
    try:
        encoding = encoding and codecs.lookup(encoding).name
    except LookupError:
        raise ConfigError(f"unknown encoding {encoding!r}; try 'utf-8' or 'cp1252'") from None
    markers = (
        missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    )
    given = Spelling(
        decimal=decimal,
        day_first=None if day_first is None else bool(day_first),
        encoding=encoding,
        missing=tuple(map(spell, markers)),
    )
    header = None if header is None else bool(header)
    file = Path(path).expanduser()
    return read_file(file, given, Spelling(), separator=separator, header=header, sheet=sheet)
