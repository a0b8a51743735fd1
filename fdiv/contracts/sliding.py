"""A capability of the built-in kernel model. It is internal, and may change in any release."""

from abc import abstractmethod

from fdiv.contracts.divergence import Divergence
from fdiv.contracts.model import RatioModel
from fdiv.contracts.samples import FloatArray, IntArray


class SlidingModel(RatioModel):
    """A model whose fits on overlapping windows of a series can share their work."""

    __slots__ = ()

    @abstractmethod
    def sliding_scores(
        self, divergence: Divergence, vectors: FloatArray, window: int
    ) -> tuple[IntArray, FloatArray] | None:
        """Boundaries, and the divergence across each added over both directions.

        None means that each window must be fitted alone.
        """
