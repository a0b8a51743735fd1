"""A log ratio from two networks, f(x)ᵀ g(y), trained to tell each x's own y from the others.

This is contrastive estimation (van den Oord, Li and Vinyals 2018). Since the networks meet only in
a product, a batch gives every shuffled pair for the price of its observed ones. The ratio is
normalised over a block of rows, so its held-out mean is a lower bound, of at most ln(block).
"""

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.network import Array, Network
from fdiv.numerics.training import train_weights


def _contrast(left: Array, right: Array) -> tuple[Array, Array]:
    """Each row's log ratio, and the slope of minus their mean by each pair's score."""
    scores = left @ right.T
    scores -= scores.max(axis=1, keepdims=True)
    own = scores.diagonal().copy()
    # The floor is as good as 0, and avoids slow subnormal numbers.
    chances = np.exp(np.maximum(scores, -40.0, out=scores), out=scores)
    totals = chances.sum(axis=1)
    chances /= len(own) * totals[:, None]
    chances[np.diag_indices_from(chances)] -= 1 / len(own)
    return own - np.log(totals / len(own)), chances


def contrastive_gradients(networks: list[Network], sides: list[Array]) -> list[Array]:
    """Of minus a batch's mean log ratio, by the weights of each network."""
    first, second = (net.forward(rows) for net, rows in zip(networks, sides, strict=True))
    left, right = first[0][-1], second[0][-1]
    slopes = _contrast(left, right)[1]
    return [
        networks[0].backward(*first, slopes @ right)[0],
        networks[1].backward(*second, slopes.T @ left)[0],
    ]


def contrastive_log_ratio(networks: list[Network], sides: list[Array], block: int) -> FloatArray:
    """Each row's log ratio, against the others of its block. The cost grows with the block."""
    count = -(-len(sides[0]) // block)
    left, right = (np.array_split(rows, count) for rows in sides)
    parts = [_contrast(networks[0](x), networks[1](y))[0] for x, y in zip(left, right, strict=True)]
    return np.concatenate(parts, dtype=float)


def critic_log_ratio(
    x: FloatArray, y: FloatArray, seed: int, train: IntArray, validation: IntArray
) -> FloatArray:
    """That of each scaled row, from the weights that did best on the `validation` ones."""
    rng, sides = np.random.default_rng([seed, 9]), [x.astype(np.float32), y.astype(np.float32)]
    # The last layers do not start at 0, as a product of two zeros would have no gradient.
    f, g = (Network.random([v.shape[1], 32, 32, 32], rng, outputs=16, last=0.3) for v in sides)
    train_sides, validation_sides = ([side[at] for side in sides] for at in (train, validation))

    def networks(weights: Array) -> list[Network]:
        cut = len(f.weights)
        return [Network(f.widths, weights[:cut]), Network(g.widths, weights[cut:])]

    def gradient(weights: Array, rows: IntArray) -> Array:
        batch = [side[rows] for side in train_sides]
        return np.concatenate(contrastive_gradients(networks(weights), batch))

    def score(weights: Array) -> float:
        return float(contrastive_log_ratio(networks(weights), validation_sides, 512).mean())

    start = np.concatenate([f.weights, g.weights], dtype=np.float32)
    best = train_weights(start, gradient, score, len(train), rng, rate=0.015)
    # Where dependence is strong, a small batch holds too few pairs that are hard to tell apart.
    if score(best) > 1.5:
        best = train_weights(best, gradient, score, len(train), rng, rate=0.005, batch_size=384)
    return contrastive_log_ratio(networks(best), sides, 2048)
