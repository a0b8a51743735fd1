"""The space in which distances to a reference are measured. Only the reference shapes it."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Samples
from fdiv.numerics.scales import Scaler
from fdiv.rows.scaling import learn_scaling
from fdiv.rows.sources import RowSource
from fdiv.tables.columns import Column


@attrs.frozen(eq=False)
class Surprise:
    """Turns a level's rank, which says nothing of distance, into its rarity in the reference."""

    counts: dict[int, IntArray] = attrs.Factory(dict)

    @classmethod
    def of(
        cls, reference: RowSource, rules: Sequence[Column], ranks: Sequence[int]
    ) -> tuple["Surprise", "Surprise"]:
        """For fresh rows, and for the reference's own, which do not count themselves."""
        width = 1 + max(len(rule.levels or rule.codes) for rule in rules)

        def tally(rows: NDArray[Any]) -> Any:
            return np.array([np.bincount(_codes(rows[:, k]), minlength=width) for k in ranks])

        each = zip(ranks, reference.total(tally) if ranks else (), strict=True)
        counts = {k: np.append(np.trim_zeros(own, "b"), 0) for k, own in each}
        own = {k: np.maximum(each - 1, 0) for k, each in counts.items()}
        # If every level has ten rows, a fresh row's ten must not stand out from their nine.
        fresh = {k: np.where(np.isin(each, own[k]), each, own[k]) for k, each in counts.items()}
        return cls(fresh), cls(own)

    def __call__(self, rows: NDArray[Any]) -> NDArray[Any]:
        rows = rows.copy() if self.counts else rows
        for k, counts in self.counts.items():
            rows[:, k] = -np.log(counts.take(_codes(rows[:, k]), mode="clip") + 0.5)
        return rows


def _codes(ranks: FloatArray) -> IntArray:
    return np.asarray(np.rint(np.expm1(ranks)), np.intp)


def _is_same(first: NDArray[Any], second: FloatArray) -> NDArray[np.bool_]:
    """Equal but for a trip through float32. The codes 20240101 and 20240102 are not."""
    gaps = np.abs(first / 2 - second / 2)
    with np.errstate(over="ignore"):
        is_rounded = (first == second.astype(np.float32)) | (first.astype(np.float32) == second)
    is_close = gaps <= np.finfo(np.float32).eps * np.abs(second)
    return np.asarray(is_rounded | (is_close & (gaps < 0.25 + 1e-15 * np.abs(second))))


@attrs.frozen(eq=False)
class ReferenceScaling:
    """Nothing is clipped, so that outliers keep their order.

    A feature in `fixed` has only one or two `values` there, and so no unit. Any other lies `jump`
    further, as the only such value among the rows would. One in `far` has wild values there, and
    grows only by its log past `limit`.
    """

    scaling: Scaler
    fixed: IntArray
    values: FloatArray
    jump: float
    far: IntArray
    limit: float

    @classmethod
    def of(cls, pilot: Samples, sources: Sequence[RowSource], *, scale: bool) -> "ReferenceScaling":
        rows, every = pilot.numerator, np.arange(pilot.n_features)
        own = learn_scaling(Samples(rows, rows[:0]), [*sources[:1]] * 2, scale=scale)
        both = learn_scaling(pilot, sources, scale=scale)
        # In a constant column, the candidates' spread still says which are furthest.
        spread = np.full(len(every), np.inf if scale else 1.0)
        spread[both.active], spread[own.active] = both.scale[both.active], own.scale[own.active]
        scaling, jump = Scaler(own.center, spread, every), float(np.sqrt(len(rows)))
        ends = np.array([rows.min(axis=0), rows.max(axis=0)])
        # Rows that the pilot missed may show that a column has other values.
        is_open = np.isin(every, own.active) & (ends[0] == ends[1])
        fixed = every[(rows[:, None] == ends).any(axis=1).all(axis=0) & ~is_open & scale]
        # Even a log-normal column hardly reaches 30 deviations. A rare level's indicator may, but
        # it is never beyond the root of the rows.
        limit = max(30.0, 1.01 * jump)
        far = every[(np.abs(scaling(ends)) > limit).any(axis=0) & scale]
        return cls(scaling, fixed, ends[:, fixed], jump, far, limit)

    def __call__(self, rows: NDArray[Any]) -> FloatArray:
        scaled = self.scaling(rows)
        is_known = _is_same(rows[:, None, self.fixed], self.values).any(axis=1)
        own = scaled[:, self.fixed]
        sign = np.where(rows[:, self.fixed] > self.values[0], 1.0, -1.0)
        is_constant = self.values[0] == self.values[1]
        scaled[:, self.fixed] = np.where(
            is_known, own * ~is_constant, sign * (np.abs(own) + self.jump)
        )
        inside = scaled[:, self.far].clip(-self.limit, self.limit)
        beyond = scaled[:, self.far] - inside
        scaled[:, self.far] = inside + np.sign(beyond) * np.log1p(np.abs(beyond))
        return scaled

    def lone_wild_cells(self, reference: FloatArray) -> NDArray[np.bool_]:
        """One of these would set the threshold for all the clean rows."""
        cells: NDArray[np.bool_] = np.abs(self(reference)) > self.limit
        cells &= cells.sum(axis=0) <= 5  # more are each other's neighbours, and a kind of row
        return cells & bool(cells.any(axis=1).mean() <= 0.1)
