"""The encoded rows of a sample, reached a block at a time so that they are never copied whole."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Weights
from fdiv.parallel import thread_map

BlockFunction = Callable[[NDArray[Any]], FloatArray]
Statistic = Callable[..., FloatArray]
# Of consecutive rows, their positions in the source, and their part of any arrays given `by_row`.
SpanFunction = Callable[..., NDArray[Any]]

_BLOCK_ROWS = 4096  # a block and its kernel values should stay in cache


class RowSource(Protocol):
    @property
    def n_rows(self) -> int: ...

    def take(self, rows: IntArray) -> FloatArray:
        """The rows at these increasing positions."""
        ...

    def total(self, statistic: Statistic, weights: FloatArray | None = None) -> FloatArray:
        """The sum of `statistic` of each block of rows and, if there are any, of their weights."""
        ...

    def sum_spans(self, function: SpanFunction, *by_row: NDArray[Any] | None) -> FloatArray:
        """The sum of `function` of each span, which has four million cells at most."""
        ...

    def map_spans(
        self, function: SpanFunction, like: NDArray[Any], *by_row: NDArray[Any] | None
    ) -> Any:
        """`function` of each span, joined, with rows `like` those. It is lazy if the source is."""
        ...


def with_known(function: BlockFunction, rows: IntArray, known: NDArray[Any]) -> SpanFunction:
    """`function` of some rows at increasing positions, but the `rows` have their `known` values."""

    def of_span(values: FloatArray, positions: IntArray) -> FloatArray:
        found = ArraySource(values).apply(function, known.shape[1:])
        near = slice(*rows.searchsorted([positions[0], positions[-1] + 1]))
        at = positions.searchsorted(rows[near])
        is_there = positions[at] == rows[near]
        found[at[is_there]] = known[near][is_there]
        return found

    return of_span


def _plain(rows: Any) -> Any:
    """A memory map's slices are slow to make. Sparse rows stay as they are."""
    return np.asarray(rows) if isinstance(rows, np.ndarray) else rows


@attrs.frozen(eq=False)
class ArraySource:
    """Rows in an array of any numeric type, which may be memory-mapped, or `SparseRows`.

    If they are one chunk of a table, they begin at its row `first`.
    """

    values: NDArray[Any]
    first: int = 0

    @property
    def n_rows(self) -> int:
        return len(self.values)

    def take(self, rows: IntArray) -> FloatArray:
        return np.asarray(self.values[rows], dtype=np.float64)

    def _tasks(self) -> list[range]:
        span = 4 * _BLOCK_ROWS  # long enough to be worth a thread
        return [
            range(first, min(first + span, self.n_rows), _BLOCK_ROWS)
            for first in range(0, self.n_rows, span)
        ]

    def total(self, statistic: Statistic, weights: FloatArray | None = None) -> FloatArray:
        arrays = [_plain(each) for each in (self.values, weights) if each is not None]
        tasks = self._tasks()

        def subtotal(starts: range) -> Any:
            return sum(statistic(*(each[k : k + _BLOCK_ROWS] for each in arrays)) for k in starts)

        # Rounds bound the number of subtotals that are held at once.
        rounds = (tasks[k : k + 64] for k in range(0, len(tasks), 64))
        return np.asarray(sum(sum(thread_map(subtotal, batch)) for batch in rounds))

    def apply(self, function: BlockFunction, row_shape: tuple[int, ...] = ()) -> FloatArray:
        """`function` of every block, joined. It gives each row a result of `row_shape`."""
        values, out = _plain(self.values), np.empty((self.n_rows, *row_shape))

        def fill(starts: range) -> None:
            for start in starts:
                out[start : start + _BLOCK_ROWS] = function(values[start : start + _BLOCK_ROWS])

        thread_map(fill, self._tasks())
        return out

    def _spans(self, function: SpanFunction, by_row: Any) -> Iterator[NDArray[Any]]:
        values = _plain(self.values)
        step = max(_BLOCK_ROWS, 2**22 // values[:1].shape[1])

        def of_span(start: int) -> NDArray[Any]:
            at = slice(start, min(start + step, self.n_rows))
            own = (None if each is None else each[at] for each in by_row)
            positions = self.first + np.arange(at.start, at.stop)
            return function(np.asarray(values[at], float), positions, *own)

        starts = range(0, self.n_rows, step)
        for k in range(0, len(starts), 8):  # which bounds the results that are held at once
            yield from thread_map(of_span, starts[k : k + 8])

    def sum_spans(self, function: SpanFunction, *by_row: NDArray[Any] | None) -> FloatArray:
        return np.asarray(sum(self._spans(function, by_row)))

    def map_spans(
        self, function: SpanFunction, like: NDArray[Any], *by_row: NDArray[Any] | None
    ) -> Any:
        return np.concatenate([like[:0], *self._spans(function, by_row)], dtype=like.dtype)


def _of_block(
    statistic: Statistic, prepare: BlockFunction, is_numerator: bool, block: Any, *weights: Any
) -> FloatArray:
    return statistic(prepare(block), is_numerator, *weights)


@attrs.frozen(eq=False)
class SourceStream:
    """Two sources as the `Stream` that a model sums over; `prepare` scales and projects a block."""

    sources: tuple[RowSource, RowSource]
    prepare: BlockFunction
    weights: Weights | None = None

    @property
    def sizes(self) -> tuple[int, int]:
        return self.sources[0].n_rows, self.sources[1].n_rows

    @property
    def totals(self) -> tuple[float, float]:
        return self.weights.totals if self.weights else self.sizes

    def total(self, statistic: Statistic) -> FloatArray:
        sides = zip(self.sources, (True, False), self.weights or (None, None), strict=True)
        numerator, denominator = (
            source.total(partial(_of_block, statistic, self.prepare, is_numerator), weights)
            for source, is_numerator, weights in sides
        )
        return numerator + denominator
