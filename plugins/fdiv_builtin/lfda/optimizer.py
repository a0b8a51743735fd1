"""LFDA (Sugiyama 2007), with the two samples as its classes.

Each scatter is ½ Σ W_ij (x_i - x_j)(x_i - x_j)ᵀ = Xᵀ (diag(W 1) - W) X, so it takes matrix
products on row blocks and no array of pairs.
"""

import functools
from collections.abc import Sequence

import attrs
import numpy as np
import scipy.linalg

from fdiv.contracts import (
    FloatArray,
    Proposals,
    Samples,
    SearchProblem,
    SearchResult,
    SubspaceOptimizer,
    settings,
)
from fdiv.numerics.gaussian import blocks, choose_centers, gaussian, squared_distances
from fdiv.search import Moments, fix_signs, orthonormalize


def _local_scatter(rows: FloatArray, neighbors: int) -> FloatArray:
    """½ Σ A_ij (x_i - x_j)(x_i - x_j)ᵀ over one class, with locally scaled affinities A."""
    rows = rows - rows.mean(axis=0)
    parts = blocks(len(rows), 256)  # small, since each row has an affinity with every other
    k = min(neighbors, len(rows) - 1)
    squared_scale = np.concatenate(
        [np.partition(squared_distances(rows[block], rows), k)[:, k] for block in parts]
    )
    # A row with k duplicates has no squared_scale, but for rounding, and so no affinity.
    has_scale = squared_scale > 1e-12 * np.einsum("ij,ij->i", rows, rows)
    inverse = np.where(has_scale, 1 / np.sqrt(np.where(has_scale, squared_scale, 1.0)), 0.0)
    scatter = np.zeros((rows.shape[1],) * 2)
    for block in parts:
        scaled = squared_distances(rows[block], rows) * np.outer(inverse[block], inverse)
        affinity = gaussian(scaled, 0.5**0.5) * np.outer(has_scale[block], has_scale)
        own = rows[block]
        scatter += own.T @ (affinity.sum(axis=1)[:, None] * own - affinity @ rows)
    return np.asarray((scatter + scatter.T) / 2)


def scatters(samples: Samples, neighbors: int) -> tuple[FloatArray, FloatArray]:
    """The between-class and within-class local scatter matrices."""
    n = sum(samples.sizes)
    gap = samples.numerator.mean(axis=0) - samples.denominator.mean(axis=0)
    between = np.outer(gap, gap) * (samples.sizes[0] * samples.sizes[1] / n)
    within = np.zeros_like(between)
    for rows in samples:
        local, centered = _local_scatter(rows, neighbors), rows - rows.mean(axis=0)
        within += local / len(rows)
        # Pairs across the classes add this class's own scatter once for each row of the other.
        between += (1 / n - 1 / len(rows)) * local + (1 - len(rows) / n) * (centered.T @ centered)
    return between, within


@attrs.frozen(kw_only=True)
class LocalFisher(SubspaceOptimizer):
    """The directions that separate the samples while keeping near neighbours together.

    The cost is quadratic in the rows, so it reads at most `max_rows` of each sample.

    The `neighbors`-th nearest row sets a row's local scale. `ridge` is added to the within-class
    scatter, as a multiple of its mean eigenvalue. It tries 1 to 5 dimensions.
    """

    neighbors: int = settings.integer(7)
    ridge: float = settings.number(1e-6, minimum=1e-12)
    max_rows: int = settings.integer(2000, minimum=2)

    @property
    def takes_weights(self) -> bool:
        return True

    def dimensions(self, n_features: int) -> Sequence[int]:
        return range(1, min(n_features, 5) + 1)

    def search(self, problem: SearchProblem, rng: np.random.Generator) -> SearchResult:
        seed = int(rng.integers(2**31))
        samples = Samples(
            *(x[choose_centers(len(x), self.max_rows, seed)] for x in problem.representative())
        )
        span = Moments(samples).axes
        directions = np.zeros((problem.n_components, samples.n_features))
        if len(span):
            between, within = scatters(samples.project(span), self.neighbors)
            size = max(np.trace(within), 1e-6 * np.trace(between)) / len(span)
            vectors = scipy.linalg.eigh(between, within + self.ridge * size * np.eye(len(span)))[1]
            leading = vectors[:, ::-1][:, : len(directions)].T @ span
            directions[: len(leading)] = leading
        return SearchResult(fix_signs(orthonormalize(directions)))

    def propose(
        self, problem: SearchProblem, dimensions: Sequence[int], rng: np.random.Generator
    ) -> Proposals:
        # The subspaces are nested, so the widest search serves them all.
        widest = attrs.evolve(problem, n_components=max(dimensions))
        basis = functools.cache(lambda: self.search(widest, rng).basis)

        def leading(m: int) -> SearchResult:
            return SearchResult(basis()[:m])

        return {f"m={m}": functools.partial(leading, m) for m in dimensions}
