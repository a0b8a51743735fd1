"""The schedule on which the tasks train a network by likelihood: Adam, with early stopping."""

from collections.abc import Callable

import numpy as np

from fdiv.contracts import IntArray, Sampling
from fdiv.numerics.adam import adam
from fdiv.numerics.network import Array
from fdiv.numerics.stopping import early_stopping


def train_weights(
    start: Array,
    gradient: Callable[[Array, IntArray], Array],
    score: Callable[[Array], float],
    n_rows: int,
    rng: np.random.Generator,
    *,
    rate: float,
    batch_size: int = 128,
    patience: int = 4,
    min_gain: float = 2e-3,
) -> Array:
    """The weights with the best validation `score`, which is in nats a row.

    `gradient(weights, rows)` is that of the mean loss on some of the `n_rows` training rows.
    """
    sampling = Sampling(n_rows)
    interval = int(np.clip(n_rows // 128, 25, 100))  # about a pass over the rows
    checkpoints = adam(
        lambda weights: gradient(weights, sampling.batch(batch_size, rng)),
        start,
        rate,
        max_steps=40 * interval,
        yield_every=interval,
    )
    return early_stopping(start, checkpoints, score, patience=patience, min_gain=min_gain)
