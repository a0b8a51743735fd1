"""A permutation test of independence, on the SMI at several resolutions.

With orthonormal functions of x and of y, the SMI in their span is half the sum of their squared
correlations. The functions are built from x alone and y alone, so nothing is tuned on the pairing
and a permutation costs one matrix product. Each resolution of each feature is one statistic.

Units change places whole and in order, which allows for any dependence within them. That cannot see
what x and y both owe to a row's place in its unit, such as the number of a visit, so a second test
changes the signs of the units' totals.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Paired, Sampling
from fdiv.inference.resampling import Null, bonferroni, resampling_test
from fdiv.numerics.scales import Scaler
from fdiv.tasks.information.bases import (
    cosine_basis,
    kernel_basis,
    pilot,
    target_features,
    with_rare,
)

_JOINT_FUNCTIONS = 64  # kernel components of all of x; later ones are mostly noise
_Pairing = Callable[[np.random.Generator], NDArray[Any]]


def _basis_functions(x: FloatArray, waves: int, seed: int) -> tuple[NDArray[Any], int]:
    """Each feature's `waves` functions, padded with zeros; then those of all features together."""
    n, d = x.shape
    own = np.zeros((n, d, waves), dtype=np.float32)
    for j, column in enumerate(x.T[:, :, None]):
        values = cosine_basis(column, waves)(column)
        own[:, j, : values.shape[1]] = values
    if d == 1:
        return own.reshape(n, -1), waves
    joint = kernel_basis(x, min(_JOINT_FUNCTIONS, n // 2), seed)(x)
    return np.hstack([own.reshape(n, -1), joint], dtype=np.float32), d * waves


def independence_test(data: Paired, permutations: int, seed: int) -> tuple[float, int]:
    """The p-value, and the number of rows that it used."""
    d = data.x.shape[1]
    # Every permutation multiplies rows by functions, so a wider table gets fewer of both.
    waves = 16 if d <= 10 else 8 if d <= 50 else 2
    rows = pilot(data, seed, int(np.clip(1_000_000 // (d * waves), 2000, 20_000)))
    if data.labels == (True,) and data.sampling.is_plain:
        rows = with_rare(rows, data.y[:, 0], seed)  # rows chosen by y alone stay exchangeable
    few = data.take(rows if data.sampling.is_plain else np.sort(rows))
    # Repeats by weight are not alike in number, so their units cannot change places.
    sets = [few.sampling.separated()[:, None]] if data.resampled else few.sampling.exchangeable()
    x, y, labels, _, sampling, _ = few.take(np.concatenate([each.ravel() for each in sets]))
    places = np.split(np.arange(len(y)), np.cumsum([each.size for each in sets[:-1]], dtype=int))
    n, waves = len(y), min(waves, max(2, len(y) // 10))
    targets = target_features(y, labels, min(8, max(2, n // 10)), 100, seed)
    scaled = Scaler.learn(x)(x)
    if targets.shape[1] == 0 or not scaled.any():
        return 1.0, n
    features, split = _basis_functions(scaled, waves, seed)
    right = targets.astype(np.float32)
    depths = [k - 1 for k in (1, 2, 4, 8, 16) if k <= waves]
    # Contrasts between classes have no order of smoothness, so they are only taken all together.
    ends = [-1] if any(labels) else sorted({0, min(1, right.shape[1] - 1), right.shape[1] - 1})

    def permuted(rng: np.random.Generator) -> NDArray[Any]:
        units = (at.reshape(each.shape) for at, each in zip(places, sets, strict=True))
        return right.take(
            np.hstack([at[Sampling(len(at)).order(rng)].ravel() for at in units]), axis=0
        )

    def shuffled(rng: np.random.Generator) -> NDArray[Any]:
        return right[sampling.order(rng)]

    def flipped(rng: np.random.Generator) -> NDArray[Any]:
        return right * sampling.signs(1, rng).astype(np.float32).T

    def statistics(paired: NDArray[Any]) -> FloatArray:
        squares = np.square(features.T @ paired).cumsum(axis=1)[:, ends]
        own = squares[:split].reshape(d, waves, -1).cumsum(axis=1)[:, depths]
        joint = squares[split:].cumsum(axis=0)[::-1][:: _JOINT_FUNCTIONS // 4]
        return np.concatenate([own.ravel(), own.sum(axis=0).ravel(), joint.ravel()], dtype=float)

    def null(pairing: _Pairing) -> Null:
        return lambda count, rng: np.array([statistics(pairing(rng)) for _ in range(count)])

    def p_value(*pairings: _Pairing) -> float:
        nulls, rng = list(map(null, pairings)), np.random.default_rng([seed, 3])
        return resampling_test(statistics(right), nulls, permutations, rng, block=25)

    if sampling.n_units == n and not data.resampled:
        return p_value(permuted), n
    # Signs alone reject too often where two rare values never meet, and shuffled rows do not.
    by_signs = p_value(flipped, shuffled)
    if data.resampled:
        return by_signs, n
    # Signs need more units, and what only they can see is the rarer.
    return bonferroni([p_value(permuted), by_signs], [0.8, 0.2]), n
