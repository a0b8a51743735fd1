"""A file as blocks of whole lines of text, so that it is never in memory whole."""

import gzip
import io
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from fdiv.support.errors import InputError

_BLOCK = 1 << 18  # bytes or letters: it stays in cache, and the work for each is nearly all in C
_RAGGED_END = re.compile(rb"\n\r?\n$|\x1a|\r$")


def _bs4() -> Any:
    """It is slow to import, and ASCII has no need of it."""
    return import_module("bs4.dammit")


def _blocks(file: Any) -> Iterator[Any]:
    while block := file.read(_BLOCK):
        yield block + file.readline()


@attrs.frozen
class Text:
    """The `encoding` `is_guessed` if nothing declared it and the bytes are not UTF-8.

    If it `is_plain`, the file holds just the text, in UTF-8, and ends with its last row.
    """

    path: Path
    opener: Callable[[], Any]
    encoding: str
    is_guessed: bool = False
    is_plain: bool = False
    has_quotes: bool = True

    @classmethod
    def of(cls, path: Path, encoding: str | None, usual: str | None) -> "Text":
        # A pipe can be read only once.
        raw: Any = (
            partial(path.open, "rb") if path.is_file() else partial(io.BytesIO, path.read_bytes())
        )
        is_packed = path.suffix.lower() == ".gz"
        opener = partial(_unpacked, raw, path) if is_packed else raw
        with opener() as file:
            start = file.read(4096)
            if not start.strip(b"\0\xef\xbb\xbf\xfe\xff"):  # at most a byte-order mark
                raise InputError(f"{path} is empty: it has no rows")
            mark = None if start.isascii() else _bs4().EncodingDetector.strip_byte_order_mark(start)
            declared = (mark and mark[1]) or encoding
            if (first := declared or json.detect_encoding(start)) != "utf-8":
                return cls(path, opener, first)
            # The wrong single-byte page garbles labels, but keeps them apart and numbers intact.
            names, block = [first] if declared else [first, usual or "cp1252", "latin-1"], b""
            is_plain, has_quotes = (
                path.is_file() and not is_packed and not re.search(rb"\r[^\n]", start),
                False,
            )
            file.seek(0)
            for block in _blocks(file):
                is_plain, has_quotes = is_plain and b"\0" not in block, has_quotes or b'"' in block
                if len(names) > 1 and not block.isascii():
                    found = str(_bs4().UnicodeDammit(block, names).original_encoding)
                    # Other pages hardly ever pass for UTF-8, so one block settles that.
                    names = [first] if found == first else names[names.index(found) :]
        is_plain = is_plain and names[0] == first and not _RAGGED_END.search(block[-4:])
        return cls(path, opener, names[0], names[0] not in (first, usual), is_plain, has_quotes)

    def refusal(self) -> InputError:
        return InputError(
            f"{self.path} is not a table in {self.encoding} text; name its encoding with "
            "--encoding (encoding= in fdiv.read_table)"
        )

    def count(self, letter: str) -> int:
        """How often an ASCII letter stands in a plain file."""
        with self.opener() as file:
            blocks = (np.frombuffer(x, np.uint8) for x in iter(partial(file.read, _BLOCK), b""))
            return sum(int(np.count_nonzero(block == ord(letter))) for block in blocks)

    def blocks(self) -> Iterator[str]:
        """Every kind of line ending becomes "\\n"."""
        with io.TextIOWrapper(self.opener(), self.encoding) as file:
            try:
                for block in _blocks(file):
                    yield block.removeprefix("\ufeff").replace("\0", "").removesuffix("\x1a")
            except UnicodeError:
                raise self.refusal() from None


def _unpacked(raw: Callable[[], Any], path: Path) -> Any:
    return gzip.open(path if path.is_file() else raw())


class BlockFile(io.TextIOBase):
    """Blocks as a file that pandas can read."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks, self._block, self._at = filter(None, blocks), "", 0

    def read(self, size: int | None = -1, /) -> str:
        if size is None or size < 0:
            return "".join([self._block[self._at :], *self._blocks])
        if self._at >= len(self._block):
            self._block, self._at = next(self._blocks, ""), 0
        self._at += size
        return self._block[self._at - size : self._at]
