"""A workbook's sheet as a frame of cells."""

import zipfile
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from fdiv.reading.cells import spell
from fdiv.reading.layout import HEAD_ROWS, Layout, find_layout
from fdiv.reading.names import check_width, match
from fdiv.reading.spelling import Spelling
from fdiv.support.errors import InputError
from fdiv.support.extras import require
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import counted, listed, quoted

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def _load(book: pd.ExcelFile, position: int, rows: int | None = None) -> pd.DataFrame:
    return pd.read_excel(
        book, position, header=None, nrows=rows, dtype=object, keep_default_na=False
    )


def _is_hidden(book: Any, position: int) -> bool:
    if book.engine == "xlrd":
        return bool(book.book.sheet_by_index(position).visibility)
    return bool(
        book.engine == "openpyxl" and book.book.worksheets[position].sheet_state != "visible"
    )


def _position(sheet: str | int, names: list[str]) -> int | None:
    if isinstance(sheet, str) and (named := match([sheet], names)[0]) is not None:
        return named
    return int(sheet) if str(sheet).isdecimal() and int(sheet) < len(names) else None


def _choose(
    book: pd.ExcelFile, given: Spelling, usual: Spelling, path: Path, notes: list[str]
) -> int:
    names = [str(name) for name in book.sheet_names]
    if wanted := given.sheets or usual.sheets * (len(names) > 1):
        found = {at for sheet in wanted if (at := _position(sheet, names)) is not None}
        if len(found) == 1:
            return found.pop()
        if given.sheets:
            raise InputError(f"{path} has no sheet {wanted[0]!r}; its sheets are {listed(names)}")
        raise InputError(
            f"{path} has the sheets {listed(names)}, and the fitted rows came from "
            f"{listed(list(map(str, wanted)))}; choose with --sheet (sheet= in fdiv.read_table)"
        )
    # The first visible sheet that holds a table, rather than a cover or a few remarks.
    shapes = [_load(book, position, HEAD_ROWS).shape for position in range(len(names))]
    sizes = [
        (rows > 1 and not _is_hidden(book, k), rows > MIN_ROWS, min(width, 2), min(rows, MIN_ROWS))
        for k, (rows, width) in enumerate(shapes)
    ]
    chosen = sizes.index(max(sizes))
    if others := [name for k, name in enumerate(names) if k != chosen and shapes[k][0]]:
        notes.append(
            f"read sheet {quoted(names[chosen])}, not {listed(others)}; "
            "choose with --sheet (sheet= in fdiv.read_table)"
        )
    return chosen


def _unsaved_formulas(path: Path, book: Any, position: int) -> list[str]:
    """The cells whose formula no program has worked out, which would pass for empty."""
    with zipfile.ZipFile(path) as parts:
        sheets = (parts.read(name) for name in parts.namelist() if "worksheets/" in name)
        if not any(b"</f>" in sheet or b":f>" in sheet for sheet in sheets):
            return []  # this spares most workbooks two more passes
    written = require("openpyxl", "files").load_workbook(path, read_only=True)
    try:
        written.worksheets[position].reset_dimensions()
        rows = zip(written.worksheets[position].rows, book.worksheets[position].rows, strict=False)
        return [
            formula.coordinate
            for pair in rows
            for formula, saved in zip(*pair, strict=False)
            if formula.data_type == "f" and saved.value is None and saved.data_type == "n"
        ]
    finally:
        written.close()


def read_sheet(
    path: Path, header: bool | None, given: Spelling, usual: Spelling
) -> tuple[pd.DataFrame, Layout, list[str]]:
    """The cells below the header, the layout, and any warning."""
    if path.suffix.lower() in SUFFIXES[:2]:
        require("openpyxl", "files")
    notes: list[str] = []
    with pd.ExcelFile(path) as book:
        grid = _load(book, chosen := _choose(book, given, usual, path, notes))
        is_xml = getattr(book, "engine", None) == "openpyxl"
        unsaved = _unsaved_formulas(path, book.book, chosen) if is_xml else []
    check_width(grid.shape[1], str(path))
    top = grid.head(HEAD_ROWS).to_numpy()
    head = [["" if pd.isna(cell) else spell(cell) for cell in row] for row in top]
    layout = find_layout(head, header, expected=usual.header)
    body, doubts = grid.iloc[layout.start :], []
    if unsaved:
        doubts.append(
            f"{counted(len(unsaved), 'formula')}, from cell {unsaved[0]}, had no saved value; open "
            "the workbook in a spreadsheet program and save it"
        )
        if len(body) < len(unsaved) and len(grid) < 2:
            raise InputError(f"{path} shows no rows: {doubts[0]}")
    return body, attrs.evolve(layout, notes=notes + layout.notes), doubts
