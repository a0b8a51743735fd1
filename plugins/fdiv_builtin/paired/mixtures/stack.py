"""Several quotients, weighed by how well their sum picks out each simulation's own parameters.

The likelihood over the evidence and the posterior over the prior are one ratio. The first is the
easier to learn where the posterior has many modes, and the second where the data are wide.
"""

import itertools

import numpy as np
import scipy

from fdiv.contracts import FloatArray, IntArray, Paired, State
from fdiv.numerics.gaussian import normalize
from fdiv.parallel import thread_map
from fdiv_builtin.paired.mixtures.quotient import Quotient, by_rank, by_value


def _log_ratio(
    member: Quotient, forward: bool, parameters: FloatArray, data: FloatArray, crossed: bool
) -> FloatArray:
    if forward:
        return member.log_ratio(parameters, data, crossed)
    return member.log_ratio(data, parameters, crossed).T


def _is_discrete(rows: FloatArray) -> bool:
    """Whether some value is too common for a density to be flat across it."""
    most = max(int(np.unique(column, return_counts=True)[1].max()) for column in rows.T)
    return most > 0.15 * len(rows) + 1


def _directions(parameters: FloatArray, data: FloatArray) -> list[bool]:
    """True for the likelihood. A density suits discrete values poorly, so they are rather given."""
    # A likelihood costs the square of the columns, and a wide one fits poorly.
    if data.shape[1] > 16:
        return [False]
    discrete = _is_discrete(parameters), _is_discrete(data)
    return [True, False] if discrete[0] == discrete[1] else [discrete[0]]


def stack_weights(gaps: FloatArray) -> FloatArray:
    """The convex weights under which the own parameters are likeliest among other draws.

    `gaps` (members, simulations, contrasts) holds each other draw's log ratio less that of the own.
    """
    gaps = np.pad(gaps.clip(-50.0, 50.0), ((0, 0), (0, 0), (0, 1)))

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        chances, totals = normalize(np.tensordot(weights, gaps, 1))
        return float(totals.mean()), np.tensordot(gaps, chances, 2) / len(chances)

    even = np.full(len(gaps), 1 / len(gaps))
    whole = scipy.optimize.LinearConstraint(np.ones(len(gaps)), 1, 1)
    bounds = [(0.0, 1.0)] * len(gaps)
    found = scipy.optimize.minimize(
        loss, even, jac=True, bounds=bounds, constraints=whole, tol=1e-4
    ).x
    # A light member is not worth its time on a million prior draws.
    kept = np.where(found >= 0.05, found, 0.0)
    return np.asarray(kept / kept.sum())


def fit_simulations(
    pairs: Paired, train: IntArray, validation: IntArray, hidden: list[int], seed: int
) -> State:
    """x holds the data, and y the parameters. Both sets of positions are in random order."""
    directions = _directions(pairs.y, pairs.x)
    plans = list(itertools.product(directions, (by_value, by_rank)))
    scored, contrasts = validation[:1000], pairs.y[train[:2000]]

    def learn(k: int) -> tuple[Quotient, FloatArray]:
        forward, scale = plans[k]
        sides = (pairs.y, pairs.x) if forward else (pairs.x, pairs.y)
        rng = np.random.default_rng([seed, 14, k])
        member = Quotient.learn(sides, scale, train, validation, hidden, rng)
        own = _log_ratio(member, forward, pairs.y[scored], pairs.x[scored], False)
        return member, (_log_ratio(member, forward, contrasts, pairs.x[scored], True) - own).T

    members, gaps = zip(*thread_map(learn, range(len(plans))), strict=True)
    weights = stack_weights(np.stack(gaps))
    kept = np.flatnonzero(weights)
    state = {"weights": weights[kept], "forward": np.array([plans[k][0] for k in kept])}
    for place, k in enumerate(kept):
        state |= {f"member{place}_{name}": own for name, own in members[k]._asdict().items()}
    return state


def simulated_log_ratio(
    state: State, parameters: FloatArray, data: FloatArray, crossed: bool
) -> FloatArray:
    """Row by row, or `crossed` in the shape (rows of parameters, rows of data).

    Saved ratios hold a `state`, so every later release must read this one.
    """
    total = np.zeros((len(parameters), len(data)) if crossed else len(data))
    for k, (weight, forward) in enumerate(zip(state["weights"], state["forward"], strict=True)):
        member = Quotient(*(state[f"member{k}_{name}"] for name in Quotient._fields))
        total += weight * _log_ratio(member, forward, parameters, data, crossed)
    return total
