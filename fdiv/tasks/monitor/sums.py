"""A period's sufficient statistics. Its blocks are its days or, if those are few, its quarters."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.monitor.features import Features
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


def _totals(labels: IntArray, shares: FloatArray, count: int | None = None) -> csr_array:
    """The matrix that adds up rows by their labels."""
    shape = count or labels.max() + 1, len(labels)
    return csr_array((shares, (labels, np.arange(len(labels)))), shape)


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


def _centred(scores: FloatArray, blocks: IntArray, shares: FloatArray) -> FloatArray:
    """Centred within blocks, and rescaled for the degrees of freedom that this takes."""
    # A block with few rows is centred on its period's mean.
    is_large = (np.bincount(blocks) >= 10)[blocks]
    own = shares / np.bincount(blocks, shares)[blocks]
    centres = np.where(is_large[:, None], (_totals(blocks, own) @ scores)[blocks], shares @ scores)
    taken = np.where(is_large, np.bincount(blocks, own**2)[blocks], shares @ shares)
    return np.asarray((scores - centres) / np.sqrt(np.maximum(1 - taken, 0.5))[:, None])


def period_sums(
    rows: Log, features: Features, *, is_dated: bool, by_day: bool, is_reference: bool = False
) -> PeriodSums:
    times, shares = rows.calendar_times, rows.sampling.row_weights / len(rows)
    cuts = (
        np.floor(times + 1e-9) if by_day else rows.times.searchsorted(rows.times) * 4 // len(rows)
    )
    blocks = np.unique(cuts, return_inverse=True)[1]
    hours = hour_of_week(times) if is_dated else np.zeros(len(rows), np.intp)
    groups = np.unique(rows.sampling.labels, return_inverse=True)[1]
    sizes, by_block = np.bincount(blocks, shares).astype(float), _totals(blocks, shares)
    by_hour, by_group = _totals(hours, shares, len(_HOURS)), _totals(groups, shares)
    by_group = by_group[np.flatnonzero(np.bincount(groups) > 1)]
    paired = shares**2 * (np.bincount(groups) > 1)[groups]

    scores = features.scores(rows.frame)
    centred, step = _centred(scores, blocks, shares), 4_000_000 // len(features.columns) + 1
    adders = by_block, by_hour, by_group, csr_array(paired[None])
    sums = [np.zeros((own.shape[0], len(features.columns))) for own in adders]
    squares = np.zeros((2, len(features.columns)))
    for start in range(0, len(rows), step):
        at = slice(start, start + step)
        values = features(rows.frame[at], scores[at], centred[at], is_reference=is_reference)
        for total, adder in zip(sums, adders, strict=True):
            total += adder[:, at] @ values
        squares += np.array([shares[at], paired[at]]) @ np.square(values)

    mean = sums[0].sum(axis=0)
    deviations = sums[2] - by_group.sum(axis=1)[:, None] * mean
    own = squares[1] - 2 * mean * sums[3][0] + mean**2 * paired.sum()
    squared_shares = np.append(np.bincount(blocks, shares**2) / sizes**2, shares @ shares)
    cells = (by_block @ _totals(groups, np.ones(len(rows))).T).power(2).sum(axis=1) / sizes**2
    whole = np.square(np.bincount(groups, shares)).sum()
    hourly = (by_block @ _totals(hours, np.ones(len(rows)), len(_HOURS)).T).toarray()
    return PeriodSums(
        shares=sizes,
        means=sums[0] / sizes[:, None],
        calendar=hourly @ CALENDAR / sizes[:, None],
        variance=np.maximum(squares[0] - mean**2, 0.0) / max(1 - squared_shares[-1], 0.5),
        squared_shares=squared_shares,
        pair_shares=np.maximum(np.append(cells, whole) - squared_shares, 0.0),
        within_groups=np.square(deviations).sum(axis=0) - own,
        hours=hourly.sum(axis=0),
        by_calendar=CALENDAR.T @ sums[1],
    )
