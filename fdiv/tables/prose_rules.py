"""Which columns are free text, and the rule for one, learnt from all the samples together."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from fdiv.contracts import IntArray, Sampling
from fdiv.reading.cells import Cells
from fdiv.reading.names import words
from fdiv.registry.encoders import Encoders, encoded, encoder_name, find_encoder
from fdiv.support.limits import MIN_WORD_ROWS
from fdiv.support.wording import quoted
from fdiv.tables.columns import MAX_INDICATORS, RawColumn
from fdiv.tables.prose import Prose, leading_axes, terms_in, tf_idf
from fdiv.tables.screening import name_suggests
from fdiv.tables.words import Words, chunks_of, words_in

_PERSONAL = frozenset({"name", "surname", "fullname", "address", "street", "email", "phone", "url"})


class TextOptions(NamedTuple):
    """A call's `encoders`, and each sample's `units`, such as its rows' authors, if it has any.

    If the `columns` of free text are known already, they are not looked for.
    """

    encoders: Encoders = None
    units: Sequence[IntArray | None] = ()
    columns: Sequence[str] | None = None


def _some(parts: Sequence[Cells]) -> list[str]:
    """A few of the distinct texts, whichever sample has them."""
    texts = sorted({text for part in parts for text in part.texts})
    return [text[:1000] for text in texts[:: len(texts) // 300 + 1]]


def has_words(parts: Sequence[Cells]) -> bool:
    """Whether many cells have several, as no id or e-mail address does."""
    return bool(np.mean([len(chunks_of(text)) > 1 for text in _some(parts)]) > 0.4)


def are_lists(parts: Sequence[Cells], n_levels: int) -> bool:
    """Whether many levels are only combinations of a few tags, in any order."""
    if n_levels <= MAX_INDICATORS:
        return False
    lists = [re.findall(r"\w[^,;|<>'\"\]]*", text) for text in _some(parts)]
    first, later = {x for own in lists for x in own[:1]}, {x for own in lists for x in own[1:]}
    return len(first | later) < len(lists) / 3 and len(first & later) > len(first | later) / 2


def are_sentences(parts: Sequence[Cells], n_levels: int) -> bool:
    """Whether long texts that recur are too many for labels, or have rare ones among them."""
    if n_levels <= 12 or np.mean([len(chunks_of(text)) for text in _some(parts)]) < 5:
        return False
    counts = (
        pd.concat([pd.Series(part.counts, part.texts) for part in parts]).groupby(level=0).sum()
    )
    return n_levels > 200 or bool(counts.min() < MIN_WORD_ROWS)


def names_people(name: str, parts: Sequence[Cells]) -> bool:
    """By the column's name, or by cells such as "Ann Lee" and "12 Mill Road, Leeds"."""
    if name_suggests(name) == "id" or _PERSONAL.intersection(words(name)[-1:]):
        return True
    each = ((text, re.sub(r"[\d#]\S*", "", text).split()) for text in _some(parts))
    found = [
        0 < len(own) <= 6
        and all(word[0].isupper() for word in own)
        and not text.isupper()
        and (text[0].isdigit() or not re.search("[,;|]", text))
        for text, own in each
    ]
    return bool(np.mean(found) > 0.8)


def unit_numbers(sources: Sequence[RawColumn], units: Sequence[IntArray | None]) -> IntArray:
    """Of the rows of all the samples, numbered from 0. A row without one is its own."""
    found = -1 - np.arange(sum(len(source.series) for source in sources))
    sides = np.split(found, np.cumsum([len(source.series) for source in sources]))
    for side, own in zip(sides, units, strict=False):
        if own is not None and len(own) == len(side):
            side[:] = np.abs(own)
    return np.asarray(np.unique(found, return_inverse=True)[1])


def common_items(has: csr_array, units: IntArray, most: int) -> IntArray:
    """The items that enough units have, the commonest first. The others may be private."""
    members = csr_array((np.ones(len(units), np.float32), (units, np.arange(len(units)))))
    counts = np.bincount((members @ has).indices, minlength=has.shape[1])
    return np.argsort(-counts, kind="stable")[: min(most, np.sum(counts >= MIN_WORD_ROWS))]


def _in_order(has: csr_array, names: list[str]) -> tuple[csr_array, list[str]]:
    """Sorted, since the order in which they first came would spell out the first texts."""
    order = sorted(range(len(names)), key=names.__getitem__)
    return has[:, order], [names[k] for k in order]


class Corpus:
    """The words of one column in all the samples."""

    def __init__(self, sources: Sequence[RawColumn], units: Sequence[IntArray | None]) -> None:
        self._sources, self._units = sources, unit_numbers(sources, units)
        texts = [text for source in sources for text in source.texts]
        # The last text stands for the gaps.
        self._has_word, self._names = _in_order(*words_in([*texts, ""]))
        self._starts = np.cumsum([0, *(len(source.texts) for source in sources)])
        each = zip(self._starts, (source.cells.codes for source in sources), strict=False)
        rows = [np.where(codes < 0, len(texts), start + codes) for start, codes in each]
        self._rows = np.concatenate(rows)
        common = common_items(self._has_word[self._rows], self._units, 20_000)
        has_common = self._has_word[:, common]
        self.words = Words([self._names[k] for k in common], [has_common[at] for at in rows])

    @property
    def shares_words(self) -> bool:
        """Whether words recur and make up a fair part of the texts, but not as one template."""
        counts = csr_array(vstack(self.words.samples)).sum(axis=0)
        n_varying = np.sum(counts < np.sum(self._rows < self._starts[-1]))
        return bool(n_varying >= 2 and counts.sum() >= 0.15 * self._has_word[self._rows].nnz)

    def _keep(self, vectors: Sequence[NDArray[np.floating]]) -> None:
        for source, own in zip(self._sources, vectors, strict=True):
            source.vectors = own

    def analysed(self) -> Prose:
        has_term, terms = _in_order(*terms_in(self._has_word, self._names))
        common = common_items(has_term[self._rows], self._units, 5000)
        known = np.flatnonzero(self._rows < self._starts[-1])
        few = has_term[self._rows[known[Sampling(len(known)).subsample(20_000, 0)]]][:, common]
        rows, idf = tf_idf(few)
        # As many directions as texts would give each text back.
        vectors = idf[:, None] * leading_axes(rows, min(24, len(known) // MIN_WORD_ROWS))
        prose = Prose.of_terms([terms[k] for k in common], vectors)
        self._keep(np.split(prose.of_incidence(has_term, terms), self._starts[1:])[:-1])
        ends = np.cumsum([len(source.series) for source in self._sources])[:-1]
        each = [has_term[rows] for rows in np.split(self._rows, ends)]
        return attrs.evolve(prose, words=self.words._replace(terms=each))

    def encoded_by(self, given: object, column: str) -> Prose:
        name, where = encoder_name(given), f"column {quoted(column)}"
        own = given if callable(given) else None
        # Each text once, and in batches that do not follow the samples.
        texts = sorted({text for source in self._sources for text in source.texts})
        vectors = encoded(own or find_encoder(name, where), name, texts, where)
        places = {text: k for k, text in enumerate(texts)}
        self._keep([vectors[[places[text] for text in s.texts]] for s in self._sources])
        return Prose(vectors.shape[1], words=self.words).encoded_by(given)
