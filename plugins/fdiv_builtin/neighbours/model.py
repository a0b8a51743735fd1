"""A ratio from each sample's weight near a row, which suits a small cluster in many columns.

The rows are gathered in small cells. A fit keeps only the cells' means and weights, and so no row.
"""

from functools import partial

import attrs
import numpy as np

from fdiv.contracts import (
    Axis,
    Divergence,
    FloatArray,
    Grid,
    IntArray,
    Params,
    RatioFit,
    Samples,
    Sampling,
    ScanModel,
    Scores,
    State,
    StorableModel,
    Stream,
    StreamingModel,
    WeightedModel,
    Weights,
    settings,
)
from fdiv.numerics.microaggregation import cell_means
from fdiv_builtin.neighbours.regions import Index, neighbourhoods


def _masses(
    index: Index, rows: FloatArray, is_numerator: bool, weights: FloatArray | None = None
) -> FloatArray:
    """The weight in each cell, in the place of the rows' own sample."""
    own = np.bincount(index.closest(rows), weights, len(index.rows)).astype(float)
    return np.asarray(np.multiply.outer([is_numerator, not is_numerator], own))


@attrs.frozen(eq=False)
class NeighbourFit(RatioFit):
    """`masses`, shape (2, cells), is each sample's weight. A row's neighbours are `reach` cells."""

    divergence: Divergence
    index: Index
    masses: FloatArray
    reach: int

    def score(self, rows: FloatArray) -> FloatArray:
        if not len(rows):
            return np.zeros(0)
        distances, cells = self.index.nearest(rows, min(self.reach + 1, len(self.index.rows)))
        # A cell's part falls to nothing where the next would take its place, so there is no jump.
        parts = np.square(distances[:, -1:]) - np.square(distances)
        parts = (parts + 1e-9) / (parts[:, :1] + 1e-9)
        totals = self.masses.sum(axis=1, keepdims=True)
        # Each sample's share starts from two rows of the smaller one.
        first, second = (self.masses[:, cells] * parts).sum(axis=2) / totals + 2 / totals.min()
        return self.divergence.to_score(np.log(first / second))


@attrs.frozen(kw_only=True)
class NeighbourModel(ScanModel, WeightedModel, StreamingModel, StorableModel):
    """The ratio of the samples' counts in a row's `reach` nearest of up to so many `cells`."""

    reach: tuple[float, ...] = settings.positive_values((2, 4, 8, 16, 32, 64))
    cells: int = settings.integer(500, minimum=1, maximum=5000)

    def grid(self, samples: Samples) -> Grid:
        return Grid({"reach": Axis(self.reach)} if len(self.reach) > 1 else {})

    def _reach(self, params: Params) -> int:
        return int(np.ceil(params.get("reach", self.reach[0])))

    def candidate_complexity(self) -> float:
        """Its scores are noisy, so it must win clearly."""
        return 10.0

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> NeighbourFit:
        pooled = np.concatenate(samples)
        few = pooled[Sampling(len(pooled)).batch(16 * self.cells, seed)]
        index = Index(cell_means(few, self.cells))
        each = map(partial(_masses, index), samples, (True, False), weights or (None, None))
        return NeighbourFit(divergence, index, np.add(*each), self._reach(params))

    def holdout_scores(
        self,
        divergence: Divergence,
        train: Samples,
        test: Samples,
        grid: Grid,
        seed: int,
        weights: Weights | None = None,
    ) -> Scores:
        fit = self.fit(divergence, train, {"reach": 1}, seed, weights)
        reaches = (self._reach(point) for point in grid.points())
        each = [attrs.evolve(fit, reach=reach).scores(test) for reach in reaches]
        return Scores(*(np.stack(side) for side in zip(*each, strict=True)))

    def refit(self, divergence: Divergence, stream: Stream, pilot: RatioFit) -> RatioFit:
        assert isinstance(pilot, NeighbourFit)
        return attrs.evolve(pilot, masses=stream.total(partial(_masses, pilot.index)))

    def regions(self, rows: FloatArray, count: int, seed: int) -> list[IntArray]:
        return neighbourhoods(rows, count, seed)

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, NeighbourFit)
        return {"centers": fit.index.rows, "masses": fit.masses, "reach": np.array(fit.reach)}

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        index = Index(state["centers"])
        return NeighbourFit(divergence, index, state["masses"], int(state["reach"]))
