"""The least-squares probabilistic classifier.

Each class's indicator is ridge-regressed on Gaussian kernels centred in that class. The outputs
are clipped at 0 and normalised. The fit needs only sums over rows, so it streams.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Paired, Sampling, SubspaceOptimizer
from fdiv.numerics.dependence.bases import pilot
from fdiv.numerics.dependence.reduction import Reduction
from fdiv.numerics.gaussian import blocks, choose_centers, kernels_at, median_distance
from fdiv.numerics.ridge import ridge_solutions
from fdiv.numerics.scales import Scaler, range_scaler
from fdiv.numerics.whitening import spectrum
from fdiv.parallel import thread_map

_RIDGES = (1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1)  # multiples of the top eigenvalue

Preparation = Callable[[NDArray[Any]], FloatArray]


def _normalized(outputs: FloatArray, prior: FloatArray) -> FloatArray:
    """Probabilities from outputs whose last axis is the classes."""
    clipped = np.maximum(outputs, 0.0)
    # So small a share of the prior decides only where every class's output is about 0.
    clipped += 1e-3 * prior * (clipped.sum(axis=-1, keepdims=True) + 1e-30)
    return np.asarray(clipped / clipped.sum(axis=-1, keepdims=True))


@attrs.frozen(eq=False)
class Classifier:
    """Called on rows, it gives their probabilities, shape (rows, classes)."""

    features: Preparation
    sigma: float
    ridge: float
    centers: list[FloatArray]
    coefficients: list[FloatArray]
    prior: FloatArray

    def __call__(self, x: NDArray[Any]) -> FloatArray:
        rows = self.features(x)
        outputs = [
            kernels_at(rows, centers, self.sigma) @ theta
            for centers, theta in zip(self.centers, self.coefficients, strict=True)
        ]
        return _normalized(np.column_stack(outputs), self.prior)


def _center_rows(codes: IntArray, label: int, n_classes: int, seed: int) -> IntArray:
    own = np.flatnonzero(codes == label)
    # A class's solve costs the cube of its centres, and scoring a row costs all the classes'.
    return own[choose_centers(len(own), int(np.clip(2000 // n_classes, 8, 200)), seed)]


def _solutions(gram: FloatArray, moments: FloatArray, ridges: tuple[float, ...]) -> FloatArray:
    """θ for each ridge, which is a multiple of the largest eigenvalue; shape (centres, ridges)."""
    values, axes = spectrum(gram)
    return ridge_solutions(values, axes, moments, np.array(ridges) * values[-1])


def _tune(
    rows: FloatArray, codes: IntArray, sampling: Sampling, prior: FloatArray, seed: int
) -> tuple[float, ...]:
    """The least cross-validated Brier score, with its width and ridge."""
    n, widths = len(rows), np.array([0.1, 0.2, 0.35, 0.55, 0.9, 1.6]) * median_distance(rows)
    folds = sampling.splits(3, classes=codes)

    def brier(sigma: float) -> FloatArray:
        outputs = np.zeros((len(_RIDGES), n, len(prior)))
        for label in np.unique(codes):
            at = _center_rows(codes, label, len(prior), seed)
            kernels = kernels_at(rows, rows[at], sigma)
            gram, moments = kernels.T @ kernels, (codes == label) @ kernels
            for train, held in folds:
                # A held-out row is no centre either, or it would score itself.
                if (usable := np.isin(at, train)).any():
                    own = kernels[held][:, usable]
                    theta = _solutions(
                        gram[np.ix_(usable, usable)] - own.T @ own,
                        moments[usable] - (codes[held] == label) @ own,
                        _RIDGES,
                    )
                    outputs[:, held, label] = (own @ theta).T
        errors = _normalized(outputs, prior)
        errors[:, np.arange(n), codes] -= 1
        return np.asarray(np.square(errors).sum(axis=2).mean(axis=1))

    scores = np.array(thread_map(brier, widths))
    width, ridge = np.unravel_index(scores.argmin(), scores.shape)
    return scores.min(), widths[width], _RIDGES[ridge]


def _class_sums(
    rows: FloatArray, codes: IntArray, sigma: float, item: tuple[int, FloatArray]
) -> FloatArray:
    kernels = kernels_at(rows, item[1], sigma)
    return np.vstack([kernels.T @ kernels, (codes == item[0]) @ kernels])


def fit_classifier(
    data: Paired, optimizer: SubspaceOptimizer | None, seed: int, max_rows: int = 3000
) -> Classifier:
    """y numbers the classes from 0. With an `optimizer`, x's informative part competes too."""
    x, codes, rows = data.x, data.y[:, 0].astype(np.intp), pilot(data, seed, min(max_rows, 3000))
    prior, few = np.bincount(codes) / len(codes), data.take(rows)
    options: list[Preparation] = [Scaler.learn(few.x), range_scaler(few.x)]
    if optimizer is not None:
        options.append(Reduction.learn(few, optimizer, seed))
    tuned = [(_tune(each(few.x), codes[rows], few.sampling, prior, seed), each) for each in options]
    (_, sigma, ridge), features = min(tuned, key=lambda pair: pair[0][0])
    centers = [features(x[_center_rows(codes, k, len(prior), seed)]) for k in range(len(prior))]
    sums = [np.zeros((len(own) + 1, len(own))) for own in centers]
    for block in blocks(len(x)):
        of_class = partial(_class_sums, features(x[block]), codes[block], sigma)
        for total, part in zip(sums, thread_map(of_class, enumerate(centers)), strict=True):
            total += part
    coefficients = [_solutions(total[:-1], total[-1], (ridge,))[:, 0] for total in sums]
    return Classifier(features, float(sigma), ridge, centers, coefficients, prior)
