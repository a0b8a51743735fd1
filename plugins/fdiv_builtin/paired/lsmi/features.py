"""The SMI at several resolutions, for a test of independence.

With orthonormal functions of x and of y, the SMI in their span is half the sum of their squared
correlations. Each resolution of each feature is one statistic.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Paired, ProductFeatures
from fdiv.numerics.dependence.bases import cosine_basis, kernel_basis, target_features
from fdiv.numerics.scales import Scaler

_JOINT_FUNCTIONS = 64  # kernel components of all of x; later ones are mostly noise


def max_waves(n_features: int) -> int:
    """Every permutation multiplies rows by functions, so a wider table gets fewer of both."""
    return 16 if n_features <= 10 else 8 if n_features <= 50 else 2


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


def product_features(data: Paired, seed: int) -> ProductFeatures:
    n, d = data.x.shape
    waves, scaled = min(max_waves(d), max(2, n // 10)), Scaler.learn(data.x)(data.x)
    targets = target_features(data.y, data.labels, min(8, max(2, n // 10)), 100, seed)
    if targets.shape[1] == 0 or not scaled.any():
        return ProductFeatures(np.zeros((n, 1)), np.zeros((n, 1)), np.ravel)
    features, split = _basis_functions(scaled, waves, seed)
    depths, q = [k - 1 for k in (1, 2, 4, 8, 16) if k <= waves], targets.shape[1]
    # Contrasts between classes have no order of smoothness, so they are only taken all together.
    ends = [-1] if any(data.labels) else sorted({0, min(1, q - 1), q - 1})

    def statistics(sums: NDArray[Any]) -> FloatArray:
        squares = np.square(sums).cumsum(axis=1)[:, ends]
        own = squares[:split].reshape(d, waves, -1).cumsum(axis=1)[:, depths]
        joint = squares[split:].cumsum(axis=0)[::-1][:: _JOINT_FUNCTIONS // 4]
        return np.concatenate([own.ravel(), own.sum(axis=0).ravel(), joint.ravel()], dtype=float)

    return ProductFeatures(features, targets.astype(np.float32), statistics)
