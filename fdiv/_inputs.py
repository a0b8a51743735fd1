"""Two tables, opened for a fit: their encoding, their rows, and the pilot subsample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from fdiv._config import mention
from fdiv._errors import ConfigError, InputError
from fdiv._lazy import LazySource, LazyTable, is_lazy
from fdiv._sources import ArraySource, BlockFunction, Source, pilot_rows
from fdiv.contracts import Samples, StreamingModel
from fdiv.tables import Encoding, encode_samples

if TYPE_CHECKING:
    from fdiv._estimator import Estimator


@attrs.frozen(eq=False)
class Inputs:
    encoding: Encoding
    sources: tuple[Source, Source]
    pilot: Samples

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


def open_inputs(
    estimator: "Estimator",
    numerator: object,
    denominator: object,
    seed: int,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
) -> Inputs:
    tables = {"numerator": numerator, "denominator": denominator}
    lazy: dict[str, LazyTable] = {}
    fetched = {}
    for side, name in enumerate(tables):
        if not is_lazy(tables[name]):
            continue
        table = LazyTable.survey(tables[name], name)
        rows = pilot_rows(table.n_rows, estimator.max_rows, seed, side)
        if len(rows) < table.n_rows:
            if not isinstance(estimator.model, StreamingModel):
                raise ConfigError(
                    f"{mention('model', estimator.model)} needs all its rows in memory, but {name} "
                    "is a Dask collection; compute it first, or use a model that streams"
                )
            lazy[name] = table
        fetched[name] = np.union1d(rows, table.telling)
        tables[name] = table.take(fetched[name])

    encoding, encoded = encode_samples(tables, columns=columns, ignore=ignore)
    sources: list[Source] = []
    pilot = []
    for side, (name, sample) in enumerate(zip(tables, encoded, strict=True)):
        source = ArraySource(sample.values)
        sources.append(LazySource(lazy[name], encoding) if name in lazy else source)
        rows = pilot_rows(sources[-1].n_rows, estimator.max_rows, seed, side)
        pilot.append(source.take(fetched[name].searchsorted(rows) if name in lazy else rows))
    if lazy:
        _refuse_infinities(list(lazy.values()), encoding)
        note = f"the encoding and its counts come from a subsample of the {' and '.join(lazy)}"
        encoding = (
            attrs.evolve(encoding, notes=(*encoding.notes, note)) if encoding.notes else encoding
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
