"""Whether two samples differ, as a method's models see it.

A `FeatureModel` uses all the rows, and is refitted in every permutation. Any other costs too much
for that, so it is fitted on half the rows and tested on the others. The parts divide the level by
Bonferroni's inequality.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import NoneType
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FeatureModel, FloatArray, IntArray, PairSampling, RatioModel, Rows
from fdiv.fitting.importance import column_measures
from fdiv.fitting.pipeline import Outcome, fit_arrays
from fdiv.fitting.random_fits import RandomFits
from fdiv.fitting.tested_ratio import alone, class_probabilities, ratio_to_test
from fdiv.inference.permutation import Permutations, mean_gaps, refitted_test, score_gaps
from fdiv.inference.resampling import bonferroni, p_value
from fdiv.registry.recipe import Recipe, feature_models, models, scan_models
from fdiv.rows.all_rows import AllRows
from fdiv.rows.batches import Batches, fills_batches
from fdiv.rows.sources import ArraySource, SpanFunction, with_known
from fdiv.support.limits import MIN_ROWS
from fdiv.tables import Encoding
from fdiv.tables.codes import with_sample_codes

LEVEL = 0.05  # the conventional chance of a false alarm, at which every verdict is given
PERMUTATIONS = 999  # the least p-value is then 0.001, and one near 0.05 is known to 0.007
RATIO_UNITS = 2 * MIN_ROWS  # a sample, for the ratio to be fitted on half of them
WIDE = 64  # columns, from which the rows are taken for vectors, such as embeddings


class Halves(NamedTuple):
    """The rows to fit, which are half of each sample or `max_rows`, and the rows to test."""

    train: Rows
    held_out: Rows

    @classmethod
    def of(cls, sampling: PairSampling, max_rows: int, rng: np.random.Generator) -> "Halves":
        if not sampling.is_grouped:
            each = [side.divide(min(side.n_rows // 2, max_rows), rng) for side in sampling]
            return cls(*(Rows(*(np.sort(own[part]) for own in each)) for part in (0, 1)))
        train, held_out = sampling.splits(2, rng)[0]
        few = (
            rows[side.subsample(max_rows, rng)]
            for rows, side in zip(train, sampling.take(train), strict=True)
        )
        return cls(Rows(*few), held_out)

    def fit(
        self,
        recipe: Recipe,
        samples: Sequence[NDArray[Any]],
        sampling: PairSampling,
        seed: int,
        encoding: Encoding,
    ) -> Outcome:
        rows = [own[at] for own, at in zip(samples, self.train, strict=True)]
        return fit_arrays(recipe, rows, seed, encoding, sampling.take(self.train))

    def log_ratio(self, fit: Outcome, side: int, rows: NDArray[Any]) -> FloatArray:
        """The plain log ratio of all of one sample's `rows`, by fits that did not see them."""
        found, train = ArraySource(rows).apply(fit.predictor.plain_log_ratio), self.train[side]
        found[train] = fit.held_out().plain_log_ratio(side, rows[train])
        return found


class HalfFit(NamedTuple):
    """The method's `fit` on the training half, which also chose the codes of these `samples`."""

    halves: Halves
    samples: Sequence[NDArray[Any]]
    encoding: Encoding
    fit: Outcome

    def log_ratio_at(self, every: AllRows, side: int) -> SpanFunction:
        """As `Halves.log_ratio`, for any of the rows of which these are a subsample."""
        train, coded, predictor = self.halves.train[side], self.encoding.coded, self.fit.predictor
        known = self.fit.held_out().plain_log_ratio(side, self.samples[side][train])
        return with_known(
            lambda x: predictor.plain_log_ratio(coded(x)), every.rows[side][train], known
        )


class Part(NamedTuple):
    """A test with a `share` of the level. `columns()` has each one's part, adding up to 1 at most.

    `ratio` is the fit that it tested, if any. A part that was not needed has the p-value NaN.
    """

    p_value: float
    share: float
    columns: Callable[[], FloatArray | float] = float
    ratio: Outcome | None = None

    @property
    def adjusted(self) -> float:
        return 1.0 if math.isnan(self.p_value) else bonferroni([self.p_value], [self.share])


