"""What a call says of its rows: `groups`, `time` and `sample_weight`, read and checked."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.reading.cells import row_name
from fdiv.reading.frames import Table, as_table
from fdiv.reading.names import match
from fdiv.registry.encoders import Encoders
from fdiv.support.errors import ConfigError, InputError
from fdiv.support.limits import MIN_GROUPS, MIN_ROWS
from fdiv.support.wording import counted, listed, quoted
from fdiv.tables.alignment import as_names
from fdiv.tables.columns import RawColumn, level_key
from fdiv.tables.local_time import utc_offsets
from fdiv.tables.prose_rules import TextOptions


@attrs.frozen(eq=False)
class Declared:
    """One table's values of each, or None. Groups are numbered alike in all the tables.

    `group_names` has each number's group. If the time `is_dated`, it is in days since 1970 in
    UTC, and `local_time` is what the local clock showed, in the same unit. `ticks` has the order
    of the times exactly, which a float may not: an integer column's own values, for one.

    Where nothing was declared, a table may show `subjects`, `dates`, or the `positions` of its rows
    in a larger one. Whether those count is decided from the rows.
    """

    n_rows: int
    groups: IntArray | None = None
    time: FloatArray | None = None
    sample_weight: FloatArray | None = None
    group_names: Sequence[object] = ()
    is_dated: bool = False
    local_time: FloatArray | None = None
    ticks: NDArray[Any] | None = None
    may_have_groups: bool = True
    may_have_time: bool = True
    subjects: IntArray | None = None
    dates: FloatArray | None = None
    positions: FloatArray | None = None

    @property
    def counted(self) -> IntArray:
        """The rows that have any weight."""
        weights = self.sample_weight
        return np.arange(self.n_rows) if weights is None else np.flatnonzero(weights)

    @property
    def n_counted(self) -> int:
        return self.n_rows if self.sample_weight is None else len(self.counted)

    def take(self, rows: IntArray) -> "Declared":
        fields = attrs.asdict(self, recurse=False).items()
        taken: dict[str, Any] = {k: own[rows] for k, own in fields if isinstance(own, np.ndarray)}
        return attrs.evolve(self, n_rows=len(rows), **taken)

    def pilot(self, most: int, seed: int, side: int) -> IntArray:
        """The rows that search and selection use: all that count, if they are few."""
        rows = Sampling(self.n_counted).subsample(most, [seed, 0, side])
        return rows if self.sample_weight is None else self.counted[rows]


class Lookup(NamedTuple):
    """A table as the options need it: `find(name)` is that column alone, or None if it has none."""

    name: str
    n_rows: int
    names: Sequence[str]
    find: Callable[[str], Table | None]
    labels: "pd.Index[Any] | None" = None

    @classmethod
    def of(cls, table: Table) -> "Lookup":
        find = partial(column_of, table)
        return cls(table.name, len(table.index), table.names, find, table.index)

    @classmethod
    def nameless(cls, name: str, n_rows: int) -> "Lookup":
        return cls(name, n_rows, (), lambda _: None)


def column_of(table: Table, name: str) -> Table | None:
    """A column, or a level of the index, as a table of its own."""
    levels = [str(level) for level in table.index.names]
    if (at := match([name], table.names)[0]) is not None:
        column = table.column(at)
    elif any(table.index.names) and (at := match([name], levels)[0]) is not None:
        column = table.index.get_level_values(at).to_series()
    else:
        return None
    return attrs.evolve(table, data=column.to_frame(), names=[name])


class RowOptions(NamedTuple):
    """The keywords, as a call was given them. False says that there is none.

    The `encoders` go wherever the others do, to where the rows are encoded.
    """

    groups: Any = None
    time: Any = None
    sample_weight: Any = None
    encoders: Encoders = None

    @property
    def sampling(self) -> dict[str, Any]:
        """The three that say how the rows were sampled."""
        return {"groups": self.groups, "time": self.time, "sample_weight": self.sample_weight}

    def for_text(self, declared: Sequence[Declared]) -> TextOptions:
        units = [own.subjects if own.groups is None else own.groups for own in declared]
        return TextOptions(self.encoders, units)

    def read(
        self,
        tables: Sequence[Lookup],
        columns: Sequence[str] | None,
        ignore: Sequence[str],
        min_rows: int = MIN_ROWS,
        min_groups: Sequence[int] = (MIN_GROUPS, MIN_GROUPS),
    ) -> tuple[list[Declared], Sequence[str]]:
        """Each table's values, and `ignore` with the columns that were named."""
        named: list[str] = []
        found = [_columns(key, given, tables, named) for key, given in self.sampling.items()]
        if both := [
            name for name in named if columns and match([name], as_names(columns))[0] is not None
        ]:
            raise ConfigError(
                f"column {quoted(both[0])} says how the rows were sampled, so it cannot be a "
                "feature too; take it out of --columns (columns=)"
            )
        weights = [_weights(each) if each else None for each in found[2]]
        counts = [True if own is None else own > 0 for own in weights]
        groups, names = _groups(found[0], counts)
        shared: dict[str, Any] = {
            "group_names": names,
            "may_have_groups": not is_denied(self.groups),
            "may_have_time": not is_denied(self.time),
        }
        times = [_times(own, at) if own else {} for own, at in zip(found[1], counts, strict=True)]
        declared = [
            Declared(table.n_rows, own, sample_weight=weight, **shared, **time)
            for table, own, time, weight in zip(tables, groups, times, weights, strict=True)
        ]
        for table, own, least in zip(tables, declared, min_groups, strict=False):
            check_counts(table.name, own, min_rows, least)
        return declared, _also_ignoring(ignore, named)


