"""What the rivals share: each estimates the plain ratio, which then serves any divergence."""

from collections.abc import Callable

import attrs
import numpy as np

from fdiv.contracts import (
    LOG_RATIO_CEILING,
    LOG_RATIO_FLOOR,
    Divergence,
    FloatArray,
    Samples,
    Weights,
)
from fdiv_builtin.numerics import newton
from fdiv_builtin.numerics.gaussian import BLOCK_ROWS, blocks


def as_score(divergence: Divergence, log_ratio: FloatArray) -> FloatArray:
    """The divergence's score for an estimate of log(p_nu / p_de), which may be infinite."""
    return divergence.to_score(np.clip(log_ratio, LOG_RATIO_FLOOR, LOG_RATIO_CEILING))


def floored_log(ratio: FloatArray) -> FloatArray:
    """The finite log of a ratio that may be 0."""
    return np.asarray(np.log(np.maximum(ratio, np.exp(LOG_RATIO_FLOOR))))


@attrs.frozen(eq=False)
class HeldStream:
    """Samples in memory as a `Stream`, so that one solver serves both `fit` and `refit`."""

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
