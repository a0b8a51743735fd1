"""A permutation test of independence, on the SMI at several resolutions.

With orthonormal functions of x and of y, the SMI in their span is half the sum of their squared
correlations. The functions are built from x alone and y alone, so nothing is tuned on the pairing
and a permutation costs one matrix product. The statistic is the most extreme of the parts, each
standardised over the observed and permuted pairings alike, which keeps the test exact.

Units change places whole and in order, which allows for any dependence within them. That cannot see
what x and y both owe to a row's place in its unit, such as the number of a visit, so a second test
changes the signs of the units' totals.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Paired, Sampling
from fdiv.numerics.scales import Scaler
from fdiv.parallel import thread_map
from fdiv.tasks.information.bases import (
    kernel_basis,
    pilot,
    target_features,
    wave_basis,
    with_rare,
)

_CELLS = 1_000_000  # rows times functions, which every permutation multiplies
_ROWS = 2000, 20_000  # the least, for power on a wide table; and the most, for time on a narrow one
_CLASSES = 100  # the commonest; each is one more function of y for every permutation to multiply
_RESOLUTIONS = (1, 2, 4, 8, 16)  # doubling, so that few statistics share the level
_JOINT_FUNCTIONS = 64  # kernel components of all of x; later ones are mostly noise
_SPREAD_FLOOR = 1e-2  # so that a statistic which hardly varies cannot decide the test
_SIGN_SHARE = 0.2  # of the level; signs need more units, and what only they can see is the rarer


def _parts(x: FloatArray, waves: int, seed: int) -> tuple[NDArray[Any], int]:
    """Each feature's `waves` functions, padded with zeros; then those of all features together."""
    n, d = x.shape
    own = np.zeros((n, d, waves), dtype=np.float32)
    for j, column in enumerate(x.T[:, :, None]):
        values = wave_basis(column, waves)(column)
        own[:, j, : values.shape[1]] = values
    if d == 1:
        return own.reshape(n, -1), waves
    joint = kernel_basis(x, min(_JOINT_FUNCTIONS, n // 2), seed)(x)
    return np.hstack([own.reshape(n, -1), joint], dtype=np.float32), d * waves


def independence_test(data: Paired, permutations: int, seed: int) -> tuple[float, int]:
    """The p-value, and the number of rows that it used."""
    d = data.x.shape[1]
    # The more features share the cells, the fewer functions each one gets.
    waves = 16 if d <= 10 else 8 if d <= 50 else 2
    rows = pilot(data, seed, int(np.clip(_CELLS // (d * waves), *_ROWS)))
    if data.labels == (True,) and data.sampling.is_plain:
        rows = with_rare(rows, data.y[:, 0], seed)  # rows chosen by y alone stay exchangeable
    few = data.take(rows if data.sampling.is_plain else np.sort(rows))
    # Repeats by weight are not alike in number, so their units cannot change places.
    sets = [few.sampling.separated()[:, None]] if data.resampled else few.sampling.exchangeable()
    x, y, labels, _, sampling, _ = few.take(np.concatenate([each.ravel() for each in sets]))
    places = np.split(np.arange(len(y)), np.cumsum([each.size for each in sets[:-1]], dtype=int))
    n, waves = len(y), min(waves, max(2, len(y) // 10))
    targets = target_features(y, labels, min(8, max(2, n // 10)), _CLASSES, seed)
    scaled = Scaler.learn(x)(x)
    if targets.shape[1] == 0 or not scaled.any():
        return 1.0, n
    features, split = _parts(scaled, waves, seed)
    right = targets.astype(np.float32)
    depths = [k - 1 for k in _RESOLUTIONS if k <= waves]
    # Contrasts between classes have no order of smoothness, so they are only taken all together.
    ends = [-1] if any(labels) else sorted({0, min(1, right.shape[1] - 1), right.shape[1] - 1})

    def permuted(draw: int) -> NDArray[Any]:
        rng = np.random.default_rng([seed, 3, draw]) if draw else None
        units = (at.reshape(each.shape) for at, each in zip(places, sets, strict=True))
        return right.take(
            np.hstack([at[Sampling(len(at)).order(rng)].ravel() for at in units]), axis=0
        )

    def shuffled(draw: int) -> NDArray[Any]:
        return right[sampling.order([seed, 3, draw] if draw else None)]

    def flipped(draw: int) -> NDArray[Any]:
        signs = sampling.signs(1, [seed, 8, draw])[0] if draw else np.ones(n)
        return right * signs.astype(np.float32)[:, None]

    def statistics(paired: NDArray[Any]) -> FloatArray:
        squares = np.square(features.T @ paired).cumsum(axis=1)[:, ends]
        own = squares[:split].reshape(d, waves, -1).cumsum(axis=1)[:, depths]
        joint = squares[split:].cumsum(axis=0)[::-1][:: _JOINT_FUNCTIONS // 4]
        return np.concatenate([own.ravel(), own.sum(axis=0).ravel(), joint.ravel()])

    def p_value(null: Callable[[int], NDArray[Any]]) -> float:
        found = thread_map(lambda draw: statistics(null(draw)), range(permutations + 1))
        # A cube root makes sums of squares nearly normal, whatever their degrees of freedom.
        roots = np.cbrt(np.array(found, dtype=float))
        spread = roots.std(axis=0) + _SPREAD_FLOOR * np.cbrt(n)
        extremes = ((roots - roots.mean(axis=0)) / spread).max(axis=1)
        # Ties, which rounding in single precision may have split, count against rejection.
        return float(np.mean(extremes >= extremes[0] - 1e-3))

    def by_signs() -> float:
        # Alone they are too bold where two rare values never meet, and shuffled rows are not.
        return max(p_value(flipped), p_value(shuffled))

    if data.resampled:
        return by_signs(), n
    if sampling.n_units == n:
        return p_value(permuted), n
    return min(p_value(permuted) / (1 - _SIGN_SHARE), by_signs() / _SIGN_SHARE, 1.0), n
