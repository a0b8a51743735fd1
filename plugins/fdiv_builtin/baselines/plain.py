"""What the rivals share: each estimates the plain ratio, which then serves any divergence."""

from collections.abc import Callable

import attrs
import numpy as np

from fdiv.contracts import LOG_RATIO_CEILING, LOG_RATIO_FLOOR, Divergence, FloatArray, Samples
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

    @property
    def sizes(self) -> tuple[int, int]:
        return self.samples.sizes

    def total(self, statistic: Callable[[FloatArray, bool], FloatArray]) -> FloatArray:
        parts = (
            statistic(side[block], is_numerator)
            for side, is_numerator in zip(self.samples, (True, False), strict=True)
            for block in blocks(len(side), self.block_rows)
        )
        return np.asarray(sum(parts))
