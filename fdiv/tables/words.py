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
# A sign keeps its vowel and tone marks, which cannot be shown without it.
_SIGN = re.compile(
    ".[\u0e31\u0e33-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb3-\u0ebc\u0ec8-\u0ecd\u0f71-\u0fbc"
    "\u102b-\u103e\u17b6-\u17d3]*"
)
_CHUNK = re.compile(r"[^\s,;|<>]+")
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
    runs = map(_SIGN.findall, _RUN.findall(text))
    pairs = ["".join(run[k : k + 2]) for run in runs for k in range(max(len(run) - 1, 1))]
    return _CHUNK.findall(_RUN.sub(" ", text)) + pairs


def spliced(words: Sequence[str], has_word: csr_array) -> list[str]:
    """The `words`, but pairs of signs that overlap, in nearly the same texts, are joined again."""
    signs = {k: _SIGN.findall(word) for k, word in enumerate(words) if _RUN.fullmatch(word)}
    if len(free := [k for k, own in signs.items() if len(own) == 2]) < 2:
        return list(words)
    both, found = (has_word.T @ has_word).toarray(), dict(enumerate(words))

    def beside(chain: list[int]) -> list[tuple[int, int]]:
        """The free pairs that overlap an end of the chain, each with that end."""
        after = [(k, chain[-1]) for k in free if signs[chain[-1]][1] == signs[k][0]]
        return after + [(k, chain[0]) for k in free if signs[k][1] == signs[chain[0]][0]]

    def is_within(k: int, other: int) -> bool:
        return bool(both[k, other] > 0.9 * both[k, k])

    while free:
        chain = [own := free.pop(0)]
        # A longer one would quote a message that was sent many times.
        while len(chain) < 8 and (
            some := [k for k, end in beside(chain) if is_within(k, end) and is_within(end, k)]
        ):
            is_after = signs[chain[-1]][1] == signs[some[0]][0]
            chain.insert(len(chain) * is_after, some[0])
            free.remove(some[0])
            del found[some[0]]
        found[own] = signs[chain[0]][0] + "".join(signs[k][1] for k in chain)
        for k in {k for k, end in beside(chain) if is_within(k, end)}:  # these span two words
            free.remove(k)
            del found[k]
    return list(found.values())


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
