"""All the rows of samples that are too large to work on, of which a task holds a subsample.

Rows that are near each other, or copies, are seldom both in a subsample. It may look independent
when the whole is not, so the units of all the rows are found here.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.rows.copies import find_copies, most_copies, row_keys
from fdiv.rows.dependence import BLOCKS, COPIES, Dependence, SampleSizes
from fdiv.rows.lazy import with_codes
from fdiv.rows.order import Order, order_of
from fdiv.rows.sources import ArraySource, RowSource
from fdiv.rows.subsample import Subsample, effective_rows_of_all
from fdiv.tables import Encoding
from fdiv.tables.declarations import Declared

SUBSAMPLE_ROWS = 200_000  # a sample
_MAX_BLOCKS = 500  # of time: enough for any test, and far longer than what a subsample can miss


def subsample_size(n_columns: int, max_rows: int) -> int:
    """Enough to fit on `max_rows`, and to confirm on twice as many."""
    return max(min(SUBSAMPLE_ROWS, 4_000_000 // max(n_columns, 1)), 3 * max_rows)


@attrs.frozen(eq=False)
class AllRows:
    """The `sources`, their `sampling`, in which a row may weigh 0, and the subsample's `rows`."""

    sources: Sequence[RowSource]
    sampling: Sequence[Sampling]
    rows: Sequence[IntArray]

    @classmethod
    def of_arrays(
        cls, arrays: Sequence[NDArray[Any]], sampling: Sequence[Sampling], most: int, seed: int
    ) -> "AllRows":
        """With the subsample that the same rows would have on Dask."""
        rows = [Declared(len(own)).pilot(most, seed, side) for side, own in enumerate(arrays)]
        return cls(list(map(ArraySource, arrays)), sampling, rows)

    @classmethod
    def of(
        cls, subsample: Subsample, n_checked: int | None = None
    ) -> tuple["AllRows", Dependence, SampleSizes]:
        """Also the subsample's dependence, in the units of all the rows, and the sizes of all."""
        found, sides = subsample.dependence, []
        grouped = [_groups(subsample, side) for side in range(len(subsample.rows))]
        first = max((int(own.max()) + 1 for own in grouped if own is not None), default=0)
        units, notes = found.units, [f"in the subsample, {note}" for note in found.notes]
        share = max(map(len, subsample.rows)) / max(own.n_counted for own in subsample.declared)
        copies = find_copies([[own] for own in subsample.values], share)
        for side, (own, groups) in enumerate(zip(subsample.declared, grouped, strict=True)):
            name, is_searched = subsample.tables[side].name, side < (n_checked or len(grouped))
            inferred = groups is not own.groups
            sampling = Sampling(own.n_rows, own.sample_weight, groups, inferred=inferred)
            if (time := _time(subsample, side, groups, is_searched)) is not None:
                sampling, units = _in_blocks(sampling, subsample, side, time, first), BLOCKS
                notes.append(f"all the rows of {name} are kept in blocks of time")
            elif copies[side] is not None and own.may_have_groups and groups is None:
                labels = first + _copies(subsample.sources[side])
                sampling = attrs.evolve(sampling, units=labels, inferred=True)
                units = COPIES if units == "rows" else units
                notes.append(f"rows of {name} that are copies stay with their originals")
            first = first if sampling.units is None else max(first, sampling.units.max() + 1)
            sides.append(sampling)
        kept = tuple(map(Sampling.take, sides, subsample.rows))
        dependence = Dependence(kept, units, tuple(notes), found.doubts)
        sizes = dependence.sample_sizes(subsample.values)
        effective = map(effective_rows_of_all, kept, sizes.effective_rows, subsample.declared)
        counts = list(map(_n_units, sides))
        sizes = sizes._replace(n_units=counts, effective_rows=list(effective))
        return cls(subsample.sources, sides, subsample.rows), dependence, sizes

    def with_codes(self, encoding: Encoding) -> "AllRows":
        return attrs.evolve(self, sources=[with_codes(own, encoding) for own in self.sources])

    @property
    def sizes(self) -> list[int]:
        """The numbers of rows that have any weight."""
        return [
            own.n_rows if own.weights is None else int(np.count_nonzero(own.weights))
            for own in self.sampling
        ]


