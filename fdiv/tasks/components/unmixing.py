"""The search for the unmixing W whose outputs share the least information.

That information is Σ H(wᵢ·x) - log |det W| - H(x), and the last term is fixed. W is not held to a
rotation of whitened rows: independent sources are correlated by chance in any sample, and to
remove that correlation is most of the error of methods that do.

1. The rows are whitened, with less weight on far ones.
2. From up to four starts, descents alternate with a search of every plane of two sources. Each
   entropy comes from the gaps between a source's sorted values.
3. A last descent smooths those gaps as much as suits each source.
4. If some rows lie far out, all this is repeated without them. They are set aside, with a note,
   only if the other rows reject the answer that they lead to. So a source's spikes stay, and faults
   go.
"""

import itertools

import numpy as np
from scipy.optimize import minimize

from fdiv.contracts import FloatArray, Sampling
from fdiv.numerics.scales import location_and_scale, unit_rows
from fdiv.numerics.whitening import covariance, principal_whitening
from fdiv.search import random_basis
from fdiv.tasks.components.entropy import BinnedEntropy, SplineEntropy

_KNOTS = 8  # of the search's entropy: enough to see modes


def _fence(radii: FloatArray) -> float:
    """The squared radius past which a row is far. Few normal rows in a thousand are."""
    median, high = np.quantile(radii, [0.5, 0.9])
    return float(high + 3 * (high - median) if high > median else radii.max())


def _whitening(rows: FloatArray, most: int) -> FloatArray:
    """Shape (directions, features): at most so many principal axes, which wild rows cannot turn."""
    center, scale = location_and_scale(np.sort(rows, axis=0))
    white, whitening = (rows - center) / scale, np.diag(1 / scale)
    for _ in range(4):  # it only has to put the search in reach
        radii = np.square(white).sum(axis=1)
        weights = 1 / np.maximum(radii / _fence(radii), 1)
        white = white - np.average(white, axis=0, weights=weights)
        axes = principal_whitening(white.T * weights @ white / len(rows), 1e-12)[:, -most:]
        white, whitening = white @ axes, axes.T @ whitening
    return whitening


def _descend(
    unmixing: FloatArray, white: FloatArray, entropy: BinnedEntropy, jitter: FloatArray
) -> FloatArray:
    """The nearest minimum, over the maps that add to each source some of the others.

    The sources are jittered, since ties make a kink, at which one source would halt them all.
    """
    sources, (size, n_rows) = unmixing @ white, white.shape
    sources -= np.median(sources, axis=1, keepdims=True)
    # Each move is scaled by its Fisher information, which differs a thousandfold between sources.
    scores = entropy.with_gradient(sources + jitter)[1]
    information = np.outer(np.square(scores).sum(axis=1), np.square(sources.clip(-30, 30)).sum(1))
    units = (1 - np.eye(size)) / np.sqrt(n_rows * np.maximum(information, 1))

    def objective(moves: FloatArray) -> tuple[float, FloatArray]:
        change = np.eye(size) + units * moves.reshape(size, size)
        entropies, gradient = entropy.with_gradient(change @ sources + jitter)
        slope = gradient @ sources.T - np.linalg.pinv(change).T
        value = entropies.sum() - np.linalg.slogdet(change)[1]
        return n_rows * value, n_rows * (units * slope).ravel()

    start = np.zeros(size**2)
    tolerance = 1e-3 / max(abs(objective(start)[0]), 1)  # in nats over all rows
    found = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 60, "maxfun": 120, "ftol": tolerance},
    )
    return unit_rows((np.eye(size) + units * found.x.reshape(size, size)) @ unmixing)


