"""p(y | x) in y's own units: put y on a scale, fit there, and add a broad background.

On that scale a measurement is a point, of shape (rows, columns). A count is an interval, with one
more axis for its two ends, and what is a density at a point is a probability there.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray
from fdiv.numerics.scales import Scaler, is_heavy

LogDensity = Callable[[NDArray[Any], FloatArray], FloatArray]


@attrs.frozen(eq=False)
class Response:
    """y's columns at about unit spread. A heavy-tailed one passes through asinh.

    `floor` is the least log width of a kernel, which keeps it from collapsing onto tied values.
    """

    center: FloatArray
    scale: FloatArray
    heavy: NDArray[np.bool_]
    floor: FloatArray

    @classmethod
    def learn(cls, y: FloatArray) -> "Response":
        plain = Scaler.learn(y, warp=False)
        heavy, median = is_heavy(plain(y)), np.median(y, axis=0)
        typical = np.array([np.median(gaps[gaps > 0]) for gaps in np.abs(y - median).T])
        center, scale = np.where(heavy, median, plain.center), np.where(heavy, typical, plain.scale)
        unfloored = cls(center, scale, heavy, np.zeros(y.shape[1]))
        steps = [np.median(np.diff(np.unique(column))) for column in unfloored(y)[0].T]
        # At 0.4 of the step between tied values, their kernels still touch.
        return attrs.evolve(unfloored, floor=np.log(np.maximum(0.4 * np.array(steps), 1e-4)))

    def __call__(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The scaled values, and each row's log Jacobian."""
        with np.errstate(over="ignore"):
            z = np.clip((y - self.center) / self.scale, -1e100, 1e100)
        jacobian = -np.log(self.scale).sum() - np.log1p(np.square(z)) @ self.heavy / 2
        return np.where(self.heavy, np.arcsinh(z), z), jacobian


@attrs.frozen(eq=False)
class Counts:
    """One column of whole numbers, each of which stands for all that rounds to it.

    The `least` also stands for all that is below it, so the probabilities sum to 1.
    """

    response: Response
    least: float

    @classmethod
    def learn(cls, y: FloatArray, response: Response) -> "Counts":
        return cls(response, 0.0 if y.min() >= 0 else -1e300)

    @property
    def floor(self) -> FloatArray:
        """A kernel may be narrow enough to give one count nearly all its mass."""
        return self.response.floor - 1

    def __call__(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The scaled intervals, and -inf for each row that is impossible, else 0."""
        counts = np.floor(y + 0.5)
        low, high = (self.response(counts + half)[0] for half in (-0.5, 0.5))
        low[counts <= self.least] = -1e100
        return np.stack([low, high], axis=2), np.where(counts[:, 0] < self.least, -np.inf, 0.0)


def _laplace(z: FloatArray) -> FloatArray:
    if z.ndim == 2:
        return np.asarray(-np.sum(np.abs(z) + np.log(2), axis=1))
    low, high = z[:, 0].T
    distance = np.maximum(np.maximum(low, -high), 0.0)
    sides = np.maximum([high, -low] - distance, 0.0)  # the lengths above and below 0
    return np.asarray(np.log(np.maximum(-np.expm1(-sides).sum(axis=0) / 2, 1e-300)) - distance)


def _with_background(log_density: FloatArray, z: FloatArray, share: float) -> FloatArray:
    """A Laplace component, so that one stray y does not have a density of 0."""
    return np.asarray(np.logaddexp(log_density + np.log1p(-share), _laplace(z) + np.log(share)))


def best_background(log_density: FloatArray, z: FloatArray) -> tuple[float, float]:
    """The best mean log density, and the share that gives it."""
    shares = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3)
    return max((_with_background(log_density, z, s).mean(), s) for s in shares)


@attrs.frozen(eq=False)
class InUnits:
    """The log density of y, from that of its `scaled` form and a `share` of background."""

    response: Response | Counts
    scaled: LogDensity
    share: float

    def __call__(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        z, jacobian = self.response(y)
        return _with_background(self.scaled(x, z), z, self.share) + jacobian
