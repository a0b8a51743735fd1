"""What a scan looks at: a model's regions of each column of text and of the other columns, each
common word's rows, and the same for text within subgroups.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows, Sampling, ScanModel
from fdiv.findings.finding import Condition, Mask
from fdiv.findings.scan import Scan, as_sets, scan_test
from fdiv.fitting.verdict import LEVEL, WIDE
from fdiv.numerics.scales import mean_and_deviation, unit_rows
from fdiv.registry.checks import checked_regions
from fdiv.tables import Encoding
from fdiv.tables.columns import Column
from fdiv.tables.prose import leading_axes, tf_idf
from fdiv.tables.words import Words


@attrs.frozen(eq=False)
class Space:
    """Rows as points: those of one column of `text`, or else of all the other `columns`.

    A point is the row's `features`, less the `center` and over the `scale`.
    """

    columns: IntArray
    features: IntArray
    text: Column | None = None
    center: FloatArray | float = 0.0
    scale: FloatArray | float = 1.0

    @property
    def is_wide(self) -> bool:
        """Whether its rows are vectors, such as embeddings, whose single columns mean little."""
        return len(self.columns) >= WIDE

    def points(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        found = (rows[:, self.features] - self.center) / self.scale
        if not self.text:  # a rare level or a wild value would outweigh every other column
            found = found.clip(-3, 3)
        # Of texts and vectors, only the direction counts.
        return np.asarray(unit_rows(found) if self.text or self.is_wide else found, np.float32)


def spaces_of(encoding: Encoding, rows: NDArray[Any], without: Sequence[str] = ()) -> list[Space]:
    places, found = encoding.split(np.arange(len(encoding.features))), []
    center, scale = mean_and_deviation(np.array(rows[:: len(rows) // 20_000 + 1], float))
    for k, rule in enumerate(encoding.rules):
        if rule.prose and scale[at := places[k][: rule.prose.width]].any():
            found.append(Space(np.array([k]), at, rule, center[at]))
    others = [k for k, x in enumerate(encoding.rules) if not (x.prose or x.name in without)]
    if len(at := np.flatnonzero(np.isin(encoding.sources, others) & (scale > 0))):
        # The parts of a vector share a unit, in which one that hardly varies matters little.
        least, high = np.quantile(scale[at], [0.25, 0.75])
        floor = high * (len(others) >= WIDE and high < 4 * least)
        found.append(Space(np.array(others), at, None, center[at], np.maximum(scale[at], floor)))
    return found


class View(NamedTuple):
    """The pooled rows in one space: their `points`, and which of them has which of the `words`."""

    points: NDArray[Any]
    has_word: csr_array
    words: Sequence[str]


class Stratum(NamedTuple):
    """The `rows` that a set is compared with: all that are in the `space`, or those `where`."""

    space: Space
    rows: Mask
    where: tuple[Condition, ...] = ()


@attrs.frozen(eq=False, slots=False)
class PooledRows:
    """Some of the rows of two samples, which are `at` these places in them, one after the other."""

    values: NDArray[Any]
    at: Rows
    sizes: tuple[int, ...]
    sampling: PairSampling
    encoding: Encoding

    @classmethod
    def of(
        cls, samples: Sequence[NDArray[Any]], sampling: PairSampling, encoding: Encoding, seed: int
    ) -> "PooledRows":
        """Words cost little, so far more rows of text are read."""
        has_text, sizes = any(rule.prose for rule in encoding.rules), tuple(map(len, samples))
        # Past twenty times the smaller sample, more rows add little.
        most = min(100_000 if has_text else 10_000, 6_000_000 // len(encoding.features))
        at = Rows(*(Sampling(n).subsample(min(most, 20 * min(sizes)), seed) for n in sizes))
        values = np.vstack([own[rows] for own, rows in zip(samples, at, strict=True)])
        return cls(values, at, sizes, sampling.take(at), encoding)

    @cached_property
    def decoded(self) -> FloatArray:
        return self.encoding.decode(self.values)

    def all_words(self, space: Space) -> Words:
        """Those of the samples' rows, which are known if the encoding was learnt from them."""
        known = space.text.prose.words if space.text and space.text.prose else None
        if known and tuple(own.shape[0] for own in known.samples) == self.sizes:
            return known
        return Words([], [csr_array(np.zeros((n, 0), np.float32)) for n in self.sizes])

    def view(self, space: Space) -> View:
        points, words = space.points(self.values), self.all_words(space).take(self.at)
        if points.shape[1] >= WIDE:  # the leading directions have less of the noise
            few, width = points[:: len(points) // 20_000 + 1], np.clip(len(points) // 100, 40, 128)
            points = unit_rows(points @ leading_axes(few, int(width)))
        elif words.terms and len(points) <= 20_000:
            # The few directions of the encoding tell themes apart, and the terms near neighbours.
            terms = csr_array(vstack(words.terms))
            counts = terms.sum(axis=0)
            rows = tf_idf(terms[:, np.argsort(-counts, kind="stable")[: np.sum(counts > 1)]])[0]
            # Hashed to fewer columns, with signs under which the collisions cancel.
            k, width = np.arange(rows.shape[1]), 512 if len(points) <= 6000 else 128
            signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32) * 2**0.5, len(k))
            hashed = rows @ csr_array((signs, (k, k % width)), shape=(len(k), width))
            points = np.hstack([points, hashed.toarray()])
        return View(points, csr_array(vstack(words.samples)), words.names)

    def levels(self) -> Iterator[tuple[Condition, Mask]]:
        """Each value of the columns that have only a few, if both samples have it often."""
        n = len(self.at[0])
        for rule, values in zip(self.encoding.rules, self.decoded.T, strict=True):
            distinct = np.unique(values[~np.isnan(values)])
            for value in distinct.tolist() if 1 < len(distinct) <= 24 else ():
                rows = values == value
                if min(rows[:n].sum(), rows[n:].sum()) >= 20 and rows.mean() <= 0.8:
                    own = [rule.levels[int(value)]] if rule.levels else []
                    ends = (None, None) if own else (value, value)
                    yield Condition(rule.name, own, *ends), rows

    def strata(self, space: Space) -> Iterator[Stratum]:
        if not space.text:
            yield Stratum(space, np.ones(len(self.values), bool))
            return
        has_text, n = ~np.isnan(self.decoded[:, space.columns[0]]), len(self.at[0])
        if has_text[:n].any() and has_text[n:].any():
            yield Stratum(space, has_text)
        each = (Stratum(space, has_text & rows, (own,)) for own, rows in self.levels())
        shared = (own for own in each if own.rows[:n].any() and own.rows[n:].any())
        yield from sorted(shared, key=lambda own: -own.rows.sum())[:24]