def _n_units(sampling: Sampling) -> int:
    if sampling.units is None:
        return int(sampling.n_rows if sampling.weights is None else (sampling.weights > 0).sum())
    return int(np.count_nonzero(np.bincount(sampling.units, sampling.weights)))


def _groups(subsample: Subsample, side: int) -> IntArray | None:
    """Those that were declared, or the subjects if the subsample keeps each in one unit."""
    own, units = subsample.declared[side], subsample.dependence.sampling[side].units
    if own.groups is not None or own.subjects is None or units is None:
        return own.groups
    within = pd.Series(units).groupby(own.subjects[subsample.rows[side]]).nunique()
    return own.subjects if within.max() == 1 else None


def _time(
    subsample: Subsample, side: int, groups: IntArray | None, is_searched: bool
) -> NDArray[Any] | None:
    """Each row's time, or its group's, if the rows are to be cut into blocks."""
    own, found, rows = subsample.declared[side], subsample.dependence, subsample.rows[side]
    units = found.sampling[side].units
    if found.units != BLOCKS or units is None:
        if groups is not None or own.ticks is not None:
            return own.ticks if groups is None else None
        if not (own.may_have_time and is_searched):
            return None
        # As in memory, the first rows show whether neighbours are alike.
        source = subsample.sources[side]
        if own.dates is not None and _is_serial(source, own.dates.argsort(kind="stable")[:2000]):
            return own.dates
        is_serial = _is_serial(source, np.arange(min(own.n_rows, 2000)))
        return np.arange(own.n_rows) if is_serial else None

    def of_group(time: NDArray[Any]) -> NDArray[Any]:
        if groups is None:
            return time
        return np.asarray(np.bincount(groups, time) / np.bincount(groups).clip(1))[groups]

    if own.ticks is not None:
        return of_group(own.ticks)
    if own.dates is not None:
        dates = of_group(own.dates)
        if abs(pd.Series(dates[rows]).rank().corr(pd.Series(units).rank())) > 0.9:
            return dates
    return of_group(np.arange(own.n_rows))


def _is_serial(source: RowSource, rows: IntArray) -> bool:
    order = np.argsort(rows)
    return order_of([source.take(rows[order])[order.argsort()]], 0.004) is Order.SERIAL


def _in_blocks(
    sampling: Sampling, subsample: Subsample, side: int, time: NDArray[Any], first: int
) -> Sampling:
    """Each row joins the block of the subsample's last row before it. Short blocks are joined."""
    found, rows = subsample.dependence, subsample.rows[side]
    order, own = np.argsort(time[rows], kind="stable"), found.sampling[side]
    if found.units != BLOCKS:
        labels, count = np.arange(len(rows)), len(rows)
    elif len(found.sampling) > 1 and found.pair.units()[1]:
        labels, first = own.labels[order], 0  # blocks that both samples have keep one number
        count = 1 + max(int(each.labels.max()) for each in found.sampling)
    else:
        labels = pd.factorize(own.labels[order])[0]
        count = int(labels.max()) + 1
    gap = own.gap
    if count > _MAX_BLOCKS:
        labels, gap = labels * _MAX_BLOCKS // count, 0
    at = time[rows][order][1:].searchsorted(time, "right")
    return attrs.evolve(
        sampling,
        units=(first + labels)[at],
        steps=None if own.steps is None else own.steps[order][at],
        gap=gap,
        inferred=subsample.declared[side].ticks is None,
    )


def _keys(rows: FloatArray, _: IntArray) -> NDArray[np.uint64]:
    return row_keys(rows)


def _copies(source: RowSource) -> IntArray:
    """A label for each distinct row. One that is far commoner than other repeats is a default."""
    labels = pd.factorize(np.asarray(source.map_spans(_keys, np.empty(0, np.uint64))))[0]
    counts = np.bincount(labels)
    is_default = (counts > most_copies(counts))[labels]
    labels[is_default] = len(counts) + np.arange(is_default.sum())
    return labels
