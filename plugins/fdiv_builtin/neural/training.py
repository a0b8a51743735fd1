"""Stochastic ascent of a divergence's variational bound, with a network as the log ratio."""

from collections.abc import Callable

import numpy as np

from fdiv.contracts import Divergence, FloatArray, Fold, Sampling
from fdiv.numerics import newton
from fdiv.numerics.adam import Adam
from fdiv.numerics.network import Network
from fdiv.numerics.stopping import Watch

_BATCH = 128  # rows of each sample; with fewer, the time goes to Python and not to the products
_LOOK_EVERY, _PATIENCE = 25, 6  # steps, and looks
_LOOK_ROWS = 4000  # watched rows for which looking so often costs a third of the time
_REACH = 12.0  # of the log ratio in a loss, so that an exponential one stays finite
_NUDGE = 1e-5  # a central difference over it is exact to 1e-10


def link_slope(divergence: Divergence, log_ratio: FloatArray) -> FloatArray:
    """The derivative of a divergence's score by the plain log ratio."""
    above, below = (divergence.to_score(log_ratio + step) for step in (_NUDGE, -_NUDGE))
    return (above - below) / (2 * _NUDGE)


def _slopes(loss: Divergence, output: FloatArray) -> FloatArray:
    """Of the two mean losses of a batch, whose first half is the numerator's."""
    log_ratio = output.astype(float).clip(-_REACH, _REACH)
    scores = loss.to_score(log_ratio).reshape(2, -1)
    slopes = np.hstack([newton.row_loss(loss, own, k == 0).slope for k, own in enumerate(scores)])
    return slopes * link_slope(loss, log_ratio) / _BATCH


def trained(
    start: Network,
    loss: Divergence,
    fold: Fold,
    prepare: Callable[[FloatArray], FloatArray],
    rate: float,
    max_steps: int,
    rng: np.random.Generator,
) -> Network:
    """The smoothed weights that did best on the watched rows. Rows are drawn by their weights."""
    sides = [prepare(side).astype(np.float32) for side in fold.train]
    watched = prepare(np.concatenate(fold.watched)).astype(np.float32)
    samplings = list(map(Sampling, fold.train.sizes, fold.weights or (None, None)))
    every = _LOOK_EVERY * -(-len(watched) // _LOOK_ROWS)
    net, watch = Network(start.widths, start.weights.astype(np.float32)), Watch(fold, _PATIENCE)
    descent, best = Adam(net.weights, rate), start.weights
    smooth = Network(start.widths, descent.smooth)
    for step in range(max_steps):
        if step % every == 0:
            drawn = [
                np.resize(own.thinned(every * _BATCH, rng), (every, _BATCH)) for own in samplings
            ]
        batch = np.vstack(
            [side[rows[step % every]] for side, rows in zip(sides, drawn, strict=True)]
        )
        values, gates = net.forward(batch)
        descent.step(net.backward(values, gates, _slopes(loss, values[-1]).astype(np.float32))[0])
        if (step + 1) % every == 0 or step + 1 == max_steps:
            best = smooth.weights.astype(float) if watch.improves(smooth(watched)) else best
            if watch.is_over:
                break
    return Network(start.widths, best)
