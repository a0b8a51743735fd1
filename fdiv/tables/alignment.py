"""Which column of each sample is which: by name where there are names, else by position."""

from collections.abc import Iterable, Sequence

import attrs

from fdiv.reading.frames import Table
from fdiv.reading.names import match
from fdiv.reading.vectors import with_parts
from fdiv.support.errors import InputError
from fdiv.support.wording import counted, listed
from fdiv.tables.screening import is_spare


@attrs.frozen
class Alignment:
    """`positions[sample][k]` is where that sample holds `names[k]`.

    `inputs` lists every column of the sample that gave the names, used or not.
    """

    names: list[str]
    positions: list[list[int]]
    inputs: list[str]
    left_out: dict[str, str]


def as_names(option: Iterable[object] | str) -> list[str]:
    items = option if isinstance(option, Iterable) and not isinstance(option, str) else [option]
    return list(dict.fromkeys(map(str, items)))


def _names_like(
    table: Table, reference: Table, spare: Sequence[int], ignored: Sequence[str]
) -> list[str]:
    """The names of `table`'s columns; it borrows the reference's if it has none."""
    if table.named or table is reference:
        return table.names
    without_spare = [name for i, name in enumerate(reference.names) if i not in spare]
    gone = match(ignored, without_spare)
    without_ignored = [name for i, name in enumerate(without_spare) if i not in gone]
    for names in (reference.names, without_spare, without_ignored):
        if len(names) == len(table.names):
            return names
    raise InputError(
        f"{reference.name} has {counted(len(without_spare), 'column')} but {table.name} has "
        f"{len(table.names)}; samples are rows by features, and columns without names are "
        "matched by position"
    )


def align(
    tables: Sequence[Table], columns: Iterable[str] | None, ignore: Iterable[str] | None
) -> Alignment:
    """Select and pair the columns, in the order of the first sample that has names."""
    reference = next((table for table in tables if table.named), tables[0])
    present = list(dict.fromkeys(name for table in tables for name in table.names))
    wanted = None if columns is None else with_parts(as_names(columns), present)
    ignored = [] if ignore is None else with_parts(as_names(ignore), present)
    spare = {
        id(table): {i: why for i in range(len(table.names)) if (why := is_spare(table, i))}
        if table.named
        else {}
        for table in tables
    }
    left_out: dict[str, str] = {}
    unknown = set(ignored)
    kept: list[dict[str, int]] = []
    for table in tables:
        names = _names_like(table, reference, list(spare[id(reference)]), ignored)
        dropped = match(ignored, names) if ignored else []
        unknown -= {name for name, at in zip(ignored, dropped, strict=True) if at is not None}
        if wanted is None:
            unused = spare[id(table if table.named or names is not reference.names else reference)]
            left_out |= {names[i]: why for i, why in unused.items() if i not in dropped}
            chosen = set(range(len(names))) - set(unused)
        else:
            found = match(wanted, names)
            if absent := [name for name, at in zip(wanted, found, strict=True) if at is None]:
                raise InputError(
                    f"{table.name} has no column {listed(absent)}; it has {listed(names, 30)}"
                )
            chosen = {at for at in found if at is not None}
        kept.append({names[i]: i for i in sorted(chosen.difference(dropped))})
    if unknown:
        raise InputError(
            f"cannot ignore {listed(sorted(unknown))}: no sample has such a column; "
            f"{reference.name} has {listed(reference.names, 30)}"
        )
    names = list(kept[tables.index(reference)])
    positions = []
    for table, own in zip(tables, kept, strict=True):
        places = list(own.values())
        found = match(names, list(own))
        if None in found or len(own) > len(names):
            raise _mismatch(reference.name, names, table.name, list(own), found)
        positions.append([places[at] for at in found if at is not None])
    return Alignment(names, positions, reference.names, left_out)


def _mismatch(
    first: str, names: list[str], second: str, others: list[str], found: list[int | None]
) -> InputError:
    paired = set(found)
    only = {
        first: [name for name, at in zip(names, found, strict=True) if at is None],
        second: [name for at, name in enumerate(others) if at not in paired],
    }
    sides = [f"only {sample} has {listed(extra)}" for sample, extra in only.items() if extra]
    return InputError(
        f"the samples' columns differ: {', and '.join(sides)}; select the shared columns with "
        "--columns (columns=), or leave these out with --ignore (ignore=)"
    )


def locate(table: Table, columns: Sequence[str], inputs: Sequence[str], named: bool) -> list[int]:
    """Where a query holds the fitted `columns`, which were chosen from `inputs`."""
    width = len(table.names)
    if table.named:
        # Matching all the inputs keeps an unused "T" from standing in for an absent "t".
        everything = dict(zip(inputs, match(inputs, table.names), strict=True))
        found = [everything[name] for name in columns]
        if None not in found:
            return [at for at in found if at is not None]
        if named:
            absent = [name for name, at in zip(columns, found, strict=True) if at is None]
            raise InputError(
                f"{table.name} lacks {listed(absent)}: the fit used "
                f"{counted(len(columns), 'column')}, and {table.name} has {width}, "
                f"{listed(table.names)}"
            )
    if width == len(columns):
        return list(range(width))
    if width == len(inputs):
        places = {name: position for position, name in enumerate(inputs)}
        return [places[name] for name in columns]
    advice = "; a 1-D vector is one column, so write one row as [[a, b, ...]]" if width == 1 else ""
    raise InputError(
        f"{table.name} has {counted(width, 'column')}, but the fit used {len(columns)} "
        f"({listed(columns)}){advice}"
    )
