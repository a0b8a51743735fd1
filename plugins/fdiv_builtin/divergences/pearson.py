"""The Pearson divergence, whose score is the ratio itself and whose losses are Eq. 1."""

import attrs
import numpy as np

from fdiv.contracts import LOG_RATIO_CEILING, Divergence, FloatArray, Loss
from fdiv.numerics.links import floored_log


@attrs.frozen(kw_only=True)
class Pearson(Divergence):
    """½ E_de (r - 1)²."""

    @property
    def quadratic(self) -> bool:
        return True

    def numerator_loss(self, score: FloatArray) -> Loss:
        return Loss(-score, np.broadcast_to(-1.0, score.shape), np.broadcast_to(0.0, score.shape))

    def denominator_loss(self, score: FloatArray) -> Loss:
        return Loss(0.5 * (score * score + 1), score, np.broadcast_to(1.0, score.shape))

    def clip(self, score: FloatArray) -> FloatArray:
        return np.clip(score, 0.0, np.exp(LOG_RATIO_CEILING))

    def ratio(self, score: FloatArray) -> FloatArray:
        return self.clip(score)

    def log_ratio(self, score: FloatArray) -> FloatArray:
        return floored_log(self.clip(score))

    def to_score(self, plain_log_ratio: FloatArray) -> FloatArray:
        return np.exp(np.minimum(plain_log_ratio, LOG_RATIO_CEILING))
