"""A permutation test of independence, on statistics that were not tuned on the tested pairs.

A model with fixed features of x and of y gives those, and a permutation costs one matrix product.
Any other is fitted to half the units, and scores the pairings of the other half.

Units change places whole and in order, which allows for any dependence within them. That cannot see
what x and y both owe to a row's place in its unit, such as the number of a visit, so a second test
changes the signs of the units' totals.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fdiv._estimator import Estimator
from fdiv.contracts import FloatArray, InformationModel, IntArray, Paired, Sampling
from fdiv.inference.resampling import Null, bonferroni, resampling_test
from fdiv.numerics.dependence.bases import pilot, with_rare
from fdiv.registry.checks import checked_array
from fdiv.rows.sources import ArraySource
from fdiv.tasks.information.estimate import held_out_ratio, without_heavy_tails
from fdiv.tasks.joint_ratio import JointRatio, capable

# The observed statistics, and their draws under one or more null hypotheses.
_Test = tuple[FloatArray, list[Null]]
# From sets of units that may change places, to that test; and the test by signs.
_Tests = tuple[Callable[[list[IntArray]], _Test], Callable[[], _Test]]


def independence_test(
    data: Paired, estimator: Estimator, permutations: int, seed: int
) -> tuple[float, int]:
    """The p-value, and the number of rows that it used."""
    if model := capable(estimator, InformationModel):
        rows = pilot(data, seed, model.max_permuted_rows(data.x.shape[1]))
        if data.labels == (True,) and data.sampling.is_plain:
            rows = with_rare(rows, data.y[:, 0], seed)  # rows chosen by y alone stay exchangeable
        tested, sets = _in_sets(data.take(rows if data.sampling.is_plain else np.sort(rows)))
        (by_places, by_signs), n = _feature_tests(model, tested, seed), len(tested.y)
    else:
        rows = data.sampling.subsample(estimator.max_rows, [seed, 0])
        few = without_heavy_tails(data.take(rows), estimator)
        held, train = few.sampling.divide(len(few.y) // 2, [seed, 8])
        ratio, (tested, sets) = (
            held_out_ratio(few, train, estimator, seed),
            _in_sets(few.take(held)),
        )
        (by_places, by_signs), n = _score_tests(ratio, tested, seed), len(few.y)

    def p_value(test: _Test) -> float:
        return resampling_test(*test, permutations, np.random.default_rng([seed, 3]), block=25)

    if data.resampled:
        return p_value(by_signs()), n
    if tested.sampling.n_units == len(tested.y):
        return p_value(by_places(sets)), n
    # Signs need more units, and what only they can see is the rarer.
    return bonferroni([p_value(by_places(sets)), p_value(by_signs())], [0.8, 0.2]), n


def _in_sets(data: Paired) -> tuple[Paired, list[IntArray]]:
    """The rows to test, and their positions in sets of shape (units, rows)."""
    # Repeats by weight are not alike in number, so their units cannot change places.
    sets = [data.sampling.separated()[:, None]] if data.resampled else data.sampling.exchangeable()
    rows = np.concatenate([each.ravel() for each in sets])
    places = np.split(np.arange(len(rows)), np.cumsum([each.size for each in sets[:-1]], dtype=int))
    return data.take(rows), [at.reshape(each.shape) for at, each in zip(places, sets, strict=True)]


def _feature_tests(model: InformationModel, data: Paired, seed: int) -> _Tests:
    (left, right, statistics), sampling = model.product_features(data, seed), data.sampling
    for side in (left, right):
        checked_array(model, side, (len(data.y), *np.shape(side)[-1:]), "features")
    observed = statistics(left.T @ right)
    observed = checked_array(model, observed, (np.size(observed),), "statistics")

    def null(pairing: Callable[[np.random.Generator], NDArray[Any]]) -> Null:
        return lambda count, rng: np.array(
            [statistics(left.T @ pairing(rng)) for _ in range(count)]
        )

    def by_places(sets: list[IntArray]) -> _Test:
        def permuted(rng: np.random.Generator) -> NDArray[Any]:
            order = np.hstack([at[Sampling(len(at)).order(rng)].ravel() for at in sets])
            return np.asarray(right.take(order, axis=0))

        return observed, [null(permuted)]

    def by_signs() -> _Test:
        flipped = null(lambda rng: right * sampling.signs(1, rng).astype(right.dtype).T)
        # Signs alone reject too often where two rare values never meet, and shuffled rows do not.
        return observed, [flipped, null(lambda rng: right[sampling.order(rng)])]

    return by_places, by_signs


def _score_tests(ratio: JointRatio, data: Paired, seed: int) -> _Tests:
    """The statistics are sums of r / (1 + r) and of log(1 + r), which no ratio of 0 can ruin.

    Units change places only within random blocks of up to 24. That is as exact and nearly as
    powerful, and it needs 24 scores for each row, where all the pairings need one for every other.
    """

    def table(block: IntArray) -> FloatArray:
        """Each unit's x with each unit's y, doubly centred; shape (units, units, statistics)."""
        pairs = np.stack(np.broadcast_arrays(block[:, None], block), axis=-1).reshape(-1, 2)
        logs = ArraySource(np.arange(len(pairs))).apply(
            lambda at: ratio.paired(data.x[pairs[at, 0]], data.y[pairs[at, 1]])
        )
        values = np.column_stack([expit(logs), np.logaddexp(0, logs)])
        sums = values.reshape(len(block), len(block), -1, 2).sum(axis=2)
        sums -= sums.mean(axis=0)
        return np.asarray(sums - sums.mean(axis=1, keepdims=True))

    def tables_of(sets: list[IntArray]) -> tuple[IntArray, FloatArray, Null]:
        """The units' first rows, their own pairs' scores, and the null that permutes them."""
        mixed = (at[Sampling(len(at)).order([seed, 9])] for at in sets)
        blocks = [block for at in mixed for block in np.array_split(at, -(-len(at) // 24))]
        tables = [(table(block), np.arange(len(block))) for block in blocks]

        def permuted(count: int, rng: np.random.Generator) -> FloatArray:
            each = (
                own[at, Sampling(len(at)).shuffled(at.astype(float), count, rng).astype(np.intp)]
                for own, at in tables
            )
            return np.asarray(sum(draws.sum(axis=1) for draws in each))

        firsts = np.concatenate([block[:, 0] for block in blocks])
        return firsts, np.concatenate([own[at, at] for own, at in tables]), permuted

    def by_places(sets: list[IntArray]) -> _Test:
        _, own, permuted = tables_of(sets)
        return own.sum(axis=0), [permuted]

    def by_signs() -> _Test:
        rows, own, shuffled = tables_of([np.arange(len(data.y))[:, None]])
        signs = data.sampling.take(rows).signs
        return own.sum(axis=0), [lambda count, rng: signs(count, rng) @ own, shuffled]

    return by_places, by_signs
