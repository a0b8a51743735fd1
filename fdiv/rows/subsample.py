"""Tables in memory or on Dask, opened as sources of encoded rows with a subsample in memory."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.reading.frames import Table
from fdiv.rows.clues import Clues, with_clues
from fdiv.rows.dependence import Dependence, find_dependence
from fdiv.rows.lazy import LazySource, LazyTable
from fdiv.rows.opening import counted_rows
from fdiv.rows.sources import ArraySource, RowSource
from fdiv.support.errors import InputError
from fdiv.support.limits import MIN_GROUPS, MIN_ROWS
from fdiv.support.wording import Note
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.declarations import Declared, Lookup, RowOptions


class Subsample(NamedTuple):
    """The `values` of the random `rows` of the `sources`, and their `dependence`.

    `declared` covers all the rows of the sources, and `tables` has those that the encoding was
    learnt from. Where rows of weight 0 are left out of a source, `places` has the others'
    positions in their table.
    """

    encoding: Encoding
    sources: list[RowSource]
    rows: list[IntArray]
    values: list[FloatArray]
    dependence: Dependence
    declared: list[Declared]
    clues: Clues
    tables: list[Table]
    places: Mapping[int, IntArray]

    @classmethod
    def open(
        cls,
        given: Sequence[Table | LazyTable],
        most: int,
        seed: int,
        columns: Sequence[str] | None,
        ignore: Sequence[str],
        options: RowOptions,
        min_rows: int = MIN_ROWS,
        n_checked: int | None = None,
        *,
        compacts: bool = False,
    ) -> "Subsample":
        """If it `compacts`, a Dask table of at `most` so many rows is loaded, and rows of weight 0
        are left out of any table that is in memory.
        """
        opened, names = list(given), [table.name for table in given]
        lookups = [x.lookup() if isinstance(x, LazyTable) else Lookup.of(x) for x in opened]
        least = least_groups(len(opened), n_checked)
        declared, ignore = options.read(lookups, columns, ignore, min_rows, least)
        whole = list(declared)
        for side, (table, own) in enumerate(zip(opened, declared, strict=True)) if compacts else ():
            if isinstance(table, LazyTable):
                if own.n_counted <= most:
                    opened[side] = table.view(table.take(own.counted))
                    declared[side] = own.take(own.counted)
            elif not isinstance(table.data, np.memmap):
                opened[side], declared[side] = counted_rows(table, own)
        rows = [own.pilot(most, seed, side) for side, own in enumerate(declared)]
        tables, places = zip(*map(_in_memory, opened, declared, rows), strict=True)

        declared, clues = with_clues(tables, declared, options, columns, ignore, n_checked)
        encoding, encoded = encode_samples(
            dict(zip(names, tables, strict=True)),
            columns=columns,
            ignore=[*ignore, *clues.ids],
            min_rows=min_rows,
            streamed=True,
            text=options.for_text(declared),
        )
        encoding = clues.noted_in(encoding)
        held = [ArraySource(sample.values) for sample in encoded]
        wordless = encoding.at_rows([own[:0] for own in rows])  # for the workers
        sources: list[RowSource] = [
            LazySource(table, wordless) if isinstance(table, LazyTable) else own
            for table, own in zip(opened, held, strict=True)
        ]
        if lazy := [table for table in opened if isinstance(table, LazyTable)]:
            _refuse_infinities(lazy, encoding)
            which = " and ".join(table.name for table in lazy)
            note = Note(f"the encoding and its counts come from a subsample of {which}")
            encoding = attrs.evolve(encoding, notes=encoding.notes and (*encoding.notes, note))
            encoding = encoding.at_rows(places)
        values = list(map(ArraySource.take, held, places))
        known, blocks = list(map(Declared.take, declared, rows)), [[own] for own in values]
        dependence = find_dependence(names, known, blocks, clues, n_checked)
        counted = {k: own.counted for k, own in enumerate(whole) if declared[k].n_rows < own.n_rows}
        return cls(
            encoding, sources, rows, values, dependence, declared, clues, list(tables), counted
        )


def least_groups(n_tables: int, n_checked: int | None) -> list[int]:
    """Only the first `n_checked` tables must have enough groups."""
    return [MIN_GROUPS if k < (n_checked or n_tables) else 1 for k in range(n_tables)]


def effective_rows_of_all(sampling: Sampling, size: float, declared: Declared) -> float:
    """From the effective `size` of a subsample. More rows of a unit add less than new units do."""
    growth, alone = declared.n_counted / sampling.n_rows, sampling.effective_rows()
    return growth * alone / (1 + growth * (alone / size - 1))


def _in_memory(
    table: Table | LazyTable, declared: Declared, rows: IntArray
) -> tuple[Table, IntArray]:
    """What an encoding must see of a table, and the places of the `rows` in that."""
    if isinstance(table, Table):
        return table, rows
    shown, weights = table.first_rows, declared.sample_weight
    fetched = np.union1d(rows, shown if weights is None else shown[weights[shown] > 0])
    view = attrs.evolve(table.view(table.take(fetched)), in_full=table.column)
    return view, fetched.searchsorted(rows)


def _refuse_infinities(tables: list[LazyTable], encoding: Encoding) -> None:
    used = {column.strip().casefold() for column in encoding.columns}
    for table in tables:
        for column, row in table.infinities.items():
            if column.strip().casefold() in used:
                raise InputError(
                    f"{table.name} column {column!r} holds infinity in row {row}; remove or "
                    "replace it"
                )
