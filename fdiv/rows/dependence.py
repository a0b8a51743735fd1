"""Which rows belong together: one `Sampling` a sample, from what was declared and from the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, PairSampling, Sampling
from fdiv.rows.clues import Clues
from fdiv.rows.copies import collapsed, find_copies
from fdiv.rows.order import Order, order_of
from fdiv.rows.serial import are_alike_within, in_blocks, in_order, in_shared_blocks, is_in_order
from fdiv.support.limits import MIN_GROUPS
from fdiv.tables.declarations import Declared

BLOCKS, COPIES = "blocks of time", "distinct rows"
_OVERSTATED = "which is not allowed for and overstates any finding"


@attrs.frozen(eq=False)
class Dependence:
    """Each sample's `sampling`, what its `units` are called, and what there is to say of them.

    `doubts` holds each reason to fear more dependence, by the option that it is about.
    """

    sampling: tuple[Sampling, ...]
    units: str = "rows"
    notes: tuple[str, ...] = ()
    doubts: dict[str, str] = attrs.Factory(dict)

    @property
    def pair(self) -> PairSampling:
        return PairSampling(self.sampling[0], self.sampling[-1])

    def sample_sizes(self, samples: Sequence[NDArray[Any]]) -> "SampleSizes":
        """`samples` holds the rows that `sampling` is about."""
        sizes: Sequence[float] = (
            [self.sampling[0].effective_rows(samples[0])]
            if len(samples) == 1
            else self.pair.effective_rows(samples)
        )
        return SampleSizes(
            self.units, [side.n_units for side in self.sampling], sizes, list(self.doubts)
        )


class SampleSizes(NamedTuple):
    """Each sample's number of units and effective size, and any doubts about independence."""

    units: str
    n_units: Sequence[int]
    effective_rows: Sequence[float]
    doubts: Sequence[str]


def find_dependence(
    names: Sequence[str],
    declared: Sequence[Declared],
    samples: Sequence[Sequence[NDArray[Any]]],
    clues: Clues | None,
    n_checked: int | None = None,
    min_units: int = MIN_GROUPS,
) -> Dependence:
    """`samples` holds each one's rows, as blocks of columns: all its features, or x and y.

    Only the first `n_checked` samples are searched for dependence that was not declared, and what
    is found leaves each of those `min_units` units.
    """
    search = _Search(names, declared, samples, clues or Clues(), n_checked or len(names), min_units)
    found = search.of_declared()
    if all(own.groups is None for own in declared):
        found = search.with_inferred(found)
    return found


