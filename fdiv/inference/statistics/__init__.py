"""Two-sample statistics that cost one matrix product to refit under any relabelling of the rows.

Weight the relative Pearson divergence by the samples' sizes, and its mixture is the pooled sample,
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
        names: Each statistic's.
        parts: The part of the test that each belongs to.
        shares: Each one's share of the level. The means have half, since a shift is the commonest
            difference, and the others divide the rest equally.
        width: The number of features.
    """

    def __init__(self, rows: FloatArray) -> None:
        self._maps = [_unit_scores(column) for column in rows.T]
        scores = self._scores(rows)
        axes, grids = WhiteAxes(scores), pair_grids(scores)
        self._columns, third = SingleColumns(scores), ThirdMoments(axes, scores)
        families: list[tuple[Family, list[str]]] = [
            (Means(axes), ["means"]),
            (Covariances(axes), ["covariances"]),
            (self._columns, ["columns"]),
            (Neighbourhoods(scores), [f"kernel:{name}" for name in Neighbourhoods.names]),
            *((grid, [f"kernel:grid {grid.cells}"]) for grid in grids),
        ]
        if third.coverage >= 0.2:  # less is not worth their time
            families.append((third, ["covariances:third"]))

        self._families: dict[str, tuple[Family, slice]] = {}
        self.width = 0
        for family, names in families:
            self._families[names[0]] = family, slice(self.width, self.width + family.width)
            self.width += family.width
        self.names = [name for _, names in families for name in names]
        self.parts = [name.partition(":")[0] for name in self.names]
        others = len(self.names) - 1
        self.shares = np.array([0.5] + [0.5 / others] * others)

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
