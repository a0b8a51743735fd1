"""Changes between cycles: of shape, and of each cycle's level, size and roughness."""

import functools

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.segments import kinds
from fdiv_builtin.segments.description import Description, RatioInput, channel_shares, triples
from fdiv_builtin.segments.recurrence import subsequences, z_normalised
from fdiv_builtin.segments.seasons import Season
from fdiv_builtin.segments.shapes import (
    PARTS,
    SIGNIFICANT,
    Cuts,
    find_shape_changes,
    piece_rows,
)
from fdiv_builtin.segments.steps import StepSegmenter

_JITTER = 0.03  # of the channel's deviation: a smaller move between cycles is no change
_SUMMARIES = ("level", "amplitude", "spread")


class CycleSegmenter:
    """`values` are `series` standardised, with its gaps filled. `shaped` channels recur."""

    def __init__(
        self,
        series: FloatArray,
        values: FloatArray,
        rng: np.random.Generator,
        shaped: IntArray,
        season: Season | None,
    ) -> None:
        self.rows, self._values, self._shaped = np.arange(len(series)), values, shaped
        self._seen = np.isnan(series[:, shaped]).sum(axis=1) == 0
        cycle = season.cycle if season else 0
        stretch = max(1, _typical_period(values[:, shaped]) / 80)
        # From a detail of a cycle to most of one.
        self._widths = [4 * round(width * stretch / 4) for width in (12, 24, 48)]
        self.width = self._widths[1]
        self.least, self._cycle = self.width, cycle
        # Whole cycles, and enough rows to measure a spread.
        self._block = cycle * -(-self._widths[0] // cycle) if cycle else self._widths[-1]
        summaries = _summaries(values, ~np.isnan(series), self._block, rng)
        only = kinds.LEVEL, kinds.TREND
        self._blocks = StepSegmenter(summaries, rng, only=only)
        self._cuts = functools.lru_cache(maxsize=1)(self._cuts_of)

    def _apart(self, changes: IntArray, others: IntArray) -> IntArray:
        distance = np.abs(changes[:, None] - others).min(axis=1, initial=2 * len(self.rows))
        return np.asarray(changes[distance > max(3 * self._block, self.least)])

    def finds_more(self, changes: IntArray) -> bool:
        """Whether the cycles also change away from these `changes`."""
        return bool(len(self._apart(self.found, changes)))

    @functools.cached_property
    def shape_changes(self) -> IntArray:
        shaped = self._values[:, self._shaped]
        return find_shape_changes(shaped, self._seen, self._widths, self._cycle)

    @functools.cached_property
    def found(self) -> IntArray:
        cuts = self.shape_changes
        moves = self._apart(self._blocks.rows[self._blocks.search()] * self._block, cuts)
        edges = np.union1d([0, *cuts, len(self.rows)], moves).tolist()
        moved = functools.cache(self._moved)
        # Cycles vary by more than noise does, so a move must be strong among its neighbours.
        while weak := [
            (description.strength if (description := moved(*around)) else 0.0, around[1])
            for around in triples(edges)
            if around[1] in moves
        ]:
            # Real cycles without a change reach about 10.
            if min(weak)[0] >= 14.0:
                break
            edges.remove(min(weak)[1])
        return np.array(edges[1:-1], dtype=np.intp)

    def _cuts_of(self, start: int, stop: int, channels: tuple[int, ...], least: int = 0) -> Cuts:
        values = self._values[start:stop, channels]
        return Cuts(values, self._seen[start:stop], self._widths, least)

    def describe(self, start: int, split: int, stop: int) -> Description:
        reach = piece_rows(self._widths) // 4
        first, last = max(start, split - reach), min(stop, split + reach)

        def score(*channels: int) -> float:
            return max(self._cuts(first, last, channels).score(0, split - first, last - first), 0)

        whole, moved = score(*self._shaped), self._moved(start, split, stop)
        if moved and whole < SIGNIFICANT and whole**2 / 2 < moved.strength:
            return moved
        shares = np.zeros(self._values.shape[1])
        shares[self._shaped] = channel_shares(np.array([score(k) ** 2 for k in self._shaped]), 1)
        return Description(
            "shape", whole**2 / 2, shares, max(self.width / 3, (last - first) / PARTS / 2)
        )

    def _moved(self, start: int, split: int, stop: int) -> Description | None:
        edges = np.searchsorted(self._blocks.rows, np.rint(np.r_[start, split, stop] / self._block))
        if np.diff(edges).min() < self._blocks.least or not self._blocks.varies:
            return None
        moved = self._blocks.describe(*edges)
        shares = moved.shares.reshape(len(_SUMMARIES), -1)
        kind = _SUMMARIES[shares.sum(axis=1).argmax()]
        # It may lie anywhere in the block beside it.
        uncertainty = self._block * max(moved.uncertainty, 0.4)
        kind = moved.kind if kind == _SUMMARIES[0] else kind
        # The likelihood ratio with the variance unknown, since few blocks leave it uncertain.
        count = edges[2] - edges[0]
        strength = float(count / 2 * np.log1p(2 * moved.strength / count))
        return Description(kind, strength, shares.sum(axis=0), uncertainty)

    def best_split(self, start: int, stop: int, least: int) -> int | None:
        length, best = piece_rows(self._widths), []
        # A piece reaches only so near the ends that any cut of it leaves `least` rows.
        margin = max(0, least - length // 8)
        for first in range(start + margin, stop - margin, length * 3 // 4):
            last = min(first + length, stop - margin)
            cuts = self._cuts(first, last, tuple(self._shaped), least - margin)
            score, found = cuts.best(0, last - first)
            best += [(score, first + cut) for cut in found]
        # Where no cut is better than another, the middle will do.
        middle = (start + stop) // 2 if stop - start >= 2 * least else None
        return max(best)[1] if best else middle

    def ratio_input(self, start: int, stop: int, description: Description) -> RatioInput:
        windows = subsequences(self._values[start:stop, description.channels], self.width, 12)
        shaped = z_normalised(windows).astype(float) if description.kind == "shape" else windows
        # Subsequences that are half a width apart already tell different things.
        return RatioInput(shaped, self.width, 2.0)


def _typical_period(values: FloatArray) -> float:
    """The period of the median of the spectrum, without what is too slow to recur."""
    power = np.square(np.abs(np.fft.rfft(values * np.hanning(len(values))[:, None], axis=0)))
    slowest = min(12, len(power) - 1)
    running = power[slowest:].sum(axis=1).cumsum()
    return float(len(values) / (slowest + np.searchsorted(running, running[-1] / 2)))


def _summaries(
    values: FloatArray, seen: NDArray[np.bool_], block: int, rng: np.random.Generator
) -> FloatArray:
    """Each block's mean, and the logs of its deviation and of its mean step, side by side."""
    count = len(values) // block
    blocks, present = (x[: count * block].reshape(count, block, -1) for x in (values, seen))
    sizes = blocks.std(axis=1), np.abs(np.diff(blocks, axis=1)).mean(axis=1)
    each = np.array([blocks.mean(axis=1), *(np.log(size + _JITTER) for size in sizes)])
    each += _JITTER * rng.standard_normal(each.shape)
    return np.hstack([*np.where(present.mean(axis=1) >= 0.75, each, np.nan)])
