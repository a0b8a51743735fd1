"""Other models of the ratio, which replace the log-linear one where they clearly capture more.

Each is fitted to four fifths of the rows. Its mean log ratio on those is too high by about as much
as it is too low on the others, so its estimate is midway between the two.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy.special import ndtr, stdtrit

from fdiv.contracts import FloatArray, IntArray, Paired, Sampling
from fdiv.numerics.ranks import NormalScores
from fdiv.numerics.scales import Scaler
from fdiv.numerics.whitening import covariance, principal_whitening
from fdiv.parallel import thread_map
from fdiv.tasks.information.bases import spelt_out
from fdiv.tasks.information.counts import cells_of, table_log_ratio
from fdiv.tasks.information.critic import critic_log_ratio
from fdiv.tasks.information.joint_mixture import mixture_log_ratio
from fdiv.tasks.information.shannon import SURPRISE

_FOLDS = 5  # so that a fit has most of the rows
_HELD_ROWS = 1500  # give a standard error of about 0.02 nats, so further folds are not fitted
_ERRORS = 2.0  # standard errors by which a rival must win, since the best of several is tried
_LEAST_ROWS, _CRITIC_ROWS = 25, 400  # to hold any out; and for networks to beat simpler models
_CELL_ROWS = 2  # for each distinct row, or most held-out ones would be new to a table
_MIXED_COLUMNS = 12  # of x and y; a mixture of more spends its rows on covariances
_CANONICAL_COLUMNS, _CANONICAL_ROWS = 600, 3  # whitening costs their cube; rows for each column
_COLLINEAR = 1e-10  # share of the top variance, below which an axis is rounding

# From the rows to fit and the rows to watch, to the log ratio of every row.
Rival = Callable[[IntArray, IntArray], FloatArray]


def untied(rows: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Each repeated value spread halfway to its neighbours, which keeps the information."""
    spread = np.array(rows, dtype=float)
    for column in spread.T:
        values, own, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(values) < len(column):
            gaps = np.pad(np.diff(values / 2), 1, "edge") if len(values) > 1 else np.ones(2)
            column += (counts > 1)[own] * rng.uniform(-gaps[own], gaps[own + 1])
    return spread


def _plain(rows: FloatArray, train: IntArray) -> FloatArray:
    return Scaler.learn(rows[train], warp=False)(rows)


def _scores(rows: FloatArray, train: IntArray) -> FloatArray:
    # Held-out rows get no ranks of their own: equal ranks would look like an exact function.
    return np.column_stack([NormalScores.learn(column[train])(column) for column in rows.T])


def canonical(x: FloatArray, y: FloatArray, train: IntArray) -> tuple[FloatArray, FloatArray]:
    """The pairs of projections that correlate by more than chance; at least one."""
    left, right = (
        (v - v[train].mean(axis=0)) @ principal_whitening(covariance(v[train]), _COLLINEAR)
        for v in (x, y)
    )
    u, correlations, v = np.linalg.svd(left[train].T @ right[train] / len(train), False)
    # The largest that independent columns reach (Wachter 1980).
    a, b = left.shape[1] / len(train), right.shape[1] / len(train)
    count = max(1, np.count_nonzero(correlations > np.sqrt(a * (1 - b)) + np.sqrt(b * (1 - a))))
    return left @ u[:, :count], right @ v[:count].T


def _mixture(
    scale: Callable[[FloatArray, IntArray], FloatArray],
    x: FloatArray,
    y: FloatArray,
    train: IntArray,
    watched: IntArray,
) -> FloatArray:
    x, y = scale(x, train), scale(y, train)
    if x.shape[1] + y.shape[1] > _MIXED_COLUMNS:
        x, y = canonical(x, y, train)
    return mixture_log_ratio(x, y, train, watched)


def joint_laws(x: FloatArray, y: FloatArray, seed: int) -> Iterator[Rival]:
    """A table if the rows repeat; mixtures on the columns, where sums stay sums, and on scores."""
    n, width, rng = len(x), x.shape[1] + y.shape[1], np.random.default_rng([seed, 10])
    most = n // _CELL_ROWS
    if (of_y := cells_of(y)).max() < most and (of_x := cells_of(x)).max() < most:
        yield partial(table_log_ratio, of_x, of_y)
    if n >= _CANONICAL_ROWS * width and width <= _CANONICAL_COLUMNS:
        x, y = untied(x, rng), untied(y, rng)
        yield from (partial(_mixture, scale, x, y) for scale in (_plain, _scores))


def critics(data: Paired, seed: int) -> Iterator[Rival]:
    """None for two single columns, where a mixture is the finer. x is scaled."""
    y = spelt_out(data.y, data.labels)[0]
    if len(y) >= _CRITIC_ROWS and data.x.shape[1] + y.shape[1] > 2:
        yield partial(critic_log_ratio, data.x, Scaler.learn(y)(y), seed)


def _tamed(logs: FloatArray) -> FloatArray:
    """One row far outside the fitted ones must not decide the mean."""
    return np.clip(logs, SURPRISE, 2 * max(float(np.median(logs)), 0.0) - SURPRISE)


def best_gain(rivals: Sequence[Rival], logs: FloatArray, sampling: Sampling) -> float:
    """The nats by which the best rival exceeds the mean of `logs`, or 0 if none clearly does."""
    if len(logs) < _LEAST_ROWS or not rivals:
        return 0.0
    folds = sampling.splits(_FOLDS)
    folds = folds[: -(-_HELD_ROWS // len(folds[0][1]))]
    train, held = folds[0]
    trials = thread_map(lambda rival: _tamed(rival(train, held)) - logs, rivals)
    best = int(np.argmax([gains[held].mean() for gains in trials]))
    first = trials[best]
    # A rival that is not even one standard error ahead is not worth its other folds.
    if (first[held].mean() + first[train].mean()) / 2 <= sampling.standard_error(first):
        return 0.0
    later = thread_map(lambda fold: _tamed(rivals[best](*fold)) - logs, folds[1:])
    fits = list(zip([first, *later], folds, strict=True))
    seen = np.mean([gains[train].mean() for gains, (train, _) in fits])
    fresh = np.concatenate([gains[held] for gains, (_, held) in fits])
    rows = np.concatenate([held for _, held in folds])
    own, units = fresh + logs[rows], sampling.take(rows)
    # A standard error from a few groups or blocks of time is itself uncertain.
    errors, error = stdtrit(max(units.n_units - 1, 1), ndtr(_ERRORS)), units.standard_error
    gain = float(fresh.mean() + seen) / 2
    # What was seen counts only once held-out rows alone show that there is information.
    return gain if own.mean() > errors * error(own) and gain > errors * error(fresh) else 0.0
