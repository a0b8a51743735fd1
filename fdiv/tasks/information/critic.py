"""A log ratio from two networks, f(x)ᵀ g(y), trained to tell each x's own y from the others.

This is contrastive estimation (van den Oord, Li and Vinyals 2018). Since the networks meet only in
a product, a batch gives every shuffled pair for the price of its observed ones. The ratio is
normalised over a block of rows, so its held-out mean is a lower bound, of at most ln(block).
"""

from collections.abc import Iterator

import numpy as np

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.adam import Adam
from fdiv.numerics.network import Array, Network

_HIDDEN = (32, 32, 32)  # on curved laws, three narrow layers beat two wide ones in the same time
_OUTPUTS = 16  # the rank of the log ratio; a normal pair takes one, and the margins one more
_FIRST_SCALE = 0.3  # of the last layers: a product of two zeros would have no gradient
_BATCH = 128  # with fewer rows the time goes to Python, and with more to the pairs
# Rates and batches. The first rate is three times a discriminator's, as a step sees far more pairs.
_STAGES = (0.015, _BATCH), (0.005, 3 * _BATCH)
_STRONG = 1.5  # nats; from here few pairs of a batch are hard, and the second stage gains
_LOOKS, _PATIENCE = 40, 4  # at the watched rows: in all, and without a gain
_LOOK_EVERY = 25, 100  # steps: about a pass over the rows, within these bounds
_LEAST_GAIN = 2e-3  # nats for each look; slower progress is not worth its time
_WATCH_BLOCK, _BLOCK = 512, 2048  # rows that are contrasted; the cost goes as their number
_EXPONENT_FLOOR = -40.0  # as good as 0, and no subnormal number in single precision


def _contrast(left: Array, right: Array) -> tuple[Array, Array]:
    """Each row's log ratio, and the slope of minus their mean by each pair's score."""
    scores = left @ right.T
    scores -= scores.max(axis=1, keepdims=True)
    own = scores.diagonal().copy()
    chances = np.exp(np.maximum(scores, _EXPONENT_FLOOR, out=scores), out=scores)
    totals = chances.sum(axis=1)
    chances /= len(own) * totals[:, None]
    chances[np.diag_indices_from(chances)] -= 1 / len(own)
    return own - np.log(totals / len(own)), chances


def contrast_gradients(networks: list[Network], sides: list[Array]) -> list[Array]:
    """Of minus a batch's mean log ratio, by the weights of each network."""
    first, second = (net.forward(rows) for net, rows in zip(networks, sides, strict=True))
    left, right = first[0][-1], second[0][-1]
    slopes = _contrast(left, right)[1]
    return [
        networks[0].backward(*first, slopes @ right)[0],
        networks[1].backward(*second, slopes.T @ left)[0],
    ]


def contrasted(networks: list[Network], sides: list[Array], block: int) -> FloatArray:
    """Each row's log ratio, against the others of its block."""
    count = -(-len(sides[0]) // block)
    left, right = (np.array_split(rows, count) for rows in sides)
    parts = [_contrast(networks[0](x), networks[1](y))[0] for x, y in zip(left, right, strict=True)]
    return np.concatenate(parts, dtype=float)


def _looks(
    start: list[Network], sides: list[Array], rate: float, batch: int, rng: np.random.Generator
) -> Iterator[list[Network]]:
    """The networks as they learn from these rows."""
    networks = [Network(net.widths, net.weights.astype(np.float32)) for net in start]
    descents, draws = [Adam(net.weights, rate) for net in networks], Sampling(len(sides[0]))
    for _ in range(_LOOKS):
        for _ in range(int(np.clip(draws.n_rows // _BATCH, *_LOOK_EVERY))):
            at = draws.batch(batch, rng)
            gradients = contrast_gradients(networks, [rows[at] for rows in sides])
            for descent, gradient in zip(descents, gradients, strict=True):
                descent.step(gradient)
        yield [Network(a.widths, b.smooth.copy()) for a, b in zip(networks, descents, strict=True)]


def critic_log_ratio(
    x: FloatArray, y: FloatArray, seed: int, train: IntArray, watched: IntArray
) -> FloatArray:
    """That of each scaled row, from the weights that did best on the `watched` ones."""
    rng, sides = np.random.default_rng([seed, 9]), [x.astype(np.float32), y.astype(np.float32)]
    best = [Network.random([v.shape[1], *_HIDDEN], rng, _OUTPUTS, _FIRST_SCALE) for v in sides]
    fitted, fresh = ([rows[at] for rows in sides] for at in (train, watched))
    score = -np.inf
    for rate, batch in _STAGES:
        waited = 0
        for networks in _looks(best, fitted, rate, batch, rng):
            if (reached := contrasted(networks, fresh, _WATCH_BLOCK).mean()) > score + _LEAST_GAIN:
                best, score, waited = networks, reached, 0
            elif (waited := waited + 1) == _PATIENCE:
                break
        if score < _STRONG:
            break
    return contrasted(best, sides, _BLOCK)