def is_denied(given: Any) -> bool:
    """Whether an option is False, alone or as one of a pair."""
    each = given if isinstance(given, tuple | list) and len(given) == 2 else [given]
    return any(own is False for own in each)


def _also_ignoring(ignore: Sequence[str] | None, named: Sequence[str]) -> list[str]:
    ignored = [] if ignore is None else as_names(ignore)
    return ignored + [name for name in dict.fromkeys(named) if match([name], ignored)[0] is None]


def row_numbers(
    option: str, given: Any, table: Table, *, with_gaps: bool = False
) -> tuple[FloatArray, list[str]]:
    """A number for each row, from an array or a column, and the name of any such column."""
    named: list[str] = []
    (column,) = _columns(option, given, [Lookup.of(table)], named)
    if column is None:
        raise ConfigError(
            f"{option} must be a column's name, or an array with a value for each row"
        )
    values = column.numbers()
    if not with_gaps:
        advice = f"give every row its {option}, which may be 0, or take out the rows without one"
        _refuse(column, np.isnan(values), "a missing value", advice)
    return values, named


def row_labels(
    option: str, given: Any, table: Table, columns: Sequence[str] | None, ignore: Sequence[str]
) -> tuple[IntArray, "pd.Index[Any]", list[str]]:
    """Each row's place among the sorted labels, those, and `ignore` with any column of them."""
    named: list[str] = []
    (column,) = _columns(option, given, [Lookup.of(table)], named)
    if column is None:
        raise ConfigError(f"{option} must be a column's name, or an array with each row's label")
    if named and columns is not None and match(named, as_names(columns))[0] is not None:
        raise ConfigError(
            f"column {quoted(named[0])} holds the {option}, so it cannot be a feature too; take it "
            "out of columns="
        )
    try:
        codes, labels = pd.factorize(column.series, sort=True)
    except TypeError as error:
        raise InputError(f"{column.where} must hold labels, such as text or numbers") from error
    _refuse(column, codes < 0, "a missing label", f"give every row its {option}")
    return codes, pd.Index(labels.tolist(), tupleize_cols=False), _also_ignoring(ignore, named)


def _columns(
    option: str, given: Any, tables: Sequence[Lookup], named: list[str]
) -> list[RawColumn | None]:
    """The option's column for each table. The names of those that are in a table join `named`."""
    names = " and ".join(table.name for table in tables)
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if given is None or given is False or isinstance(given, str):
        each = [given] * len(tables)
    elif len(tables) == 1:
        each = [given[0] if is_pair and given[1] is None else given]
    elif is_pair:
        each = list(given)
    else:
        raise ConfigError(
            f"{option} must be a column's name, or a pair with an array or None for each of "
            f"{names}; for the first alone, give (values, None)"
        )
    each = [None if own is False else own for own in each]
    found: list[Table | None] = []
    for table, own in zip(tables, each, strict=True):
        if isinstance(own, str):
            found.append(table.find(own))
            named += [own] * (match([own], table.names)[0] is not None)
        else:
            found.append(None if own is None else _array(option, own, table))
    # Only one of the samples need have been weighted.
    is_optional = option == "sample_weight" and isinstance(given, str) and any(found)
    for table, own, column in zip(tables, each, found, strict=True):
        if column is None and own is not None and not is_optional:
            raise InputError(
                f"{table.name} has no column {quoted(str(own))} for {option}; it has "
                f"{listed(table.names, 30)}"
            )
    return [RawColumn(column, 0, column.spelling) if column else None for column in found]


def check_order(
    option: str, own: "pd.Index[Any]", table: str, labels: "pd.Index[Any] | None"
) -> None:
    """Refuse values whose labels are those of the table's rows, but in another order."""
    if labels is None or own.equals(labels) or own.nlevels != labels.nlevels:
        return
    if len(own) == len(labels) and own.isin(labels).all() and labels.isin(own).all():
        raise InputError(
            f"{option} has the labels of {table}'s rows in another order; match them with "
            ".reindex(...), or give .to_numpy() if the positions match"
        )


