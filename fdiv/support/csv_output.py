"""Write a result as CSV that is safe to open in a spreadsheet."""

import re
import sys
from typing import TYPE_CHECKING, Any

from fdiv.support.atomic import write_atomically

if TYPE_CHECKING:
    import os

    import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_NUMBER = re.compile(r"[-+](?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def _as_text(cell: Any) -> Any:
    """A leading apostrophe tells a spreadsheet that the cell is text."""
    if not isinstance(cell, str):
        return cell
    # Python 3.11 does not quote a lone carriage return, which would start a row of its own.
    text = re.sub(r"\r\n?", "\n", cell)
    return f"'{text}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else text


def _render(frame: "pd.DataFrame") -> str:
    import pandas as pd

    if any(frame.index.names) or not frame.index.equals(pd.RangeIndex(len(frame))):
        unnamed = frame.index.names == [None]
        frame = frame.reset_index(allow_duplicates=True, names="row" if unnamed else None)
    columns = {
        position: column.astype(object).map(_as_text) if column.dtype.kind in "OU" else column
        for position, (_, column) in enumerate(frame.items())
    }
    header = [_as_text(str(name)) for name in frame.columns]
    return pd.DataFrame(columns).to_csv(index=False, header=header, lineterminator="\n")


def write_csv(frame: "pd.DataFrame", path: "str | os.PathLike[str] | None") -> None:
    """Write `frame` in UTF-8 to `path`, whole or not at all; None is standard output.

    The index is written unless it is unnamed and merely counts the rows.
    """
    text = _render(frame)
    if path is None:
        sys.stdout.write(text)
    else:
        write_atomically(path, text.encode(errors="backslashreplace"))
