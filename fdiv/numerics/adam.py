"""Adam, with clipped gradients, decoupled weight decay and a moving average of the weights."""

from collections.abc import Callable, Iterator

import numpy as np

from fdiv.numerics.network import Array


def adam(
    gradient: Callable[[Array], Array],
    start: Array,
    rate: float | Array,
    *,
    max_steps: int,
    yield_every: int,
    weight_decay: float = 0.05,
    lower_bounds: Array | None = None,
) -> Iterator[Array]:
    """Descend a loss, and yield checkpoints for `early_stopping` to choose among.

    `gradient(weights)` is that of the loss on a fresh batch. A checkpoint is an average of the
    recent weights, which is free of their batches' noise. The last step always yields one.
    """
    beta1, beta2, averaging = 0.9, 0.99, 0.97
    weights, average = start.copy(), start.copy()
    mean, square = np.zeros_like(start), np.zeros_like(start)
    for step in range(1, max_steps + 1):
        slope = gradient(weights)
        slope = slope / max(1.0, float(np.linalg.norm(slope.astype(float))))
        mean += (1 - beta1) * (slope - mean)
        square += (1 - beta2) * (slope * slope + 1e-20 - square)  # never subnormal
        move = mean / (1 - beta1**step) / (np.sqrt(square / (1 - beta2**step)) + 1e-8)
        weights -= rate * (move + weight_decay * weights)
        if lower_bounds is not None:
            np.maximum(weights, lower_bounds, out=weights)
        average += max(1 - averaging, 1 / step) * (weights - average)
        if step % yield_every == 0 or step == max_steps:
            yield average.copy()
