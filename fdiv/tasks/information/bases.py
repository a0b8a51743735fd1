"""Orthonormal functions of columns, ordered from smooth to rough."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np
from scipy.special import ndtr

from fdiv.contracts import FloatArray, IntArray, Paired, Sampling
from fdiv.numerics.gaussian import choose_centers, kernels_at, median_distance
from fdiv.numerics.ranks import NormalScores
from fdiv.numerics.scales import Scaler
from fdiv.numerics.whitening import covariance, principal_whitening

_KERNELS = 200  # centres: about twice the components that are kept
_PILOT_ROWS = 10_000  # as a fit's `max_rows`
_PILOT_CELLS = 10**7  # 80 MB
_LEAST_PILOT_ROWS = 1000  # however wide they are
_RARE = 5  # times less than an even share; a label with more rows limits no fit
_STRETCH = 1.3  # of the ranks, so that the tails are resolved too
_WIDTH, _AXES_ROWS = 0.7, 2000  # a middling width, since it is not tuned; ten rows to a centre
ROWS_PER_WAVE = 50  # of y's functions: each adds noise, so their number grows with the rows


def pilot(data: Paired, seed: int, most: int = _PILOT_ROWS) -> IntArray:
    """The rows to learn from, in random order: `most`, or fewer if they are wide."""
    count = min(most, max(_LEAST_PILOT_ROWS, _PILOT_CELLS // data.x.shape[1]))
    return data.sampling.pilot(count, seed, [seed, 1])


def with_rare(rows: IntArray, labels: FloatArray, seed: int) -> IntArray:
    """`rows` and more of each label that they hold too few of, in random order.

    Sampling by label changes only the labels' shares, and not the law of x under each.
    """
    codes = np.unique(labels, return_inverse=True)[1]
    counts = np.bincount(codes[rows], minlength=codes.max() + 1)
    wanted = max(len(rows) // (_RARE * len(counts)), 1) - counts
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


def _waves(
    scores: Callable[[FloatArray], FloatArray], plain: Scaler | None, count: int, rows: FloatArray
) -> FloatArray:
    z = scores(rows[:, 0])
    waves = np.cos(np.outer(np.pi * ndtr(z / _STRETCH), np.arange(1, count + 1)))
    if plain is None:
        return np.asarray(waves)
    value = plain(rows)[:, 0]
    return np.column_stack([z, z**2, value, value**2, waves])


def wave_basis(column: FloatArray, most: int, *, powers: bool = False) -> Basis:
    """Cosines of one column's ranks, shape (rows, 1). They are bounded, whatever its tails.

    `powers` puts first the linear and quadratic terms, in which a Gaussian's log density is exact.
    """
    plain = Scaler.learn(column) if powers else None
    return Basis.learn(partial(_waves, NormalScores.learn(column[:, 0]), plain, most), column, most)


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


def _components(
    linear: FloatArray, centers: FloatArray, sigma: float, axes: FloatArray, rows: FloatArray
) -> FloatArray:
    return np.hstack([rows @ linear, kernels_at(rows, centers, sigma) @ axes])


def kernel_basis(rows: FloatArray, most: int, seed: int, *, linear: bool = False) -> Basis:
    """The principal components of Gaussian kernels on scaled rows, after linear terms if asked."""
    few = rows[choose_centers(len(rows), _AXES_ROWS, seed)]
    centers, sigma = distinct_centers(few, _KERNELS, seed), _WIDTH * median_distance(few)
    axes = _principal_axes(kernels_at(few, centers, sigma), most)
    slopes = _principal_axes(few, most // 2) if linear else np.zeros((rows.shape[1], 0))
    return Basis.learn(partial(_components, slopes, centers, sigma, axes), rows, most)


def target_features(
    y: FloatArray, labels: Sequence[bool], waves: int, classes: int, seed: int
) -> FloatArray:
    """Orthonormal functions of y, shape (rows, functions), whose `labels` columns hold classes.

    Several columns give each one's own functions, and then functions of them all together.
    """
    columns = [y[:, [j]] for j in range(y.shape[1])]
    share = waves if len(columns) == 1 else max(2, 2 * waves // len(columns))
    own = [
        (class_basis(column, classes) if label else wave_basis(column, share))(column)
        for column, label in zip(columns, labels, strict=True)
    ]
    if len(own) == 1:
        return own[0]
    leading = np.hstack([f if label else f[:, :1] for f, label in zip(own, labels, strict=True)])
    if leading.shape[1] == 0:
        return leading
    stacked = np.hstack([*own, kernel_basis(leading, 2 * waves, seed)(leading)])
    return Basis.learn(np.asarray, stacked, max(4 * waves, classes))(stacked)


def spelt_out(y: FloatArray, labels: Sequence[bool]) -> tuple[FloatArray, IntArray]:
    """y as features, with an indicator for each label, and the column that each comes from."""
    columns = [
        y[:, [j]] == np.unique(y[:, j]) if label else y[:, [j]] for j, label in enumerate(labels)
    ]
    widths = [column.shape[1] for column in columns]
    return np.hstack(columns, dtype=float), np.repeat(np.arange(len(labels)), widths)
