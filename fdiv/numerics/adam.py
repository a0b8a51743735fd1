"""Adam, with clipped gradients, weight decay and a running mean of the weights."""

import numpy as np

from fdiv.numerics.network import Array

_DECAYS, _SMOOTHING = (0.9, 0.99), 0.97  # Adam's two; and that of the weights' mean, which is kept
_WEIGHT_DECAY = 0.05  # times the learning rate, each step: it draws the ratio toward 1


class Adam:
    """Moves `weights` in place. `smooth` follows them, free of the batches' noise."""

    def __init__(self, weights: Array, rate: float) -> None:
        self._weights, self._rate, self._steps = weights, rate, 0
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)
        self.smooth = weights.copy()

    def step(self, gradient: Array) -> None:
        self._steps += 1
        gradient = gradient / max(1.0, float(np.linalg.norm(gradient.astype(float))))
        self._mean += (1 - _DECAYS[0]) * (gradient - self._mean)
        self._square += (1 - _DECAYS[1]) * (gradient * gradient + 1e-20 - self._square)
        first, second = (1 - decay**self._steps for decay in _DECAYS)
        move = self._mean / first / (np.sqrt(self._square / second) + 1e-8)
        self._weights -= self._rate * (move + _WEIGHT_DECAY * self._weights)
        self.smooth += max(1 - _SMOOTHING, 1 / self._steps) * (self._weights - self.smooth)
