"""Other models of the ratio, which replace the log-linear one where they clearly capture more.

Each is fitted to four fifths of the rows. Its mean log ratio on those is too high by about as much
as it is too low on the others, so its estimate is midway between the two.

- A mixture of up to 64 Gaussians, over its own marginals, suits strong or sharp dependence; it has
  no cap. It needs 25 rows, and three for each column, up to 600 columns; past 12, on their
  canonical pairs.
- Two networks, trained to tell each x's own y from the others, suit curved dependence among several
  columns, up to about 7 nats. They need 400 rows and three features.
- A smoothed table of counts suits many labels on both sides. It needs at most one distinct x, and
  y, in two rows.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy.special import ndtr, stdtrit

from fdiv.contracts import FloatArray, IntArray, Paired, Sampling
from fdiv.numerics.dependence.bases import one_hot
from fdiv.numerics.dequantize import dequantize
from fdiv.numerics.scales import Scaler
from fdiv.parallel import thread_map
from fdiv_builtin.paired.lsmi.counts import cells_of, table_log_ratio
from fdiv_builtin.paired.lsmi.critic import critic_log_ratio
from fdiv_builtin.paired.lsmi.joint_mixture import mixture_log_ratio, rank_scale, standard_scale
from fdiv_builtin.paired.lsmi.shannon import MIN_LOG_RATIO

# From the training rows and the validation rows, to the log ratio of every row.
Candidate = Callable[[IntArray, IntArray], FloatArray]


def joint_distributions(x: FloatArray, y: FloatArray, seed: int) -> Iterator[Candidate]:
    """A table if the rows repeat; mixtures on the columns, where sums stay sums, and on ranks."""
    n, width, rng = len(x), x.shape[1] + y.shape[1], np.random.default_rng([seed, 10])
    max_cells = n // 2  # with more, most held-out rows would be new to a table
    if (of_y := cells_of(y)).max() < max_cells and (of_x := cells_of(x)).max() < max_cells:
        yield partial(table_log_ratio, of_x, of_y)
    if width <= min(n // 3, 600):  # whitening needs a few rows a column, and costs their cube
        x, y = dequantize(x, rng), dequantize(y, rng)
        for scale in (standard_scale, rank_scale):
            yield partial(mixture_log_ratio, scale, x, y)


def critics(data: Paired, seed: int) -> Iterator[Candidate]:
    """None for few rows, or for two single columns, where a mixture is the finer. x is scaled."""
    y = one_hot(data.y, data.labels)[0]
    if len(y) >= 400 and data.x.shape[1] + y.shape[1] > 2:
        yield partial(critic_log_ratio, data.x, Scaler.learn(y)(y), seed)


def _clipped(logs: FloatArray) -> FloatArray:
    """One row far outside the fitted ones must not decide the mean."""
    return np.clip(logs, MIN_LOG_RATIO, 2 * max(float(np.median(logs)), 0.0) - MIN_LOG_RATIO)


def best_gain(candidates: Sequence[Candidate], logs: FloatArray, sampling: Sampling) -> float:
    """The nats by which the best one exceeds the mean of `logs`, or 0 if none clearly does."""
    if len(logs) < 25 or not candidates:
        return 0.0
    folds = sampling.splits(5)
    # 1500 held-out rows give a standard error of about 0.02 nats, so further folds are not fitted.
    folds = folds[: -(-1500 // len(folds[0][1]))]
    train, held = folds[0]
    trials = thread_map(lambda candidate: _clipped(candidate(train, held)) - logs, candidates)
    best = int(np.argmax([gains[held].mean() for gains in trials]))
    first = trials[best]
    # A candidate that is not even one standard error ahead is not worth its other folds.
    if (first[held].mean() + first[train].mean()) / 2 <= sampling.standard_error(first):
        return 0.0
    later = thread_map(lambda fold: _clipped(candidates[best](*fold)) - logs, folds[1:])
    fits = list(zip([first, *later], folds, strict=True))
    train_gain = np.mean([gains[train].mean() for gains, (train, _) in fits])
    held_gains = np.concatenate([gains[held] for gains, (_, held) in fits])
    rows = np.concatenate([held for _, held in folds])
    held_logs, units = held_gains + logs[rows], sampling.take(rows)
    # Two standard errors, as the best of several is tried; more if they come from few units.
    critical = stdtrit(max(units.n_units - 1, 1), ndtr(2.0))
    gain = float(held_gains.mean() + train_gain) / 2
    # The training rows count only once held-out rows alone show that there is information.
    has_information = held_logs.mean() > critical * units.standard_error(held_logs)
    return gain if has_information and gain > critical * units.standard_error(held_gains) else 0.0
