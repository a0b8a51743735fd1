"""One period as the sums that its score needs. Its pieces are its days, or its quarters."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.views import Views

_QUARTERS = 4  # pieces of a period that has too few days
_CENTRED_ROWS = 10  # a piece with fewer is centred on its period's mean
_BLOCK_CELLS = 4_000_000  # 32 MB of views at a time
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
    """`shares` are the pieces'. `alone` and `together` are by piece, and then for the period.

    `alone` is the sum of the rows' squared shares, and `together` that of the products of shares
    within a group. `within_groups` has those products times the two rows' departures.
    """

    shares: FloatArray
    means: FloatArray  # (pieces, views)
    calendar: FloatArray  # (pieces, terms)
    variance: FloatArray
    alone: FloatArray
    together: FloatArray
    within_groups: FloatArray
    hours: FloatArray  # the share of each hour of the week
    by_calendar: FloatArray  # (terms, views)


def _centred(scores: FloatArray, pieces: IntArray, shares: FloatArray) -> FloatArray:
    """With the variance that centring takes put back."""
    is_large = (np.bincount(pieces) >= _CENTRED_ROWS)[pieces]
    own = shares / np.bincount(pieces, shares)[pieces]
    centres = np.where(is_large[:, None], (_totals(pieces, own) @ scores)[pieces], shares @ scores)
    taken = np.where(is_large, np.bincount(pieces, own**2)[pieces], shares @ shares)
    return np.asarray((scores - centres) / np.sqrt(np.maximum(1 - taken, 0.5))[:, None])


def period_sums(
    rows: Log, views: Views, *, is_dated: bool, by_day: bool, is_reference: bool = False
) -> PeriodSums:
    times, shares = rows.times, rows.sampling.row_weights / len(rows)
    cuts = np.floor(times + 1e-9) if by_day else times.searchsorted(times) * _QUARTERS // len(rows)
    pieces = np.unique(cuts, return_inverse=True)[1]
    hours = hour_of_week(times) if is_dated else np.zeros(len(rows), np.intp)
    groups = np.unique(rows.sampling.labels, return_inverse=True)[1]
    sizes, by_piece = np.bincount(pieces, shares).astype(float), _totals(pieces, shares)
    by_hour, by_group = _totals(hours, shares, len(_HOURS)), _totals(groups, shares)
    by_group = by_group[np.flatnonzero(np.bincount(groups) > 1)]
    paired = shares**2 * (np.bincount(groups) > 1)[groups]

    scores = views.scores(rows.frame)
    centred, step = _centred(scores, pieces, shares), _BLOCK_CELLS // len(views.owners) + 1
    adders = by_piece, by_hour, by_group, csr_array(paired[None])
    sums = [np.zeros((own.shape[0], len(views.owners))) for own in adders]
    squares = np.zeros((2, len(views.owners)))
    for start in range(0, len(rows), step):
        at = slice(start, start + step)
        block = views(rows.frame[at], scores[at], centred[at], is_reference=is_reference)
        for total, adder in zip(sums, adders, strict=True):
            total += adder[:, at] @ block
        squares += np.array([shares[at], paired[at]]) @ np.square(block)

    mean = sums[0].sum(axis=0)
    departures = sums[2] - by_group.sum(axis=1)[:, None] * mean
    own = squares[1] - 2 * mean * sums[3][0] + mean**2 * paired.sum()
    alone = np.append(np.bincount(pieces, shares**2) / sizes**2, shares @ shares)
    cells = (by_piece @ _totals(groups, np.ones(len(rows))).T).power(2).sum(axis=1) / sizes**2
    whole = np.square(np.bincount(groups, shares)).sum()
    hourly = (by_piece @ _totals(hours, np.ones(len(rows)), len(_HOURS)).T).toarray()
    return PeriodSums(
        shares=sizes,
        means=sums[0] / sizes[:, None],
        calendar=hourly @ CALENDAR / sizes[:, None],
        variance=np.maximum(squares[0] - mean**2, 0.0) / max(1 - alone[-1], 0.5),
        alone=alone,
        together=np.maximum(np.append(cells, whole) - alone, 0.0),
        within_groups=np.square(departures).sum(axis=0) - own,
        hours=hourly.sum(axis=0),
        by_calendar=CALENDAR.T @ sums[1],
    )
