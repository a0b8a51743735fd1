"""Two-sample statistics that cost one matrix product to refit under any relabelling of the rows.

Weigh the relative Pearson divergence by the samples' sizes, and its mixture is the pooled sample,
whatever the labels. For a model that is linear in features φ, the fitted divergence is then
δᵀ(H + λI)⁻¹δ up to a constant, where H is the pooled covariance of φ and δ the difference of its
means. So the features are whitened once, and each relabelling needs only its own δ.
"""

import numpy as np

from fdiv.contracts import FloatArray
from fdiv_builtin.numerics.gaussian import gaussian, median_distance, squared_distances
from fdiv_builtin.numerics.scales import tied_scores
from fdiv_builtin.numerics.whitening import pooled_moments

_KNOTS = 256  # a step of 0.03 in normal scores
_AXES = 100  # the covariance statistic has a feature for each pair of them
_CENTERS = 100  # as the kernel model has
_WIDTHS = {0.15: 0.1, 0.4: 0.1, 1.0: 0.3}  # multiples of the median distance, and their shrinkage
_DEGREE = 4  # a column's location, spread, skew and tails
# What each further degree must add to a column's chi-square to be worth its noise.
_DEGREE_PRICE = 2.0
_SHRINKAGE = 0.02  # at least; an estimated covariance is worth less, the more columns it has
_MEANS, _OTHER = 0.58, 0.14  # a shift is the commonest difference, and needs its share most


def _spread_shrinkage(variances: FloatArray, noise: float) -> float:
    """Large where `noise`, the columns per row, explains the variances' spread."""
    spread = variances.var() / variances.mean() ** 2 if len(variances) else 0.0
    return noise / max(float(spread) - noise, noise / 10)


