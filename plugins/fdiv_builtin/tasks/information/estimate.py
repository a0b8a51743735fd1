"""Both kinds of mutual information: reduce x to what informs on y, then fit the ratio there."""

from collections.abc import Callable, Sequence

import numpy as np

from fdiv.contracts import FloatArray, IntArray, Paired, Sampling
from fdiv.parallel import thread_map
from fdiv_builtin.numerics.gaussian import blocks
from fdiv_builtin.numerics.scales import Scaler, normal_scores
from fdiv_builtin.tasks.information.bases import (
    ROWS_PER_WAVE,
    kernel_basis,
    pilot,
    target_features,
    wave_basis,
)
from fdiv_builtin.tasks.information.lsmi import regress
from fdiv_builtin.tasks.information.reduction import View, find_view
from fdiv_builtin.tasks.information.shannon import bin_target, fit_log_ratio

_SMOOTHEST = 3  # functions a side; rougher ones vary within a unit, and would hide its effect
_PARAMETERS = 900  # of the log-linear model, whose Newton step costs their cube
_SURPRISE = -10.0  # the least log ratio of a row: about 1 in 20,000, past any pilot's reach
_JOINT_WAVES, _JOINT_CLASSES, _JOINT_CENTERS = 16, 200, 100  # fitted once, so they can be many
_COLUMN_WAVES, _COLUMN_CLASSES, _COLUMN_CENTERS = 8, 50, 24  # fitted for each column, so few

Reader = Callable[[IntArray | slice], FloatArray]


def _log_linear(
    read: Reader, view: View, column: FloatArray, is_label: bool, rows: IntArray, sampling: Sampling
) -> tuple[float, float]:
    """Shannon and squared-loss information on one column: fitted on `rows`, averaged over all."""
    if len(view.basis) == 0:
        return 0.0, 0.0
    bins, seen = bin_target(column, is_label, rows), read(rows) @ view.basis.T
    most = min(_PARAMETERS // int(np.clip(bins.functions.shape[1], 9, 30)), max(2, len(rows) // 8))
    if len(view.basis) == 1:
        basis = wave_basis(seen, min(most, 32), powers=True)
    else:
        basis = kernel_basis(seen, most, 0, linear=True)
    features, functions = basis(seen), bins.functions[bins.codes[rows]]
    # The evidence lies in products of x's and y's functions, and above all in the smoothest.
    products = features[:, :_SMOOTHEST, None] * functions[:, None, :_SMOOTHEST]
    worth = sampling.effective_rows(products.reshape(len(rows), -1)) / len(rows)
    log_ratio = fit_log_ratio(features, bins, rows, worth)

    def total(block: slice) -> FloatArray:
        values = log_ratio(basis(read(block) @ view.basis.T), bins.codes[block])
        # One row far outside the fitted ones must not decide the mean.
        return np.asarray(np.maximum(values, _SURPRISE).sum(axis=1))

    mean_log, mean_square = np.sum(thread_map(total, blocks(len(column))), axis=0) / len(column)
    optimism = (
        (log_ratio.freedom + view.freedom)
        / (2 * len(column))
        * (1 + (1 / worth - 1) * len(column) / len(rows))
    )
    return max(mean_log - optimism, 0.0), max((mean_square - 1) / 2 - optimism, 0.0)


def _squared_loss(
    rows: FloatArray, targets: FloatArray, sampling: Sampling, seed: int, centers: int
) -> float:
    if rows.shape[1] == 0 or targets.shape[1] == 0:
        return 0.0
    if rows.shape[1] == 1:
        rows = normal_scores(rows[:, 0])(rows)
    return regress(rows, targets, seed, centers, sampling).information


def _conditioned(
    read: Reader, sources: IntArray, y: FloatArray, labels: Sequence[bool], rows: IntArray
) -> tuple[Reader, IntArray]:
    """A reader of x's scaled features followed by those of y's columns, and their sources."""
    levels = [np.unique(y[rows, j]) if label else None for j, label in enumerate(labels)]
    scaler = Scaler.learn(y[rows])

    def joined(at: IntArray | slice) -> FloatArray:
        scaled = scaler(y[at])
        parts = (scaled[:, [j]] if k is None else y[at][:, [j]] == k for j, k in enumerate(levels))
        return np.hstack([read(at), *parts], dtype=float)

    widths = [1 if k is None else len(k) for k in levels]
    added = np.repeat(np.arange(len(levels)), widths) + sources.max() + 1
    return joined, np.concatenate([sources, added])


def estimate_information(data: Paired, seed: int) -> tuple[float, float, int]:
    """Shannon and squared-loss information, and the number of rows that the ratio was fitted on.

    Several columns follow the chain rule, I(x; y) = Σ_k I(x, y_<k; y_k) - I(y_<k; y_k).
    """
    x, y, labels, sources, sampling, _ = data
    if x.shape[1] == 1 < y.shape[1] and not any(labels):
        # The information is symmetric, and one column needs no chain.
        return estimate_information(
            Paired(y, x.astype(float), (False,), np.arange(y.shape[1]), sampling), seed
        )
    rows = pilot(data, seed)
    scaler = Scaler.learn(x[rows])

    def read(at: IntArray | slice) -> FloatArray:
        return scaler(x[at])

    few = data.take(rows)._replace(x=read(rows))
    view = find_view(few, seed)
    if len(view.basis) == 0 or y.shape[1] == 1:
        return *_log_linear(read, view, y[:, 0], labels[0], rows, few.sampling), len(rows)

    shannon = 0.0
    for k, label in enumerate(labels):
        joined, origins = _conditioned(read, sources, y[:, :k], labels[:k], rows)
        link = Paired(joined(rows), few.y[:, [k]], (label,), origins, few.sampling)
        both = find_view(link, seed)
        if not both.basis[:, : len(sources)].any():
            continue
        gain = _log_linear(joined, both, y[:, k], label, rows, few.sampling)[0]
        if k:
            earlier = slice(len(sources), None)
            alone = find_view(link._replace(x=link.x[:, earlier], sources=origins[earlier]), seed)
            alone = alone._replace(basis=np.pad(alone.basis, ((0, 0), (len(sources), 0))))
            gain -= _log_linear(joined, alone, y[:, k], label, rows, few.sampling)[0]
        shannon += max(gain, 0.0)
    # The squared loss has no chain rule, but LSMI takes all the columns at once.
    targets = target_features(
        y[rows], labels, int(np.clip(len(rows) // 40, 2, _JOINT_WAVES)), _JOINT_CLASSES, seed
    )
    return (
        shannon,
        _squared_loss(few.x @ view.basis.T, targets, few.sampling, seed, _JOINT_CENTERS),
        len(rows),
    )


def column_information(data: Paired, seed: int) -> FloatArray:
    """The squared-loss information of each column of x on its own."""
    x, y, labels, sources, sampling, _ = data
    rows = pilot(data._replace(x=y), seed)  # x is read a column at a time, so its width is free
    targets = target_features(
        y[rows],
        labels,
        int(np.clip(len(rows) // ROWS_PER_WAVE, 2, _COLUMN_WAVES)),
        _COLUMN_CLASSES,
        seed,
    )

    def score(column: int) -> float:
        own = np.asarray(x[np.ix_(rows, sources == column)], dtype=float)
        return _squared_loss(
            own, targets, sampling.take(rows), seed, max(_COLUMN_CENTERS, own.shape[1])
        )

    return np.array(thread_map(score, range(sources.max() + 1)))
