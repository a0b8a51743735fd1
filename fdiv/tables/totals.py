"""A target that is known only by counts and means."""

import json
import math
import os
import tomllib
from collections import Counter
from collections.abc import Hashable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd

from fdiv.reading.cells import MISSING, spell
from fdiv.reading.frames import Table, as_table
from fdiv.reading.names import match
from fdiv.support.errors import InputError
from fdiv.support.wording import listed, quoted
from fdiv.tables.columns import RawColumn

Total: TypeAlias = float | Mapping[Hashable, float]
MAX_TOTALS = 5000  # Newton's method solves a dense system in them


def _number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{what} must be a finite number, not {value!r:.40}")
    return float(value)


def _level(level: Hashable) -> Hashable:
    """What marks a missing cell in a table does so here, as JSON and TOML have no key None."""
    return None if spell(level).casefold() in MISSING else level


def _checked(given: Any) -> dict[str, Total]:
    if not isinstance(given, Mapping | pd.Series) or not len(given):
        raise InputError(
            "Totals takes a mapping from each column to its mean or to its levels' counts, such "
            "as {'age': 41.5, 'region': {'north': 300, 'south': 700}}"
        )
    totals: dict[str, Total] = {}
    for column, total in given.items():
        name = quoted(str(column))
        if not isinstance(total, Mapping | pd.Series):
            totals[str(column)] = _number(total, f"the mean of {name}")
            continue
        counts = {_level(k): _number(n, f"the count of {k!r} in {name}") for k, n in total.items()}
        if len(counts) < len(total):
            raise InputError(f"the counts of {name} give a level twice; add its counts together")
        if negative := [k for k, count in counts.items() if count < 0]:
            raise InputError(f"the count of {negative[0]!r} in {name} is negative")
        if not any(counts.values()):
            raise InputError(f"the counts of {name} must include one above zero")
        totals[str(column)] = counts
    if len(totals) < len(given):
        raise InputError("the totals give a column twice; keep one")
    size = sum(len(own) if isinstance(own, Mapping) else 1 for own in totals.values())
    if size > MAX_TOTALS:
        raise InputError(f"there are {size} totals, and the limit is {MAX_TOTALS}; merge levels")
    return totals


@attrs.frozen
class Totals:
    """A target that is known only by its totals, for `importance_weights` and `estimate`.

    Args:
        columns: For each column its mean, or a mapping from each level to its count or share.
            The level None, "" or "NA" stands for missing cells, and a mean leaves them out.

    Notes:
        Give every level that the rows have. Rows of a level whose count is 0 get no weight. A total
        that cannot be met is an error that names it, and there may be 5000 totals. To meet a
        census's cells and not only its margins, join the columns into one.
    """

    columns: Mapping[str, Total] = attrs.field(converter=_checked)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Totals":
        """From that mapping as JSON or TOML, or from a table of `column`, `level` and `value`.

        In the table, a row with no level gives a mean. Three other headings are read in that order.
        """
        path = Path(path).expanduser()
        parsers: dict[str, Any] = {
            ".json": lambda raw: json.loads(raw, object_pairs_hook=_without_repeats),
            ".toml": lambda raw: tomllib.loads(raw.decode("utf-8-sig")),
        }
        if parse := parsers.get(path.suffix.lower()):
            try:
                return cls(parse(path.read_bytes()))
            except (OSError, UnicodeError, json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
                raise InputError(f"cannot read the totals in {path}: {error}") from error
        return cls(_of_table(as_table(path, path.name)))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
        raise InputError(f"the totals give {listed(twice, 5)} twice; keep one, or add them up")
    return dict(pairs)


def _of_table(table: Table) -> dict[str, Any]:
    places = match(["column", "level", "value"], table.names)
    if places == [None] * len(table.names):  # three columns, under headings of the user's own
        places = [0, 1, 2]
    if None in places:
        raise InputError(
            f"{table.name} must have the columns 'column', 'level' and 'value', with a row for "
            f"each count or mean; it has {listed(table.names, 8)}"
        )
    names, levels, values = (RawColumn(table, at or 0, table.spelling) for at in places)
    texts = (np.array([*own.cells.texts, None])[own.cells.codes] for own in (names, levels))
    totals: dict[str, Any] = {}
    for name, level, value in zip(*texts, values.numbers().tolist(), strict=True):
        if name is None:
            raise InputError(f"{table.name} has a row with no 'column'; name it in every row")
        if level in (counts := totals.setdefault(name, {})):
            raise InputError(f"{table.name} gives {name!r} {level or 'a mean'} twice")
        counts[level] = value
    return {name: own[None] if list(own) == [None] else own for name, own in totals.items()}
