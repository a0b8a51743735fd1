"""A period's sufficient statistics. Its blocks are its days or, if those are few, its quarters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.monitor.log import Log

_HOURS = np.arange(7 * 24)  # of a week, from Monday
IS_WEEKEND = _HOURS >= 5 * 24
_OF_DAY = _HOURS[:, None] % 24 == np.arange(24)
# An hour's terms: a constant, the weekend, its day, and its hour on either kind of day.
CALENDAR = np.column_stack(
    [
        np.ones(len(_HOURS)),
        IS_WEEKEND,
        _HOURS[:, None] // 24 == np.arange(7),
        _OF_DAY,
        _OF_DAY & IS_WEEKEND[:, None],
    ]
)


def hour_of_week(times: FloatArray) -> IntArray:
    """1970 began on a Thursday."""
    return np.floor((times + 3) * 24 + 1e-6).astype(np.intp) % len(_HOURS)


def totals(labels: IntArray, shares: FloatArray, count: int | None = None) -> csr_array:
    """The matrix that adds up rows by their labels."""
    shape = count or labels.max() + 1, len(labels)
    return csr_array((shares, (labels, np.arange(len(labels)))), shape)


class Layout(NamedTuple):
    is_dated: bool
    by_day: bool

    @classmethod
    def of(cls, periods: list[Log], *, is_dated: bool) -> "Layout":
        span = float(np.median([np.ptp(own.times) for own in periods]))
        return cls(is_dated, is_dated and span >= 2.5)

    def blocks(self, rows: Log) -> IntArray:
        quarters = rows.times.searchsorted(rows.times) * 4 // len(rows)
        cuts = np.floor(rows.calendar_times + 1e-9) if self.by_day else quarters
        return np.unique(cuts, return_inverse=True)[1]

    def hours(self, rows: Log) -> IntArray:
        return hour_of_week(rows.calendar_times) if self.is_dated else np.zeros(len(rows), np.intp)


class SubgroupSums(NamedTuple):
    """By subgroup; `sums` and `squares` also by feature."""

    counts: FloatArray
    shares: FloatArray
    squared_shares: FloatArray
    sums: FloatArray
    squares: FloatArray


class PeriodSums(NamedTuple):
    """A share is a part of the total weight, and `shares` has each block's.

    `squared_shares` sums the squares of the rows' shares, and `pair_shares` their products over
    the pairs of rows within a group; both for each block, and then for the period.
    `within_groups` sums those products times the two rows' deviations from the mean.
    """

    shares: FloatArray
    means: FloatArray  # (blocks, features)
    calendar: FloatArray  # (blocks, terms)
    variance: FloatArray
    squared_shares: FloatArray
    pair_shares: FloatArray
    within_groups: FloatArray
    hours: FloatArray  # the share of each hour of the week
    by_calendar: FloatArray  # (terms, features)
    subgroups: SubgroupSums


def period_sums(
    rows: Log,
    features: Callable[[slice], FloatArray],
    width: int,
    layout: Layout,
    members: csr_array,
    followed: IntArray,
) -> PeriodSums:
    """`members` has shape (subgroups, rows), and the `followed` features are summed in each."""
    shares = rows.sampling.row_weights / len(rows)
    blocks, hours = layout.blocks(rows), layout.hours(rows)
    groups = np.unique(rows.sampling.labels, return_inverse=True)[1]
    sizes, by_block = np.bincount(blocks, shares).astype(float), totals(blocks, shares)
    by_hour, by_group = totals(hours, shares, len(_HOURS)), totals(groups, shares)
    by_group = by_group[np.flatnonzero(np.bincount(groups) > 1)]
    paired = shares**2 * (np.bincount(groups) > 1)[groups]

    adders, step = (by_block, by_hour, by_group), 4_000_000 // (width + 1) + 1
    sums = [np.zeros((own.shape[0], width)) for own in adders]
    squares, paired_sum = np.zeros((2, width)), np.zeros(width)
    by_subgroup = np.zeros((2, members.shape[0], len(followed)))
    for start in range(0, len(rows), step):
        at = slice(start, start + step)
        values = features(at)
        for total, adder in zip(sums, adders, strict=True):
            total += adder[:, at] @ values
        paired_sum += paired[at] @ values
        squares += np.array([shares[at], paired[at]]) @ np.square(values)
        weighted, own = shares[at, None] * values[:, followed], members[:, at]
        by_subgroup += [own @ weighted, own @ (weighted * values[:, followed])]

    mean = sums[0].sum(axis=0)
    deviations = sums[2] - by_group.sum(axis=1)[:, None] * mean
    alone = squares[1] - 2 * mean * paired_sum + mean**2 * paired.sum()
    squared_shares = np.append(np.bincount(blocks, shares**2) / sizes**2, shares @ shares)
    cells = (by_block @ totals(groups, np.ones(len(rows))).T).power(2).sum(axis=1) / sizes**2
    whole = np.square(np.bincount(groups, shares)).sum()
    hourly = np.zeros((len(sizes), len(_HOURS)))
    np.add.at(hourly, (blocks, hours), shares)
    return PeriodSums(
        shares=sizes,
        means=sums[0] / sizes[:, None],
        calendar=hourly @ CALENDAR / sizes[:, None],
        variance=np.maximum(squares[0] - mean**2, 0.0) / max(1 - squared_shares[-1], 0.5),
        squared_shares=squared_shares,
        pair_shares=np.maximum(np.append(cells, whole) - squared_shares, 0.0),
        within_groups=np.square(deviations).sum(axis=0) - alone,
        hours=hourly.sum(axis=0),
        by_calendar=CALENDAR.T @ sums[1],
        subgroups=SubgroupSums(*(members @ shares**k for k in range(3)), *by_subgroup),
    )