@attrs.frozen(eq=False)
class Verdict:
    """The rows, and the `parts` of their test.

    `statistics` has the observed value, and then one for each permutation. `regions()` gives the
    scan of `fdiv.findings.regions`, which is made at most once. A verdict that was settled before
    its ratio was tested has `whole()`, which gives it with all its parts. The `samples` may
    be a subsample of `every` row. Row k of the first was given in place `places[k]`.
    """

    samples: Sequence[NDArray[Any]]
    sampling: PairSampling
    encoding: Encoding
    seed: int
    parts: dict[str, Part]
    statistics: FloatArray
    refitted: Permutations | None
    half: HalfFit | None
    holds_out: bool
    every: AllRows | None
    regions: Callable[[], Any] = NoneType
    whole: "Callable[[], Verdict] | None" = None
    places: IntArray | slice = attrs.Factory(lambda: slice(None))

    @property
    def p_value(self) -> float:
        found = min((part.adjusted for part in self.parts.values()), default=1.0)
        return max(found, 1 / len(self.statistics))

    @property
    def is_settled(self) -> bool:
        """Whether the p-value is the least that the permutations allow."""
        return self.p_value == 1 / len(self.statistics)

    @property
    def differ(self) -> bool:
        return self.p_value <= LEVEL

    @property
    def part_p_values(self) -> dict[str, float]:
        """Each alone. The ratio's comes last, and is NaN if it was not tested."""
        found = dict(self.refitted.part_p_values) if self.refitted else {}
        found |= {name: part.p_value for name, part in self.parts.items() if name != "refitted"}
        ratio = found.pop("ratio", np.nan)
        return found | {"ratio": ratio}

    @property
    def column_p_values(self) -> FloatArray | None:
        """Each column's alone, adjusted for their number, if a model looks at them so."""
        own = self.refitted.feature_p_values if self.refitted else None
        return None if own is None else 1 / self.encoding.largest(1 / own)

    def _best_ratio(self) -> Part:
        each = (part for part in self.parts.values() if part.ratio)
        return min(each, key=lambda part: part.p_value / part.share, default=Part(1.0, 1.0))

    @property
    def guide(self) -> HalfFit | None:
        """With the fit that tells the samples apart best."""
        best = self._best_ratio()
        if self.half and best.ratio and best.p_value <= LEVEL:
            return self.half._replace(fit=best.ratio)
        return self.half

    def importance(self) -> FloatArray:
        """The columns' shares, averaged over the test's statistics in proportion to their 1/p."""
        found = np.zeros(len(self.encoding.columns))
        if self.refitted:
            found += np.bincount(self.encoding.sources, self.refitted.importance)
        for part in self.parts.values():
            found += part.columns() / max(1 / len(self.statistics), part.p_value)
        return np.asarray(found / (found.sum() or 1.0))

    def _strongest_refitted(self) -> Permutations | None:
        is_strongest = (
            self.refitted and self.parts["refitted"].adjusted <= self._best_ratio().adjusted
        )
        return self.refitted if is_strongest else None

    def row_scores(self, side: int) -> FloatArray:
        """Roughly each row's log ratio, as the strongest part sees it without that row."""
        if refitted := self._strongest_refitted():
            return refitted.row_scores(self.samples[side], side)
        if half := self.guide:
            return half.halves.log_ratio(half.fit, side, half.samples[side])
        return np.zeros(len(self.samples[side]))

    def row_scores_at(self, every: AllRows, side: int) -> SpanFunction:
        """The same for any of `every` row."""
        if refitted := self._strongest_refitted():
            return lambda rows, _: refitted.row_scores(rows, side)
        if half := self.guide:
            return half.log_ratio_at(every, side)
        return lambda rows, _: np.zeros(len(rows))


def splitting_rng(seed: int) -> np.random.Generator:
    """It gives a verdict and an explanation the same halves."""
    return np.random.default_rng([seed, 10]).spawn(2)[1]


def _is_refitted(model: RatioModel) -> bool:
    return isinstance(model, FeatureModel)


def _shares(
    recipe: Recipe, encoding: Encoding, n_extra: int, *, has_random_fits: bool
) -> dict[str, float]:
    """Each part's share of the level. One that stands alone has it all."""
    has_ratio = recipe.optimizer is not None or not all(map(_is_refitted, models(recipe)))
    weights = {
        "refitted": 17 if feature_models(recipe) else 2 * has_random_fits,
        "subgroups": 1 * bool(recipe.test_subgroups),
        "ratio": 2 * has_ratio,
    }
    # A model that was added by name has its own test, as a blend may dilute it or pass it over.
    weights["extra_models"] = math.ceil(sum(weights.values()) / 3) * (n_extra > 0)
    if scan_models(recipe):
        # Texts and vectors differ in clusters. Beside text, each other column keeps some share.
        n_others = sum(rule.prose is None for rule in encoding.rules)
        for_text = math.ceil(15 * sum(weights.values()) / (3 + n_others))
        has_text = n_others < len(encoding.rules)
        weights["scan"] = max(1 + (n_others >= WIDE), for_text * has_text)
    return {name: weight / sum(weights.values()) for name, weight in weights.items() if weight}


