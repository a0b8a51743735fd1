"""A conditional density as a mixture of Gaussians in y whose weights, and means, follow x.

LSCDE's solution has this form. Each expert l has a centre u_l in x, and

    p(y | x) = Σ_l softmax_l(b_l - |x - u_l|² / 2σ²) N(y; v_l + B_l (x - u_l), s_l²),

which integrates to 1 whatever the parameters, so they can be refined by maximum likelihood. A count
is an interval of y, and its likelihood is the integral over that.
"""

from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from fdiv.contracts import FloatArray
from fdiv.numerics.adam import adam
from fdiv.numerics.dependence.reduction import Reduction
from fdiv.numerics.mixture import WhitenedIntervals, WhitenedRows
from fdiv.numerics.stopping import early_stopping

_BATCH = 256  # rows a step: large enough that NumPy's overhead is small


class Experts(NamedTuple):
    """The parameters, with the experts along the last axis of all but `log_width`."""

    centers: FloatArray  # (x features, experts)
    log_width: FloatArray  # (x features,)
    bias: FloatArray  # (experts,)
    means: FloatArray  # (y columns, experts)
    slopes: FloatArray  # (y columns, x features, experts)
    log_spread: FloatArray  # (y columns, experts)

    def _whiten(
        self, x: FloatArray, y: FloatArray, bounds: FloatArray | None
    ) -> WhitenedRows | WhitenedIntervals:
        # |x|² is the same for every expert, so the softmax does not need it.
        pull = self.centers * np.exp(-2 * self.log_width)[:, None]
        logits = x @ pull + (self.bias - np.sum(pull * self.centers, axis=0) / 2)
        means = x @ self.slopes + (self.means - np.sum(self.slopes * self.centers, axis=1))[:, None]
        if bounds is not None:
            means = np.clip(means, bounds[0][:, None, None], bounds[1][:, None, None])
        if y.ndim == 3:
            low, high = (y.transpose(2, 0, 1) - means) * np.exp(-self.log_spread)
            return WhitenedIntervals(logits, low, high)
        z = (y.T[:, :, None] - means) * np.exp(-self.log_spread)[:, None]
        return WhitenedRows(logits, self.log_spread.T[None], z.transpose(1, 2, 0))

    def log_density(
        self, x: FloatArray, y: FloatArray, bounds: FloatArray | None = None
    ) -> FloatArray:
        """`bounds`, the least and greatest y, keep the means from extrapolating past them."""
        return self._whiten(x, y, bounds).log_density()

    def gradient(self, x: FloatArray, y: FloatArray) -> "Experts":
        """Of the summed log density, by every parameter but the centres."""
        by = self._whiten(x, y, None).gradient()
        by_bias, by_z = by.logits.sum(axis=0), by.z.transpose(2, 0, 1)
        squares = np.sum(self.centers * (self.centers * by_bias - 2 * x.T @ by.logits), axis=1)
        by_shift, precision = by_z.sum(axis=1), np.exp(-self.log_spread)
        return Experts(
            centers=np.zeros_like(self.centers),
            log_width=squares * np.exp(-2 * self.log_width),
            bias=by_bias,
            means=-by_shift * precision,
            slopes=(by_shift[:, None] * self.centers - x.T @ by_z) * precision[:, None],
            log_spread=by.log_scales.sum(axis=0).T,
        )


@attrs.frozen(eq=False)
class Average:
    """The log of the mean density of several mixtures, whose means are held within `reach`."""

    reduce: Reduction
    members: list[Experts]
    reach: FloatArray

    def __call__(self, x: NDArray[Any], z: FloatArray) -> FloatArray:
        reduced = self.reduce(x)
        each = [experts.log_density(reduced, z, self.reach) for experts in self.members]
        return np.asarray(logsumexp(each, axis=0) - np.log(len(each)))


def _flatten(parts: Iterable[FloatArray]) -> FloatArray:
    return np.concatenate([part.ravel() for part in parts])


def _unflatten(vector: FloatArray, like: Experts) -> Experts:
    parts = zip(like, accumulate(part.size for part in like), strict=True)
    return Experts(*(vector[end - part.size : end].reshape(part.shape) for part, end in parts))


def refine(
    start: Experts,
    draw: Callable[[int], tuple[FloatArray, FloatArray]],
    score: Callable[[Experts], float],
    n_rows: int,
    floor: FloatArray,
) -> Experts:
    """Climb the likelihood on batches from `draw`, and keep the experts with the best `score`.

    It makes at least one pass over the rows. `floor` is the least log spread of each y column.
    """

    def gradient(vector: FloatArray) -> FloatArray:
        return _flatten(_unflatten(vector, start).gradient(*draw(_BATCH))) / -_BATCH

    # A step moves each parameter by a few percent of its own unit.
    spread, width = np.exp(start.log_spread), np.exp(start.log_width)
    ones = Experts(*(np.ones_like(part) for part in start))
    units = ones._replace(means=spread, slopes=5 / 3 * spread[:, None] / width[:, None])
    units.log_width[:] = 2 / 3
    units.log_spread[:] = 0.5  # any faster, and an expert collapses onto a few rows
    lower_bounds = Experts(*(np.full_like(part, -np.inf) for part in start))
    lower_bounds.log_spread[:] = floor[:, None]
    one_pass = n_rows // _BATCH
    interval = max(25, one_pass // 20)
    vectors = adam(
        gradient,
        _flatten(start),
        0.03 * _flatten(units),
        max_steps=max(600, one_pass),
        yield_every=interval,
        weight_decay=0.0,
        lower_bounds=_flatten(lower_bounds),
    )
    checkpoints = (_unflatten(vector, start) for vector in vectors)
    return early_stopping(start, checkpoints, score, patience=max(3, one_pass // interval))
