"""A monitor's rows in the order of time, with each column read as the reference's was."""

import hashlib
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.reading.frames import Table
from fdiv.support.wording import Topic
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.alignment import align, locate
from fdiv.tables.columns import Column, RawColumn, level_key
from fdiv.tables.declarations import Declared
from fdiv.tables.doubts import shared_unit


def monitored_columns(
    reference: Table, columns: Sequence[str] | None, ignore: Sequence[str]
) -> Encoding:
    """Those that a fit would use, and those that have never varied, since they may start to."""
    encoding = encode_samples({reference.name: reference}, columns=columns, ignore=ignore)[0]
    aligned, known = align([reference], columns, ignore), {own.name: own for own in encoding.rules}
    flat = [
        name
        for name, at in zip(aligned.names, aligned.positions[0], strict=True)
        if name not in known and len(RawColumn(reference, at, reference.spelling).cells.texts) < 2
    ]
    known |= {name: Column(name, "text") for name in flat}
    rules = (attrs.evolve(known[k], levels=(), indicated=0) for k in aligned.names if k in known)
    notes = (x for x in encoding.notes if x.topic is not Topic.GAPS_FILLED and x.column not in flat)
    return attrs.evolve(encoding, rules=tuple(rules), notes=tuple(notes))


def _column(rule: Column, source: RawColumn) -> Any:
    if rule.kind == "text":
        codes, keys = pd.factorize(pd.Index([level_key(x, True) for x in source.cells.texts]))
        return pd.Categorical.from_codes(
            np.append(codes, -1)[source.cells.codes], keys.astype(object)
        )
    if rule.kind == "date":
        return source.days()
    if rule.unit:
        shared_unit(rule.name, {"reference": rule.unit, "stream": source.lost().get("unit")})
    return source.less(rule.offset)


@attrs.frozen(eq=False)
class Log:
    """`frame` has floats and categories. A group has the same number in every batch.

    `times` are in UTC. `local` has them by the local clock, unless they are no dates, or the state
    has kept to UTC since its start.
    """

    frame: pd.DataFrame
    times: FloatArray
    weights: FloatArray
    groups: IntArray | None
    local: FloatArray | None = None

    @classmethod
    def read(cls, table: Table, encoding: Encoding, declared: Declared, first: float) -> "Log":
        """Rows that have no time are numbered from `first`."""
        positions = locate(table, encoding.columns, encoding.inputs, encoding.named)
        sources = (RawColumn(table, at, table.spelling) for at in positions)
        frame = pd.DataFrame(
            {
                rule.name: _column(rule, own)
                for rule, own in zip(encoding.rules, sources, strict=True)
            }
        )
        times = (
            first + np.arange(len(frame), dtype=float) if declared.time is None else declared.time
        )
        weights = np.ones(len(frame)) if declared.sample_weight is None else declared.sample_weight
        groups = None
        if declared.groups is not None:
            names = np.array(list(map(str, declared.group_names)), object)
            groups = pd.util.hash_array(names).view(np.intp)[declared.groups]
        rows = declared.counted
        log = cls(frame, times, weights, groups, declared.local_time)
        return log.take(rows[times[rows].argsort(kind="stable")])

    def __len__(self) -> int:
        return len(self.times)

    @property
    def calendar_times(self) -> FloatArray:
        """Those that give each row its weekday and hour."""
        return self.times if self.local is None else self.local

    @property
    def period_times(self) -> FloatArray:
        """Those that give each row its period. They stand still where the clock goes back."""
        return np.maximum.accumulate(self.calendar_times)

    def take(self, rows: IntArray | slice) -> "Log":
        groups = None if self.groups is None else self.groups[rows]
        local = None if self.local is None else self.local[rows]
        return Log(self.frame.iloc[rows], self.times[rows], self.weights[rows], groups, local)

    def followed_by(self, later: "Log") -> "Log":
        def joined(first: Any, second: Any) -> Any:
            is_text = isinstance(first.dtype, pd.CategoricalDtype)
            return (union_categoricals if is_text else np.concatenate)([first, second])

        frame = pd.DataFrame({k: joined(own, later.frame[k]) for k, own in self.frame.items()})
        groups = None if self.groups is None else joined(self.groups, later.groups)
        local = None if self.local is None else joined(self.local, later.local)
        times, weights = joined(self.times, later.times), joined(self.weights, later.weights)
        return Log(frame, times, weights, groups, local)

    @property
    def sampling(self) -> Sampling:
        return Sampling(len(self), self.weights, self.groups)

    def digest(self) -> str:
        """Of the rows in any order, by which a batch that is given twice is known."""
        cells = pd.util.hash_pandas_object(self.frame, index=False).to_numpy()
        return hashlib.sha256(np.sort(cells).tobytes()).hexdigest()
