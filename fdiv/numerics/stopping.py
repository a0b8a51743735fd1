"""Early stopping, for any model that learns step by step."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from fdiv.contracts import FloatArray, Fold
from fdiv.numerics.logistic import Labels

Model = TypeVar("Model")


def early_stopping(
    start: Model,
    checkpoints: Iterable[Model],
    score: Callable[[Model], float],
    *,
    patience: int,
    min_gain: float = 1e-4,
) -> Model:
    """The model with the best validation `score`, which may be `start`.

    A checkpoint must beat the best by `min_gain`. Once `patience` in a row have not, no more are
    asked for, so a generator's training ends there.
    """
    best, best_score, failures = start, score(start), 0
    for checkpoint in checkpoints:
        reached = score(checkpoint)
        if reached > best_score + min_gain:
            best, best_score, failures = checkpoint, reached, 0
        else:
            failures += 1
            if failures == patience:
                break
    return best


def validation_gain(fold: Fold) -> Callable[[FloatArray], float]:
    """A score for log ratios of the fold's validation rows, the numerator's first.

    It is their gain in logistic loss over the constant ratio, in nats a row.
    """
    labels = Labels(fold.watched.sizes, fold.watched_weights)

    def gain(log_ratio: FloatArray) -> float:
        loss = labels.row_losses(labels.probability(np.asarray(log_ratio, float))).sum()
        return float((labels.null_loss - loss) / sum(labels.totals))

    return gain