@attrs.frozen(eq=False)
class _Search:
    """The arguments of `find_dependence`."""

    names: Sequence[str]
    declared: Sequence[Declared]
    samples: Sequence[Sequence[NDArray[Any]]]
    clues: Clues
    n_checked: int
    min_units: int

    def of_declared(self) -> Dependence:
        sides = tuple(Sampling(own.n_rows, own.sample_weight, own.groups) for own in self.declared)
        has_groups = any(side.units is not None for side in sides)
        found = Dependence(sides, "groups" if has_groups else "rows")
        return self._cut(found, [own.ticks for own in self.declared], MIN_GROUPS)

    def with_inferred(self, declared: Dependence) -> Dependence:
        """Subjects whose rows are alike come first, then an order, other subjects, and copies."""
        grouped, ticks = self._by_subject(), [own.ticks for own in self.declared]
        has_time = any(own is not None for own in ticks)
        if grouped and self._are_alike([side.labels for side in grouped.sampling]):
            return self._cut(grouped, ticks, MIN_GROUPS) if has_time else self._in_time(grouped)
        found = declared if has_time else self._in_time(self._with_copies(declared))
        if grouped and found.units != BLOCKS and not found.doubts:
            return self._cut(grouped, ticks, MIN_GROUPS)
        doubts = {}
        if self.clues.subjects and not grouped:
            doubts["groups"] = (
                f"{self.clues.subjects} may name subjects with several rows each, {_OVERSTATED}; "
                "they are too few to follow, or may be a category. If they are subjects, name it "
                "in --groups (groups=), and if not, pass --independent (groups=False)"
            )
        return attrs.evolve(found, doubts=found.doubts | doubts)

    def _by_subject(self) -> Dependence | None:
        sides = tuple(
            Sampling(own.n_rows, own.sample_weight, own.subjects, inferred=own.subjects is not None)
            for own in self.declared
        )
        if sides[0].units is None or not self._are_enough(sides):
            return None
        note = (
            f"{self.clues.subjects} seems to name subjects, whose rows are kept together; "
            "--independent (groups=False) takes the rows as independent"
        )
        return Dependence(sides, "groups", (note,))

    def _are_enough(self, sides: Sequence[Sampling]) -> bool:
        return all(side.n_units >= self.min_units for side in sides[: self.n_checked])

    def _are_alike(self, groups: Sequence[Any]) -> bool:
        """Within those groups, in every block of columns."""
        blocks = zip(*self.samples[: self.n_checked], strict=True)
        return all(are_alike_within(groups[: self.n_checked], each, 0.01) for each in blocks)

    def _with_copies(self, found: Dependence) -> Dependence:
        if not all(own.may_have_groups for own in self.declared):
            return found
        sides, notes = list(found.sampling), []
        for side, firsts in enumerate(find_copies(self.samples)):
            if firsts is not None:
                labels = firsts + sum(own.n_rows for own in self.declared[:side])
                sides[side] = attrs.evolve(sides[side], units=labels, inferred=True)
                copies = len(firsts) - sides[side].n_units
                notes.append(
                    f"{copies} rows of {self.names[side]} are copies, and stay with their originals"
                )
        return Dependence(tuple(sides), COPIES, tuple(notes)) if notes else found

    def _in_time(self, found: Dependence) -> Dependence:
        """In blocks, if the rows depend on their neighbours in the order of dates or of rows."""
        if not all(own.may_have_time for own in self.declared):
            return found
        rows = [
            np.arange(own.n_rows, dtype=float) if own.positions is None else own.positions
            for own in self.declared
        ]
        if self.declared[0].dates is not None:
            each = zip(self.declared, rows, strict=True)
            dates = [places if own.dates is None else own.dates for own, places in each]
            if timed := self._by_date(found, dates):
                return timed
        # The level is under 1% for two samples.
        orders = [self._order(found, side, None, 0.004) for side in range(len(rows))]
        if Order.SERIAL in orders[: self.n_checked]:
            times = [None if o is Order.SORTED else t for o, t in zip(orders, rows, strict=True)]
            is_shared = self.declared[0].positions is not None
            return self._serial(found, times, "the order of the rows", is_shared) or found
        if Order.TREND in orders[: self.n_checked]:
            doubt = (
                f"the rows of {self.names[orders.index(Order.TREND)]} drift from first to last, "
                f"{_OVERSTATED}; if they follow one another pass --time (time=), and if they are "
                "merely sorted, --independent (time=False)"
            )
            return attrs.evolve(found, doubts={"time": doubt})
        return found

    def _by_date(self, found: Dependence, dates: Sequence[FloatArray]) -> Dependence | None:
        # Dates make a dependence likelier, and a trend in a log is a drift.
        orders = [self._order(found, side, dates[side], 0.02) for side in range(self.n_checked)]
        is_drift = Order.TREND in orders and is_in_order(dates[0])
        has_day_effects = Order.SORTED not in orders and found.units != "groups"
        if Order.SERIAL in orders or is_drift or (has_day_effects and self._are_alike(dates)):
            is_shared = all(own.dates is not None for own in self.declared)
            return self._serial(found, dates, f"the dates of {self.clues.dates}", is_shared)
        return None

    def _order(self, found: Dependence, side: int, time: FloatArray | None, level: float) -> Order:
        """Of a sample's subjects, or of its rows without their copies."""
        sampling, parts = found.sampling[side], self.samples[side]
        groups = sampling.units if found.units == "groups" else None
        if groups is None and sampling.units is not None:
            kept = collapsed(sampling, *parts)[0]
            parts, time = [part[kept] for part in parts], None if time is None else time[kept]
        if groups is not None or time is not None:
            order = np.arange(len(parts[0])) if time is None else time
            parts = [in_order(groups, order, part)[1] for part in parts]
        return order_of(parts, level)

    def _serial(
        self, found: Dependence, times: Sequence[Any], what: str, is_shared: bool
    ) -> Dependence | None:
        """With blocks of those times, unless there would be too few or none."""
        if found.units != "groups":  # copies that stand side by side fall in one block
            found = Dependence(tuple(Sampling(s.n_rows, s.weights) for s in found.sampling))
        elif len(found.sampling) > 1 and found.pair.units()[1]:
            return None  # blocks would keep a subject from being compared with itself
        sides, rows = None, [parts[0] for parts in self.samples]
        if is_shared and found.units == "rows" and sum(own is not None for own in times) == 2:
            is_split = times[0] is self.declared[0].positions
            sides = in_shared_blocks(found.sampling, times, rows, self.min_units, is_split=is_split)
        if sides:
            shared = f"{' and '.join(self.names)} share blocks of time, which are kept whole"
            cut = Dependence(tuple(sides), BLOCKS, (shared,))
        else:
            cut = self._cut(found, times, self.min_units)
        if cut.units != BLOCKS or not self._are_enough(cut.sampling):
            return None
        note = (
            f"rows that are neighbours by {what} are alike, so that is taken as their time; "
            "--independent (time=False) takes the rows as independent"
        )
        inferred = tuple(attrs.evolve(own, inferred=own.units is not None) for own in cut.sampling)
        return attrs.evolve(cut, sampling=inferred, notes=(note, *cut.notes))

    def _cut(self, found: Dependence, times: Sequence[Any], least: int) -> Dependence:
        """Each sample that has times, in at `least` so many blocks of its own."""
        sides, units, notes, doubts = list(found.sampling), found.units, list(found.notes), {}
        for side, (name, time) in enumerate(zip(self.names, times, strict=True)):
            if time is None:
                continue
            # Past every group's number, and every earlier sample's blocks.
            first, before = 1 + max(int(each.labels.max()) for each in sides), sides[side].n_units
            rows = np.hstack(self.samples[side])
            sides[side], is_long = in_blocks(sides[side], time, rows, first, least)
            if (count := sides[side].n_units) < before:
                units = BLOCKS
                notes.append(f"{name} is cut into {count} blocks of time, which are kept whole")
            else:
                notes.append(f"{name} shows no dependence on the order of time")
            if not is_long:
                doubts["more time"] = (
                    f"in the order of time, the drift of {name} outlasts the blocks, "
                    f"{_OVERSTATED}; give a longer stretch of time, or take the trend out"
                )
        return Dependence(tuple(sides), units, tuple(notes), doubts)
