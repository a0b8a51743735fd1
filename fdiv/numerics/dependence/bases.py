"""Orthonormal functions of columns, ordered from smooth to rough."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np
from scipy.special import ndtr

from fdiv.contracts import FloatArray, IntArray, Paired, Sampling
from fdiv.numerics.gaussian import choose_centers, kernels_at, median_distance
from fdiv.numerics.ranks import NormalScores
from fdiv.numerics.scales import Scaler
from fdiv.numerics.whitening import covariance, principal_whitening

ROWS_PER_WAVE = 50  # of y's functions: each adds noise, so their number grows with the rows


def pilot(data: Paired, seed: int, most: int = 10_000) -> IntArray:
    """The rows to learn from, in random order: `most`, or fewer if they are wide."""
    count = min(most, max(1000, 10**7 // data.x.shape[1]))  # 80 MB
    return data.sampling.pilot(count, seed, [seed, 1])


def with_rare(rows: IntArray, labels: FloatArray, seed: int) -> IntArray:
    """`rows` and more of each label that has under a fifth of an even share, in random order.

    Sampling by label changes only the labels' shares, and not the distribution of x under each.
    """
    codes = np.unique(labels, return_inverse=True)[1]
    counts = np.bincount(codes[rows], minlength=codes.max() + 1)
    wanted = max(len(rows) // (5 * len(counts)), 1) - counts
    is_spare = wanted[codes] > 0
    is_spare[rows] = False
    if not len(spare := np.flatnonzero(is_spare)):
        return rows
    spare = spare[Sampling(len(spare)).order([seed, 11])]
    more = [spare[codes[spare] == code][: wanted[code]] for code in np.unique(codes[spare])]
    rows = np.concatenate([rows, *more])
    return rows[Sampling(len(rows)).order([seed, 12])]


@attrs.frozen(eq=False)
class Basis:
    """Functions with mean 0 and identity covariance on the rows that they were learnt from."""

    dictionary: Callable[[FloatArray], FloatArray]
    mean: FloatArray
    rotation: FloatArray

    @classmethod
    def learn(
        cls, dictionary: Callable[[FloatArray], FloatArray], rows: FloatArray, most: int
    ) -> "Basis":
        """Gram-Schmidt on the dictionary, in order, skipping what earlier functions span."""
        values = dictionary(rows)
        mean = values.mean(axis=0)
        values = values - mean
        gram = values.T @ values / len(values)
        rotation, size = np.zeros((len(gram), min(most, len(gram)))), 0
        for j in range(len(gram)):
            overlap = gram[j] @ rotation
            left = gram[j, j] - overlap @ overlap
            if size < most and left > 1e-5 * gram[j, j] + 1e-12:
                rotation[:, size] = -rotation @ overlap
                rotation[j, size] += 1
                rotation[:, size] /= np.sqrt(left)
                size += 1
        return cls(dictionary, mean, rotation[:, :size])

    def __call__(self, rows: FloatArray) -> FloatArray:
        return np.asarray((self.dictionary(rows) - self.mean) @ self.rotation)


@attrs.frozen(eq=False)
class Cosines:
    """`count` cosines of one column's ranks, after two powers of it if there is a `scaler`."""

    scores: NormalScores
    scaler: Scaler | None
    count: int

    def __call__(self, rows: FloatArray) -> FloatArray:
        z = self.scores(rows[:, 0])
        # The ranks are stretched, so that the tails are resolved too.
        waves = np.cos(np.outer(np.pi * ndtr(z / 1.3), np.arange(1, self.count + 1)))
        if self.scaler is None:
            return np.asarray(waves)
        value = self.scaler(rows)[:, 0]
        return np.column_stack([z, z**2, value, value**2, waves])


def cosine_basis(column: FloatArray, most: int, *, powers: bool = False) -> Basis:
    """Cosines of one column's ranks, shape (rows, 1). They are bounded, whatever its tails.

    `powers` puts first the linear and quadratic terms, in which a Gaussian's log density is exact.
    """
    scores, scaler = NormalScores.learn(column[:, 0]), Scaler.learn(column) if powers else None
    return Basis.learn(Cosines(scores, scaler, most), column, most)


def class_basis(column: FloatArray, most: int) -> Basis:
    """Contrasts between the commonest labels of one column: the delta kernel."""
    classes, counts = np.unique(column, return_counts=True)
    common = classes[np.argsort(-counts, kind="stable")[:most]]
    return Basis.learn(lambda rows: (rows == common).astype(float), column, most)


def distinct_centers(rows: FloatArray, count: int, seed: int) -> FloatArray:
    """Random rows, with no two alike unless the rows leave no choice."""
    distinct = np.unique(rows[choose_centers(len(rows), 10 * count, seed)], axis=0)
    return np.asarray(distinct[choose_centers(len(distinct), count, seed)])


def _principal_axes(values: FloatArray, count: int) -> FloatArray:
    return principal_whitening(covariance(values), 1e-10)[:, ::-1][:, :count]


@attrs.frozen(eq=False)
class KernelComponents:
    """`linear` terms, and then Gaussian kernels on their principal `axes`."""

    linear: FloatArray
    centers: FloatArray
    sigma: float
    axes: FloatArray

    def __call__(self, rows: FloatArray) -> FloatArray:
        kernels = kernels_at(rows, self.centers, self.sigma)
        return np.hstack([rows @ self.linear, kernels @ self.axes])


def kernel_basis(rows: FloatArray, most: int, seed: int, *, linear: bool = False) -> Basis:
    """The principal components of Gaussian kernels on scaled rows, after linear terms if asked."""
    subsample = rows[choose_centers(len(rows), 2000, seed)]
    centers, sigma = distinct_centers(subsample, 200, seed), 0.7 * median_distance(subsample)
    axes = _principal_axes(kernels_at(subsample, centers, sigma), most)
    slopes = _principal_axes(subsample, most // 2) if linear else np.zeros((rows.shape[1], 0))
    return Basis.learn(KernelComponents(slopes, centers, sigma, axes), rows, most)


def target_features(
    y: FloatArray, labels: Sequence[bool], waves: int, classes: int, seed: int
) -> FloatArray:
    """Orthonormal functions of y, shape (rows, functions), whose `labels` columns hold classes.

    Several columns give each one's own functions, and then functions of them all together.
    """
    columns = [y[:, [j]] for j in range(y.shape[1])]
    share = waves if len(columns) == 1 else max(2, 2 * waves // len(columns))
    own = [
        (class_basis(column, classes) if label else cosine_basis(column, share))(column)
        for column, label in zip(columns, labels, strict=True)
    ]
    if len(own) == 1:
        return own[0]
    leading = np.hstack([f if label else f[:, :1] for f, label in zip(own, labels, strict=True)])
    if leading.shape[1] == 0:
        return leading
    stacked = np.hstack([*own, kernel_basis(leading, 2 * waves, seed)(leading)])
    return Basis.learn(np.asarray, stacked, max(4 * waves, classes))(stacked)


def one_hot(y: FloatArray, labels: Sequence[bool]) -> tuple[FloatArray, IntArray]:
    """y as features, with an indicator for each label, and the column that each comes from."""
    columns = [
        y[:, [j]] == np.unique(y[:, j]) if label else y[:, [j]] for j, label in enumerate(labels)
    ]
    widths = [column.shape[1] for column in columns]
    return np.hstack(columns, dtype=float), np.repeat(np.arange(len(labels)), widths)
