"""A log ratio from a mixture of normal laws for x and y together, over its own two margins.

A component may be as thin as the rows are, so this ratio has no cap. It starts as one normal law,
and every component is cut in two for as long as the watched rows become likelier.
"""

from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import blocks, normalize

_THINNEST = 1e-11  # variance of a scaled column; it makes an exact function worth about 12 nats
_MOST_COMPONENTS, _MOST_MEANS = 64, 400  # and components × columns: each EM step costs as much
_ROWS_PER_COLUMN = 3  # of a component; with fewer its covariance is mostly chance
_STEPS, _CALM = 25, 1e-3  # of EM after each cut, and the nats a row at which they end sooner
_LEAST_GAIN = 3e-3  # nats a watched row, for twice the components to count as better
_PATIENCE = 2  # cuts without a gain, since a pattern may need four parts before it shows
_APART, _UNEQUAL = 0.6, 1.15  # of two halves: in deviations; and in variance, for heavy tails
_FAR_OUT = 30.0  # nats below the typical row, from where a wild one is no worse


class NormalMixture(NamedTuple):
    shares: FloatArray  # (components,)
    means: FloatArray  # (components, columns)
    covariances: FloatArray  # (components, columns, columns)

    @classmethod
    def of(cls, rows: FloatArray, owners: FloatArray) -> "NormalMixture":
        """EM's second step. `owners` (rows, components) shares each row out."""
        sizes, d = owners.sum(axis=0), rows.shape[1]
        is_kept = sizes >= min(_ROWS_PER_COLUMN * d, sizes.max())
        weights = (owners[:, is_kept] / sizes[is_kept]).T
        means, covariances = weights @ rows, np.zeros((len(weights), d, d))
        for block in blocks(len(rows)):
            offsets = np.ascontiguousarray(rows[block].T) - means[:, :, None]
            covariances += offsets * weights[:, None, block] @ offsets.transpose(0, 2, 1)
        covariances += _THINNEST * (1 + covariances) * np.eye(d)
        return cls(sizes[is_kept] / sizes[is_kept].sum(), means, covariances)

    def margin(self, columns: slice) -> "NormalMixture":
        return NormalMixture(
            self.shares, self.means[:, columns], self.covariances[:, columns, columns]
        )

    def halved(self) -> "NormalMixture":
        """Each component cut in two across its longest axis."""
        variances, axes = np.linalg.eigh(self.covariances)
        shifts = _APART * axes[:, :, -1] * np.sqrt(variances[:, -1:])
        within = self.covariances - shifts[:, :, None] * shifts[:, None]
        return NormalMixture(
            np.tile(self.shares / 2, 2),
            np.concatenate([self.means + shifts, self.means - shifts]),
            np.concatenate([within * _UNEQUAL, within / _UNEQUAL]),
        )

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """The rows of each component come together."""
        sizes, roots = rng.multinomial(count, self.shares), np.linalg.cholesky(self.covariances)
        parts = zip(sizes, self.means, roots, strict=True)
        return np.vstack(
            [mean + rng.normal(size=(n, len(mean))) @ root.T for n, mean, root in parts]
        )

    def explain(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """EM's first step: each row's owners, and its log density but for the constant in 2π."""
        roots = np.linalg.cholesky(self.covariances)
        inverse, logs = np.linalg.inv(roots), np.empty((len(roots), len(rows)))
        origins = inverse @ self.means[:, :, None]
        for block in blocks(len(rows)):
            white = (np.concatenate(inverse) @ rows[block].T).reshape(*self.means.shape, -1)
            white -= origins
            logs[:, block] = np.einsum("kdi,kdi->ki", white, white)
        logs *= -0.5
        logs += (np.log(self.shares) - np.log(np.einsum("kdd->kd", roots)).sum(axis=1))[:, None]
        return normalize(logs.T)


def _polished(mixture: NormalMixture, rows: FloatArray) -> NormalMixture:
    last = -np.inf
    for step in range(_STEPS):
        owners, logs = mixture.explain(rows)
        # Two halves part slowly at first, so a calm start says nothing.
        if step > _STEPS // 3 and logs.mean() < last + _CALM:
            break
        mixture, last = NormalMixture.of(rows, owners), logs.mean()
    return mixture


def _gain(logs: FloatArray, rival: FloatArray) -> float:
    return float(np.clip(logs - rival, -_FAR_OUT, _FAR_OUT).mean())


def grown(rows: FloatArray, watched: FloatArray) -> NormalMixture:
    """The mixture of `rows` under which the `watched` ones are likeliest."""
    n, d = rows.shape
    best = mixture = NormalMixture.of(rows, np.ones((n, 1)))
    most = min(_MOST_COMPONENTS, _MOST_MEANS // d, n // (2 * _ROWS_PER_COLUMN * d))
    logs, waited = best.explain(watched)[1], 0
    for _ in range(int(np.log2(max(most, 1)))):
        mixture = _polished(mixture.halved(), rows)
        if _gain(reached := mixture.explain(watched)[1], logs) > _LEAST_GAIN:
            best, logs, waited = mixture, reached, 0
        elif (waited := waited + 1) == _PATIENCE:
            break
    return best


def mixture_log_ratio(
    x: FloatArray, y: FloatArray, train: IntArray, watched: IntArray
) -> FloatArray:
    """That of each scaled row, which must have no ties."""
    wide, narrow = (x, y) if x.shape[1] >= y.shape[1] else (y, x)
    rows, d = np.hstack([wide, narrow]), wide.shape[1]
    joint = grown(rows[train], rows[watched])
    given = joint.explain(rows)[1] - joint.margin(slice(d)).explain(wide)[1]
    # A poor conditional density lowers the mean, but a poor margin would raise it. So the
    # narrower side, which is the easier to fit, also gets a mixture of its own.
    margin = joint.margin(slice(d, None)).explain(narrow)[1]
    own = grown(narrow[train], narrow[watched]).explain(narrow)[1]
    return given - (own if _gain(own[watched], margin[watched]) > 0 else margin)
