"""The outcome and the prediction that a call names, read and checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, Samples
from fdiv.fitting.diagnostics import disjoint_features
from fdiv.reading.frames import Table
from fdiv.reading.names import match
from fdiv.support.errors import ConfigError, InputError
from fdiv.support.wording import listed, quoted
from fdiv.tables.alignment import as_names
from fdiv.tables.columns import RawColumn
from fdiv.tables.declarations import Lookup, RowOptions, column_of, row_numbers
from fdiv.tasks.two_tables import TwoTables


def _column(table: Table, name: Any) -> RawColumn | None:
    found = column_of(table, name) if isinstance(name, str) else None
    return RawColumn(found, 0, found.spelling) if found else None


def numbers(
    option: str, given: Any, table: Table, *, with_gaps: bool = False
) -> tuple[FloatArray, list[str]]:
    """As `row_numbers`, with advice on labels."""
    column = _column(table, given)
    is_text = column and not column.numeric and column.seconds() is None
    if column and is_text and len(column.numerals.unparsed) == len(column.cells.texts):
        raise InputError(
            f"{column.where} holds the {option}, which must be numbers, but has "
            f"{listed(column.cells.texts, 4)}; give 1 where the event happened, and 0 elsewhere"
            + ", or declare what is no answer with --missing (missing= in fdiv.read_table)"
            * with_gaps
        )
    return row_numbers(option, given, table, with_gaps=with_gaps)


def _by_name(option: str, given: Any, table: Table) -> Any:
    """A column that is handed over as an array would otherwise predict itself."""
    column = _column(table, given.name) if isinstance(given, pd.Series) else None
    if column and column.series.equals(given):
        return given.name
    if isinstance(given, str) or not table.named:
        return given
    values = row_numbers(option, given, table, with_gaps=True)[0]
    for at, name in enumerate(table.names):
        own = table.column(at)
        if own.dtype.kind in "biuf" and np.array_equal(
            own.to_numpy(float, na_value=np.nan), values, equal_nan=True
        ):
            return name
    return given


class Outcomes(NamedTuple):
    """The source's `values` and any of the target's, and the columns that held them."""

    values: list[FloatArray]
    columns: list[str]

    @classmethod
    def read(
        cls, option: str, given: Any, tables: Sequence[Table], *, with_gaps: bool = False
    ) -> "Outcomes":
        """`given` is a column that a second table may lack, an array, or a pair of arrays."""
        is_pair = isinstance(given, tuple | list) and len(given) == 2 and np.ndim(given[0])
        each = [own for own in given if own is not None] if is_pair else [given]
        if len(each) > len(tables):
            raise ConfigError(f"totals have no rows, so give the {option} of the source alone")
        each = [_by_name(option, own, table) for own, table in zip(each, tables, strict=False)]
        if not is_pair and len(tables) > 1 and (column := _column(tables[1], each[0])):
            each *= 1 + bool((column.cells.codes >= 0).any())  # or they have yet to come
        found = [
            numbers(option, own, table, with_gaps=with_gaps)
            for own, table in zip(each, tables, strict=False)
        ]
        return cls([values for values, _ in found], [name for _, own in found for name in own])

    def ignoring(
        self, option: str, columns: Sequence[str] | None, ignore: Sequence[str] | None
    ) -> list[str]:
        """`ignore` with these columns, which must not be among those chosen."""
        named = list(dict.fromkeys(self.columns))
        for name in named if columns is not None else ():
            if match([name], as_names(columns or ()))[0] is not None:
                raise ConfigError(
                    f"column {quoted(name)} holds the {option}, so it cannot be a feature too; "
                    "take it out of --columns (columns=)"
                )
        ignored = as_names(() if ignore is None else ignore)
        return [*ignored, *(name for name in named if match([name], ignored)[0] is None)]


def of_respondents(
    table: Table, outcome: FloatArray, options: RowOptions, ignore: Sequence[str]
) -> tuple[RowOptions, list[str]]:
    """`options` and `ignore`, with no weight on the rows that lack their outcome."""
    if not (is_blank := np.isnan(outcome)).any():
        return options, list(ignore)
    if is_blank.all():
        raise InputError(f"no row of {table.name} has an outcome")
    weighted = RowOptions(sample_weight=options.sample_weight)
    (declared,), ignore = weighted.read([Lookup.of(table)], None, ignore, 1)
    weights = 1.0 if declared.sample_weight is None else declared.sample_weight
    return options._replace(sample_weight=np.where(is_blank, 0.0, weights)), list(ignore)


def refuse_separation(pair: TwoTables) -> None:
    """No source row is like any target row in such a column, so nothing tells mix from rate."""
    encoding, sampling = pair.encoding, pair.dependence.pair
    apart = {encoding.sources[k] for k in disjoint_features(Samples(*pair.counted), sampling)}
    for k, (rule, *own) in enumerate(
        zip(encoding.rules, *map(encoding.split, pair.counted), strict=True)
    ):
        if len(rule.levels) > 2:
            first, second = (np.nan_to_num(rule.read(side), nan=-2) for side in own)
            is_repeated = 5 * len(np.union1d(first, second)) <= len(first) + len(second)
            apart |= {k} if is_repeated and not np.isin(second, first).any() else set()
    if apart:
        raise InputError(
            f"column {listed((encoding.columns[k] for k in sorted(apart)), 5)} separates the "
            "source from the target completely: they do not overlap, so no source row stands for a "
            "target row. Leave it out with --ignore (ignore=), and what it does will count as rate"
        )
