"""p(y | x) for numbers: a model's own, or kernels on values of y that the paired ratio weighs."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv._estimator import Estimator
from fdiv.contracts import FloatArray, Paired, PairedFit
from fdiv.numerics.dependence.bases import pilot
from fdiv.numerics.dependence.response import Counts, InUnits, LogDensity, Response, best_background
from fdiv.numerics.gaussian import normalize, squared_distances
from fdiv.numerics.mixture import WhitenedIntervals
from fdiv.registry.checks import checked_array
from fdiv.tasks.joint_ratio import JointRatio


@attrs.frozen(eq=False)
class OwnDensity:
    """The `fit` of the recipe's `ConditionalModel`, which is a probability if y is `counts`."""

    recipe: Estimator
    fit: PairedFit
    counts: bool

    def __call__(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        logs = np.asarray(self.fit.log_ratio(x, y))
        # A density may be 0.
        checked_array(self.recipe.model, np.where(logs == -np.inf, 0.0, logs), (len(x),))
        return logs


@attrs.frozen(eq=False)
class Reweighted:
    """Kernels of width `sigma` on the `anchors`, each weighted by the ratio there."""

    ratio: JointRatio
    anchors: FloatArray
    response: Response
    sigma: float

    def __call__(self, x: NDArray[Any], z: FloatArray) -> FloatArray:
        weights = self.ratio.crossed(x, self.anchors)
        return _smooth(weights, self.response(self.anchors)[0], z, self.sigma)


def _smooth(weights: FloatArray, anchors: FloatArray, z: FloatArray, sigma: float) -> FloatArray:
    if z.ndim == 3:
        low, high = ((end - anchors.T) / sigma for end in z.transpose(2, 0, 1))
        return WhitenedIntervals(weights, low, high).log_density()
    joint = weights - squared_distances(z, anchors) / (2 * sigma**2)
    height = z.shape[1] * np.log(np.sqrt(2 * np.pi) * sigma)
    return np.asarray(normalize(joint)[1] - normalize(weights)[1] - height)


def conditional_from_ratio(ratio: JointRatio, data: Paired, counts: bool, seed: int) -> LogDensity:
    """p(y | x) ∝ r(x, y) p(y)."""
    x, y, rows = data.x, data.y, pilot(data, seed)
    response = Response.learn(y[rows])
    observed = Counts.learn(y, response) if counts else response
    held, rest = (rows[at] for at in data.sampling.take(rows).divide(min(len(rows) // 3, 500)))
    # Evenly spaced in rank, the anchors stand for p(y) with less noise than a random draw.
    rest = rest[np.argsort(y[rest, 0], kind="stable")]
    count = min(len(rest), 100 * min(y.shape[1], 3))  # every query row is scored at each
    anchors = y[rest[((np.arange(count) + 0.5) * len(rest) / count).astype(int)]]
    weights, at, z = ratio.crossed(x[held], anchors), response(anchors)[0], observed(y[held])[0]
    widths = np.maximum(np.geomspace(0.02, 1.0, 12), np.exp(observed.floor.max()))
    (_, share), sigma = max((best_background(_smooth(weights, at, z, w), z), w) for w in widths)
    scaled = Reweighted(ratio, anchors, response, sigma)
    return InUnits(observed, scaled, share)
