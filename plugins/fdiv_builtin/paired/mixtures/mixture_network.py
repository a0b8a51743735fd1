"""p(y | x) as a Gaussian mixture whose weights, means and covariances come from a network of x.

This is Bishop's (1994) mixture density network. A component whitens y by z = exp(s) ⊙ L (y − μ),
with L unit triangular.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import blocks
from fdiv.numerics.mixture import WhitenedRows
from fdiv.numerics.network import Array, Network
from fdiv.numerics.training import train_weights

_COMPONENTS = 8  # saved ratios depend on this number


@cache
def _below_diagonal(d: int) -> tuple[IntArray, IntArray]:
    """Finding these at every step would take a tenth of the training time."""
    return np.tril_indices(d, -1)


class _Parameters(NamedTuple):
    """Each row's mixture. The first two axes are the rows and the components."""

    logits: Array
    means: Array
    log_precisions: Array  # s
    triangles: Array  # L

    @classmethod
    def of(cls, outputs: Array, d: int) -> "_Parameters":
        outputs = outputs.reshape(len(outputs), _COMPONENTS, -1)
        logits, means, log_precisions, below = np.split(outputs, [1, 1 + d, 1 + 2 * d], axis=2)
        triangles = np.zeros((*means.shape, d), outputs.dtype)
        (later, earlier), diagonal = _below_diagonal(d), np.arange(d)
        triangles[..., later, earlier], triangles[..., diagonal, diagonal] = below, 1
        # A ten-thousandth of a deviation is near the end of single precision.
        return cls(logits[..., 0], means, log_precisions.clip(-9.0, 9.0), triangles)

    def whiten(self, y: Array) -> WhitenedRows:
        """Each row's own y."""
        z = np.einsum("ikde,ike->ikd", self.triangles, y[:, None] - self.means)
        z *= np.exp(self.log_precisions)
        return WhitenedRows(self.logits, -self.log_precisions, z)

    def whiten_crossed(self, y: Array, shifts: Array) -> WhitenedRows:
        """Every y, less each row's own shift."""
        matrices = self.triangles * np.exp(self.log_precisions)[..., None]
        origins = np.einsum("ikde,ike->ikd", matrices, self.means + shifts[:, None])
        z = (matrices.reshape(-1, y.shape[1]) @ y.T).reshape(*origins.shape, -1)
        z -= origins[..., None]
        log_scales = -self.log_precisions[:, :, None]
        return WhitenedRows(self.logits[..., None], log_scales, z.swapaxes(2, 3))


def likelihood_gradient(network: Network, x: Array, y: Array) -> Array:
    """Of minus the rows' mean log density, by the weights."""
    values, gates = network.forward(x)
    parameters = _Parameters.of(values[-1], y.shape[1])
    by = parameters.whiten(y).gradient()
    pull = -by.z * np.exp(parameters.log_precisions)
    later, earlier = _below_diagonal(y.shape[1])
    slopes = [
        -by.logits[..., None],
        -np.einsum("ikde,ikd->ike", parameters.triangles, pull),
        by.log_scales,
        pull[..., later] * (y[:, None] - parameters.means)[..., earlier],
    ]
    return network.backward(values, gates, np.concatenate(slopes, axis=2) / len(x))[0]


def _cached_blocks(n_rows: int, cells_per_component: int) -> list[slice]:
    """Blocks of rows whose largest array stays in the processor's cache."""
    return blocks(n_rows, max(2**20 // (_COMPONENTS * cells_per_component), 1))


def log_density(network: Network, x: Array, y: Array) -> FloatArray:
    """That of each row's y at its own x."""
    d, logs = y.shape[1], np.empty(len(x))
    for at in _cached_blocks(len(x), d * d):
        logs[at] = _Parameters.of(network(x[at]), d).whiten(y[at]).log_density()
    return logs


def crossed_log_density(network: Network, x: Array, shifts: Array, y: Array) -> FloatArray:
    """That of every y, less each x's own shift, at every x; shape (rows of x, rows of y)."""
    d, logs = y.shape[1], np.empty((len(x), len(y)))
    for at in _cached_blocks(len(x), d * max(d, len(y))):
        logs[at] = _Parameters.of(network(x[at]), d).whiten_crossed(y, shifts[at]).log_density()
    return logs


def fit_mixture_network(
    train: tuple[Array, Array],
    validation: tuple[Array, Array],
    hidden: list[int],
    rng: np.random.Generator,
) -> Network:
    """The network under which the `validation` x and y are likeliest. Both are scaled."""
    x, y = train
    d = y.shape[1]
    outputs = _COMPONENTS * (1 + 2 * d + d * (d - 1) // 2)
    # A small last layer starts every component near the standard normal.
    start = Network.random([x.shape[1], *hidden], rng, outputs, last=0.1)

    def gradient(weights: Array, rows: IntArray) -> Array:
        return likelihood_gradient(Network(start.widths, weights), x[rows], y[rows])

    def score(weights: Array) -> float:
        return float(log_density(Network(start.widths, weights), *validation).mean())

    best = start.weights.astype(np.float32)
    # A lower rate gains at once or not at all, so waiting as long would only cost time.
    for rate, patience in ((0.008, 6), (0.002, 3), (0.0005, 2)):
        best = train_weights(
            best, gradient, score, len(x), rng, rate=rate, patience=patience, min_gain=3e-3
        )
    return Network(start.widths, best)
