"""Two tables, opened for a fit: their encoding, their rows, and the pilot subsample."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import (
    Indicators,
    IntArray,
    PairSampling,
    Rows,
    Samples,
    Sampling,
    StoppedModel,
    StreamingModel,
    Weights,
)
from fdiv.registry.config import mention
from fdiv.registry.recipe import Recipe, models
from fdiv.rows.clues import Clues
from fdiv.rows.dependence import Dependence, SampleSizes
from fdiv.rows.lazy import LazySource, open_table, with_codes
from fdiv.rows.sources import ArraySource, BlockFunction, RowSource
from fdiv.rows.subsample import Subsample, effective_rows_of_all
from fdiv.support.errors import ConfigError
from fdiv.tables import Encoding
from fdiv.tables.codes import with_sample_codes
from fdiv.tables.declarations import Declared, RowOptions


@attrs.frozen(eq=False)
class Inputs:
    """The pilot is the `rows` of the sources, and `dependence` is that of those.

    `declared` covers all the rows, as does `sampling` if it is known. Where rows of weight 0 are
    left out of a source, `places` has the others' positions in their table.
    """

    encoding: Encoding
    sources: tuple[RowSource, RowSource]
    pilot: Samples
    dependence: Dependence
    declared: Sequence[Declared]
    rows: Rows
    indicators: Indicators
    sampling: PairSampling | None = None
    places: Mapping[int, IntArray] = attrs.Factory(dict)
    clues: Clues = attrs.Factory(Clues)

    @classmethod
    def of_sources(
        cls,
        sources: Sequence[RowSource],
        encoding: Encoding,
        sampling: PairSampling | None,
        max_rows: int,
        seed: int,
    ) -> "Inputs":
        """Two samples that are encoded already, and independent unless `sampling` says more."""
        first, second = pair = sources[0], sources[-1]
        sampling = sampling or PairSampling.independent([first.n_rows, second.n_rows])
        declared = [Declared(side.n_rows, sample_weight=side.weights) for side in sampling]
        rows = Rows(*(own.pilot(max_rows, seed, side) for side, own in enumerate(declared)))
        pilot = Samples(first.take(rows[0]), second.take(rows[1]))
        dependence = Dependence(sampling.take(rows))
        bare = Encoding.of_features(encoding.features)
        return cls(bare, pair, pilot, dependence, declared, rows, encoding.indicators, sampling)

    @classmethod
    def of_arrays(
        cls,
        arrays: Sequence[NDArray[Any]],
        encoding: Encoding,
        sampling: PairSampling | None,
        max_rows: int,
        seed: int,
    ) -> "Inputs":
        return cls.of_sources(list(map(ArraySource, arrays)), encoding, sampling, max_rows, seed)

    def with_codes(self) -> "Inputs":
        """With the codes that tell the pilot's samples apart, so no longer for a test."""
        encoding = with_sample_codes(self.encoding, self.pilot, self.dependence.pair)
        if encoding is self.encoding:
            return self
        first, second = (with_codes(source, encoding) for source in self.sources)
        return attrs.evolve(
            self,
            encoding=encoding,
            sources=(first, second),
            pilot=Samples(*map(encoding.coded, self.pilot)),
            indicators=encoding.indicators,
        )

    @property
    def sizes(self) -> tuple[int, int]:
        return self.sources[0].n_rows, self.sources[1].n_rows

    @property
    def is_subsampled(self) -> bool:
        return self.pilot.sizes != tuple(own.n_counted for own in self.declared)

    @property
    def is_lazy(self) -> bool:
        return any(isinstance(source, LazySource) for source in self.sources)

    @property
    def is_weighted(self) -> bool:
        """Whether any weights differ, in the pilot or in the rows that a fit goes on to."""
        beyond = (own.sample_weight for own in self.declared if self.is_subsampled)
        return self.dependence.pair.is_weighted or any(w is not None and np.ptp(w) for w in beyond)

    def effective_rows(self) -> tuple[float, float]:
        """The effective size of all the rows."""
        sampling = self.dependence.pair
        sizes = sampling.effective_rows(self.pilot)
        first, second = map(effective_rows_of_all, sampling, sizes, self.declared)
        return first, second

    def sample_sizes(self) -> SampleSizes:
        counts = [
            len(np.unique(groups[own.counted]))
            if (groups := own.subjects if own.groups is None else own.groups) is not None
            and self.dependence.units == "groups"
            else own.n_counted
            if side.units is None
            else side.n_units
            for own, side in zip(self.declared, self.dependence.pair, strict=True)
        ]
        return SampleSizes(
            self.dependence.units, counts, self.effective_rows(), list(self.dependence.doubts)
        )

    def weights(self) -> Weights:
        """Of all the rows, for a fit that goes past the pilot."""
        each = (Sampling(own.n_rows, own.sample_weight).row_weights for own in self.declared)
        return Weights(
            *(w * (size / len(w)) for w, size in zip(each, self.effective_rows(), strict=True))
        )

    def whole(self, prepare: BlockFunction, width: int) -> Samples:
        """Every row in memory, for a model that cannot stream. No source may be lazy."""
        arrays = [source for source in self.sources if isinstance(source, ArraySource)]
        return Samples(*(source.apply(prepare, (width,)) for source in arrays))


def open_inputs(
    recipe: Recipe,
    given: Mapping[str, object],
    seed: int,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    options: RowOptions,
) -> Inputs:
    tables = [open_table(table, name) for name, table in given.items()]
    pilot = Subsample.open(tables, recipe.max_rows, seed, columns, ignore, options, compacts=True)
    first, second = pilot.sources
    _refuse_unless_streaming(recipe, pilot.sources)
    parts = pilot.dependence, pilot.declared, Rows(*pilot.rows), pilot.encoding.indicators
    return Inputs(
        pilot.encoding,
        (first, second),
        Samples(*pilot.values),
        *parts,
        places=pilot.places,
        clues=pilot.clues,
    )


def _refuse_unless_streaming(recipe: Recipe, sources: Sequence[RowSource]) -> None:
    lazy = [source.table.name for source in sources if isinstance(source, LazySource)]
    for model in models(recipe) if lazy else ():
        if not isinstance(model, StreamingModel | StoppedModel):
            raise ConfigError(
                f"{mention('model', model)} needs all its rows in memory, but {lazy[0]} is a Dask "
                "collection; compute it first, or use a model that streams"
            )