def _held_out_test(
    half: HalfFit,
    every: AllRows | None,
    sampling: PairSampling,
    share: float,
    permutations: int,
    rng: np.random.Generator,
) -> tuple[Part, FloatArray]:
    """The test of a fit on the rows that it did not see, and its first statistics."""
    held_out, score = half.halves.held_out, half.fit.predictor.plain_log_ratio
    draws = math.ceil((1 + permutations) / share)  # so that it alone can give the least p-value
    if every and fills_batches(every) and half.fit.predictor.members:
        every = every.with_codes(half.encoding)
        labels = Batches(every, rng, half.halves.train)
        sizes = PairSampling.independent(every.sizes)
        gaps = mean_gaps(
            labels, half.samples, lambda x: class_probabilities(score(x), sizes), draws - 1, rng
        )
    else:
        first, second = (
            class_probabilities(ArraySource(rows).apply(score)[at], sampling)
            for rows, at in zip(half.samples, held_out, strict=True)
        )
        gaps = score_gaps(first, second, sampling.take(held_out), draws - 1, rng)
    columns = cache(lambda: half.encoding.shares(column_measures(half.fit)[0]))
    return Part(p_value(gaps), share, columns, half.fit), gaps[: 1 + permutations]


def _extra_models(recipe: Recipe) -> list[RatioModel]:
    return [model for model in recipe.extra_models or () if not _is_refitted(model)]


def refitted_verdict(
    recipe: Recipe,
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    seed: int,
    encoding: Encoding,
    permutations: int,
    holds_out: bool,
    every: AllRows | None,
) -> Verdict:
    """Where no rows can be held out, the refitted statistics have the whole level."""
    n_units = min(side.n_units for side in sampling)
    holds_out = holds_out and n_units >= RATIO_UNITS
    extra = _extra_models(recipe)
    # Half of a few units train a model poorly, and the other half allow few permutations.
    fast, is_small = feature_models(recipe), not holds_out or n_units < 4 * RATIO_UNITS
    slow = extra * (not holds_out) if fast else models(recipe) * is_small
    fast += [RandomFits(model=own, divergence=recipe.divergence) for own in slow]
    shares = _shares(recipe, encoding, len(extra), has_random_fits=bool(slow))
    shares = shares if holds_out else {"refitted": 1.0}
    parts = {name: Part(np.nan, share) for name, share in shares.items()}
    statistics, refitted = np.zeros(1 + permutations), None
    if fast:
        rng, share = np.random.default_rng([seed, 10]).spawn(1)[0], shares["refitted"]
        # With most of the level, a few more draws let it settle the verdict alone.
        draws = math.ceil((1 + permutations) / (share if share > 0.5 else 1)) - 1
        given = samples, sampling, draws, rng, seed
        if refitted := refitted_test(fast, *given, scale=recipe.scale, every=every):
            statistics = refitted.combined[: 1 + permutations]
            is_largest = statistics[0] > statistics[1:].max()  # only then do further draws count
            parts["refitted"] = Part(refitted.p_value if is_largest else p_value(statistics), share)
    tested = parts, statistics, refitted, None
    return Verdict(samples, sampling, encoding, seed, *tested, holds_out, every)


def with_held_out(recipe: Recipe, verdict: Verdict) -> Verdict:
    """The refitted verdict, with the tests of what is fitted on half the rows."""
    if not verdict.holds_out:
        return verdict
    samples, sampling, seed = verdict.samples, verdict.sampling, verdict.seed
    parts, statistics, rng = dict(verdict.parts), verdict.statistics, splitting_rng(seed)
    halves = Halves.of(sampling, recipe.max_rows, rng)
    coded = with_sample_codes(verdict.encoding, samples, sampling, halves.train)
    rows = list(map(coded.coded, samples))
    fit_half = partial(halves.fit, samples=rows, sampling=sampling, seed=seed, encoding=coded)
    half = HalfFit(halves, rows, coded, fit_half(recipe))
    test = partial(_held_out_test, sampling=sampling, permutations=len(statistics) - 1, rng=rng)
    if part := parts.get("ratio"):
        # What a ratio can learn from `max_rows` shows in a subsample. Only where nothing else
        # reads all the rows is it worth scoring them.
        tested = half._replace(fit=ratio_to_test(half.fit))
        every = None if verdict.refitted else verdict.every
        parts["ratio"], own = test(tested, every, share=part.share)
        statistics = statistics if verdict.refitted else own
    if part := parts.get("extra_models"):
        extra = _extra_models(recipe)
        fits = (half._replace(fit=fit_half(alone(recipe, own))) for own in extra)
        each = (test(own, verdict.every, share=part.share / len(extra))[0] for own in fits)
        best = min(each, key=lambda part: part.p_value)
        least = min(len(extra) * best.p_value, 1.0)
        parts["extra_models"] = best._replace(p_value=least, share=part.share)
    return attrs.evolve(verdict, parts=parts, statistics=statistics, half=half)
