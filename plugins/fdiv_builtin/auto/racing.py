"""K-fold validation as a race: after each of the first two folds, the losing candidates leave.

A candidate stays if it may yet be the best, or if it sees what the best ones miss. The rule is the
same for every candidate, whoever proposed it, and those that finish have scored every row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import Blend, FloatArray, IntArray, Rows, Scores, StoppedModel, Tuning
from fdiv.numerics.logistic import Labels
from fdiv.parallel import thread_map
from fdiv_builtin.auto.stacking import add_complementary, calibrate


class Standings(NamedTuple):
    """Some candidates' held-out log ratios, with each one's best rescaling and its gain then."""

    log_ratios: FloatArray
    labels: Labels
    calibrations: list[Blend]
    gains: FloatArray

    @classmethod
    def of(cls, tuning: Tuning, scores: Scores, rows: Rows) -> "Standings":
        sides = [
            tuning.divergence.plain_log_ratio(x[:, at]) for x, at in zip(scores, rows, strict=True)
        ]
        # Gains count as evidence only as far as the rows' held-out log ratios are independent.
        weights = tuning.sampling.take(rows).weights([side.T for side in sides])
        log_ratios, labels = np.hstack(sides), Labels((len(rows[0]), len(rows[1])), weights)
        return cls(log_ratios, labels, *calibrate(log_ratios, labels))

    @property
    def is_constant(self) -> NDArray[np.bool_]:
        return np.asarray(np.abs(self.log_ratios).max(axis=1) < 1e-12)


class Race(NamedTuple):
    """The `finishers`, and their `scores`. Any other left with that share of the leader's gain."""

    finishers: IntArray
    scores: Scores
    shares: FloatArray


def charges(tuning: Tuning) -> FloatArray:
    """The nats that each candidate pays for its complexity."""
    return np.asarray(4 * np.log(tuning.complexity))


def is_stopped(tuning: Tuning) -> NDArray[np.bool_]:
    subspaces = [False] * (tuning.grid.size - len(tuning.other_models))
    return np.array(subspaces + [isinstance(model, StoppedModel) for model in tuning.other_models])


def _staying(tuning: Tuning, running: IntArray, seen: Standings, most: int) -> NDArray[np.bool_]:
    log_ratios, labels, calibrations, gains = seen
    share = sum(labels.sizes) / sum(tuning.sizes)
    merit, leader = gains - share * charges(tuning)[running], int(gains.argmax())
    scaled = log_ratios * np.array([each.weights for each in calibrations])
    best = int(merit.argmax())
    # This is the variance of the difference between two fits' log-likelihoods.
    variances = (scaled - scaled[best]) ** 2 @ labels.curvatures(labels.probability(scaled[best]))
    is_near = (merit[best] - merit <= 2.5 * np.sqrt(variances)) & ~seen.is_constant
    order, stopped = np.argsort(-merit.round(8), kind="stable"), is_stopped(tuning)[running]

    needed = 6 * share + 0.005 * gains[leader]  # a smaller gain is not worth more folds
    stays = add_complementary(np.eye(len(gains))[leader], log_ratios, labels, needed)[0].weights > 0
    # Where one direction leads, a few nats are most of the error, so all its like stay.
    is_simple = (tuning.complexity[running] == 1) & ~stopped
    places = len(gains) if is_simple[best] else most
    for kind, room in ((is_simple, places), (~is_simple & ~stopped, most)):
        stays[order[(is_near & kind)[order]][:room]] = True
    stays |= is_near & stopped  # averaging these gains more than one fold can show
    stays[leader] = True
    if not seen.is_constant.any():  # then some subspace must be there to fall back on
        stays[order[running[order] < tuning.grid.size - len(tuning.other_models)][0]] = True
    return np.asarray(stays | seen.is_constant)


def race(tuning: Tuning, folds: int, rng: np.random.Generator) -> Race:
    splits, count = tuning.sampling.splits(folds, rng), tuning.grid.size
    scores = Scores(*(np.empty((count, size)) for size in tuning.sizes))
    running, shares = np.arange(count), np.ones(count)

    def run(split: tuple[Rows, Rows]) -> None:
        holdout = tuning.partial_holdout
        found = holdout(*split, running) if holdout else tuning.holdout(*split)
        for out, rows, values in zip(scores, split[1], found, strict=True):
            out[np.ix_(running, rows)] = values

    # A few units that are held out say too little of the rest.
    is_telling = min(side.n_units for side in tuning.sampling) >= 5 * len(splits)
    limits = (2, 1)[: len(splits) - 1] if tuning.partial_holdout and is_telling else ()
    for k, most in enumerate(limits):
        run(splits[k])
        rows = Rows(*map(np.concatenate, zip(*(test for _, test in splits[: k + 1]), strict=True)))
        seen = Standings.of(tuning, Scores(*(side[running] for side in scores)), rows)
        shares[running] = seen.gains / max(seen.gains.max(), 1e-9)
        running = running[_staying(tuning, running, seen, most)]
    thread_map(run, splits[len(limits) :])
    return Race(running, Scores(*(side[running] for side in scores)), shares)
