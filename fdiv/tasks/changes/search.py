"""The changes that any ratio model can see, by binary segmentation over seeded intervals.

A segment is tested whole, then in halves, quarters and so on, which overlap by half. So a change
lies near the middle of some interval that has no other, and one fit at each middle is enough.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import ranksums

from fdiv._estimator import Estimator
from fdiv.contracts import Change, FloatArray, Samples, Segmentation
from fdiv.fitting.importance import column_measures
from fdiv.fitting.verdict import LEVEL
from fdiv.parallel import thread_map
from fdiv.support.errors import ConfigError
from fdiv.support.limits import MIN_ROWS
from fdiv.tasks.changes.ratios import fit_both_ways, flat
from fdiv.tasks.changes.splits import MIN_SIDE, Split, Splitter


def held_out_changes(
    estimator: Estimator,
    values: FloatArray,
    lags: Sequence[int],
    window: int,
    least: int,
    count: int | None,
    seed: int,
) -> Segmentation:
    """`values` has no gaps. Segments have `least` rows or more, and `count` cuts if it is given."""
    splitters = {lag: Splitter.of(estimator, values, lag, seed) for lag in lags}
    # Under 64 rows, a half could be significant only if the series were hardly longer.
    search = _Search(splitters, len(values), max(2 * window, 64))
    found = search.settled(search.significant())
    kept = search.selected(found, least, count)
    edges = [0, *(split.position for split in kept), len(values)]
    changes = thread_map(
        lambda k: _described(estimator, values[edges[k] : edges[k + 2]], kept[k], edges[k], seed),
        range(len(kept)),
    )
    needed = 2 * MIN_SIDE + min(lags) - 1
    note = f"this method needs {needed} rows with values to see a change; the default needs fewer"
    return Segmentation(changes, len(found), notes=[note] * (len(values) < needed))


@attrs.frozen(eq=False)
class _Search:
    """Of `n` rows. Intervals are halved until they are no longer than the `finest`."""

    splitters: dict[int, Splitter]
    n: int
    finest: int

    def _best(self, interval: tuple[int, int], margin: int = 1) -> Split | None:
        """By the shortest lag that is significant, which places it best; else the strongest."""
        (start, stop), tried = interval, []
        for splitter in self.splitters.values():
            if split := splitter.best(
                start, stop, sum(interval) // 2, start + margin, stop - margin
            ):
                if split.strength > self._threshold(stop - start):
                    return split
                tried.append(split)
        return max(tried, default=None)

    def _threshold(self, length: int) -> float:
        """Bonferroni's: each scale has an equal share of the level, for its intervals and folds."""
        scales = 1 + max(math.ceil(math.log2(self.n / self.finest)), 0)
        return math.log(scales * (2 * self.n / length - 1) * 2 * len(self.splitters) / LEVEL)

    def significant(self) -> list[Split]:
        found, waiting = [], [(0, self.n)]
        while waiting:
            start, stop = waiting.pop()
            if splits := self._coarsest(start, stop):
                found += splits
                waiting += itertools.pairwise(sorted([start, *(s.position for s in splits), stop]))
        return found

    def _coarsest(self, start: int, stop: int) -> list[Split]:
        """The significant splits of the longest intervals that have any, from rows apart."""
        taken: dict[tuple[int, int], Split] = {}
        for scale in itertools.count():
            edges = np.linspace(start, stop, 2 ** (scale + 1) + 1).astype(int).tolist()
            intervals = list(zip(edges, edges[2:], strict=False))
            tested = zip(thread_map(self._best, intervals), intervals, strict=True)
            for split, (a, b) in sorted((pair for pair in tested if pair[0]), reverse=True):
                is_apart = all(b <= first or last <= a for first, last in taken)
                if split and is_apart and split.strength > self._threshold(b - a):
                    # A fit at the split itself places it better than one at the middle.
                    again = self.splitters[split.lag].best(a, b, split.position, a + 1, b - 1)
                    taken[a, b] = max(split, again or split)
            if taken or edges[2] - start <= self.finest:
                break
        return list(taken.values())

    def settled(self, found: list[Split]) -> list[Split]:
        """Each placed and weighed anew between its neighbours, where no other change is."""
        found = sorted(found, key=lambda split: split.position)
        for k, split in enumerate(found):
            start, at = found[k - 1].position if k else 0, split.position
            stop = found[k + 1].position if k + 1 < len(found) else self.n
            reach = min(at - start, stop - at) // 2
            own = self.splitters[split.lag]
            own = attrs.evolve(own, learner=own.learner.both_ways())
            found[k] = own.best(start, stop, at, at - reach, at + reach) or split
        return found

    def selected(self, found: list[Split], least: int, count: int | None) -> list[Split]:
        """In order: the strongest that are `least` rows apart, then further cuts up to `count`."""
        kept: list[Split] = []

        def edges() -> list[int]:
            return sorted([0, *(split.position for split in kept), self.n])

        for split in sorted(found, reverse=True):
            if len(kept) != count and min(abs(at - split.position) for at in edges()) >= least:
                kept.append(split)
        cut = functools.cache(functools.partial(self._best, margin=least))
        while count is not None and len(kept) < count:
            if not (options := list(filter(None, map(cut, itertools.pairwise(edges()))))):
                raise ConfigError(
                    f"n_changes is {count}, but only {len(kept)} could be placed: the segments "
                    "beside them are too short to cut, or the method scores all their rows alike; "
                    "lower n_changes or min_length, or choose another method"
                )
            kept.append(max(options))
        return sorted(kept, key=lambda split: split.position)


def _described(
    estimator: Estimator, values: FloatArray, split: Split, start: int, seed: int
) -> Change:
    """`values` are the two segments beside the split, from row `start` of the series."""
    parts, width = np.split(values, [split.position - start]), values.shape[1]
    shares, divergence = np.zeros(width), math.nan
    if min(map(len, parts)) >= MIN_ROWS + split.lag - 1:
        vectors = (sliding_window_view(part, split.lag, axis=0) for part in parts)
        # More than 1000 vectors a side cost time, and tell little more.
        sides = Samples(*(flat(side[:: -(-len(side) // 1000)]) for side in vectors))
        fits, divergence = fit_both_ways(estimator, sides, seed)
        shares = np.reshape([column_measures(fit)[0] for fit in fits], (2, width, -1)).sum((0, 2))
    shares = shares / shares.sum() if shares.any() else np.full(width, 1 / width)
    leading = [part[:, shares.argmax()] for part in parts]
    sizes = [np.abs(side - np.median(side)) for side in leading]
    pairs = {"level": leading, "spread": sizes}
    moved = [name for name, (a, b) in pairs.items() if ranksums(a, b).pvalue < 0.002]
    kind = " and ".join(moved) or "distribution"
    return Change(split.position, split.strength, kind, shares, divergence)