def _score_knots(column: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The knots of the increasing map that makes a column standard normal, as far as ties allow."""
    values, scores, counts = tied_scores(column)
    scores -= np.average(scores, weights=counts)
    scores /= np.sqrt(np.average(scores**2, weights=counts)) or 1.0
    if len(values) <= _KNOTS:
        return values, scores
    kept = np.unique(np.interp(np.linspace(-4, 4, _KNOTS), scores, np.arange(len(values))).round())
    return values[kept.astype(int)], scores[kept.astype(int)]


def _powers(scores: FloatArray) -> FloatArray:
    """Shape (degree, *scores.shape): powers of a bounded function, so no single row rules."""
    powers = np.empty((_DEGREE, *scores.shape))
    np.tanh(scores / 2, out=powers[0])
    for k in range(1, _DEGREE):
        np.multiply(powers[k - 1], powers[0], out=powers[k])
    return powers


class Statistics:
    """The features and the statistics, learnt from pooled `rows` in an order that hides the labels.

    Attributes:
        shares: Each statistic's name, and its share of the test's level. Where several have one
            name before a colon, they are reported together.
        width: The number of features.
    """

    def __init__(self, rows: FloatArray) -> None:
        n, d = rows.shape
        self._knots = [_score_knots(column) for column in rows.T]
        scores = self._scores(rows)

        # Constant columns are left out here, so that they cannot dilute the shrinkage.
        varying = scores.any(axis=0) | (not scores.any())
        moments, noise = pooled_moments(scores[:, varying]), varying.sum() / n
        factors = moments.whitening(_SHRINKAGE + noise)
        self._whiten = np.zeros((d, len(factors)))
        self._whiten[varying] = (moments.axes.T * factors)[:, ::-1]
        # The means lose power to a needless whitening, where the covariances need it all.
        gentler = moments.whitening(
            _SHRINKAGE + max(noise, _spread_shrinkage(moments.variances, noise))
        )
        self._mean_factors = (gentler / factors)[::-1]
        self._n_axes = min(_AXES, self._whiten.shape[1])
        self._upper = np.triu_indices(self._n_axes)

        # Each column's powers are made orthonormal in order. The ridge silences those that a
        # column with few values repeats.
        powers = _powers(scores).T
        powers -= powers.mean(axis=1, keepdims=True)
        gram = powers.transpose(0, 2, 1) @ powers / n + 1e-7 * np.eye(_DEGREE)
        self._orthonormal = np.linalg.inv(np.linalg.cholesky(gram))

        self._centers, unit = scores[:_CENTERS], median_distance(scores)
        distances = squared_distances(scores, self._centers)
        self._kernels = []
        for multiple, shrinkage in _WIDTHS.items():
            moments = pooled_moments(gaussian(distances, multiple * unit))
            self._kernels.append((multiple * unit, moments.axes.T * moments.whitening(shrinkage)))

        sizes = [self._whiten.shape[1], len(self._upper[0]), d * _DEGREE]
        self._ends = np.cumsum(sizes + [whiten.shape[1] for _, whiten in self._kernels])
        self.width = int(self._ends[-1])
        self.shares = {"means": _MEANS, "covariances": _OTHER, "columns": _OTHER}
        self.shares |= {f"kernel:{multiple}": _OTHER / len(_WIDTHS) for multiple in _WIDTHS}

    def _scores(self, rows: FloatArray) -> FloatArray:
        pairs = zip(rows.T, self._knots, strict=True)
        return np.column_stack([np.interp(column, *knots) for column, knots in pairs])

    def features(self, batches: FloatArray) -> FloatArray:
        """The mean features of each batch: shape (batches, rows, columns) to (batches, width)."""
        n, size, d = batches.shape
        scores = self._scores(batches.reshape(-1, d))
        white = (scores @ self._whiten).reshape(n, size, -1)
        leading = white[:, :, : self._n_axes]
        products = (leading.transpose(0, 2, 1) @ leading)[:, *self._upper] / size
        powers = _powers(scores).reshape(_DEGREE, n, size, d).mean(axis=2)
        columns = np.einsum("dkj,jnd->ndk", self._orthonormal, powers).reshape(n, -1)
        distances = squared_distances(scores, self._centers)
        kernels = [
            gaussian(distances, sigma).reshape(n, size, -1).mean(axis=1) @ whiten
            for sigma, whiten in self._kernels
        ]
        return np.hstack([white.mean(axis=1) * self._mean_factors, products, columns, *kernels])

    def _stretch(self, products: FloatArray) -> FloatArray:
        """The difference of second moments, as symmetric matrices."""
        position = np.zeros((self._n_axes, self._n_axes), dtype=np.intp)
        position[self._upper] = position.T[self._upper] = np.arange(products.shape[1])
        return np.take(products, position, axis=1)

    def evaluate(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The statistics, shape (labellings, statistics), and each column's own, by column.

        A row of `contrasts` is one labelling's δ over its standard error for a feature of unit
        variance.
        """
        means, products, columns, *kernels = np.split(contrasts, self._ends[:-1], axis=1)
        # The 8-norm of the eigenvalues finds the directions that differ most without searching
        # for them, and unlike the largest eigenvalue it also adds up many small differences.
        stretch = self._stretch(products)
        stretch = np.linalg.matrix_power(stretch / self._n_axes**0.5, 4)
        stretch = np.square(stretch, dtype=float).sum(axis=(1, 2)) ** 0.25
        gains = np.square(columns).reshape(len(contrasts), -1, _DEGREE).cumsum(axis=2)
        by_column = (gains - _DEGREE_PRICE * np.arange(_DEGREE)).max(axis=2)
        squares = [np.square(part, dtype=float).sum(axis=1) for part in (means, *kernels)]
        return np.column_stack(
            [squares[0], stretch, by_column.max(axis=1), *squares[1:]]
        ), by_column

    def loadings(self, contrast: FloatArray) -> dict[str, FloatArray]:
        """How much each column adds to the statistics of the moments, up to a factor."""
        means, products = np.split(contrast[None].astype(float), self._ends[:2], axis=1)[:2]
        # A whitened axis is turned back to the columns without undoing the whitening, so that a
        # column is blamed neither for its neighbours' shift nor for their noise.
        axes = self._whiten / np.linalg.norm(self._whiten, axis=0)
        stretch = self._stretch(products)[0]
        return {
            "means": np.square(axes @ means[0]),
            "covariances": np.square(axes[:, : self._n_axes] @ stretch @ stretch).sum(axis=1),
        }
