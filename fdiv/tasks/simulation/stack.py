"""Several quotients, weighed by how well their sum picks out each simulation's own parameters.

The likelihood over the evidence and the posterior over the prior are one ratio. The first is the
easier to learn where the posterior has many modes, and the second where the data are wide.
"""

import itertools

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from fdiv.contracts import FloatArray, IntArray, Paired, State
from fdiv.numerics.gaussian import normalize
from fdiv.parallel import thread_map
from fdiv.tasks.simulation.quotient import Quotient, by_rank, by_size

_LIKELIHOOD_COLUMNS = 16  # of the data; a likelihood costs their square, and wider ones fit poorly
_COARSE = 0.15  # share of the rows with one value; below it, a density is flat across each value
_JUDGED, _RIVALS = 1000, 2000  # watched simulations, and other parameters: enough for four weights
_LEAST_WEIGHT = 0.05  # a lighter member is not worth its time on a million prior draws
_FLOOR = -50.0  # nats below a simulation's own parameters: as good as impossible


def _log_ratio(
    member: Quotient, forward: bool, parameters: FloatArray, data: FloatArray, crossed: bool
) -> FloatArray:
    if forward:
        return member.log_ratio(parameters, data, crossed)
    return member.log_ratio(data, parameters, crossed).T


def _is_coarse(rows: FloatArray) -> bool:
    most = max(int(np.unique(column, return_counts=True)[1].max()) for column in rows.T)
    return most > _COARSE * len(rows) + 1


def _directions(parameters: FloatArray, data: FloatArray) -> list[bool]:
    """True for the likelihood. A density suits discrete values poorly, so they are rather given."""
    if data.shape[1] > _LIKELIHOOD_COLUMNS:
        return [False]
    coarse = _is_coarse(parameters), _is_coarse(data)
    return [True, False] if coarse[0] == coarse[1] else [coarse[0]]


def stack_weights(gaps: FloatArray) -> FloatArray:
    """The convex weights under which the own parameters are likeliest among their rivals.

    `gaps` (members, simulations, rivals) holds each rival's log ratio less that of the own.
    """
    gaps = np.pad(gaps.clip(_FLOOR, -_FLOOR), ((0, 0), (0, 0), (0, 1)))

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        chances, totals = normalize(np.tensordot(weights, gaps, 1))
        return float(totals.mean()), np.tensordot(gaps, chances, 2) / len(chances)

    even = np.full(len(gaps), 1 / len(gaps))
    whole = LinearConstraint(np.ones(len(gaps)), 1, 1)
    bounds = [(0.0, 1.0)] * len(gaps)
    found = minimize(loss, even, jac=True, bounds=bounds, constraints=whole, tol=1e-4).x
    kept = np.where(found >= _LEAST_WEIGHT, found, 0.0)
    return np.asarray(kept / kept.sum())


def fit_simulations(pairs: Paired, train: IntArray, watched: IntArray, seed: int) -> State:
    """x holds the data, and y the parameters. Both sets of positions are in random order."""
    directions = _directions(pairs.y, pairs.x)
    plans = list(itertools.product(directions, (by_size, by_rank)))
    judged, rivals = watched[:_JUDGED], pairs.y[train[:_RIVALS]]

    def learn(k: int) -> tuple[Quotient, FloatArray]:
        forward, scale = plans[k]
        sides = (pairs.y, pairs.x) if forward else (pairs.x, pairs.y)
        member = Quotient.learn(sides, scale, train, watched, np.random.default_rng([seed, 14, k]))
        own = _log_ratio(member, forward, pairs.y[judged], pairs.x[judged], False)
        return member, (_log_ratio(member, forward, rivals, pairs.x[judged], True) - own).T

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
