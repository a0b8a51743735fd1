"""What is known of one change, and what a way of reading a series must offer."""

from typing import NamedTuple, Protocol

import attrs
import numpy as np
from scipy.special import chdtri

from fdiv.contracts import FloatArray, IntArray

_CHANCE = 0.05  # that any unchanged channel is given a share
_MOST_CHANNELS = 8  # compared by the method; more would drown the few that changed
_MINOR_SHARE = 0.1  # of the leading channel's


@attrs.frozen(eq=False)
class Account:
    """`strength` is a log likelihood ratio, and `doubt` the position's uncertainty in rows."""

    kind: str
    strength: float
    shares: FloatArray
    doubt: float

    @property
    def channels(self) -> IntArray:
        order = np.argsort(-self.shares, kind="stable")[:_MOST_CHANNELS]
        return np.sort(order[self.shares[order] >= _MINOR_SHARE * self.shares.max()])


class Compared(NamedTuple):
    """What the method compares: a vector for each first row, which spans `span` rows.

    `trust` is the weight of its log ratio beside the search's own evidence.
    """

    vectors: FloatArray
    span: int
    trust: float


class SeriesReading(Protocol):
    """A series as steps or as shapes. Positions count its `rows`, and `least` is a segment's."""

    rows: IntArray
    least: int

    def account(self, start: int, split: int, stop: int) -> Account: ...
    def best_split(self, start: int, stop: int, least: int) -> int | None: ...
    def compared(self, start: int, stop: int, account: Account) -> Compared: ...


def shares_of(gains: FloatArray, freedom: float) -> FloatArray:
    """Each channel's part of the gains that are beyond chance, or of all if none is."""
    clear = gains * (gains > chdtri(max(freedom, 1), _CHANCE / len(gains)))
    # A change in many channels is faint in each, and the few that pass do not stand for it.
    faint = np.sum(gains - clear) - freedom * len(gains)
    parts = clear if clear.sum() > max(faint, 0) else np.maximum(gains, 1e-300)
    return np.asarray(parts / parts.sum())


def triples(edges: list[int]) -> list[tuple[int, int, int]]:
    """Each change between its two neighbours."""
    return list(zip(edges, edges[1:], edges[2:], strict=False))
