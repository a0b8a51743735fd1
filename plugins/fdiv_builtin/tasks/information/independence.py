"""A permutation test of independence, on the SMI at several resolutions.

With orthonormal functions of x and of y, the SMI in their span is half the sum of their squared
correlations. The functions are built from x alone and y alone, so nothing is tuned on the pairing
and a permutation costs one matrix product. The statistic is the most extreme of the parts, each
standardised over the observed and permuted pairings alike, which keeps the test exact.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Paired
from fdiv.parallel import thread_map
from fdiv_builtin.numerics.scales import Scaler
from fdiv_builtin.tasks.information.bases import kernel_basis, pilot, target_features, wave_basis

_CELLS = 1_000_000  # rows times functions, which every permutation multiplies
_RESOLUTIONS = (1, 2, 4, 8, 16)  # doubling, so that few statistics share the level
_JOINT_FUNCTIONS = 64  # kernel components of all of x; later ones are mostly noise
_SPREAD_FLOOR = 1e-2  # so that a statistic which hardly varies cannot decide the test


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
    waves = 16 if d <= 10 else 8 if d <= 50 else 2
    x, y, labels, _, sampling = data.take(
        pilot(data, seed, int(np.clip(_CELLS // (d * waves), 2000, 20_000)))
    )
    n, waves = len(y), min(waves, max(2, len(y) // 10))
    targets = target_features(y, labels, min(8, max(2, n // 10)), 100, seed)
    scaled = Scaler.learn(x)(x)
    if targets.shape[1] == 0 or not scaled.any():
        return 1.0, n
    features, split = _parts(scaled, waves, seed)
    right = targets.astype(np.float32)
    depths = [k - 1 for k in _RESOLUTIONS if k <= waves]
    # Contrasts between classes have no order of smoothness, so they are only taken all together.
    ends = [-1] if any(labels) else sorted({0, min(1, right.shape[1] - 1), right.shape[1] - 1})

    def statistics(draw: int) -> FloatArray:
        order = sampling.order([seed, 3, draw] if draw else None)
        squares = np.square(features.T @ right.take(order, axis=0)).cumsum(axis=1)[:, ends]
        own = squares[:split].reshape(d, waves, -1).cumsum(axis=1)[:, depths]
        joint = squares[split:].cumsum(axis=0)[::-1][:: _JOINT_FUNCTIONS // 4]
        return np.concatenate([own.ravel(), own.sum(axis=0).ravel(), joint.ravel()])

    # A cube root makes sums of squares nearly normal, whatever their degrees of freedom.
    roots = np.cbrt(np.array(thread_map(statistics, range(permutations + 1)), dtype=float))
    spread = roots.std(axis=0) + _SPREAD_FLOOR * np.cbrt(n)
    extremes = ((roots - roots.mean(axis=0)) / spread).max(axis=1)
    # Ties, which rounding in single precision may have split, count against rejection.
    return float(np.mean(extremes >= extremes[0] - 1e-3)), n
