"""Two tables, opened for a fit: their encoding, their rows, and the pilot subsample."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import IntArray, Samples, Sampling, StreamingModel
from fdiv.registry.config import mention
from fdiv.registry.recipe import Recipe
from fdiv.rows.lazy import LazySource, LazyTable, is_lazy
from fdiv.rows.sources import ArraySource, BlockFunction, RowSource
from fdiv.support.errors import ConfigError, InputError
from fdiv.support.wording import Note
from fdiv.tables import Encoding, encode_samples


@attrs.frozen(eq=False)
class Inputs:
    encoding: Encoding
    sources: tuple[RowSource, RowSource]
    pilot: Samples

    @classmethod
    def of_arrays(
        cls, arrays: Sequence[NDArray[Any]], features: Sequence[str], max_rows: int, seed: int
    ) -> "Inputs":
        """Two samples that are encoded already."""
        first, second = sources = ArraySource(arrays[0]), ArraySource(arrays[-1])
        rows = [_pilot_rows(each.n_rows, max_rows, seed, side) for side, each in enumerate(sources)]
        pilot = Samples(first.take(rows[0]), second.take(rows[1]))
        return cls(Encoding.of_features(features), sources, pilot)

    @property
    def sizes(self) -> tuple[int, int]:
        return self.sources[0].n_rows, self.sources[1].n_rows

    @property
    def is_subsampled(self) -> bool:
        return self.pilot.sizes != self.sizes

    def whole(self, prepare: BlockFunction, width: int) -> Samples:
        """Every row in memory, for a model that cannot stream. Such a model has no lazy source."""
        arrays = [source for source in self.sources if isinstance(source, ArraySource)]
        return Samples(*(source.apply(prepare, (width,)) for source in arrays))


def _pilot_rows(n_rows: int, max_rows: int, seed: int, side: int) -> IntArray:
    return Sampling(n_rows).subsample(max_rows, [seed, 0, side])


def open_inputs(
    recipe: Recipe,
    tables: dict[str, object],
    seed: int,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
) -> Inputs:
    lazy: dict[str, LazyTable] = {}
    fetched = {}
    for side, name in enumerate(tables):
        if not is_lazy(tables[name]):
            continue
        table = LazyTable.survey(tables[name], name)
        rows = _pilot_rows(table.n_rows, recipe.max_rows, seed, side)
        if len(rows) < table.n_rows:
            if not isinstance(recipe.model, StreamingModel):
                raise ConfigError(
                    f"{mention('model', recipe.model)} needs all its rows in memory, but {name} "
                    "is a Dask collection; compute it first, or use a model that streams"
                )
            lazy[name] = table
        fetched[name] = np.union1d(rows, table.first_rows)
        tables[name] = table.take(fetched[name])

    encoding, encoded = encode_samples(tables, columns=columns, ignore=ignore)
    sources: list[RowSource] = []
    pilot = []
    for side, (name, sample) in enumerate(zip(tables, encoded, strict=True)):
        source = ArraySource(sample.values)
        sources.append(LazySource(lazy[name], encoding) if name in lazy else source)
        rows = _pilot_rows(sources[-1].n_rows, recipe.max_rows, seed, side)
        pilot.append(source.take(fetched[name].searchsorted(rows) if name in lazy else rows))
    if lazy:
        _refuse_infinities(list(lazy.values()), encoding)
        note = f"the encoding and its counts come from a subsample of the {' and '.join(lazy)}"
        encoding = (
            attrs.evolve(encoding, notes=(*encoding.notes, Note(note)))
            if encoding.notes
            else encoding
        )
    return Inputs(encoding, (sources[0], sources[1]), Samples(*pilot))


def _refuse_infinities(tables: list[LazyTable], encoding: Encoding) -> None:
    used = {column.strip().casefold() for column in encoding.columns}
    for table in tables:
        for column, row in table.infinities.items():
            if column.strip().casefold() in used:
                raise InputError(
                    f"{table.name} column {column!r} holds infinity in row {row}; remove or "
                    "replace it"
                )
