"""Cheap guesses at the directions of x that matter, for a climb to start from.

`targets` are orthonormal functions of y, shape (rows, functions).
"""

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.numerics.dependence.bases import cosine_basis
from fdiv.numerics.geometry import orthonormalize, tangent
from fdiv.numerics.scales import unit_rows


def screen(x: FloatArray, targets: FloatArray) -> FloatArray:
    """A quick score of each feature on its own."""
    waves = (cosine_basis(column, 6)(column) for column in x.T[:, :, None])
    n, q = targets.shape
    scores = [np.square(w.T @ targets).sum() / n - q * w.shape[1] for w in waves]
    return np.where(np.ptp(x, axis=0) > 0, scores, -np.inf)


def moment_axes(x: FloatArray, targets: FloatArray) -> list[FloatArray]:
    """Directions along which y moves the mean of whitened x, its spread, or both; best first."""
    n, d = x.shape
    targets = targets - targets.mean(axis=0)
    means = x.T @ targets / n
    spreads = np.zeros((d, d))
    for target in targets.T:
        second = (x.T * target) @ x / n
        spreads += second @ second / 2
    matrices = (means @ means.T, spreads, means @ means.T + spreads)
    return [np.linalg.eigh(matrix)[1].T[::-1] for matrix in matrices]


def extend(basis: FloatArray, directions: FloatArray, size: int) -> FloatArray:
    """`basis` completed to `size` rows by the first of `directions` that it does not cover."""
    for direction in directions:
        if len(basis) < size and np.square(new := tangent(basis, direction[None])).sum() > 0.4:
            basis = np.vstack([basis, new / np.linalg.norm(new)])
    return orthonormalize(np.vstack([basis, np.zeros((size - len(basis), basis.shape[1]))]))


def fourier_axes(x: FloatArray, target: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Directions of whitened x along which a target oscillates, which moments miss; best first.

    They are the peaks of c(ω) = |mean target · exp(i ω·x)|. Near one, log c falls as half the
    squared distance for Gaussian x, so its gradient is the whole way to the top.
    """
    # A peak is narrow, so the starts are many, and every step takes a sine for each row and start.
    n_rows, n_starts = 1500, 384
    rows, weights = x[:n_rows].astype(np.float32), target[:n_rows] - target.mean()
    weighted = (np.column_stack([np.ones(len(rows)), rows]).T * weights).astype(np.float32)
    omega = rng.standard_normal((x.shape[1], n_starts))
    # Moments see slower waves, and faster ones have too narrow a peak.
    omega *= rng.uniform(1.5, 3.5, n_starts) / np.linalg.norm(omega, axis=0)
    for _ in range(8):
        phase = rows @ omega.astype(np.float32)
        real, imaginary = weighted @ np.cos(phase), weighted @ np.sin(phase)
        power = real[0] ** 2 + imaginary[0] ** 2 + 1e-6
        step = (imaginary[0] * real[1:] - real[0] * imaginary[1:]) / power
        omega += step / np.maximum(np.linalg.norm(step, axis=0), 1.0)
    return unit_rows(omega.T[np.argsort(-power, kind="stable")])
