"""A model that can also learn from one sample alone, and say how unusual a row is for it.

A ratio needs a second sample, says little about a lone row, and cannot rank rows far from both.
"""

from abc import ABC, abstractmethod

import attrs

from fdiv.contracts.model import RatioModel, State
from fdiv.contracts.samples import FloatArray, IntArray
from fdiv.contracts.sampling import Sampling


class OneClassFit(ABC):
    """It must be picklable, and safe to call from several threads."""

    __slots__ = ()

    @abstractmethod
    def score(self, rows: FloatArray) -> FloatArray:
        """Shape (rows,): about 0 ± 1 for fresh rows of the sample, and higher for unusual ones."""

    @abstractmethod
    def held_out(self) -> tuple[IntArray, FloatArray]:
        """The positions of two or more fitted rows, and the scores they would have if fresh."""

    @abstractmethod
    def dump(self) -> State:
        """Everything needed to score rows again, as named numeric arrays."""


@attrs.frozen(kw_only=True)
class OneClassModel(RatioModel):
    """The outlier tasks add its score to that of the ratio, and need no candidates with it."""

    @abstractmethod
    def fit_one_class(self, rows: FloatArray, sampling: Sampling, seed: int) -> OneClassFit:
        """Learn from scaled rows. They have no weights, but may have units."""

    @abstractmethod
    def restore_one_class(self, state: State) -> OneClassFit:
        """The inverse of the fit's `dump`. It must go on reading what earlier releases wrote."""
