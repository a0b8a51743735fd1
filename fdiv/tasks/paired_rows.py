"""x and y, paired row by row. Each column of y is either numbers or class labels."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Paired
from fdiv.reading.frames import Table, as_table
from fdiv.rows.copies import collapsed, representative
from fdiv.rows.dependence import SampleSizes, find_dependence
from fdiv.rows.opening import Counted, counted_rows
from fdiv.rows.scaling import winsorized
from fdiv.support.errors import ConfigError, DependenceWarning, FdivWarning, InputError, warn_of
from fdiv.support.limits import MAX_LEVELS, MIN_GROUPS, MIN_ROWS
from fdiv.support.wording import Note, Topic, counted, quoted
from fdiv.tables import Encoded, Encoding, encode_samples
from fdiv.tables.declarations import Lookup, RowOptions, check_counts, check_order
from fdiv.tables.screening import all_whole, is_spare


@attrs.frozen(eq=False)
class Target:
    """How y becomes one number a column: itself, or the position of its label in `levels`."""

    encoding: Encoding
    levels: tuple[FloatArray | None, ...]

    @property
    def labels(self) -> tuple[bool, ...]:
        return tuple(levels is not None for levels in self.levels)

    @property
    def class_counts(self) -> tuple[int, ...]:
        return tuple(0 if levels is None else len(levels) for levels in self.levels)

    def values(self, encoded: Encoded) -> FloatArray:
        """Shape (rows, columns). A missing cell is NaN, and a label never seen is -1."""
        values = self.encoding.decode(encoded.values)
        for column, levels in zip(values.T, self.levels, strict=True):
            if levels is not None:
                at = np.minimum(np.searchsorted(levels, column), len(levels) - 1)
                column[:] = np.where(
                    levels[at] == column, at, np.where(np.isnan(column), column, -1)
                )
        return values


def _levels(
    where: str, is_text: bool, column: FloatArray, categorical: bool | None, most: int
) -> FloatArray | None:
    """Unless `categorical` says, at most `most` different whole numbers are labels."""
    if is_text and categorical is False:
        raise InputError(f"{where} holds labels, where numbers are needed")
    if not (is_text or categorical):
        if categorical is False or not all_whole(column):
            return None
        levels = np.unique(column)
        return levels if len(levels) <= most else None
    levels = np.unique(column)
    if len(levels) > min(MAX_LEVELS, max(2, len(column) // 2)):
        raise InputError(
            f"{where} has {len(levels)} different labels in {len(column)} rows; "
            f"give at most {MAX_LEVELS} classes with several rows each, or pass it as numbers"
        )
    return levels


@attrs.frozen(eq=False)
class PairedTables:
    """The encoded `rows`, whose x may share the input's memory, and how they were encoded.

    They need no weights: if the `n_rows` given had any, they are drawn from those in proportion.
    """

    encoding: Encoding
    target: Target
    rows: Paired
    n_rows: int
    sample_sizes: SampleSizes
    notes: list[str]
    warnings: list[str]


def wanted_columns(table: Table) -> tuple[list[str], list[str]]:
    """Every column but a saved index, ids too; and a note on each that is left out."""
    reasons = [table.named and is_spare(table, at) for at in range(len(table.names))]
    each = list(zip(table.names, reasons, strict=True))
    notes = [f"{table.name} column {quoted(name)} was left out: {why}" for name, why in each if why]
    return [name for name, why in each if not why], notes


def open_paired(
    x: object,
    y: object,
    categorical: bool | None,
    options: RowOptions,
    seed: int,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    min_rows: int = MIN_ROWS,
    *,
    names: tuple[str, str] = ("x", "y"),
    winsorize: bool = True,
) -> PairedTables:
    """Encode both, which messages call by their `names`. If `winsorize`, x's outliers are clipped.

    Rows whose y is missing are left out, with a warning that counts them.
    """
    of_x, of_y = names
    if not isinstance(categorical, bool | np.bool_ | None):
        raise ConfigError(f"categorical must be True, False or None, not {categorical!r}")
    categorical = None if categorical is None else bool(categorical)
    table = as_table(x, of_x)
    (declared,), ignore = options.read([Lookup.of(table)], columns, ignore, min_rows)
    outcomes = as_table(y, of_y)
    check_paired(len(table.index), len(outcomes.index), names)
    check_same_order((x, y), (table.index, outcomes.index), names)
    left = Counted.open([table], [declared], options, columns, ignore, min_rows)
    outcomes = counted_rows(outcomes, declared)[0]
    encoding, (rows,), (declared,), clues = left
    wanted, spare = wanted_columns(outcomes)
    y_encoding, (right,) = encode_samples({of_y: outcomes}, columns=wanted, min_rows=min_rows)
    notes: list[str] = [*encoding.notes, *spare]
    notes += [
        Note(f"{of_y}: {note}", note.topic)
        for note in y_encoding.notes
        if note.topic is not Topic.GAPS_FILLED
    ]
    values = y_encoding.decode(right.values)
    known = ~np.isnan(values).any(axis=1)
    if known.sum() < min_rows:
        raise InputError(
            f"{of_y} is known in {counted(known.sum(), 'row')}; the minimum is {min_rows}"
        )
    warnings = []
    if not known.all():
        warnings.append(
            f"{of_y} is missing in {counted(int((~known).sum()), 'row')}, which are left out"
        )
    n_rows, kept = int(known.sum()), np.flatnonzero(known)
    if len(kept) < len(rows):
        values, rows, declared = values[kept], rows[kept], declared.take(kept)
        check_counts(f"{of_x}, where {of_y} is known,", declared, min_rows, MIN_GROUPS)
    dependence = find_dependence([" and ".join(names)], [declared], [[rows, values]], clues)
    notes += dependence.notes
    warn_of(
        dict.fromkeys(warnings, FdivWarning)
        | dict.fromkeys(dependence.doubts.values(), DependenceWarning)
    )
    (sampling,) = dependence.sampling
    distinct = len(collapsed(sampling, rows, values)[0])
    # More than 20 whole numbers are likelier counts than classes.
    most = min(20, max(2, distinct // 4)) if values.shape[1] == 1 else 0
    levels = tuple(
        _levels(
            f"{of_y} column {quoted(rule.name)}", rule.kind == "text", column, categorical, most
        )
        for rule, column in zip(y_encoding.rules, values.T, strict=True)
    )
    if categorical is None and levels[0] is not None and y_encoding.rules[0].kind != "text":
        notes.append(
            f"y holds {counted(len(levels[0]), 'whole number')}, taken as class labels; pass "
            "categorical=False if it is a quantity"
        )
    target = Target(y_encoding, levels)
    sources = np.array(encoding.sources)
    data = Paired(
        winsorized(rows) if winsorize else rows,
        target.values(right)[kept],
        target.labels,
        sources,
        sampling,
    )
    warnings += dependence.doubts.values()
    return PairedTables(
        encoding,
        target,
        drawn(data, seed),
        n_rows,
        dependence.sample_sizes([rows]),
        notes,
        warnings,
    )


def drawn(data: Paired, seed: int) -> Paired:
    """Pairs that need no weights, so that only their units are left to follow."""
    if data.sampling.is_plain:
        return data
    rows, sampling = representative(data.sampling, seed, data.x, data.y)
    # Rows that needed no drawing keep their sampling.
    was_weighted = sampling.n_units < sampling.n_rows and sampling is not data.sampling
    return data.take(rows)._replace(sampling=sampling, resampled=was_weighted)


def broadcast_rows(
    left: Encoded, right: Encoded, names: tuple[str, str] = ("x", "y")
) -> tuple[NDArray[Any], NDArray[Any], "pd.Index[Any]"]:
    """Two queries and their index, with a single row of either repeated for each of the other."""
    sizes = len(left.values), len(right.values)
    if sizes[0] != sizes[1] and 1 not in sizes:
        raise InputError(
            f"{names[0]} has {counted(sizes[0], 'row')} but {names[1]} has {sizes[1]}; give as "
            "many of each, or a single row of either"
        )
    index = right.index if sizes[0] == 1 != sizes[1] else left.index
    first, second = (
        np.broadcast_to(side.values, (len(index), side.values.shape[1])) for side in (left, right)
    )
    return first, second, index


def check_paired(x_rows: int, y_rows: int, names: tuple[str, str] = ("x", "y")) -> None:
    if x_rows != y_rows:
        raise InputError(
            f"{names[0]} has {counted(x_rows, 'row')} but {names[1]} has {y_rows}; "
            "they are paired row by row, so give as many of each"
        )


def check_same_order(
    given: Sequence[object], indexes: Sequence["pd.Index[Any]"], names: Sequence[str] = ("x", "y")
) -> None:
    """Refuse the same labels in two orders. An array's or a file's row numbers are no labels."""
    is_numbered = any(
        isinstance(index, pd.RangeIndex) and not isinstance(own, pd.DataFrame | pd.Series)
        for own, index in zip(given, indexes, strict=True)
    )
    if not is_numbered:
        check_order(names[1], indexes[1], names[0], indexes[0])
