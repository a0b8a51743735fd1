"""A column of free text as vectors: by latent semantic analysis, or by an encoder."""

import base64
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fdiv.numerics.scales import unit_rows
from fdiv.registry.encoders import Encoder, encoded, encoder_name, find_encoder
from fdiv.storage.pickles import FillsDefaults
from fdiv.tables.words import Words, within, words_in


def _pieces(word: str) -> list[str]:
    """Runs of four characters, which a word shares with its other forms. A code stays whole."""
    padded = f" {word} "
    if any(map(str.isdigit, word)):
        return [padded]
    return list(dict.fromkeys(padded[k : k + 4] for k in range(max(len(word) - 1, 1))))


def terms_in(has_word: csr_array, words: Sequence[str]) -> tuple[csr_array, list[str]]:
    """Which texts have which pieces of words, and those."""
    return within(has_word, map(_pieces, words))


def _strings(given: Sequence[str]) -> tuple[str, ...]:
    return tuple(given)


def packed(values: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def unpacked(text: str, dtype: str) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(text), dtype)


def tf_idf(has_term: csr_array) -> tuple[csr_array, NDArray[Any]]:
    """Rows of length 1, and each term's inverse document frequency."""
    idf = np.log((1 + has_term.shape[0]) / np.maximum(has_term.sum(axis=0), 1)).astype(np.float32)
    lengths = np.sqrt(has_term @ np.square(idf) + 1e-12)
    return csr_array(has_term.multiply(idf).multiply(1 / lengths[:, None])), idf


def leading_axes(rows: Any, width: int) -> NDArray[Any]:
    """Up to so many right singular vectors of dense or sparse rows, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], width + 8), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    scores = rows @ basis
    variances, axes = np.linalg.eigh(scores.T @ scores)
    return np.asarray(
        basis @ axes[:, variances > 1e-4 * variances.max(initial=0)][:, ::-1][:, :width]
    )


@attrs.frozen(getstate_setstate=False)
class Prose(FillsDefaults):
    """How a text becomes `width` numbers.

    With no `encoder`, they are the direction of the sum of its `terms`' `vectors`, and then the
    share of its terms that are not among those. An encoder is known by its name, or by the name of
    a user's `function`, which no file holds. `words` are those of the rows that this was learnt
    from, for their findings. No file or pickle holds them. A monitor keeps the `centers` of its
    reference's clusters, and its `common` words.
    """

    width: int
    terms: tuple[str, ...] = attrs.field(default=(), converter=_strings, repr=False)
    vectors: str = attrs.field(default="", repr=False)
    encoder: str = ""
    centers: str = attrs.field(default="", repr=False)
    common: tuple[str, ...] = attrs.field(default=(), converter=_strings, repr=False)
    function: Encoder | None = attrs.field(default=None, eq=False)
    words: Words | None = attrs.field(default=None, eq=False, repr=False)

    @classmethod
    def of_terms(cls, terms: Sequence[str], vectors: NDArray[Any]) -> "Prose":
        return cls(vectors.shape[1] + 1, tuple(terms), packed(vectors, "<f2"))

    def encoded_by(self, given: Any) -> "Prose":
        """With this function, or the encoder of this name."""
        function = given if callable(given) else None
        return attrs.evolve(self, encoder=encoder_name(given), function=function)

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False) | {"words": None}

    def of_incidence(self, has_term: csr_array, terms: Sequence[str]) -> NDArray[Any]:
        """The numbers of texts that have these terms."""
        vectors = np.zeros((len(self.terms) + 1, self.width), np.float32)
        known = unpacked(self.vectors, "<f2")
        vectors[:-1, :-1], vectors[-1, -1] = known.reshape(len(self.terms), self.width - 1), 1
        places = {term: k for k, term in enumerate(self.terms)}
        # In double precision the sums are exact, so the order of the terms does not matter.
        found = has_term @ vectors[[places.get(term, -1) for term in terms]].astype(float)
        unknown = found[:, -1] / np.maximum(has_term.sum(axis=1), 1)
        return np.column_stack([unit_rows(found[:, :-1]), unknown])

    def __call__(self, texts: Sequence[str], where: str) -> NDArray[Any]:
        """Shape (texts, width). `where` names their column in an error."""
        if not self.encoder:
            return self.of_incidence(*terms_in(*words_in(texts)))
        function = self.function or find_encoder(self.encoder, where)
        return encoded(function, self.encoder, texts, where, self.width)
