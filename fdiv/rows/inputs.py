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
from fdiv.reading.containers import is_lazy
from fdiv.reading.frames import as_table
from fdiv.registry.config import mention
from fdiv.registry.recipe import Recipe, models
from fdiv.rows.clues import Clues, with_clues
from fdiv.rows.dependence import Dependence, SampleSizes, find_dependence
from fdiv.rows.lazy import LazySource, LazyTable
from fdiv.rows.opening import counted_rows
from fdiv.rows.sources import ArraySource, BlockFunction, RowSource
from fdiv.support.errors import ConfigError, InputError
from fdiv.support.wording import Note
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.codes import CodedRows, with_sample_codes
from fdiv.tables.declarations import Declared, Lookup, RowOptions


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
    def of_arrays(
        cls,
        arrays: Sequence[NDArray[Any]],
        encoding: Encoding,
        sampling: PairSampling | None,
        max_rows: int,
        seed: int,
    ) -> "Inputs":
        """Two samples that are encoded already, and independent unless `sampling` says more."""
        first, second = sources = ArraySource(arrays[0]), ArraySource(arrays[-1])
        sampling = sampling or PairSampling.independent([first.n_rows, second.n_rows])
        declared = [Declared(side.n_rows, sample_weight=side.weights) for side in sampling]
        rows = Rows(*(own.pilot(max_rows, seed, side) for side, own in enumerate(declared)))
        pilot = Samples(first.take(rows[0]), second.take(rows[1]))
        dependence = Dependence(sampling.take(rows))
        bare = Encoding.of_features(encoding.features)
        return cls(bare, sources, pilot, dependence, declared, rows, encoding.indicators, sampling)

    def with_codes(self) -> "Inputs":
        """With the codes that tell the pilot's samples apart, so no longer for a test."""
        encoding = with_sample_codes(self.encoding, self.pilot, self.dependence.pair)
        if encoding is self.encoding:
            return self
        first, second = (_coded(source, encoding) for source in self.sources)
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
    def is_weighted(self) -> bool:
        """Whether any weights differ, in the pilot or in the rows that a fit goes on to."""
        beyond = (own.sample_weight for own in self.declared if self.is_subsampled)
        return self.dependence.pair.is_weighted or any(w is not None and np.ptp(w) for w in beyond)

    def effective_rows(self) -> tuple[float, float]:
        """The effective size of all the rows. More rows of a unit add less than new units do."""
        sampling, sizes = self.dependence.pair, []
        for side, size, own in zip(
            sampling, sampling.effective_rows(self.pilot), self.declared, strict=True
        ):
            growth, alone = own.n_counted / side.n_rows, side.effective_rows()
            sizes.append(growth * alone / (1 + growth * (alone / size - 1)))
        return sizes[0], sizes[1]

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
        """Every row in memory, for a model that cannot stream. Such a model has no lazy source."""
        arrays = [source for source in self.sources if isinstance(source, ArraySource)]
        return Samples(*(source.apply(prepare, (width,)) for source in arrays))


def _coded(source: RowSource, encoding: Encoding) -> RowSource:
    if isinstance(source, LazySource):
        return attrs.evolve(source, encoding=encoding)
    assert isinstance(source, ArraySource)
    rows: Any = CodedRows(source.values, encoding)
    return ArraySource(rows)


def open_inputs(
    recipe: Recipe,
    given: Mapping[str, object],
    seed: int,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    options: RowOptions,
) -> Inputs:
    opened = [(LazyTable.survey if is_lazy(x) else as_table)(x, name) for name, x in given.items()]
    lookups = [x.lookup() if isinstance(x, LazyTable) else Lookup.of(x) for x in opened]
    declared, ignore = options.read(lookups, columns, ignore)
    whole = list(declared)
    for side, (table, own) in enumerate(zip(opened, declared, strict=True)):
        # Rows of weight 0 go now, unless that would load a table that is not in memory.
        if not (isinstance(table, LazyTable) or isinstance(table.data, np.memmap)):
            opened[side], declared[side] = counted_rows(table, own)
    rows = [own.pilot(recipe.max_rows, seed, side) for side, own in enumerate(declared)]
    tables, places, lazy = [], list(rows), {}
    for side, table in enumerate(opened):
        if isinstance(table, LazyTable):
            if len(rows[side]) < declared[side].n_counted:
                _refuse_unless_streaming(recipe, table.name)
                lazy[side] = table
                shown = np.intersect1d(table.first_rows, declared[side].counted)
                fetched = np.union1d(rows[side], shown)
                places[side] = fetched.searchsorted(rows[side])
            else:
                fetched, declared[side] = rows[side], declared[side].take(rows[side])
                rows[side] = places[side] = np.arange(len(fetched))
            view = as_table(table.take(fetched), table.name)
            table = attrs.evolve(view, in_full=table.column if side in lazy else None)
        tables.append(table)

    declared, clues = with_clues(tables, declared, options, columns, ignore)
    ignore = [*ignore, *clues.ids]
    encoding, encoded = encode_samples(
        dict(zip(given, tables, strict=True)),
        columns=columns,
        ignore=ignore,
        streamed=True,
        text=options.for_text(declared),
    )
    encoding = clues.noted_in(encoding)
    held = [ArraySource(sample.values) for sample in encoded]
    first, second = (LazySource(lazy[k], encoding) if k in lazy else held[k] for k in (0, 1))
    pilot = Samples(*map(ArraySource.take, held, places))
    if lazy:
        _refuse_infinities(list(lazy.values()), encoding)
        names = " and ".join(table.name for table in lazy.values())
        note = Note(f"the encoding and its counts come from a subsample of the {names}")
        encoding = attrs.evolve(encoding, notes=encoding.notes and (*encoding.notes, note))
        encoding = encoding.at_rows(places)
    of_pilot, blocks = list(map(Declared.take, declared, rows)), [[side] for side in pilot]
    dependence = find_dependence(list(given), of_pilot, blocks, clues)
    counted = {k: own.counted for k, own in enumerate(whole) if declared[k].n_rows < own.n_rows}
    parts = pilot, dependence, declared, Rows(*rows), encoding.indicators
    return Inputs(encoding, (first, second), *parts, places=counted, clues=clues)


def _refuse_unless_streaming(recipe: Recipe, name: str) -> None:
    for model in models(recipe):
        if not isinstance(model, StreamingModel | StoppedModel):
            raise ConfigError(
                f"{mention('model', model)} needs all its rows in memory, but {name} is a Dask "
                "collection; compute it first, or use a model that streams"
            )


def _refuse_infinities(tables: list[LazyTable], encoding: Encoding) -> None:
    used = {column.strip().casefold() for column in encoding.columns}
    for table in tables:
        for column, row in table.infinities.items():
            if column.strip().casefold() in used:
                raise InputError(
                    f"{table.name} column {column!r} holds infinity in row {row}; remove or "
                    "replace it"
                )
