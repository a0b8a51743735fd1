"""The evidence on a causal direction: each direction's test, and a score.

The score is the difference in the two noise models' costs. If the cheaper model is refuted, that
cannot be trusted alone, and is averaged with a measure that needs no model: how sharply the cause
predicts the effect's ranks. Both are in nats.

Each direction is one function of (cause, effect) with a fresh generator, and the score is odd in
the differences, so swapping the variables negates it exactly.

A two-valued variable is taken for the cause if its model holds, and for the effect if not, so with
few rows it tends to look like the cause.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from fdiv._estimator import Estimator
from fdiv.contracts import FloatArray, Paired, Sampling
from fdiv.fitting.verdict import LEVEL, PERMUTATIONS
from fdiv.numerics.scales import location_and_scale, standardised
from fdiv.parallel import thread_map
from fdiv.tasks.causes.adequacy import noise_test
from fdiv.tasks.causes.models import location_scale
from fdiv.tasks.causes.ties import spread_ties, uncensored
from fdiv.tasks.information.estimate import column_information
from fdiv.tasks.information.independence import independence_test


class Direction(NamedTuple):
    """What is known of one direction. A lower cost speaks for it."""

    model_cost: float
    rank_cost: float
    dependence: float
    p_value: float


def _unitless(column: FloatArray) -> FloatArray:
    """The same for every affine map of the column, even one that reverses it."""
    z = standardised(column / np.abs(column).max())
    skew = float(np.mean(z**3))
    z *= np.sign(skew if abs(skew) > 1e-6 else z[np.argmax(np.abs(z) > 0.5)])
    center, scale = location_and_scale(np.sort(z)[:, None])
    # Values that differ only by rounding become ties.
    return standardised(((z - center) / scale).clip(-12, 12)).round(9)


def neighbour_gap(cause: FloatArray, effect: FloatArray, rng: np.random.Generator) -> float:
    """The mean distance between the effects of rows with nearly the same cause.

    That is four times the quantile loss of the true conditional distribution, over all levels.
    """
    order = Sampling(len(cause)).order(rng)
    effect = effect[order[np.argsort(cause[order], kind="stable")]]
    lags = range(1, max(2, int(np.sqrt(len(cause)) / 3)) + 1)
    return float(np.mean([np.abs(effect[lag:] - effect[:-lag]).mean() for lag in lags]))


def _fit_direction(
    data: Paired, cause: FloatArray, effect: FloatArray, estimator: Estimator, seed: int
) -> Direction:
    rng, n, costs = np.random.default_rng([seed, 21]), len(cause), []
    is_tied = min(len(np.unique(cause)), len(np.unique(effect))) < n
    for draw in reversed(range(6 if is_tied else 1)):
        # A cause's ties may be real or rounding. To take them all as real would favour the coarser
        # variable as the cause, so every other draw spreads them. The tested one does not.
        given, spread = (uncensored(each, rng) for each in (cause, effect))
        given, spread = spread_ties(given, rng) if draw % 2 else given, spread_ties(spread, rng)
        noise, cost = location_scale(given, spread, rng)
        costs.append([cost, np.log(neighbour_gap(cause, rankdata(spread) / n, rng))])
    model_cost, rank_cost = np.mean(costs, axis=0)
    dependence = column_information(
        data._replace(x=cause[:, None], y=noise[:, None]), estimator, seed
    )
    p_value = noise_test(cause, noise, data.sampling, seed)
    return Direction(model_cost, rank_cost, float(dependence[0]), p_value)


def _score(forward: Direction, backward: Direction) -> float:
    gap = backward.model_cost - forward.model_cost
    if (forward if gap > 0 else backward).p_value <= LEVEL:
        gap = (gap + (backward.rank_cost - forward.rank_cost)) / 2
    return float(np.tanh(gap / 0.1))  # the unit is for display: only the sign decides anything


def _binary_score(p_value: float) -> float:
    """A binary variable is taken for the cause if its model holds, and else for the effect."""
    return float(np.tanh(np.log(p_value / LEVEL) / -np.log(LEVEL)))


def weigh_directions(
    data: Paired, estimator: Estimator, seed: int
) -> tuple[float, FloatArray, FloatArray, float]:
    """The score; each direction's dependence and p-value; and the p-value of independence.

    x and y are one column each. At most one has only two values, and it has no test as an effect.
    """
    x, y = _unitless(data.x[:, 0]), _unitless(data.y[:, 0])
    x_is_binary, y_is_binary = (len(np.unique(side)) == 2 for side in (data.x, data.y))
    untested = Direction(np.nan, np.nan, np.nan, np.nan)
    forward, backward = thread_map(
        lambda case: (
            untested if case[2] else _fit_direction(data, case[0], case[1], estimator, seed)
        ),
        [(x, y, y_is_binary), (y, x, x_is_binary)],
    )
    if x_is_binary:
        score = _binary_score(forward.p_value)
    elif y_is_binary:
        score = -_binary_score(backward.p_value)
    else:
        score = _score(forward, backward)
    # This test treats its two sides differently, so the values put them in order.
    first, second = sorted([x, y], key=lambda column: column.round(4).tolist())
    independence, _ = independence_test(
        data._replace(x=first[:, None], y=second[:, None]), estimator, PERMUTATIONS, seed
    )
    dependence = np.array([forward.dependence, backward.dependence])
    return score, dependence, np.array([forward.p_value, backward.p_value]), independence
