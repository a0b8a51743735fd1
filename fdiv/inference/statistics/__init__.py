"""Two-sample statistics that cost one matrix product to refit under any relabelling of the rows.

Weigh the relative Pearson divergence by the samples' sizes, and its mixture is the pooled sample,
whatever the labels. For a model that is linear in features φ, the fitted divergence is then
δᵀ(H + λI)⁻¹δ up to a constant, where H is the pooled covariance of φ and δ the difference of its
means. So the features are whitened once, and each relabelling needs only its own δ.
"""

from typing import Protocol

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.inference.statistics.columns import PairGrid, SingleColumns, pair_grids
from fdiv.inference.statistics.kernels import Neighbourhoods
from fdiv.inference.statistics.moments import Covariances, Means, ThirdMoments, WhiteAxes
from fdiv.numerics.ranks import NormalScores

# Claims on the level. A shift is the commonest difference, and needs its share most. Halving any
# other share costs its cases about 0.07 of power, so the rest need no finer tuning.
_MEANS, _COVARIANCES, _COLUMNS = 4.4, 1.1, 1.0
_THIRD, _EACH_KERNEL, _ALL_GRIDS = 0.6, 0.4, 1.4  # these make no claim where they cannot see
_LEAST_COVERAGE = 0.2  # third moments that cover less are not worth their time


class Family(Protocol):
    """So many features, and one or more statistics of their contrasts."""

    width: int

    def features(self, scores: FloatArray) -> FloatArray:
        """Each batch's mean: shape (batches, rows, columns) to (batches, width)."""
        ...

    def evaluate(self, contrasts: FloatArray) -> FloatArray:
        """Shape (labellings, width) to (labellings,), or to (labellings, statistics)."""
        ...


def _unit_scores(column: FloatArray) -> NormalScores:
    """Normal scores at mean 0 and deviation 1, which ties would otherwise disturb."""
    plain = NormalScores.learn(column, 256)
    scores = plain(column)
    return NormalScores(plain.knots, (plain.scores - scores.mean()) / (scores.std() or 1.0))


class Statistics:
    """The features and the statistics, learnt from pooled `rows` in an order that hides the labels.

    Attributes:
        shares: Each statistic's name, and its share of the test's level. Where several have one
            name before a colon, they are reported together.
        width: The number of features.
    """

    def __init__(self, rows: FloatArray) -> None:
        self._maps = [_unit_scores(column) for column in rows.T]
        scores = self._scores(rows)
        axes, grids = WhiteAxes(scores), pair_grids(scores)
        self._columns, third = SingleColumns(scores), ThirdMoments(axes, scores)
        families: list[tuple[Family, dict[str, float]]] = [
            (Means(axes), {"means": _MEANS}),
            (Covariances(axes), {"covariances": _COVARIANCES}),
            (self._columns, {"columns": _COLUMNS}),
            (Neighbourhoods(scores), {f"kernel:{k}": _EACH_KERNEL for k in Neighbourhoods.names}),
            *((grid, {f"kernel:grid {grid.cells}": _ALL_GRIDS / len(grids)}) for grid in grids),
        ]
        if third.coverage >= _LEAST_COVERAGE:
            families.append((third, {"covariances:third": _THIRD * third.coverage}))

        self._families: dict[str, tuple[Family, slice]] = {}
        self.width, claims = 0, dict[str, float]()
        for family, own in families:
            self._families[next(iter(own))] = family, slice(self.width, self.width + family.width)
            self.width, claims = self.width + family.width, claims | own
        self.shares = {name: claim / sum(claims.values()) for name, claim in claims.items()}

    def _scores(self, rows: FloatArray) -> FloatArray:
        pairs = zip(rows.T, self._maps, strict=True)
        return np.column_stack([knots(column) for column, knots in pairs])

    def features(self, batches: FloatArray) -> FloatArray:
        """The mean features of each batch: shape (batches, rows, columns) to (batches, width)."""
        scores = self._scores(batches.reshape(-1, batches.shape[2])).reshape(batches.shape)
        return np.hstack([family.features(scores) for family, _ in self._families.values()])

    def evaluate(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The statistics, shape (labellings, statistics), and each column's own, by column.

        A row of `contrasts` is one labelling's δ over its standard error for a feature of unit
        variance.
        """
        each = [family.evaluate(contrasts[:, at]) for family, at in self._families.values()]
        by_column = self._columns.by_column(contrasts[:, self._families["columns"][1]])
        return np.column_stack(each), by_column

    def loadings(self, contrast: FloatArray) -> dict[str, FloatArray]:
        """How much each column adds to the statistics that can tell, up to a factor."""
        return {
            name: family.loadings(contrast[at].astype(float))
            for name, (family, at) in self._families.items()
            if isinstance(family, Means | Covariances | ThirdMoments | PairGrid)
        }
