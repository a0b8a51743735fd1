"""A monitor's rows in the order of time, with each column read as the reference's was."""

import hashlib
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.reading.frames import Table
from fdiv.support.wording import Topic
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.alignment import align, locate
from fdiv.tables.columns import Column, RawColumn, level_key
from fdiv.tables.declarations import Declared
from fdiv.tables.doubts import shared_unit
from fdiv.tables.prose_rules import TextOptions
from fdiv.tasks.monitor.text import summaries, with_clusters


def monitored_columns(
    reference: Table, columns: Sequence[str] | None, ignore: Sequence[str], text: TextOptions
) -> Encoding:
    """Those that a fit would use, and those that have never varied, since they may start to."""
    given = {reference.name: reference}
    encoding, (rows,) = encode_samples(given, columns=columns, ignore=ignore, text=text)
    each = map(with_clusters, encoding.rules, encoding.split(rows.values))
    aligned, known = align([reference], columns, ignore), {own.name: own for own in each}
    flat = [
        name
        for name, at in zip(aligned.names, aligned.positions[0], strict=True)
        if name not in known and len(RawColumn(reference, at, reference.spelling).cells.texts) < 2
    ]
    known |= {name: Column(name, "text") for name in flat}
    rules = (attrs.evolve(known[k], levels=(), indicated=0) for k in aligned.names if k in known)
    notes = (x for x in encoding.notes if x.topic is not Topic.GAPS_FILLED and x.column not in flat)
    return attrs.evolve(encoding, rules=tuple(rules), notes=tuple(notes))


def _column(rule: Column, source: RawColumn, groups: IntArray | None) -> Any:
    if rule.prose:
        return summaries(rule, source, groups)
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
    has kept to UTC since its start. `batches` numbers the batch that each row came in.
    """

    frame: pd.DataFrame
    times: FloatArray
    weights: FloatArray
    groups: IntArray | None
    local: FloatArray | None = None
    batches: IntArray = attrs.Factory(lambda self: np.zeros(len(self), np.intp), takes_self=True)

    @classmethod
    def read(cls, table: Table, encoding: Encoding, declared: Declared, first: float) -> "Log":
        """Rows that have no time are numbered from `first`."""
        positions = locate(table, encoding.columns, encoding.inputs, encoding.named)
        sources = (RawColumn(table, at, table.spelling) for at in positions)
        frame = pd.DataFrame(
            {
                rule.name: _column(rule, own, declared.groups)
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
        log = cls(frame, times, weights, groups, declared.local_time)
        return log.take(declared.counted).ordered()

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
        each: list[Any] = [self.times, self.weights, self.groups, self.local, self.batches]
        taken: list[Any] = [None if own is None else own[rows] for own in each]
        return Log(self.frame.iloc[rows], *taken)

    def split(self, periods: IntArray) -> dict[int, "Log"]:
        """By each row's period, which never decreases."""
        numbers, starts = np.unique(periods, return_index=True)
        each = map(slice, starts, [*starts[1:], None])
        return dict(zip(numbers.tolist(), map(self.take, each), strict=False))

    @classmethod
    def joined(cls, logs: Sequence["Log"]) -> "Log":
        def join(parts: Any) -> Any:
            if parts[0] is None:
                return None
            if not isinstance(parts[0].dtype, pd.CategoricalDtype):
                return np.concatenate(parts)
            levels = [own.dtype.categories.to_numpy(object) for own in parts]
            places, names = pd.factorize(np.concatenate(levels))
            each = np.split(places, np.cumsum(list(map(len, levels))))
            codes = [
                np.append(at, -1)[own.array.codes] for at, own in zip(each, parts, strict=False)
            ]
            return pd.Categorical.from_codes(np.concatenate(codes), pd.Index(names, dtype=object))

        frame = pd.DataFrame({k: join([own.frame[k] for own in logs]) for k in logs[0].frame})
        fields = zip(*(attrs.astuple(own, recurse=False)[1:] for own in logs), strict=True)
        return cls(frame, *map(join, fields))

    def ordered(self) -> "Log":
        """By time, and then in a way that does not depend on the order in which the rows came."""
        is_tied = len(np.unique(self.times)) < len(self)
        return self.take(np.lexsort([self.weights, self.hashes()] * is_tied + [self.times]))

    @property
    def sampling(self) -> Sampling:
        return Sampling(len(self), self.weights, self.groups)

    def cell_hashes(self, column: int) -> NDArray[np.uint64]:
        cells = self.frame.iloc[:, column]
        if cells.dtype.kind == "f":  # every NaN alike, and both zeros
            cells = cells.fillna(np.inf) + 0.0
        own = pd.util.hash_pandas_object(cells, index=False).to_numpy()
        return np.asarray(pd.util.hash_array(own + np.uint64(column)))

    def hashes(self) -> NDArray[np.uint64]:
        """Of each row's cells and group. They are sums, so a cell's can be taken out again."""
        found = np.zeros(len(self), np.uint64) if self.groups is None else self.groups.astype("u8")
        for column in range(self.frame.shape[1]):
            found += self.cell_hashes(column)
        return found

    def digest(self, *, is_timed: bool) -> str:
        """By which a batch that is given twice is known.

        The order counts only without times, where most rows are equal to others: two batches may
        then well have the same rows by chance.
        """
        keys = self.hashes()
        is_ordered = not is_timed and 2 * len(np.unique(keys)) < len(keys)
        for values in [
            self.weights,
            *[self.times] * is_timed,
            *[np.arange(len(keys))] * is_ordered,
        ]:
            keys = pd.util.hash_array(keys + pd.util.hash_array(values))
        return hashlib.sha256(np.sort(keys).tobytes()).hexdigest()[:16]
