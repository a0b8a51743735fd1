"""The directions in which means and covariances differ: a strong start that is nearly free."""

import numpy as np

from fdiv.contracts import FloatArray, Samples
from fdiv.numerics.geometry import orthonormalize


class Moments:
    """The first two moments of two samples, on the principal axes of both together.

    With more features than rows there are only as many axes as the rows span.

    Attributes:
        mean: The pooled mean, shape (features,).
        axes: The pooled principal axes, shape (axes, features).
        variances: The pooled variance along each axis.
    """

    def __init__(self, samples: Samples) -> None:
        pooled = np.concatenate(samples)
        self.mean: FloatArray = pooled.mean(axis=0)
        pooled -= self.mean
        n, d = pooled.shape
        wide = d > n
        variances, vectors = np.linalg.eigh((pooled @ pooled.T if wide else pooled.T @ pooled) / n)
        keep = variances > max(1e-10 * variances[-1], 1e-280)
        self.variances: FloatArray = variances[keep]
        self.axes: FloatArray = vectors[:, keep].T
        if wide:
            self.axes = self.axes @ pooled / np.sqrt(n * self.variances)[:, None]
        self._mean_variance = float(variances.sum() / min(n, d))

        # The pooled moments are known, so the smaller sample's determine the other's.
        sizes = samples.sizes
        self._noise = 1 / sizes[0] + 1 / sizes[1]
        small = (pooled[: sizes[0]] if sizes[0] <= sizes[1] else pooled[sizes[0] :]) @ self.axes.T
        odds = len(small) / (n - len(small))
        mean, second = small.mean(axis=0), small.T @ small / len(small)
        self._mean_gap = (1 + odds) * mean
        self._covariance_gap = (1 + odds) * (second - np.diag(self.variances))
        self._covariance_gap -= (1 - odds**2) * np.outer(mean, mean)

    def whitening(self, shrinkage: float) -> FloatArray:
        """Each axis's factor for whitening by the covariance plus `shrinkage` mean variances."""
        return np.asarray(1 / np.sqrt(self.variances + shrinkage * self._mean_variance))

    def directions(
        self, n_components: int, shrinkage: float = 0.1, *, denoise: bool = False
    ) -> FloatArray:
        """A basis of the directions that differ most, in order.

        With δ and Δ the differences of the whitened means and covariances, they are the leading
        eigenvectors of δδᵀ + Δ²/2, mapped back. `denoise` discounts what sampling alone would
        give δ and the eigenvalues of Δ, so that the noise in one does not blur the other.
        """
        factor = self.whitening(shrinkage)
        shift, stretch = self._mean_gap * factor, self._covariance_gap * np.outer(factor, factor)
        if denoise and len(factor):
            kept = 0.02  # of a square that would be erased, so that directions keep an order
            values, vectors = np.linalg.eigh(stretch)
            white = self.variances * factor**2
            # Wigner's edge for a symmetric matrix whose entries have this sampling variance.
            edge = 4 * white.sum() * white.max() * self._noise
            stretch = vectors * np.sqrt(np.maximum(values**2 - edge, kept * values**2))
            chance = (white.sum() + 2 * np.linalg.norm(white)) * self._noise
            shift = shift * np.sqrt(max(1 - chance / (shift @ shift + 1e-300), kept))
        vectors = np.linalg.eigh(np.outer(shift, shift) + stretch @ stretch.T / 2)[1]
        leading = (vectors[:, ::-1][:, :n_components].T * factor) @ self.axes
        missing = np.zeros((n_components - len(leading), len(self.mean)))
        return orthonormalize(np.vstack([leading, missing]))
