"""A conditional density as a mixture of Gaussians in y whose weights, and means, follow x.

LSCDE's solution has this form. Each expert l has a centre u_l in x, and

    p(y | x) = Σ_l softmax_l(b_l - |x - u_l|² / 2σ²) N(y; v_l + B_l (x - u_l), s_l²),

which integrates to 1 whatever the parameters, so they can be polished by maximum likelihood.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.numerics.gaussian import normalize

_LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)  # the normal density's constant
_BATCH = 256  # rows a step: large enough that NumPy's overhead is small
_CHECK_EVERY = 25  # steps; a check costs as much as a few of them
_PATIENCE = 3  # checks without a gain, since one alone may be noise
_RATES = 0.02, 0.03, 0.03, 0.05, 0.015  # a step moves each part a few percent of its own scale
_STEPS = 600  # at those rates, enough for any part to cross its range


class Experts(NamedTuple):
    """The parameters, with the experts along the last axis of all but `log_width`."""

    centers: FloatArray  # (x features, experts)
    log_width: FloatArray  # (x features,)
    bias: FloatArray  # (experts,)
    means: FloatArray  # (y columns, experts)
    slopes: FloatArray  # (y columns, x features, experts)
    log_spread: FloatArray  # (y columns, experts)

    def _gates(self, x: FloatArray) -> FloatArray:
        # |x|² is the same for every expert, so the softmax does not need it.
        pull = self.centers * np.exp(-2 * self.log_width)[:, None]
        return np.asarray(x @ pull + (self.bias - np.sum(pull * self.centers, axis=0) / 2))

    def _residuals(self, x: FloatArray, y: FloatArray, reach: FloatArray | None) -> FloatArray:
        means = x @ self.slopes + (self.means - np.sum(self.slopes * self.centers, axis=1))[:, None]
        if reach is not None:
            means = np.clip(means, reach[0][:, None, None], reach[1][:, None, None])
        return np.asarray((y.T[:, :, None] - means) * np.exp(-self.log_spread)[:, None])

    def _joint(self, gates: FloatArray, residuals: FloatArray) -> FloatArray:
        heights = gates - np.sum(self.log_spread + _LOG_ROOT_TAU, axis=0)
        return np.asarray(heights - np.einsum("kil,kil->il", residuals, residuals) / 2)

    def log_density(
        self, x: FloatArray, y: FloatArray, reach: FloatArray | None = None
    ) -> FloatArray:
        """`reach`, the least and greatest y, keeps the means from extrapolating past them."""
        gates = self._gates(x)
        joint = self._joint(gates, self._residuals(x, y, reach))
        return normalize(joint)[1] - normalize(gates)[1]

    def gradient(self, x: FloatArray, y: FloatArray) -> "Experts":
        """Of the summed log density, by every parameter but the centres."""
        gates, residuals = self._gates(x), self._residuals(x, y, None)
        owners = normalize(self._joint(gates, residuals))[0]
        surplus = owners - normalize(gates)[0]
        by_bias = surplus.sum(axis=0)
        squares = np.sum(self.centers * (self.centers * by_bias - 2 * x.T @ surplus), axis=1)
        pulls = owners * residuals
        by_mean = pulls.sum(axis=1)
        precision = np.exp(-self.log_spread)
        return Experts(
            centers=np.zeros_like(self.centers),
            log_width=squares * np.exp(-2 * self.log_width),
            bias=by_bias,
            means=by_mean * precision,
            slopes=(x.T @ pulls - by_mean[:, None] * self.centers) * precision[:, None],
            log_spread=np.einsum("kil,kil->kl", pulls, residuals) - owners.sum(axis=0),
        )


def polish(
    start: Experts,
    draw: Callable[[int], tuple[FloatArray, FloatArray]],
    judge: Callable[[Experts], float],
    n_rows: int,
    floor: FloatArray,
) -> Experts:
    """Climb the likelihood by Adam on batches from `draw`, and keep what `judge` scores best.

    It makes at least one pass over the rows. `floor` is the least log spread of each y column.
    """
    spread, width = np.exp(start.log_spread), np.exp(start.log_width)
    of_width, of_bias, of_mean, of_slope, of_spread = _RATES
    tilt = of_slope * spread[:, None] / width[:, None]
    rates = (0.0, of_width, of_bias, of_mean * spread, tilt, of_spread)
    first, second = ([np.zeros_like(part) for part in start] for _ in range(2))
    current = smooth = best = start
    score, stale, one_pass = judge(start), 0, n_rows // _BATCH
    interval = max(_CHECK_EVERY, one_pass // 20)
    for step in range(1, max(_STEPS, one_pass) + 1):
        moved = []
        for k, slope in enumerate(current.gradient(*draw(_BATCH))):
            first[k] += 0.1 * (slope - first[k])
            second[k] += (slope**2 - second[k]) / min(step, 100)
            moved.append(current[k] + rates[k] * first[k] / (np.sqrt(second[k]) + 1e-2))
        current = Experts(*moved)._replace(log_spread=np.maximum(moved[-1], floor[:, None]))
        # An average of the recent steps is free of their batches' noise.
        smooth = Experts(
            *(a + 2 / interval * (b - a) for a, b in zip(smooth, current, strict=True))
        )
        if step % interval == 0:
            stale += 1
            if (reached := judge(smooth)) > score:
                best, score, stale = smooth, reached, 0
            if stale >= _PATIENCE and step >= one_pass:
                break
    return best