def _array(option: str, values: object, table: Lookup) -> Table:
    column = as_table(values, f"{table.name}'s {option}")
    if len(column.names) != 1 or len(column.index) != table.n_rows:
        shape = len(column.index) if len(column.names) == 1 else np.shape(column.data)
        raise InputError(
            f"{option} has the wrong length for {table.name}: {shape} values for "
            f"{counted(table.n_rows, 'row')}; give one for each row"
        )
    if isinstance(values, pd.Series):
        check_order(option, values.index, table.name, table.labels)
    return attrs.evolve(column, name=table.name, names=[option])


def _refuse(column: RawColumn, is_bad: Any, what: str, advice: str) -> None:
    if is_bad.any():
        row = row_name(column.table.index, int(is_bad.argmax()))
        raise InputError(f"{column.where} has {what} in {row}; {advice}")


def group_codes(columns: Sequence[RawColumn | None]) -> tuple[list[IntArray | None], list[object]]:
    """Each row's group, numbered alike in all the columns and -1 if missing; and their names."""
    given = [column for column in columns if column]
    keys: list[Any] = []
    for column in given:
        # Signed and unsigned integers would be joined as floats.
        if {each.kind for each in given} in ({"i"}, {"u"}) and not column.spelling.missing:
            keys.append(column.series)
        else:  # a file's 7 is another's "7" or 7.0
            texts = [level_key(text, keep_case=True) for text in column.cells.texts]
            keys.append(pd.Series(np.array([*texts, None], dtype=object)[column.cells.codes]))
    codes, names = pd.factorize(pd.concat(keys or [pd.Series([], dtype=int)]))
    parts = iter(np.split(codes, np.cumsum([len(key) for key in keys], dtype=int)))
    return [next(parts) if column else None for column in columns], names.tolist()


def _groups(
    columns: Sequence[RawColumn | None], counts: Sequence[Any]
) -> tuple[list[IntArray | None], list[object]]:
    """As `group_codes`, but a row that `counts` must have a group, and no other sets a number."""
    codes, names = group_codes(columns)
    seen = []
    for column, own, is_counted in zip(columns, codes, counts, strict=True):
        if column is not None and own is not None:
            _refuse(column, (own < 0) & is_counted, "a missing group", "give every row a group")
            seen.append(own[np.broadcast_to(is_counted, len(own))])
    order = pd.unique(np.concatenate([*seen, np.arange(len(names))]))
    numbers = order.argsort()
    return [None if own is None else numbers[own] for own in codes], [names[k] for k in order]


def _times(column: RawColumn, counts: Any) -> dict[str, Any]:
    """The fields of `Declared` that are about time."""
    is_dated = column.dated
    if not (is_dated or column.numeric):
        raise InputError(f"{column.where} gives the time, so it must hold dates or numbers")
    times = column.days() if is_dated else column.numbers()
    _refuse(column, np.isnan(times) & counts, "a missing time", "give every row a time")
    local = times + utc_offsets(column) if is_dated else None
    return {
        "time": times,
        "is_dated": is_dated,
        "local_time": local,
        "ticks": _ticks(column, times),
    }


def _ticks(column: RawColumn, times: FloatArray) -> NDArray[Any]:
    if column.kind in "iu":
        return np.array(column.series.fillna(0), dtype=f"{column.kind}8")
    if column.kind == "M":
        return np.array(pd.DatetimeIndex(pd.to_datetime(column.series, utc=True)).astype("int64"))
    if column.kind not in "bfm" and all(map(str.isdecimal, texts := column.cells.texts)):
        whole = np.array(list(map(int, texts)), dtype=object)
        return np.asarray(np.unique(whole, return_inverse=True)[1][column.cells.codes])
    return times


def _weights(column: RawColumn) -> FloatArray:
    weights = column.numbers()
    _refuse(column, np.isnan(weights), "a missing weight", "give 0 to leave a row out")
    _refuse(column, weights < 0, "a negative weight", "weights must be at least 0")
    if len(weights) and not weights.any():
        raise InputError(f"{column.where} holds weights that are all zero; some must be positive")
    return weights.copy()


def check_counts(name: str, declared: Declared, min_rows: int, min_groups: int) -> None:
    if declared.n_counted < min(min_rows, declared.n_rows):
        raise InputError(
            f"{name} has a weight above zero in {counted(declared.n_counted, 'row')}, and the "
            f"minimum is {min_rows}"
        )
    for values, noun in ((declared.groups, "group"), (declared.ticks, "different time")):
        if values is None or (declared.groups is not None and values is not declared.groups):
            continue
        if (count := len(pd.unique(values[declared.counted]))) < min_groups:
            raise InputError(
                f"{name} has too few groups: {counted(count, noun)}, and the minimum is "
                f"{min_groups}. Each counts as one observation; compare so few as a column instead"
            )
