"""Samples in memory as a stream, for the baselines whose solvers read rows only through sums."""

from collections.abc import Callable

import attrs
import numpy as np

from fdiv.contracts import (
    FloatArray,
    Samples,
    Weights,
)
from fdiv.numerics import newton
from fdiv.numerics.gaussian import BLOCK_ROWS, blocks


@attrs.frozen(eq=False)
class MemoryStream:
    """With it, one solver serves both `fit` and `refit`."""

    samples: Samples
    block_rows: int = BLOCK_ROWS
    weights: Weights | None = None

    @property
    def sizes(self) -> tuple[int, int]:
        return self.samples.sizes

    @property
    def totals(self) -> tuple[float, float]:
        return newton.totals(self.sizes, self.weights)

    def total(self, statistic: Callable[..., FloatArray]) -> FloatArray:
        parts = (
            statistic(rows[block], side == 0, self.weights[side][block] if self.weights else None)
            for side, rows in enumerate(self.samples)
            for block in blocks(len(rows), self.block_rows)
        )
        return np.asarray(sum(parts))