def _sweep(unmixing: FloatArray, white: FloatArray, entropy: BinnedEntropy) -> bool:
    """Move each pair of sources to the best two directions in its plane. Did any move?"""
    angles = np.arange(24) * np.pi / 24  # within the basin of any continuous source
    turns, moved = np.column_stack([np.cos(angles), np.sin(angles)]), False
    for pair in map(list, itertools.combinations(range(len(unmixing)), 2)):
        plane = np.linalg.qr(unmixing[pair].T)[0].T
        # The last two directions are the pair as it stands.
        directions = np.vstack([turns, unmixing[pair] @ plane.T])
        entropies = entropy(directions @ (plane @ white))
        areas = np.abs(directions @ (directions[:, ::-1] * [1, -1]).T)
        values = entropies[:, None] + entropies - np.log(areas + 1e-300)
        if values.min() < values[-1, -2] - 2 / white.shape[1]:  # less is noise
            best = list(divmod(int(values.argmin()), len(values)))
            unmixing[pair], moved = directions[best] @ plane, True
    return moved


def _search(white: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The best basin that a few starts reach."""
    size, n_rows = white.shape
    entropy = BinnedEntropy(n_rows, _KNOTS)
    found, jitter = [], 0.03 * rng.standard_normal(white.shape)
    for _ in range(int(np.clip(24 // size, 1, 4))):  # many sources are slow, and need fewer
        unmixing = _descend(random_basis(size, size, rng), white, entropy, jitter)
        for sweep in range(4):
            if not _sweep(unmixing, white, entropy) and sweep:
                break
            unmixing = _descend(unmixing, white, entropy, jitter)
        found.append(unmixing)
    return min(found, key=lambda each: entropy(each @ white).sum() - np.linalg.slogdet(each)[1])


def _solve(white: FloatArray, seed: int) -> FloatArray:
    rng = np.random.default_rng(seed)
    # A subsample finds the right basin, and all the rows then place the minimum.
    unmixing = _search(white[:, Sampling(white.shape[1]).subsample(4000, rng)], rng)
    noise = rng.standard_normal(white.shape)
    for jitter in (size * noise for size in (0.03, 0.001)):
        unmixing = _descend(unmixing, white, SplineEntropy(unmixing @ white + jitter), jitter)
    return unmixing


def _information(unmixing: FloatArray, white: FloatArray) -> float:
    """In nats over all rows, but for a constant."""
    unmixing = unmixing / (unmixing @ white).std(axis=1, keepdims=True)
    entropies = SplineEntropy(sources := unmixing @ white)(sources)
    return float(white.shape[1] * (entropies.sum() - np.linalg.slogdet(unmixing)[1]))


def _solve_robustly(white: FloatArray, seed: int) -> tuple[FloatArray, FloatArray]:
    """The unmixing, and the rows that it rests on.

    Far rows say most of all if they are a source's spikes, and mislead if they are faults. They
    are taken for faults if the other rows clearly reject the answer that they lead to.
    """
    size, radii = len(white), np.square(white).sum(axis=0)
    unmixing, bulk = _solve(white, seed), white[:, radii <= _fence(radii)]
    # If the other rows do not vary in some direction, the far ones are a source.
    if bulk.size < white.size and np.linalg.matrix_rank(covariance(bulk.T), 1e-6) == size:
        other = _solve(bulk, seed)
        # Chance gives about half a nat for each entry of the unmixing.
        if _information(unmixing, bulk) - _information(other, bulk) > 1.5 * size**2:
            return other, bulk
    return unmixing, white


def unmix(rows: FloatArray, most: int, seed: int) -> tuple[FloatArray, FloatArray, int]:
    """The unmixing (sources, features) at any scale, their negentropies, and the rows set aside.

    There are `most` sources, or as many as the directions in which the `rows` vary.
    """
    whitening = _whitening(rows, most)
    white = whitening @ (rows - np.median(rows, axis=0)).T
    unmixing, white = _solve_robustly(white, seed) if len(white) > 1 else (np.eye(1), white)
    sources = unmixing @ white
    entropies = BinnedEntropy(white.shape[1], _KNOTS)(sources)
    return unmixing @ whitening, np.log(sources.std(axis=1)) - entropies, len(rows) - len(white.T)
