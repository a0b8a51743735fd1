"""Texts as the words in them, in any script. What may identify someone is no word."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fdiv.contracts import IntArray

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han are written without spaces.
_UNSPACED = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"
_UNSPACED += "\u3041-\u30fa\u30fc\u3400-\u9fff\U00020000-\U0003134f"
# Vowel signs and accents, which are no letters to `re`.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u05c1-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0df3"
_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])+|[\u2600-\u27bf\U0001f300-\U0001faff]")
_RUN = re.compile(f"[{_UNSPACED}]+")
_CHUNK = re.compile(r"[^\s,;|]+")
_ADDRESS = re.compile(r"@\w|://|^www\.")
_DIGIT = re.compile(r"\d")


def _chunk_words(chunk: str) -> list[str]:
    if (chunk.isascii() and chunk.isalpha()) or _RUN.match(chunk):
        return [chunk]
    if _ADDRESS.search(chunk):
        return []
    found: list[str] = _WORD.findall(re.sub("['’]", "", chunk))
    # Many digits are an id, a time or an amount. A few may be a code, as in "E42" or "503".
    if len(_DIGIT.findall(chunk)) > 3:
        return [word for word in found if not _DIGIT.search(word)]
    return [word for word in found if len(word) > 2 or not word.isdecimal()]


def chunks_of(text: str) -> list[str]:
    """What stands between spaces and commas. Where there are no spaces, each pair of signs."""
    if text.isascii():
        return _CHUNK.findall(text)
    pairs = [run[k : k + 2] for run in _RUN.findall(text) for k in range(max(len(run) - 1, 1))]
    return _CHUNK.findall(_RUN.sub(" ", text)) + pairs


def incidence(each: Iterable[Sequence[str]]) -> tuple[csr_array, list[str]]:
    """Which lists have which items, shape (lists, items), and the items."""
    numbers: dict[str, int] = {}
    found, ends = [], [0]
    for own in each:
        found += [numbers.setdefault(item, len(numbers)) for item in own]
        ends.append(len(found))
    parts = np.ones(len(found), np.float32), np.array(found, np.int32), np.array(ends, np.int32)
    return csr_array(parts, shape=(len(ends) - 1, len(numbers))), list(numbers)


def within(has_item: csr_array, parts: Iterable[Sequence[str]]) -> tuple[csr_array, list[str]]:
    """From which texts have which items, and each item's `parts`: which have which parts."""
    has_part, names = incidence(parts)
    return csr_array(has_item @ has_part > 0, dtype=np.float32), names


def words_in(texts: Iterable[str]) -> tuple[csr_array, list[str]]:
    """Which texts have which words, and those, in lower case."""
    has_chunk, chunks = incidence(chunks_of(text.casefold()) for text in texts)
    return within(has_chunk, map(_chunk_words, chunks))


class Words(NamedTuple):
    """The common words of a column, and which rows of each sample have them.

    `terms` says the same of the pieces of all its words, if those are how it is encoded.
    """

    names: Sequence[str]
    samples: Sequence[csr_array]
    terms: Sequence[csr_array] = ()

    def take(self, rows: Sequence[IntArray]) -> "Words":
        samples, terms = (
            [own[at] for own, at in zip(each, rows, strict=False)]
            for each in (self.samples, self.terms)
        )
        return Words(self.names, samples, terms)