@attrs.frozen(eq=False, slots=False)
class Regions:
    """The `sets` of the `pooled` rows, each `within` one of the `strata`."""

    models: Sequence[ScanModel]
    pooled: PooledRows
    views: Mapping[Space, View]
    strata: Sequence[Stratum]
    sets: csr_array
    within: IntArray
    seed: int

    @cached_property
    def scan(self) -> Scan:
        return self._scan_at(LEVEL)

    def _scan_at(self, level: float) -> Scan:
        is_text = np.array([own.space.text is not None for own in self.strata])
        is_whole = is_text & [not own.where for own in self.strata]
        # Beside a whole column of text, all else gets about a fifth of the level: 2 log 5 in G.
        penalties = 3.2 * (is_text.any() & ~is_whole)[self.within]
        masks = as_sets([np.flatnonzero(own.rows) for own in self.strata], len(self.pooled.values))
        sampling, rng = self.pooled.sampling, np.random.default_rng([self.seed, 27])
        return scan_test(self.sets, masks, self.within, penalties, sampling, rng, level)

    def tested(self, share: float) -> tuple[float, FloatArray]:
        """At this `share` of the level: the p-value, and the columns of the most uneven set."""
        scan = self.scan if share >= 0.5 else self._scan_at(share * LEVEL)
        best = int(np.abs(scan.statistics).argmax())
        space = self.strata[self.within[best]].space
        return float(scan.p_values.min()), self.column_shares(space, self.rows_of(best))

    def is_in(self, space: Space) -> Mask:
        """Which sets are."""
        return np.asarray(np.array([own.space is space for own in self.strata])[self.within])

    def rows_of(self, k: int) -> IntArray:
        return np.asarray(self.sets.indices[self.sets.indptr[k] : self.sets.indptr[k + 1]])

    def column_shares(self, space: Space, rows: Mask | IntArray) -> FloatArray:
        """By how far the mean of these rows lies from that of all in each."""
        gaps = np.zeros(len(self.pooled.encoding.features))
        gaps[space.features] = space.points(self.pooled.values[rows]).mean(axis=0)
        return self.pooled.encoding.shares(np.square(gaps))


def _sets_in(
    models: Sequence[ScanModel],
    view: View,
    stratum: Stratum,
    count: int,
    rng: np.random.Generator,
) -> csr_array:
    rows = np.flatnonzero(stratum.rows)
    rows = rows[Sampling(len(rows)).order(rng)]  # so that no tie is broken by the sample
    points, seed = view.points[rows], int(rng.integers(2**31))
    each = (checked_regions(own, own.regions(points, count, seed), len(rows)) for own in models)
    sets = as_sets([rows[at] for own in each for at in own], len(stratum.rows))
    words = csr_array(view.has_word.T.multiply(stratum.rows))
    words.eliminate_zeros()
    # A word in under ten rows cannot stand out. Of too many, the commoner come first.
    common = np.flatnonzero(words.sum(axis=1) >= 10)[: count // 2 if stratum.where else 10_000]
    return csr_array(vstack([sets, words[common]]))


def scan_regions(
    models: Sequence[ScanModel], pooled: PooledRows, spaces: Sequence[Space], seed: int
) -> Regions | None:
    """None if there is nothing to scan."""
    rng = np.random.default_rng([seed, 26])
    if not (strata := [own for space in spaces for own in pooled.strata(space)]):
        return None
    sizes = np.array([own.rows.sum() for own in strata])
    is_part = np.array([bool(own.where) for own in strata], bool)
    is_text = np.array([own.space.text is not None for own in strata], bool)
    # The subgroups together get as many sets as one whole column.
    is_rich = is_text | [own.space.is_wide for own in strata]
    counts = np.where(is_rich, sizes.clip(400, 6000), (sizes / 2).clip(200, 3000))
    counts[is_part] *= min(1.0, counts.max(initial=0) / max(counts[is_part].sum(), 1))
    views = {space: pooled.view(space) for space in spaces}
    pairs = zip(strata, counts.astype(int).tolist(), strict=True)
    each = [_sets_in(models, views[own.space], own, count, rng) for own, count in pairs]
    within = np.repeat(np.arange(len(each)), [own.shape[0] for own in each])
    if not len(within):
        return None
    return Regions(models, pooled, views, strata, csr_array(vstack(each)), within, seed)
