"""Which rows belong together: one `Sampling` a sample, from what was declared and from the rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import PairSampling, Sampling
from fdiv.rows.copies import collapsed, find_copies
from fdiv.rows.serial import in_blocks, looks_serial
from fdiv.support.wording import quoted
from fdiv.tables.declarations import Declared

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
    subject: str | None,
    n_checked: int | None = None,
) -> Dependence:
    """`samples` holds each one's rows, as blocks of columns: all its features, or x and y.

    `subject` is a column that looks like a subject's id. Only the first `n_checked` samples are
    searched for dependence that was not declared.
    """
    sampling = [Sampling(own.n_rows, own.sample_weight, own.groups) for own in declared]
    has_groups = any(own.groups is not None for own in declared)
    has_time = any(own.time is not None for own in declared)
    units, notes, doubts = "groups" if has_groups else "rows", [], {}
    if not (has_groups or has_time):
        for side, firsts in enumerate(find_copies(samples)):
            if firsts is not None:
                labels = firsts + sum(own.n_rows for own in declared[:side])
                sampling[side] = attrs.evolve(sampling[side], units=labels, inferred=True)
                units, copies = "distinct rows", len(firsts) - sampling[side].n_units
                notes.append(
                    f"{copies} rows of {names[side]} are copies, and stay with their originals"
                )
    for side, (name, own, parts) in enumerate(zip(names, declared, samples, strict=True)):
        if own.ticks is not None:
            # Past every group's number, and every earlier sample's blocks.
            first = 1 + max(int(each.labels.max()) for each in sampling)
            sampling[side], is_long = in_blocks(sampling[side], own.ticks, np.hstack(parts), first)
            count = sampling[side].n_units
            if count < (own.n_rows if own.groups is None else len(np.unique(own.groups))):
                units = "blocks of time"
                notes.append(f"{name} is cut into {count} blocks of time, which are kept whole")
            else:
                notes.append(f"{name} shows no dependence on the order of time")
            if not is_long:
                doubts["more time"] = (
                    f"in the order of time, the drift of {name} outlasts the blocks, "
                    f"{_OVERSTATED}; give a longer stretch of time, or take the trend out"
                )
        elif own.groups is None and side < (n_checked or len(names)) and "time" not in doubts:
            # Copies side by side are allowed for already. Of x and y, one alone does no harm.
            rows = collapsed(sampling[side], *parts)[0] if sampling[side].inferred else slice(None)
            if all(looks_serial(part[rows]) for part in parts):
                doubts["time"] = (
                    f"neighbouring rows of {name} are alike, {_OVERSTATED}; if they follow one "
                    "another pass --time (time=), and if several come from each subject, --groups "
                    "(groups=). Rows that are merely sorted need neither"
                )
    if subject is not None and not has_groups:
        doubts["groups"] = (
            f"column {quoted(subject)} looks like the id of a subject with several rows, "
            f"{_OVERSTATED}; if it is, name it in --groups (groups=)"
        )
    return Dependence(tuple(sampling), units, tuple(notes), doubts)
