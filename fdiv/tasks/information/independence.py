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
from fdiv.support.limits import MIN_ROWS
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

    def p_value(test: _Test) -> float:
        return resampling_test(*test, permutations, np.random.default_rng([seed, 3]), block=25)

    if model := capable(estimator, InformationModel):
        rows = pilot(data, seed, model.max_permuted_rows(data.x.shape[1]))
        if data.labels == (True,) and data.sampling.is_plain:
            rows = with_rare(rows, data.y[:, 0], seed)  # rows chosen by y alone stay exchangeable
        tested, sets = _in_sets(data.take(rows if data.sampling.is_plain else np.sort(rows)))
        (by_places, by_signs), n = _feature_tests(model, tested, seed), len(tested.y)
    else:
        rows = data.sampling.subsample(estimator.max_rows, [seed, 0])
        few = without_heavy_tails(data.take(rows), estimator)
        train, held = _halves(few.sampling, seed)
        ratio, (tested, sets) = (
            held_out_ratio(few, train, estimator, seed),
            _in_sets(few.take(held)),
        )
        (by_places, by_signs), n = _score_tests(ratio, tested, seed), len(few.y)
        if tested.sampling.gap and tested.sampling.n_units < 6 and not data.resampled:
            by_shifts = _shift_test(ratio, tested, [unit for at in sets for unit in at])
            return bonferroni([p_value(by_places(sets)), p_value(by_shifts)], [0.5, 0.5]), n

    if data.resampled:
        return p_value(by_signs()), n
    if tested.sampling.n_units == len(tested.y):
        return p_value(by_places(sets)), n
    # Signs need more units, and what only they can see is the rarer.
    return bonferroni([p_value(by_places(sets)), p_value(by_signs())], [0.8, 0.2]), n


def _halves(sampling: Sampling, seed: int) -> tuple[IntArray, IntArray]:
    """Rows to fit and rows to test. Of few units the test gets up to 8, for a small p-value."""
    units, n = np.unique(sampling.labels, return_inverse=True)[1], sampling.n_units
    places = Sampling(n).order([seed, 8])[units]
    for count in range(max(n // 2, min(8, n - 2)), 0, -1):
        train, held = sampling.split_at(places < count)
        if len(train) >= max(MIN_ROWS, sampling.n_rows // 8) and sampling.take(train).n_units > 1:
            break
    return train, held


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


def _scores(ratio: JointRatio, data: Paired, of_x: IntArray, of_y: IntArray) -> FloatArray:
    """r / (1 + r) and log(1 + r) at these rows, on a last axis. A ratio of 0 ruins neither."""
    of_x, of_y = np.broadcast_arrays(of_x, of_y)
    logs = ArraySource(np.arange(of_x.size)).apply(
        lambda at: ratio.paired(data.x[of_x.flat[at]], data.y[of_y.flat[at]])
    )
    return np.stack([expit(logs), np.logaddexp(0, logs)], axis=-1).reshape(*of_x.shape, 2)


def _shift_test(ratio: JointRatio, data: Paired, blocks: list[IntArray]) -> _Test:
    """y is shifted round within each block of time, by any of up to 24 equal steps.

    It takes the series as stationary within a block, and serves where those are too few to permute.
    """
    tables = []
    for rows in blocks:
        count = min(24, len(rows))
        parts = rows[: len(rows) // count * count].reshape(count, -1)
        shifted = np.stack([np.roll(parts, k, axis=0) for k in range(count)])
        sums = _scores(ratio, data, parts, shifted).sum(axis=(1, 2))
        tables.append(sums - sums.mean(axis=0))

    def null(count: int, rng: np.random.Generator) -> FloatArray:
        return np.asarray(sum(own[rng.integers(len(own), size=count)] for own in tables))

    return np.sum([own[0] for own in tables], axis=0), [null]


def _score_tests(ratio: JointRatio, data: Paired, seed: int) -> _Tests:
    """Units change places only within random blocks of up to 24.

    That is as exact and nearly as powerful as all the pairings, and needs only 24 scores a row.
    """

    def table(block: IntArray) -> FloatArray:
        """Each unit's x with each unit's y, doubly centred; shape (units, units, statistics)."""
        sums = _scores(ratio, data, block[:, None], block).sum(axis=2)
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
