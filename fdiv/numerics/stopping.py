"""When to stop a model that learns step by step."""

import numpy as np

from fdiv.contracts import FloatArray, Fold
from fdiv.numerics.logistic import Labels

_LEAST_GAIN = 1e-4  # nats a row, for each look; slower progress is not worth its time


class Watch:
    """Follows the logistic loss of a fold's watched rows, starting from the constant ratio's."""

    def __init__(self, fold: Fold, patience: int) -> None:
        self._labels = Labels(fold.watched.sizes, fold.watched_weights)
        self._patience, self._waited, self.best_gain = patience, 0, 0.0

    @property
    def is_over(self) -> bool:
        return self._waited >= self._patience

    def gain(self, log_ratio: FloatArray) -> float:
        """Over the constant ratio, in nats a row."""
        labels = self._labels
        loss = labels.row_losses(labels.probability(np.asarray(log_ratio, float))).sum()
        return float((labels.null_loss - loss) / sum(labels.totals))

    def improves(self, log_ratio: FloatArray) -> bool:
        gain = self.gain(log_ratio)
        if gain > self.best_gain + _LEAST_GAIN:
            self.best_gain, self._waited = gain, 0
        else:
            self._waited += 1
        return self._waited == 0
