"""Information by the log-linear ratio: on one column of y, and on several by the chain rule."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray, Paired, Sampling, SubspaceOptimizer
from fdiv.numerics.dependence.bases import Basis, cosine_basis, kernel_basis
from fdiv.numerics.dependence.reduction import View, select_subspace
from fdiv.numerics.gaussian import blocks
from fdiv.numerics.scales import Scaler
from fdiv.parallel import thread_map
from fdiv_builtin.paired.lsmi.shannon import (
    MIN_LOG_RATIO,
    LogRatio,
    TargetBins,
    bin_target,
    fit_log_ratio,
)

Reader = Callable[[IntArray | slice], FloatArray]


def fit_log_linear(
    projected: FloatArray, bins: TargetBins, rows: IntArray, sampling: Sampling
) -> tuple[Basis, LogRatio, float]:
    """Functions of x, which is `projected` at these `rows`; the ratio; and what a row is worth."""
    # A Newton step costs the cube of the parameters, so they are at most 900.
    most = min(900 // int(np.clip(bins.functions.shape[1], 9, 30)), max(2, len(rows) // 8))
    if projected.shape[1] == 1:
        basis = cosine_basis(projected, min(most, 32), powers=True)
    else:
        basis = kernel_basis(projected, most, 0, linear=True)
    features, functions = basis(projected), bins.functions[bins.codes[rows]]
    # The evidence lies in products of x's and y's functions, and above all in the smoothest.
    # Rougher ones vary within a unit, and would hide its effect.
    products = features[:, :3, None] * functions[:, None, :3]
    row_weight = sampling.effective_rows(products.reshape(len(rows), -1)) / len(rows)
    log_ratio = fit_log_ratio(features, bins, rows, row_weight)
    shares = np.bincount(bins.codes) / len(bins.codes)
    return basis, attrs.evolve(log_ratio, shares=shares), row_weight


def log_linear(
    read: Reader, view: View, column: FloatArray, is_label: bool, rows: IntArray, sampling: Sampling
) -> tuple[FloatArray, float]:
    """Every row's share of Shannon's information on one column, and the squared-loss one.

    The ratio is fitted on `rows`, which were drawn as `sampling` says.
    """
    if len(view.basis) == 0:
        return np.zeros(len(column)), 0.0
    bins, projected = bin_target(column, is_label, rows), read(rows) @ view.basis.T
    basis, log_ratio, row_weight = fit_log_linear(projected, bins, rows, sampling)
    logs = np.empty(len(column))

    def squares(block: slice) -> float:
        own, square = log_ratio(basis(read(block) @ view.basis.T), bins.codes[block])
        # One row far outside the fitted ones must not decide the mean.
        logs[block] = np.maximum(own, MIN_LOG_RATIO)
        return float(square.sum())

    mean_square = sum(thread_map(squares, blocks(len(column)))) / len(column)
    optimism = (
        (log_ratio.degrees_of_freedom + view.degrees_of_freedom)
        / (2 * len(column))
        * (1 + (1 / row_weight - 1) * len(column) / len(rows))
    )
    logs -= optimism
    return _unless_negative(logs), max((mean_square - 1) / 2 - optimism, 0.0)


def _unless_negative(logs: FloatArray) -> FloatArray:
    return logs if logs.mean() > 0 else np.zeros(len(logs))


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


def chain_rule(
    read: Reader, data: Paired, rows: IntArray, optimizer: SubspaceOptimizer, seed: int
) -> FloatArray:
    """By the chain rule, I(x; y) = Σ_k I(x, y_<k; y_k) - I(y_<k; y_k)."""
    _, y, labels, sources, sampling, _ = data
    logs, sampling = np.zeros(len(y)), sampling.take(rows)
    for k, label in enumerate(labels):
        joined, origins = _conditioned(read, sources, y[:, :k], labels[:k], rows)
        link = Paired(joined(rows), y[rows][:, [k]], (label,), origins, sampling)
        both = select_subspace(link, optimizer, seed)
        if not both.basis[:, : len(sources)].any():
            continue
        gain = log_linear(joined, both, y[:, k], label, rows, sampling)[0]
        if k:
            earlier = slice(len(sources), None)
            alone = select_subspace(
                link._replace(x=link.x[:, earlier], sources=origins[earlier]), optimizer, seed
            )
            alone = alone._replace(basis=np.pad(alone.basis, ((0, 0), (len(sources), 0))))
            gain -= log_linear(joined, alone, y[:, k], label, rows, sampling)[0]
        logs += _unless_negative(gain)
    return logs
