"""p(y | x) as a mixture of normal laws whose shares, means and shapes come from a network of x.

This is Bishop's (1994) mixture density network with full covariances. A component whitens y by
z = exp(s) ⊙ L (y − μ), with L unit triangular, so its log density is Σ s − |z|² / 2. As in
`NormalMixture`, the constant in 2π is left out.
"""

from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, Sampling
from fdiv.numerics.adam import Adam
from fdiv.numerics.gaussian import normalize
from fdiv.numerics.network import Array, Network

_COMPONENTS = 8  # enough to follow two crescents; each costs a triangular matrix for every row
_HIDDEN = (64, 64, 64)  # wider layers overfit 10,000 rows sooner, and end no better
_FIRST_SCALE = 0.1  # of the last layer, so that every component starts near the standard normal
_APART = 0.5  # deviations between the first means, or the components would move as one
_SHARPEST = 9.0  # bound on s: a ten-thousandth of a deviation, near the end of single precision
_BATCH = 128  # with fewer rows the time goes to Python
_RATES = 0.008, 0.002, 0.0005  # each goes on from the best weights of the last
_LOOK_EVERY = 20, 100  # steps: about a pass over the rows, within these bounds
_LOOKS, _PATIENCE = 60, (6, 3, 2)  # at the watched rows, for each rate: in all, and without a gain
_LEAST_GAIN = 3e-3  # nats for each look; slower progress is not worth its time
_FAR_OUT = 30.0  # nats below the typical watched row, from where a wild one is no worse
_CELLS = 2**20  # of z at a time, which then stays in the processor's cache


class _Components(NamedTuple):
    """Each row's mixture. The first two axes are the rows and the components."""

    log_shares: Array
    means: Array
    log_sharpness: Array
    mixing: Array

    @classmethod
    def of(cls, outputs: Array, d: int) -> "_Components":
        outputs = outputs.reshape(len(outputs), _COMPONENTS, -1)
        shares, means, sharpness, below = np.split(outputs, [1, 1 + d, 1 + 2 * d], axis=2)
        mixing = np.zeros((*means.shape, d), outputs.dtype)
        (later, earlier), own = np.tril_indices(d, -1), np.arange(d)
        mixing[..., later, earlier], mixing[..., own, own] = below, 1
        log_shares = shares[..., 0] - normalize(shares[..., 0])[1][:, None]
        return cls(log_shares, means, sharpness.clip(-_SHARPEST, _SHARPEST), mixing)

    @property
    def heights(self) -> Array:
        return np.asarray(self.log_shares + np.einsum("ikd->ik", self.log_sharpness))

    def explain(self, y: Array) -> tuple[Array, Array, Array]:
        """Of each row's own y: z, the components' parts in it, and its log density."""
        z = np.einsum("ikde,ike->ikd", self.mixing, y[:, None] - self.means)
        z *= np.exp(self.log_sharpness)
        return z, *normalize(self.heights - np.einsum("ikd,ikd->ik", z, z) / 2)


def likelihood_gradient(network: Network, x: Array, y: Array) -> Array:
    """Of minus the rows' mean log density, by the weights."""
    values, gates = network.forward(x)
    parts = _Components.of(values[-1], y.shape[1])
    z, owners, _ = parts.explain(y)
    owners = owners[..., None]
    pull = owners * z * np.exp(parts.log_sharpness)
    later, earlier = np.tril_indices(y.shape[1], -1)
    slopes = [
        np.exp(parts.log_shares)[..., None] - owners,
        -np.einsum("ikde,ikd->ike", parts.mixing, pull),
        owners * (z * z - 1),
        pull[..., later] * (y[:, None] - parts.means)[..., earlier],
    ]
    return network.backward(values, gates, np.concatenate(slopes, axis=2) / len(x))[0]


def _pieces(n_rows: int, cells_a_row: int) -> list[slice]:
    size = max(_CELLS // cells_a_row, 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def log_density(network: Network, x: Array, y: Array) -> FloatArray:
    """That of each row's y at its own x."""
    d = y.shape[1]
    pieces = _pieces(len(x), _COMPONENTS * d * d)
    logs = [_Components.of(network(x[at]), d).explain(y[at])[2] for at in pieces]
    return np.concatenate(logs, dtype=float)


def crossed_log_density(network: Network, x: Array, shifts: Array, y: Array) -> FloatArray:
    """That of every y, less each x's own shift, at every x; shape (rows of x, rows of y)."""
    d, logs = y.shape[1], np.empty((len(x), len(y)))
    for at in _pieces(len(x), _COMPONENTS * d * max(d, len(y))):
        parts = _Components.of(network(x[at]), d)
        whiten = parts.mixing * np.exp(parts.log_sharpness)[..., None]
        origins = np.einsum("ikde,ike->ikd", whiten, parts.means + shifts[at, None])
        z = (whiten.reshape(-1, d) @ y.T).reshape(*origins.shape, -1) - origins[..., None]
        each = parts.heights[..., None] - np.einsum("ikdj,ikdj->ikj", z, z) / 2
        top = each.max(axis=1)
        logs[at] = top + np.log(np.exp(np.maximum(each - top[:, None], -_FAR_OUT)).sum(axis=1))
    return logs


def _start(n_inputs: int, d: int, rng: np.random.Generator) -> Network:
    each = 1 + 2 * d + d * (d - 1) // 2
    network = Network.random([n_inputs, *_HIDDEN], rng, _COMPONENTS * each, _FIRST_SCALE)
    biases = network.weights[-_COMPONENTS * each :].reshape(_COMPONENTS, each)
    biases[:, 1 : 1 + d] = rng.normal(0, _APART / np.sqrt(d), (_COMPONENTS, d))
    return Network(network.widths, network.weights.astype(np.float32))


def fit_mixture_network(
    train: tuple[Array, Array], watched: tuple[Array, Array], rng: np.random.Generator
) -> Network:
    """The weights under which the `watched` x and y are likeliest. Both are scaled."""

    def judge(network: Network) -> float:
        logs = log_density(network, *watched)
        return float(np.maximum(logs, np.median(logs) - _FAR_OUT).mean())

    (x, y), draws = train, Sampling(len(train[0]))
    best = _start(x.shape[1], y.shape[1], rng)
    score = judge(best)
    for rate, patience in zip(_RATES, _PATIENCE, strict=True):
        network, waited = Network(best.widths, best.weights.copy()), 0
        descent = Adam(network.weights, rate)
        for _ in range(_LOOKS):
            for _ in range(int(np.clip(len(x) // _BATCH, *_LOOK_EVERY))):
                at = draws.batch(_BATCH, rng)
                descent.step(likelihood_gradient(network, x[at], y[at]))
            smooth = Network(best.widths, descent.smooth.copy())
            if (reached := judge(smooth)) > score + _LEAST_GAIN:
                best, score, waited = smooth, reached, 0
            elif (waited := waited + 1) == patience:
                break
    return best
