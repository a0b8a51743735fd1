"""What is known of one change, and what a segmenter must offer."""

from typing import NamedTuple, Protocol

import attrs
import numpy as np
from scipy.special import chdtri

from fdiv.contracts import FloatArray, IntArray

MAX_MOVE = 3  # a position moves by at most so many times its uncertainty


@attrs.frozen(eq=False)
class Description:
    """`strength` is a log likelihood ratio, and `uncertainty` is the position's, in rows."""

    kind: str
    strength: float
    shares: FloatArray
    uncertainty: float

    @property
    def channels(self) -> IntArray:
        """The leading few; more would drown those that changed."""
        order = np.argsort(-self.shares, kind="stable")[:8]
        return np.sort(order[self.shares[order] >= 0.1 * self.shares.max()])


class RatioInput(NamedTuple):
    """What the method compares: a vector for each first row, which spans `span` rows.

    `weight` is that of its log ratio, beside the search's own evidence.
    """

    vectors: FloatArray
    span: int
    weight: float


class Segmenter(Protocol):
    """Positions count its `rows`, and `least` is the least length of a segment."""

    rows: IntArray
    least: int

    def describe(self, start: int, split: int, stop: int) -> Description: ...
    def best_split(self, start: int, stop: int, least: int) -> int | None: ...
    def ratio_input(self, start: int, stop: int, description: Description) -> RatioInput: ...


def channel_shares(gains: FloatArray, dof: float) -> FloatArray:
    """Each channel's part of the gains that are significant at 5%, or of all if none is."""
    clear = gains * (gains > chdtri(max(dof, 1), 0.05 / len(gains)))
    # A change in many channels is faint in each, and the few that pass do not stand for it.
    faint = np.sum(gains - clear) - dof * len(gains)
    parts = clear if clear.sum() > max(faint, 0) else np.maximum(gains, 1e-300)
    return np.asarray(parts / parts.sum())


def triples(edges: list[int]) -> list[tuple[int, int, int]]:
    """Each change between its two neighbours."""
    return list(zip(edges, edges[1:], edges[2:], strict=False))
