"""Least-squares conditional density estimation, with separate widths for x and for y."""

import numpy as np
import scipy

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.dependence.experts import Experts
from fdiv.numerics.gaussian import (
    choose_centers,
    gaussian,
    kernels_at,
    median_distance,
    normalize,
    squared_distances,
)
from fdiv.numerics.newton import solve


def coefficients(
    gram: FloatArray, moments: FloatArray, v: FloatArray, sigma: float, ridges: tuple[float, ...]
) -> FloatArray:
    """θ = max(0, (H + λI)⁻¹h) for each ridge, shape (centres, ridges).

    `gram` is mean k(x, u_l) k(x, u_m), and `moments` is h. λ is a multiple of H's mean diagonal.
    """
    overlap = (np.sqrt(np.pi) * sigma) ** v.shape[1] * kernels_at(v, v, np.sqrt(2) * sigma)
    hessian = gram * overlap
    unit = np.eye(len(v)) * hessian.diagonal().mean()
    return np.maximum(np.column_stack([solve(hessian + r * unit, moments) for r in ridges]), 0.0)


def _trend(x: FloatArray, y: FloatArray) -> FloatArray:
    """The slopes of each y column on x, shape (y columns, x features), where they explain most."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    slopes = solve(x.T @ x + 1e-6 * np.eye(x.shape[1]), x.T @ y) if x.shape[1] else x.T @ y
    residual_variance = np.square(y - x @ slopes).sum(axis=0) / max(len(x) - x.shape[1] - 1, 1e-9)
    # A weaker trend is not worth its noise.
    return np.asarray((slopes * (residual_variance < 0.7 * y.var(axis=0))).T)


def _covering_rows(rows: FloatArray, count: int, seed: int) -> IntArray:
    """The rows nearest the means of k-means, which cover the data with few centres."""
    means = scipy.cluster.vq.kmeans(
        rows, rows[choose_centers(len(rows), count, seed)], thresh=1e-3
    )[0]
    # A cluster of two rows is a tie, which the order of the rows decides, and not rounding.
    order = np.linspace(0, 1e-7, len(rows))[:, None]
    return np.unique((squared_distances(rows, means) + order).argmin(axis=0))


def fit_lscde(
    train: tuple[FloatArray, FloatArray],
    held: tuple[FloatArray, FloatArray],
    n_centers: int,
    floor: FloatArray,
    seed: int,
) -> Experts:
    """Fit to (x, y) less a linear trend, choosing the widths and ridge by held-out likelihood.

    The grids are coarse, as `refine` takes over. `floor` is the least log width of each y column.
    """
    slopes = _trend(*train)
    x, y = train
    residuals, held_residuals = y - x @ slopes.T, held[1] - held[0] @ slopes.T
    unit = np.maximum(residuals.std(axis=0), np.exp(floor))
    at = _covering_rows(np.hstack([x, residuals / unit]), n_centers, seed)
    u, v = x[at], residuals[at] / unit
    x_near, x_held = squared_distances(x, u), squared_distances(held[0], u)
    y_near, y_held = (squared_distances(part / unit, v) for part in (residuals, held_residuals))
    least = float(np.max(np.exp(floor) / unit))
    y_widths = sorted({max(width, least) for width in (0.02, 0.04, 0.08, 0.15, 0.27, 0.45, 0.7)})
    y_kernels = [(gaussian(y_near, width), gaussian(y_held, width)) for width in y_widths]
    trials = []
    for x_width in np.array([0.04, 0.08, 0.16, 0.32, 0.64, 1.3]) * median_distance(x):
        near, gates = gaussian(x_near, x_width), normalize(x_held / (-2 * x_width**2))[0]
        gram = near.T @ near / len(x)
        for y_width, (own, fresh) in zip(y_widths, y_kernels, strict=True):
            moments = np.einsum("il,il->l", near, own) / len(x)
            theta = coefficients(gram, moments, v, y_width, ridges=(0.03, 0.3, 3.0))
            # A zero would leave some x with no expert, and no gradient could raise it.
            theta += 1e-3 * theta.mean(axis=0) + 1e-100
            density = (gates * fresh) @ theta / (gates @ theta) / y_width ** y.shape[1]
            scores = np.log(density + 1e-4).mean(axis=0)
            trials.append((scores.max(), x_width, y_width, theta[:, scores.argmax()]))
    _, x_width, y_width, theta = max(trials, key=lambda trial: trial[0])
    return Experts(
        centers=u.T,
        log_width=np.full(x.shape[1], np.log(x_width)),
        bias=np.log(theta),
        means=y[at].T,
        slopes=np.repeat(slopes[:, :, None], len(at), axis=2),
        log_spread=np.repeat(np.log(y_width * unit)[:, None], len(at), axis=1),
    )
