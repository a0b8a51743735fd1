"""Two Gaussians between two samples, on the scale of each column that makes both most normal."""

import attrs
import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr, ndtri

from fdiv.contracts import FloatArray, Samples
from fdiv.numerics.scales import quantiles


def _binormal(first: FloatArray, second: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Knots and their values, for an increasing map under which two sorted columns are normal.

    If there is one, the probits of their two distribution functions lie on a line. Each sample
    then gives the map where it has rows. Samples that hardly meet keep their own scale.
    """
    levels = ndtr(np.linspace(-4, 4, 33))
    knots = np.sort(np.hstack([quantiles(side, levels) for side in (first, second)]))
    probits, precisions, is_known = [], [], np.diff(knots, prepend=-np.inf) > 0
    for side in (first, second):
        n, below = len(side), (side.searchsorted(knots) + side.searchsorted(knots, "right")) / 2
        share = below.clip(0.5, n - 0.5) / n
        probits.append(ndtri(share))
        is_inside = (below > 0) & (below < n)
        squared_density = np.exp(-np.square(probits[-1])) / (2 * np.pi)
        precisions.append(is_inside * n * squared_density / (share * (1 - share)))
        is_known &= np.minimum(below, n - below) >= 5  # rows on each side of the knot
    if is_known.sum() < 3 or np.ptp(probits[0][is_known]) * np.ptp(probits[1][is_known]) == 0:
        return knots, (knots - knots.mean()) / (knots.std() or 1.0)
    x, y = (own[is_known] for own in probits)
    weights = 1 / (1 / precisions[0][is_known] + 1 / precisions[1][is_known])
    spread = np.cov(x, y, aweights=weights, ddof=0)
    slope = np.sqrt(spread[1, 1] / spread[0, 0])
    moved = np.average(y, weights=weights) + slope * (probits[0] - np.average(x, weights=weights))
    values = np.average([moved, probits[1]], 0, [precisions[0] / slope**2, precisions[1]])
    return knots, np.maximum.accumulate(values)


@attrs.frozen(eq=False, kw_only=True)
class NormalBridge:
    """Saved fits hold these fields. `roots` are the Cholesky factors of the two covariances."""

    knots: FloatArray
    values: FloatArray
    means: FloatArray
    roots: FloatArray

    @classmethod
    def of(cls, samples: Samples) -> "NormalBridge":
        maps = np.array(list(map(_binormal, *(np.sort(side.T) for side in samples))))
        unfitted = cls(knots=maps[:, 0], values=maps[:, 1], means=np.zeros(0), roots=np.zeros(0))
        latent, d, roots = [unfitted.latent(side) for side in samples], samples.n_features, []
        for side in latent:
            # With few rows the least variances are far too small, and would decide the ratio.
            # The constant keeps the covariance of indicators, which sum to 1, invertible.
            floor = 1e-6 + (d / len(side)) ** 2 * side.var(axis=0).mean()
            spread = np.atleast_2d(np.cov(side.T, ddof=0)) + floor * np.eye(d)
            roots.append(np.linalg.cholesky(spread))
        means = np.array([side.mean(axis=0) for side in latent])
        return attrs.evolve(unfitted, means=means, roots=np.array(roots))

    def latent(self, rows: FloatArray) -> FloatArray:
        return np.column_stack(list(map(np.interp, rows.T, self.knots, self.values)))

    def white(self, side: int, latent: FloatArray) -> FloatArray:
        """Rows in the coordinates where that sample's Gaussian is the standard one."""
        return np.asarray(
            solve_triangular(self.roots[side], (latent - self.means[side]).T, lower=True).T
        )

    def log_ratio(self, latent: FloatArray) -> FloatArray:
        first, second = (
            np.square(self.white(k, latent)).sum(axis=1) / 2 + np.log(root.diagonal()).sum()
            for k, root in enumerate(self.roots)
        )
        return np.asarray(second - first)
