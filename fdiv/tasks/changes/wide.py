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
from fdiv.tasks.changes.channels import (
    MIN_OBSERVED,
    interpolated,
    running_sums,
    unit_channels,
    white_noise,
)

_JOINT = 24  # channels that are searched together: about a second for each thousand rows
_COMPONENTS = 3  # a change that many channels share is among the first
_BLOCKS = 64  # the scan compares every run of them with the rest
_CHANCE = 0.05  # of a suspect where nothing changes; it must still pass the search
_CLIP = 4.0  # deviations, so that one spike makes no suspect
_EXTRA_GAPS = 0.1  # a row with so many more gaps than is usual would seem quiet


class ChannelView(NamedTuple):
    """`rarity` is the number of channels from which these were picked for looking changed."""

    series: FloatArray
    pattern: FloatArray | None
    rarity: float


def views(series: FloatArray, pattern: FloatArray | None) -> Iterator[ChannelView]:
    """What to search, in turn, until a change is found."""
    width = series.shape[1]
    if width <= _JOINT:
        yield ChannelView(series, pattern, 1.0)
    if width == 1 or len(series) < MIN_OBSERVED:
        return
    filled = unit_channels(interpolated(series))
    picked = suspects(filled)[: _JOINT - _COMPONENTS - 1]
    parts = [series[:, picked]]
    if width > _JOINT:
        gaps = np.isnan(series).mean(axis=1, keepdims=True)
        rest = _summary(np.delete(filled, picked, axis=1))
        parts.append(np.where(gaps > np.median(gaps) + _EXTRA_GAPS, np.nan, rest))
    elif len(picked) in (0, width):
        return
    reduced = np.hstack(parts)
    if pattern is not None:
        pattern = np.pad(pattern[:, picked], [(0, 0), (0, reduced.shape[1] - len(picked))])
    yield ChannelView(reduced, pattern, width if len(picked) else 1.0)


def suspects(values: FloatArray) -> IntArray:
    """The standardised channels in which some run of rows stands out, the clearest first."""
    n, width = values.shape
    edges = np.unique(np.linspace(0, n, min(_BLOCKS, n // 2) + 1).astype(np.intp))
    starts, ends = np.triu_indices(len(edges), 1)
    lengths = (edges[ends] - edges[starts])[:, None]
    best = np.zeros(width)
    for sign in signs_of_change(values):
        sums = np.add.reduceat(sign - sign.mean(axis=0), edges[:-1])
        # Neighbouring blocks show the noise with its memory.
        noise = white_noise(sums) / np.sqrt(n / len(sums))
        noise = np.maximum(noise, np.diff(sign, axis=0).std(axis=0) / np.sqrt(2)) + 1e-12
        running = running_sums(sums)
        runs = np.abs(running[ends] - running[starts]) / np.sqrt(lengths * (1 - lengths / n) + 1)
        best = np.maximum(best, runs.max(axis=0) / noise)
    order = np.argsort(-best, kind="stable")
    return np.asarray(order[best[order] ** 2 > 2 * np.log(width * len(edges) / _CHANCE)])


def signs_of_change(values: FloatArray) -> list[FloatArray]:
    """Series whose means move with the level, spread and memory of standardised channels."""
    shocks = _shocks(values)
    return [values, np.abs(shocks), np.tanh(shocks * np.roll(shocks, 1, axis=0))]


def _shocks(values: FloatArray) -> FloatArray:
    """What the row before does not explain, at unit size."""
    memory = (values[1:] * values[:-1]).mean(axis=0)
    shocks = np.vstack([np.zeros(values.shape[1]), values[1:] - memory * values[:-1]])
    shocks[0] = shocks[len(shocks) // 2]
    return np.asarray(np.clip(shocks / (shocks.std(axis=0) + 1e-12), -_CLIP, _CLIP))


def _summary(values: FloatArray) -> FloatArray:
    # The components of the shocks, since those of independent wandering channels are smooth waves.
    shocks, width = _shocks(values), values.shape[1]
    _, axes = eigh(shocks.T @ shocks, subset_by_index=(width - _COMPONENTS, width - 1))
    return np.column_stack([values @ axes, np.sqrt(np.square(shocks).mean(axis=1))])
