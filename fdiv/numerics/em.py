"""A Gaussian mixture fitted by EM, with as many components as validation rows support.

It starts as one Gaussian, and every component is split in two for as long as that helps. A
component may be as thin as the rows are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.numerics.gaussian import blocks
from fdiv.numerics.mixture import WhitenedRows
from fdiv.numerics.stopping import early_stopping

_ROWS_PER_COLUMN = 3  # of a component; with fewer its covariance is mostly chance


class GaussianMixture(NamedTuple):
    weights: FloatArray  # (components,)
    means: FloatArray  # (components, columns)
    covariances: FloatArray  # (components, columns, columns)

    @classmethod
    def m_step(cls, rows: FloatArray, responsibilities: FloatArray) -> "GaussianMixture":
        """The likeliest mixture, less any component that has too few rows."""
        sizes, d = responsibilities.sum(axis=0), rows.shape[1]
        is_kept = sizes >= min(_ROWS_PER_COLUMN * d, sizes.max())
        weights = (responsibilities[:, is_kept] / sizes[is_kept]).T
        means, covariances = weights @ rows, np.zeros((len(weights), d, d))
        for block in blocks(len(rows)):
            offsets = np.ascontiguousarray(rows[block].T) - means[:, :, None]
            covariances += offsets * weights[:, None, block] @ offsets.transpose(0, 2, 1)
        # On scaled columns, this floor makes an exact function worth about 12 nats.
        covariances += 1e-11 * (1 + covariances) * np.eye(d)
        return cls(sizes[is_kept] / sizes[is_kept].sum(), means, covariances)

    def _whitened_blocks(self, rows: FloatArray) -> Iterator[WhitenedRows]:
        roots = np.linalg.cholesky(self.covariances)
        logits, log_scales = np.log(self.weights), np.log(np.einsum("kdd->kd", roots))
        inverse = np.linalg.inv(roots)
        origins = inverse @ self.means[:, :, None]
        for block in blocks(len(rows)):
            z = (np.concatenate(inverse) @ rows[block].T).reshape(*self.means.shape, -1)
            z -= origins
            yield WhitenedRows(logits[None], log_scales[None], z.transpose(2, 0, 1))

    def e_step(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The responsibilities, of shape (rows, components), and each row's log density."""
        parts = (block.responsibilities() for block in self._whitened_blocks(rows))
        responsibilities, log_densities = map(np.concatenate, zip(*parts, strict=True))
        return responsibilities, log_densities

    def log_density(self, rows: FloatArray) -> FloatArray:
        return np.concatenate([block.log_density() for block in self._whitened_blocks(rows)])

    def marginal(self, columns: slice) -> "GaussianMixture":
        return GaussianMixture(
            self.weights, self.means[:, columns], self.covariances[:, columns, columns]
        )

    def split(self) -> "GaussianMixture":
        """Each component cut in two across its longest axis."""
        variances, axes = np.linalg.eigh(self.covariances)
        shifts = 0.6 * axes[:, :, -1] * np.sqrt(variances[:, -1:])
        within = self.covariances - shifts[:, :, None] * shifts[:, None]
        return GaussianMixture(
            np.tile(self.weights / 2, 2),
            np.concatenate([self.means + shifts, self.means - shifts]),
            np.concatenate([within, within]),
        )

    def sample(self, count: int, rng: np.random.Generator) -> FloatArray:
        """The rows of each component come together."""
        sizes, roots = rng.multinomial(count, self.weights), np.linalg.cholesky(self.covariances)
        parts = zip(sizes, self.means, roots, strict=True)
        return np.vstack(
            [mean + rng.normal(size=(n, len(mean))) @ root.T for n, mean, root in parts]
        )


def _run_em(mixture: GaussianMixture, rows: FloatArray) -> GaussianMixture:
    last = -np.inf
    for step in range(25):
        responsibilities, log_densities = mixture.e_step(rows)
        # Two halves part slowly at first, so early progress says nothing.
        if step > 8 and log_densities.mean() < last + 1e-3:
            break
        mixture, last = GaussianMixture.m_step(rows, responsibilities), log_densities.mean()
    return mixture


def _doublings(mixture: GaussianMixture, rows: FloatArray) -> Iterator[GaussianMixture]:
    n, d = rows.shape
    # A step costs components × columns for each row.
    max_components = min(64, 400 // d, n // (2 * _ROWS_PER_COLUMN * d))
    for _ in range(int(np.log2(max(max_components, 1)))):
        mixture = _run_em(mixture.split(), rows)
        yield mixture


def fit_mixture(train: FloatArray, validation: FloatArray) -> GaussianMixture:
    """The mixture of the `train` rows under which the `validation` rows are likeliest."""
    single = GaussianMixture.m_step(train, np.ones((len(train), 1)))
    return early_stopping(
        single,
        _doublings(single, train),
        lambda mixture: float(mixture.log_density(validation).mean()),
        patience=2,  # a pattern may need four components before it shows
        min_gain=3e-3,
    )
