"""Stochastic ascent of a divergence's variational bound, with a network as the log ratio."""

from collections.abc import Callable, Iterator

import numpy as np

from fdiv.contracts import Divergence, FloatArray, Fold, Sampling
from fdiv.numerics import newton
from fdiv.numerics.adam import adam
from fdiv.numerics.network import Array, Network
from fdiv.numerics.stopping import early_stopping, validation_gain

_BATCH = 128  # rows of each sample; with fewer, the time goes to Python and not to the products


def link_slope(divergence: Divergence, log_ratio: FloatArray) -> FloatArray:
    """The derivative of a divergence's score by the plain log ratio, exact to 1e-10."""
    step = 1e-5
    above, below = divergence.to_score(log_ratio + step), divergence.to_score(log_ratio - step)
    return (above - below) / (2 * step)


def _slopes(loss: Divergence, output: FloatArray) -> FloatArray:
    """Of the two mean losses of a batch, whose first half is the numerator's."""
    log_ratio = output.astype(float).clip(-12.0, 12.0)  # so that an exponential loss stays finite
    scores = loss.to_score(log_ratio).reshape(2, -1)
    slopes = np.hstack([newton.row_loss(loss, own, k == 0).slope for k, own in enumerate(scores)])
    return slopes * link_slope(loss, log_ratio) / _BATCH


def _batches(
    fold: Fold, prepare: Callable[[FloatArray], FloatArray], at_once: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Rows of both samples, drawn by their weights, for `at_once` batches at a time."""
    first, second = (prepare(side).astype(np.float32) for side in fold.train)
    samplings = list(map(Sampling, fold.train.sizes, fold.weights or (None, None)))
    while True:
        drawn = [
            np.resize(own.thinned(at_once * _BATCH, rng), (at_once, _BATCH)) for own in samplings
        ]
        for of_first, of_second in zip(*drawn, strict=True):
            yield np.vstack([first[of_first], second[of_second]])


def train_network(
    start: Network,
    loss: Divergence,
    fold: Fold,
    prepare: Callable[[FloatArray], FloatArray],
    rate: float,
    max_steps: int,
    rng: np.random.Generator,
) -> Network:
    """The network that did best on the validation rows."""
    validation = prepare(np.concatenate(fold.watched)).astype(np.float32)
    interval = 25 * -(-len(validation) // 4000)  # validation then takes a third of the time at most
    batches, gain = _batches(fold, prepare, interval, rng), validation_gain(fold)

    def gradient(weights: Array) -> Array:
        network = Network(start.widths, weights)
        values, gates = network.forward(next(batches))
        return network.backward(values, gates, _slopes(loss, values[-1]).astype(np.float32))[0]

    def score(weights: Array) -> float:
        return gain(Network(start.widths, weights)(validation))

    weights = start.weights.astype(np.float32)
    checkpoints = adam(gradient, weights, rate, max_steps=max_steps, yield_every=interval)
    best = early_stopping(weights, checkpoints, score, patience=6)
    return Network(start.widths, best.astype(float))
