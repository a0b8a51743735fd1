"""Free text in a monitor, which must keep its rows but may keep no rare word.

A text is kept as a summary: which of the reference's clusters it is nearest to, how many rare words
it has, and its other words in no order. A summary starts with a space, as no label does.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import IntArray, Sampling
from fdiv.numerics.microaggregation import cell_means
from fdiv.numerics.neighbours import NeighbourIndex
from fdiv.support.limits import MIN_WORD_ROWS
from fdiv.tables.columns import Column, RawColumn
from fdiv.tables.prose import packed, unpacked
from fdiv.tables.prose_rules import common_items, unit_numbers
from fdiv.tables.words import incidence, words_in


def with_clusters(rule: Column, features: NDArray[Any]) -> Column:
    """The rule, with the clusters and the common words of the reference that it was learnt from."""
    if not (rule.prose and rule.prose.words):
        return rule
    rows = features[~np.isnan(rule.read(features)), : rule.prose.width]
    rows = rows[Sampling(len(rows)).batch(20_000, 0)]
    centers = cell_means(rows, int(np.clip(len(rows) // 40, 2, 40)), rounds=8)
    common = sorted(rule.prose.words.names)
    prose = attrs.evolve(rule.prose, centers=packed(centers, "<f4"), common=common, words=None)
    return attrs.evolve(rule, prose=prose)


def summaries(rule: Column, source: RawColumn, groups: IntArray | None) -> "pd.Categorical[Any]":
    """A word is kept if it is common in the reference, or in these rows."""
    assert rule.prose is not None
    centers = unpacked(rule.prose.centers, "<f4").reshape(-1, rule.prose.width)
    nearest = NeighbourIndex(centers).closest(rule.prose(source.texts, source.where))
    (has_word, words), codes = words_in([*source.texts, ""]), source.cells.codes
    is_kept = pd.Index(words, dtype=object).isin(rule.prose.common)
    is_kept[common_items(has_word[codes], unit_numbers([source], [groups]), len(words))] = True
    each = np.split(has_word.indices, has_word.indptr[1:-1])
    cells = [
        " ".join(
            ["", str(k), str(np.sum(~is_kept[own])), *sorted(words[j] for j in own[is_kept[own]])]
        )
        for k, own in zip(nearest.tolist(), each, strict=False)
    ]
    places, levels = pd.factorize(pd.Index(cells, dtype=object))
    return pd.Categorical.from_codes(np.append(places, -1)[codes], levels.astype(object))


def holds_summaries(column: "pd.Series[Any]") -> bool:
    levels = column.dtype.categories if isinstance(column.dtype, pd.CategoricalDtype) else ()
    return any(level.startswith(" ") for level in levels[:1])


def as_words(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """The words that were kept. A text with none of those is not a gap."""
    return column.astype(object).map(lambda x: " ".join(x.split()[2:]) or "-", na_action="ignore")


def _parsed(column: "pd.Series[Any]") -> tuple[IntArray, IntArray, Any, Sequence[str]]:
    """Each row's cluster (-1 for a gap), its number of rare words, and which others it has."""
    codes, used = pd.factorize(column)
    parts = [*(cell.split() for cell in used), ["-1", "0"]]
    clusters, n_rare = np.array([own[:2] for own in parts], np.intp)[codes].T
    has_word, words = incidence(own[2:] for own in parts)
    return clusters, n_rare, has_word[codes], words


class TextInputs:
    """An indicator of each cluster, and the share of a text's words that the reference lacks."""

    def __init__(self, reference: "pd.Series[Any]") -> None:
        clusters, _, has_word, words = _parsed(reference)
        self._clusters = np.unique(clusters[clusters >= 0])
        self._counts = dict(zip(words, has_word.sum(axis=0).tolist(), strict=True))

    def __call__(self, column: "pd.Series[Any]", *, is_reference: bool) -> list[NDArray[Any]]:
        clusters, n_rare, has_word, words = _parsed(column)
        # A row of the reference must not count towards its own words' being known.
        is_new = [self._counts.get(word, 0) - is_reference < MIN_WORD_ROWS for word in words]
        n_new, n_all = n_rare + has_word @ np.array(is_new, float), n_rare + has_word.sum(axis=1)
        return [*(clusters == k for k in self._clusters), n_new / np.maximum(n_all, 1)]
