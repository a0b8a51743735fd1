"""The evidence on a causal direction: each direction's test, and a vote of three measures.

The first measure is the cost of the noise model. The other two need no model: they ask how sharply
the cause predicts the effect's quantiles, in its ranks and as a share of its range. They have
little say while the cheaper model holds, since only that one is then known to be right.

Each direction is one function of (cause, effect) with a fresh generator, and the score is odd in
the differences, so swapping the variables negates it exactly.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from fdiv.contracts import FloatArray, Paired, Sampling
from fdiv.numerics.scales import location_and_scale, standardised
from fdiv.parallel import thread_map
from fdiv.tasks.causes.adequacy import DRAWS, noise_test
from fdiv.tasks.causes.models import location_scale, switch_costs
from fdiv.tasks.causes.ties import spread_ties, uncensored
from fdiv.tasks.information.estimate import column_information
from fdiv.tasks.information.independence import independence_test

_FAR = 12.0  # deviations of the bulk, to which further values are pulled in
_DECIMALS = 9  # of a deviation; values that differ by less are tied but for rounding
_TIE_DRAWS = 6  # ways to spread the ties, whose mean hardly depends on the seed
# Twice the median size of each measure's difference on real pairs, so that they count alike.
_USUAL_GAPS = np.array([0.13, 0.04, 0.45])
_REFUTED = 0.01  # a p-value; the level is strict, so that a true model rarely loses its say
_SAY_BESIDE_MODEL = 0.15  # of a vote: enough to settle a near tie between the models' costs
_SWITCH_NATS = 10.0  # over all rows: the usual gap in costs when one variable has two values


class Orientation(NamedTuple):
    """What is known of one direction. A lower cost speaks for it."""

    costs: FloatArray
    dependence: float
    p_value: float


def _unitless(column: FloatArray) -> FloatArray:
    """The same for every affine map of the column, even one that reverses it."""
    plain = standardised(column / np.abs(column).max())
    skew = float(np.mean(plain**3))
    plain *= np.sign(skew if abs(skew) > 1e-6 else plain[np.argmax(np.abs(plain) > 0.5)])
    center, scale = location_and_scale(np.sort(plain)[:, None])
    return standardised(((plain - center) / scale).clip(-_FAR, _FAR)).round(_DECIMALS)


def neighbour_gap(cause: FloatArray, effect: FloatArray, rng: np.random.Generator) -> float:
    """The mean distance between the effects of rows with nearly the same cause.

    That is four times the quantile loss of the true conditional law, averaged over all levels.
    """
    order = Sampling(len(cause)).order(rng)
    effect = effect[order[np.argsort(cause[order], kind="stable")]]
    lags = range(1, max(2, int(np.sqrt(len(cause)) / 3)) + 1)
    return float(np.mean([np.abs(effect[lag:] - effect[:-lag]).mean() for lag in lags]))


def _orient(data: Paired, cause: FloatArray, effect: FloatArray, seed: int) -> Orientation:
    rng, n, costs = np.random.default_rng([seed, 21]), len(cause), []
    is_tied = min(len(np.unique(cause)), len(np.unique(effect))) < n
    for draw in reversed(range(_TIE_DRAWS if is_tied else 1)):
        # A cause's ties may be real or rounding. To take them all as real would favour the coarser
        # variable as the cause, so every other draw spreads them. The tested one does not.
        given, spread = (uncensored(each, rng) for each in (cause, effect))
        given, spread = spread_ties(given, rng) if draw % 2 else given, spread_ties(spread, rng)
        noise, cost = location_scale(given, spread, rng)
        scales = rankdata(spread) / n, spread / np.ptp(spread)
        costs.append([cost, *np.log([neighbour_gap(cause, each, rng) for each in scales])])
    left = column_information(data._replace(x=cause[:, None], y=noise[:, None]), seed)
    p_value = noise_test(cause, noise, data.sampling, seed)
    return Orientation(np.mean(costs, axis=0), float(left[0]), p_value)


def _vote(forward: Orientation, backward: Orientation) -> float:
    # Each vote is bounded, so that one measure which an odd pair misleads can be outvoted.
    votes = np.tanh((backward.costs - forward.costs) / _USUAL_GAPS)
    holds = (forward if votes[0] > 0 else backward).p_value > _REFUTED
    say = _SAY_BESIDE_MODEL if holds else 1.0
    return float(np.average(votes, weights=[1.0, say, say]))


def _as_cause(
    switch: FloatArray, other: FloatArray, p_value: float, level: float, seed: int
) -> float:
    """The vote for a two-valued cause: by the costs, and by its test, which the other way lacks."""
    rng = np.random.default_rng([seed, 21])
    ahead, behind = np.mean([switch_costs(switch, other, rng) for _ in range(_TIE_DRAWS)], axis=0)
    by_costs = (behind - ahead) * len(switch) / _SWITCH_NATS
    return float(np.tanh([by_costs, np.log(p_value / level) / -np.log(level)]).mean())


def weigh_directions(
    data: Paired, level: float, seed: int
) -> tuple[float, FloatArray, FloatArray, float]:
    """The score; each direction's dependence and p-value; and the p-value of independence.

    x and y are one column each. At most one has only two values, and it has no test as an effect.
    """
    x, y = _unitless(data.x[:, 0]), _unitless(data.y[:, 0])
    x_is_binary, y_is_binary = (len(np.unique(side)) == 2 for side in (data.x, data.y))
    untested = Orientation(np.full(len(_USUAL_GAPS), np.nan), np.nan, np.nan)
    forward, backward = thread_map(
        lambda case: untested if case[2] else _orient(data, case[0], case[1], seed),
        [(x, y, y_is_binary), (y, x, x_is_binary)],
    )
    if x_is_binary:
        score = _as_cause(x, y, forward.p_value, level, seed)
    elif y_is_binary:
        score = -_as_cause(y, x, backward.p_value, level, seed)
    else:
        score = _vote(forward, backward)
    # This test treats its two sides differently, so the values put them in order.
    first, second = sorted([x, y], key=lambda column: column.round(_DECIMALS // 2).tolist())
    independence, _ = independence_test(
        data._replace(x=first[:, None], y=second[:, None]), DRAWS, seed
    )
    dependence = np.array([forward.dependence, backward.dependence])
    return score, dependence, np.array([forward.p_value, backward.p_value]), independence
