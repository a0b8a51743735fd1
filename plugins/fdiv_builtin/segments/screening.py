"""A few channels that stand for many.

Searching all channels at once costs time for each, and drowns a change in one among the noise of
the rest. So a cheap scan picks the channels that may have changed, and the others enter through
their principal components and their common loudness.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.scales import standardised
from fdiv.numerics.series import interpolated, running_sums
from fdiv_builtin.segments.channels import MIN_OBSERVED, white_noise

_JOINT = 24  # channels that are searched together: about a second for each thousand rows
_COMPONENTS = 3  # a change that many channels share is among the first


class ChannelView(NamedTuple):
    """`multiplicity` is the number of channels from which these were picked for looking changed."""

    series: FloatArray
    pattern: FloatArray | None
    multiplicity: float


def views(series: FloatArray, pattern: FloatArray | None) -> Iterator[ChannelView]:
    """What to search, in turn, until a change is found."""
    width = series.shape[1]
    if width <= _JOINT:
        yield ChannelView(series, pattern, 1.0)
    if width == 1 or len(series) < MIN_OBSERVED:
        return
    filled = standardised(interpolated(series))
    picked = screen_channels(filled)[: _JOINT - _COMPONENTS - 1]
    parts = [series[:, picked]]
    if width > _JOINT:
        gaps = np.isnan(series).mean(axis=1, keepdims=True)
        rest = _summary(np.delete(filled, picked, axis=1))
        # A row with more gaps than is usual would seem quiet.
        parts.append(np.where(gaps > np.median(gaps) + 0.1, np.nan, rest))
    elif len(picked) in (0, width):
        return
    reduced = np.hstack(parts)
    if pattern is not None:
        pattern = np.pad(pattern[:, picked], [(0, 0), (0, reduced.shape[1] - len(picked))])
    yield ChannelView(reduced, pattern, width if len(picked) else 1.0)


def screen_channels(values: FloatArray) -> IntArray:
    """The standardised channels in which some run of rows stands out, the clearest first."""
    n, width = values.shape
    edges = np.unique(np.linspace(0, n, min(64, n // 2) + 1).astype(np.intp))
    starts, ends = np.triu_indices(len(edges), 1)
    lengths = (edges[ends] - edges[starts])[:, None]
    best = np.zeros(width)
    for sign in moment_series(values):
        sums = np.add.reduceat(sign - sign.mean(axis=0), edges[:-1])
        # Neighbouring blocks show the noise with its memory.
        noise = white_noise(sums) / np.sqrt(n / len(sums))
        noise = np.maximum(noise, np.diff(sign, axis=0).std(axis=0) / np.sqrt(2)) + 1e-12
        running = running_sums(sums)
        runs = np.abs(running[ends] - running[starts]) / np.sqrt(lengths * (1 - lengths / n) + 1)
        best = np.maximum(best, runs.max(axis=0) / noise)
    order = np.argsort(-best, kind="stable")
    # A 5% chance of a pick where nothing changes; it must still pass the search.
    return np.asarray(order[best[order] ** 2 > 2 * np.log(width * len(edges) / 0.05)])


def moment_series(values: FloatArray) -> list[FloatArray]:
    """Series whose means move with the level, spread and memory of standardised channels."""
    innovations = _innovations(values)
    return [values, np.abs(innovations), np.tanh(innovations * np.roll(innovations, 1, axis=0))]


def _innovations(values: FloatArray) -> FloatArray:
    """What the row before does not explain, at unit size."""
    memory = (values[1:] * values[:-1]).mean(axis=0)
    innovations = np.vstack([np.zeros(values.shape[1]), values[1:] - memory * values[:-1]])
    innovations[0] = innovations[len(innovations) // 2]
    return np.asarray(np.clip(innovations / (innovations.std(axis=0) + 1e-12), -4.0, 4.0))


def _summary(values: FloatArray) -> FloatArray:
    # Of the innovations, since the components of independent random walks are smooth waves.
    innovations, width = _innovations(values), values.shape[1]
    _, axes = eigh(innovations.T @ innovations, subset_by_index=(width - _COMPONENTS, width - 1))
    return np.column_stack([values @ axes, np.sqrt(np.square(innovations).mean(axis=1))])
