"""Rows that are copies of one observation, told from the ties that discrete data has anyway."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from fdiv.contracts import IntArray, Sampling

_MIN_COPIED = 5  # different rows; fewer may be a stuck value or a default, which is a finding


def row_keys(rows: NDArray[Any]) -> NDArray[np.uint64]:
    """A hash of each row, which no column can swamp as it would a sum."""
    odd = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    step, keys = max(1, 2**18 // max(rows.shape[1], 1)), []
    for start in range(0, len(rows), step):
        bits = np.add(rows[start : start + step], 0.0, dtype=float, order="C").view(np.uint64)
        keys.append((bits ^ (bits >> np.uint64(32))) @ odd)
    return np.concatenate(keys)


def _log_tie_probability(distinct: NDArray[Any]) -> float:
    """The log of the chance that two rows tie, if the columns were independent."""
    total, n = 0.0, len(distinct)
    for column in distinct.T:
        values, counts = np.unique(column.astype(float) / 2, return_counts=True)
        if len(values) > 1:
            # Values that differ still show how coarse the column is: by their closest pair.
            low, high = np.quantile(values, [0.1, 0.9])
            coarseness = min(float(np.diff(values).min() / (high - low)), 1.0)
            total += math.log(max(float(counts @ (counts - 1)) / (n * (n - 1)), coarseness, 1e-300))
    return total


def most_copies(counts: IntArray) -> float:
    """A row that is far commoner than the other repeats is a stuck value or a default."""
    return max(10, 3 * float(np.median(counts[counts > 1])))


def _first_copies(
    keys: NDArray[np.uint64],
    others: NDArray[np.uint64],
    parts: Sequence[NDArray[Any]],
    share: float,
) -> IntArray | None:
    """Each row's first copy in a sample whose columns are `parts`, or None if it has just ties."""
    own, first, inverse, counts = np.unique(keys, True, True, True)
    if np.count_nonzero(counts > 1) < _MIN_COPIED:
        return None
    is_shared, repeated = np.isin(own, others), counts > 1
    is_copied = repeated & ~is_shared & (counts <= most_copies(counts))
    if np.count_nonzero(is_copied) < _MIN_COPIED:
        return None
    pairs = counts[is_copied] @ (counts[is_copied] - 1) / (len(keys) * (len(keys) - 1))
    # Copies that add under 2% to the variance of a mean change no answer.
    if pairs * len(keys) < 0.02 * share:
        return None
    # Real columns are related, so they may tie ten times as often as independent ones.
    if np.log(pairs / 10) < min(_log_tie_probability(part[first]) for part in parts):
        return None
    if is_shared.any():
        # Ties fall across the samples as often as their sizes allow, and copies do not. The
        # level is lenient, since rows that are kept together by mistake cost little.
        across = 1 - (len(keys) / (len(keys) + len(others))) ** np.maximum(counts - 1, 1)
        trials, found = is_copied | is_shared, int(is_shared.sum())
        expected = across[trials].mean()
        if found > expected * trials.sum() / 2 or bdtr(found, int(trials.sum()), expected) > 0.05:
            return None
    return np.where(is_copied[inverse], first[inverse], np.arange(len(keys)))


def find_copies(
    samples: Sequence[Sequence[NDArray[Any]]], share: float = 1.0
) -> list[IntArray | None]:
    """For each sample, given as one or more blocks of columns, the position of each row's first.

    These may be a random `share` of the rows, in which copies meet so much less often.
    """
    keys = [row_keys(parts[0] if len(parts) == 1 else np.hstack(parts)) for parts in samples]
    rest = [np.concatenate([keys[0][:0], *keys[:k], *keys[k + 1 :]]) for k in range(len(keys))]
    return list(map(_first_copies, keys, rest, samples, [share] * len(keys)))


def collapsed(sampling: Sampling, *parts: NDArray[Any]) -> tuple[IntArray, Sampling]:
    """One row for each set of copies, with their weights summed; all the rows if there are none."""
    if sampling.units is not None and sampling.inferred:
        _, first, own = np.unique(sampling.units, return_index=True, return_inverse=True)
        if all(np.array_equal(part[first][own], part) for part in parts):
            return first, Sampling(len(first), np.bincount(own, sampling.row_weights).astype(float))
    return np.arange(sampling.n_rows), sampling


def representative(
    sampling: Sampling, seed: int, *parts: NDArray[Any]
) -> tuple[IntArray, Sampling]:
    """Rows that need no weights: the same for repeated rows as for whole weights, in any order."""
    rows, distinct = collapsed(sampling, *parts)
    if distinct is sampling and sampling.weights is None:
        return rows, sampling
    order = np.argsort(row_keys(np.hstack([part[rows] for part in parts])), kind="stable")
    drawn, kept = distinct.take(order).representative([seed, 7])
    return rows[order][drawn], kept
