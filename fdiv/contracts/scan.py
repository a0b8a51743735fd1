"""A model that marks out small regions of the pooled rows, without their labels.

The test counts the first sample's rows in each region, and takes the most uneven count in every
permutation. So the regions are found once, and that most uneven one is a finding.
"""

from abc import abstractmethod
from collections.abc import Sequence

import attrs

from fdiv.contracts.model import RatioModel
from fdiv.contracts.samples import FloatArray, IntArray


@attrs.frozen(kw_only=True)
class ScanModel(RatioModel):
    """Subclasses give `regions`, beside what any model gives."""

    @abstractmethod
    def regions(self, rows: FloatArray, count: int, seed: int) -> Sequence[IntArray]:
        """About `count` sets, each as positions in `rows`, which are in a random order."""
