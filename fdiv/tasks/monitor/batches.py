"""Which rows of a batch are rows that the state has already, as they were or corrected.

Rows have no key, so they are paired by all their cells, by their time, or by all but one cell.
A key counts only if it pairs more rows than chance does, as the reference's own twins show.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from fdiv.contracts import FloatArray, IntArray
from fdiv.support.errors import InputError
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import counted
from fdiv.tasks.monitor.log import Log

_ADVICE = "give only new rows, or every row of those times again with one column corrected at most"


class Overlap(NamedTuple):
    """The positions of the paired rows, in the state and in the batch."""

    old: IntArray
    new: IntArray


def _twin_rate(keys: NDArray[Any]) -> float:
    return float(pd.Index(keys).duplicated(keep=False).sum() / max(len(keys), 1))


def _pairs(old: NDArray[Any], new: NDArray[Any]) -> Overlap:
    """The nth row with a key on one side goes with the nth on the other."""
    first, second = (
        pd.MultiIndex.from_arrays([own, pd.Series(own).groupby(own).cumcount()])
        for own in (old, new)
    )
    places = first.get_indexer(second)
    return Overlap(places[places >= 0], np.flatnonzero(places >= 0))


def _within(times: FloatArray, others: FloatArray) -> NDArray[np.bool_]:
    return np.asarray(
        (times >= others.min(initial=np.inf)) & (times <= others.max(initial=-np.inf))
    )


def _keys(logs: list[Log], *, is_timed: bool) -> Iterator[list[NDArray[Any]]]:
    """Each log's, for the whole row and then for less of it."""
    times = [pd.util.hash_array(own.times) * np.uint64(is_timed) for own in logs]
    whole = [own.hashes() + time for own, time in zip(logs, times, strict=True)]
    yield whole
    if is_timed:
        yield times
        for at in range(logs[0].frame.shape[1]):
            yield [keys - own.cell_hashes(at) for keys, own in zip(whole, logs, strict=True)]


def _paired(old: Log, new: Log, reference: Log, *, is_timed: bool) -> Overlap:
    found, free = [], [np.arange(len(old)), np.arange(len(new))]
    for step, keys in enumerate(_keys([old, new, reference], is_timed=is_timed)):
        first, second = old.times[free[0]], new.times[free[1]]
        sizes = _within(first, second).sum(), _within(second, first).sum()
        n_rows = min(sizes) if is_timed else min(map(len, free))
        if not n_rows:
            break
        own = _pairs(keys[0][free[0]], keys[1][free[1]])
        count, rate = len(own.old), max(map(_twin_rate, keys if step else keys[::2]))
        # Batches that meet at one time mostly both have all of its rows.
        level = 0.05 if count == n_rows and is_timed and not step else 1e-3
        is_sure = not rate or (count > 2 * rate * n_rows and bdtrc(count - 1, n_rows, rate) < level)
        # A part of a row must pair most rows, and a row without a time more than a stray one.
        if is_sure and count >= (n_rows / 2 if step else 1 if is_timed else min(3, n_rows)):
            found.append([rows[at] for rows, at in zip(free, own, strict=True)])
            free = list(map(np.delete, free, own))
    return Overlap(*np.hstack([np.zeros((2, 0), np.intp), *found]))


def _repeated_end(old: Log, new: Log, reference: Log) -> Overlap:
    """The longest run that ends `old` and starts `new`, unless it also occurs elsewhere."""
    before, after, usual = (own.hashes() for own in (old, new, reference))
    sizes = np.arange(min(len(old), len(new)), 0, -1)
    for back in range(1, min(len(sizes), 50) + 1):  # which leaves few to compare in full
        sizes = sizes[(sizes < back) | (after[sizes - back] == before[-back])]
    size = next((k for k in sizes if np.array_equal(before[-k:], after[:k])), 0)
    is_common = any(after[:size].tobytes() in x.tobytes() for x in (usual, before[:-1], after[1:]))
    at = np.arange(0 if is_common else size)
    return Overlap(len(old) - len(at) + at, at)


def _looks_repeated(old: Log, new: Log, usual: float) -> bool:
    """For rows that share their times and cannot be told apart: too many, and alike."""
    shared = np.intersect1d(old.times, new.times)
    keys = next(_keys([old, new], is_timed=True))
    each = old.times, new.times, old.times[_pairs(*keys).old]
    first, second, paired = (
        pd.Series(x).value_counts().reindex(shared, fill_value=0) for x in each
    )
    fewer, more = np.sort([first, second], axis=0)
    is_alike = (fewer >= 0.9 * more) | (paired.to_numpy() == fewer)
    suspects = fewer[is_alike & (fewer + more > 1.5 * usual)].sum()
    return bool(suspects >= max(MIN_ROWS, fewer.sum() / 2))


def overlap(held: Log, batch: Log, reference: Log, shown: Callable[[float], str] | None) -> Overlap:
    """`shown` gives a time in words, if there are times. What stays in doubt is refused."""
    few = reference.take(slice(20_000))
    if shown is None:
        paired = _paired(held, batch, few, is_timed=False)
        return paired if len(paired.old) else _repeated_end(held, batch, few)
    at = np.flatnonzero(_within(held.times, batch.times))
    if not np.isin(held.times[at], batch.times).any():
        return Overlap(at[:0], at[:0])
    old = held.take(at)
    paired = _paired(old, batch, few, is_timed=True)
    left, added = (
        own.take(np.delete(np.arange(len(own)), rows))
        for own, rows in zip((old, batch), paired, strict=True)
    )
    # Rows that came with the paired ones and now lack a partner were removed, or else changed.
    times = old.times[paired.old]
    is_left = np.isin(left.batches, old.batches[paired.old]) & _within(left.times, times)
    is_inside = (left.times > times.min(initial=np.inf)) & (left.times < times.max(initial=-np.inf))
    is_patch = len(times) <= is_left.sum() and len(added) < MIN_ROWS
    if not is_patch and (is_left := is_left & (is_inside | np.isin(left.times, added.times))).any():
        raise InputError(
            f"the batch repeats {counted(len(times), 'row')} that the state has, but lacks "
            f"{is_left.sum()} that came among them, first at "
            f"{shown(left.calendar_times[is_left][0])}; {_ADVICE}"
        )
    counts = (np.unique(own.times, return_counts=True)[1] for own in (reference, held))
    usual = max(np.median(own) for own in counts if len(own) >= 3 or own.sum() == len(reference))
    if _looks_repeated(left, added, float(usual)):
        raise InputError(
            f"the state has a usual number of rows from {shown(left.calendar_times[0])} already, "
            f"and the batch looks like another version of them that cannot be paired; {_ADVICE}"
        )
    return Overlap(at[paired.old], paired.new)
