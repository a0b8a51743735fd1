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

from fdiv.reading import netcdf, parquet, workbooks
from fdiv.reading.cells import spell
from fdiv.reading.containers import labelled, to_container
from fdiv.reading.conversion import convert
from fdiv.reading.cutting import cut_table
from fdiv.reading.delimited import Parsed, read_delimited
from fdiv.reading.origin import Origin
from fdiv.reading.spelling import Spelling
from fdiv.support.errors import ConfigError, FdivError, InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@contextmanager
def reading(path: Path) -> Iterator[None]:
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
    with reading(path):
        return np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-any-return,no-untyped-call,unused-ignore]


def _read_typed(path: Path, origin: Origin) -> pd.DataFrame:
    """Read a format that has no layout to find."""
    suffix = path.suffix.lower()
    if suffix in parquet.SUFFIXES or path.is_dir():
        return parquet.Parts.of(path, origin.notes).whole()
    if suffix == ".npy":
        return pd.DataFrame(to_container(read_array(path), str(path)), copy=False)
    return netcdf.read(path, origin)


def read_file(path: Path, given: Spelling, usual: Spelling) -> pd.DataFrame:
    """`given` has the caller's options, and `usual` those of the files that were fitted."""
    header = usual.stated_header if given.stated_header is None else given.stated_header
    suffix, origin = path.suffix.lower(), Origin()
    with reading(path):
        if suffix in (".npy", *parquet.SUFFIXES, *netcdf.SUFFIXES) or path.is_dir():
            frame, named = labelled(_read_typed(path, origin))
            return _converted(frame, named, given, usual, origin, f"{path}: ")
        if suffix in workbooks.SUFFIXES:
            body, layout, origin.doubts = workbooks.read_sheet(path, header, given, usual)
            parsed = Parsed(body, layout)
        else:
            parsed = read_delimited(path, header, given, usual)
        frame, origin.notes, units = cut_table(parsed.body, parsed.layout)
    origin.typed, origin.guessed_encoding = False, parsed.guessed_encoding
    origin.lost = {name: {"unit": unit} for name, unit in units.items()}
    named, marks = parsed.layout.header is not None, (parsed.separator, parsed.mark)
    return _converted(frame, named, given, usual, origin, f"{path}: ", *marks)


def _converted(
    frame: pd.DataFrame,
    named: bool,
    given: Spelling,
    usual: Spelling,
    origin: Origin,
    where: str,
    separator: str | None = None,
    mark: str | None = None,
) -> pd.DataFrame:
    try:
        frame, spelling, lost = convert(frame, given, usual, separator, mark, origin.notes)
    except InputError as error:
        raise InputError(f"{where}{error}") from None
    origin.spelling, origin.lost = attrs.evolve(spelling, header=named), origin.lost | lost
    return origin.sealed(frame).attached_to(frame)


def read_table(
    path: object,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    missing: Iterable[str | float] | str | float = (),
    sheet: str | int | None = None,
    keep_spellings: bool = False,
) -> pd.DataFrame:
    """Read a CSV or other delimited text, Excel, Parquet, NPY or netCDF file.

    Every call that takes a table also takes a path; use this one to set an option. An option
    left as None is found from the file. Notes on the reading travel in the frame's `attrs`
    and appear among the notes of a fit.

    Args:
        path: A file, or a folder of Parquet files. A table in memory takes the options on cells.
        separator: The character between cells; " " means any run of spaces and tabs.
        decimal: "." or ",": how to read a number such as "1.360".
        header: Whether a row names the columns. Without one they are "x0", "x1", ...
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
        day_first: Whether "01/02/2024" is the first of February.
        missing: More values that mark a missing cell, such as -200.
        sheet: An Excel sheet's name, or its position from 0.
        keep_spellings: Keep "Private" and "PRIVATE" as two levels, in every sample of a call.
            The test, `explain` and the monitor always do.
    """
    given = checked_options(
        separator, decimal, header, encoding, day_first, missing, sheet, keep_spellings
    )
    if isinstance(path, str | os.PathLike):
        return read_file(Path(path).expanduser(), given, Spelling())
    if (separator, header, encoding, sheet) != (None,) * 4:
        raise ConfigError("separator, header, encoding and sheet are for a file, not a table")
    table = to_container(path, "the table")
    frame, named = labelled(pd.DataFrame(table))
    origin = Origin.of(frame) or Origin()
    origin.by_position |= isinstance(table, pd.Series)
    before = origin.spelling
    given = attrs.evolve(
        given,
        encoding=before.encoding,
        separator=before.separator,
        stated_header=before.stated_header,
        sheets=before.sheets,
    )
    return _converted(frame, named and before.header, given, before, origin, "")


def checked_options(
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    day_first: bool | None = None,
    missing: Iterable[str | float] | str | float = (),
    sheet: str | int | None = None,
    keep_spellings: bool = False,
) -> Spelling:
    """The options of `read_table`."""
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator, separator)
        if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
            raise ConfigError(f"separator must be one ASCII character or 'tab', not {separator!r}")
    if decimal not in (None, ".", ","):
        raise ConfigError(f"decimal must be '.' or ',', not {decimal!r}")
    for option, value in (
        ("header", header),
        ("day_first", day_first),
        ("keep_spellings", keep_spellings),
    ):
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
    return Spelling(
        decimal=decimal,
        day_first=None if day_first is None else bool(day_first),
        encoding=encoding,
        missing=tuple(map(spell, markers)),
        keep_spellings=bool(keep_spellings),
        separator=separator,
        stated_header=None if header is None else bool(header),
        sheets=() if sheet is None else (sheet if type(sheet) is int else str(sheet),),
    )
