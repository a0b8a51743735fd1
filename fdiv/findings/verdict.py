"""The one verdict of a fit, the test and `explain`, and the findings that follow from it.

Under `auto` the refitted parts have 0.85 of the level, the best subgroup 0.05 and the ratio 0.10.
Any `extra_models` are fitted and tested alone, and take 0.26 from those in proportion.

One slow column can cut a series into a few long blocks. With under 40 a sample, the level is
divided again. `subgroups` gets 0.2, and uses Welch's test on blocks. The part `quick_columns` tests
the columns that allow twice the blocks, and 20 at least, in blocks of their own. It gets their
share of the rest.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import PairSampling, Rows, Samples, Sampling
from fdiv.findings.blocks import has_few_blocks, quick_columns, without_blocks
from fdiv.findings.counts import recounted
from fdiv.findings.discovery import MAX_FINDINGS
from fdiv.findings.explanation import Explainer, Explanation
from fdiv.findings.faint import from_all_rows
from fdiv.findings.finding import Mask, in_order
from fdiv.findings.multivariate import combination_finding
from fdiv.findings.regions import PooledRows, Regions, scan_regions, spaces_of
from fdiv.findings.shifts import are_related
from fdiv.findings.topics import Topic, joined_with, topics_of
from fdiv.fitting.verdict import (
    LEVEL,
    PERMUTATIONS,
    Halves,
    Part,
    Verdict,
    refitted_verdict,
    with_held_out,
)
from fdiv.inference.permutation import refitted_test
from fdiv.registry.recipe import Recipe, feature_models, scan_models
from fdiv.rows.all_rows import AllRows, subsample_size
from fdiv.rows.dependence import find_dependence
from fdiv.rows.inputs import Inputs
from fdiv.rows.sorting import sorted_rows
from fdiv.rows.sources import ArraySource
from fdiv.rows.subsample import Subsample
from fdiv.support.errors import ConfigError
from fdiv.tables import Encoding


def _regions(recipe: Recipe, verdict: Verdict) -> Regions | None:
    """A method that has no regions still leaves the words of a text to name its topics by."""
    models, encoding = scan_models(recipe), verdict.encoding
    if not (models or any(rule.prose for rule in encoding.rules)):
        return None
    pooled = PooledRows.of(verdict.samples, verdict.sampling, encoding, verdict.seed)
    return scan_regions(models, pooled, spaces_of(encoding, pooled.values), verdict.seed)


def _with_scan(verdict: Verdict, permutations: int) -> Verdict:
    """It is spared if the samples are known to differ, unless it has most of the level."""
    part = verdict.parts.get("scan")
    if not part or (verdict.differ and part.share < 0.5) or not (regions := verdict.regions()):
        return verdict
    p_value, columns = regions.tested(part.share)
    part = Part(max(p_value, part.share / (1 + permutations)), part.share, lambda: columns)
    return attrs.evolve(verdict, parts=verdict.parts | {"scan": part})


def _for_few_blocks(recipe: Recipe, verdict: Verdict, permutations: int) -> Verdict:
    """The search gets a fifth of the level, and the quick columns their share of the rest."""
    search, parts = 0.2 * bool(recipe.test_subgroups), {}
    rows, sources = (verdict.samples, verdict.sampling), np.array(verdict.encoding.sources)
    if (models := feature_models(recipe)) and (
        quick := quick_columns(*rows, verdict.encoding, verdict.seed)
    ):
        is_quick, rng = quick[0], np.random.default_rng([verdict.seed, 17])
        given = *quick[1:], 4 * permutations, rng, verdict.seed
        if test := refitted_test(models, *given, scale=recipe.scale):
            shares = np.bincount(sources[is_quick[sources]], test.importance, len(is_quick))
            share = (1 - search) * float(is_quick.mean())
            parts["quick_columns"] = Part(test.p_value, share, lambda: shares / (shares.sum() or 1))
    parts |= {"subgroups": Part(np.nan, search)} if search else {}
    others = {name: part for name, part in verdict.parts.items() if name not in parts}
    scale = (1 - sum(x.share for x in parts.values())) / sum(x.share for x in others.values())
    others = {name: part._replace(share=scale * part.share) for name, part in others.items()}
    return attrs.evolve(verdict, parts=others | parts)


def reach_verdict(
    recipe: Recipe,
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    seed: int,
    encoding: Encoding,
    permutations: int = PERMUTATIONS,
    *,
    holds_out: bool = True,
    every: AllRows | None = None,
) -> Verdict:
    """That of the recipe's models and, if they see nothing, of any scan or search of subgroups.

    The `samples` may be a subsample of `every` row.
    """
    first = _refitted(recipe, samples, sampling, seed, encoding, permutations, holds_out, every)
    return _completed(recipe, first, permutations)


def _refitted(
    recipe: Recipe,
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    seed: int,
    encoding: Encoding,
    permutations: int,
    holds_out: bool,
    every: AllRows | None,
) -> Verdict:
    """Large samples in memory are treated as on Dask, unless a text's words must stay whole.

    Others are sorted, so that no half, fold or subsample depends on the order that they came in.
    """
    most = subsample_size(len(encoding.inputs), recipe.max_rows)
    if not every and max(map(len, samples)) > most and not any(x.prose for x in encoding.rules):
        every = AllRows.of_arrays(samples, sampling, most, seed)
        samples = [source.take(at) for source, at in zip(every.sources, every.rows, strict=True)]
        sampling = sampling.take(Rows(*every.rows))
    if order := None if every else sorted_rows(samples, sampling, encoding):
        samples = [rows[at] for rows, at in zip(samples, order[0], strict=True)]
        sampling, encoding = order[1], encoding.at_rows(order[0])
    given = samples, sampling, seed, encoding, permutations
    found = refitted_verdict(recipe, *given, holds_out, every)
    found = attrs.evolve(found, places=order[0][0]) if order else found
    return _for_few_blocks(recipe, found, permutations) if has_few_blocks(sampling) else found


def _completed(recipe: Recipe, refitted: Verdict, permutations: int) -> Verdict:
    verdict = with_held_out(recipe, refitted)
    verdict = attrs.evolve(verdict, regions=cache(partial(_regions, recipe, verdict)))
    verdict = _with_scan(verdict, permutations)
    if verdict.differ or "subgroups" not in verdict.parts:
        return verdict
    p_value, columns = (
        _by_row(verdict).best_between_blocks()
        if has_few_blocks(verdict.sampling)
        else _explainer(verdict).best_subgroup()
    )
    part = Part(p_value, verdict.parts["subgroups"].share, lambda: columns)
    return attrs.evolve(verdict, parts=verdict.parts | {"subgroups": part})


def verdict_of_fit(recipe: Recipe, inputs: Inputs, seed: int) -> Verdict:
    """That of `two_sample_test` on the same rows, which are in memory."""
    samples: Sequence[NDArray[Any]] = inputs.pilot
    sampling = inputs.dependence.pair
    if inputs.is_subsampled:
        held = [source.values for source in inputs.sources if isinstance(source, ArraySource)]
        each = list(zip(held, inputs.declared, strict=True))
        samples = [rows if own.n_counted == own.n_rows else rows[own.counted] for rows, own in each]
        declared = [own.take(own.counted) for own in inputs.declared]
        blocks = [[rows] for rows in samples]
        sampling = find_dependence(Samples._fields, declared, blocks, inputs.clues).pair
    return _of_fit(recipe, samples, sampling, seed, inputs.encoding)


def verdict_of_subsample(recipe: Recipe, part: Subsample, seed: int) -> Verdict:
    """The same where a table is on Dask."""
    if all(len(at) == own.n_counted for at, own in zip(part.rows, part.declared, strict=True)):
        return _of_fit(recipe, part.values, part.dependence.pair, seed, part.encoding)
    every, dependence, _ = AllRows.of(part)
    return _of_fit(recipe, part.values, dependence.pair, seed, part.encoding, every=every)


def _of_fit(
    recipe: Recipe,
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    seed: int,
    encoding: Encoding,
    every: AllRows | None = None,
) -> Verdict:
    given = recipe, samples, sampling, seed, encoding
    first = _refitted(*given, PERMUTATIONS, holds_out=True, every=every)

    @cache
    def whole() -> Verdict:
        try:
            return _completed(recipe, first, PERMUTATIONS)
        except ConfigError:  # the method's settings need more than half of these rows
            return reach_verdict(*given, holds_out=False, every=every)

    # A second fit cannot lower the least p-value, so it waits until findings are asked for.
    return attrs.evolve(first, whole=whole) if first.is_settled else whole()


def _explainer(verdict: Verdict) -> Explainer:
    assert verdict.guide is not None
    halves, samples, encoding, fit = verdict.guide
    return Explainer(samples, verdict.sampling, encoding, halves, fit, verdict.seed)


def _by_row(verdict: Verdict) -> Explainer:
    """For blocks of time that are too few to halve."""
    rng = np.random.default_rng([verdict.seed, 18])
    halves = Halves.of(without_blocks(verdict.sampling), 10_000, rng)
    rows = verdict.samples, verdict.sampling, verdict.encoding
    return Explainer(*rows, halves, None, verdict.seed, by_row=True)


def explanation_of(verdict: Verdict) -> Explanation:
    """It has findings if, and only if, the samples differ."""
    verdict = verdict.whole() if verdict.whole else verdict
    found = Explanation([], np.zeros((0, len(verdict.samples[0])), bool), 0.0, np.zeros(0))
    topics: list[Topic] = []
    if not verdict.differ:
        found = found._replace(importance=verdict.importance())
    else:
        found = _changed_columns(verdict)
        if regions := verdict.regions():
            topics = topics_of(regions, verdict.samples, found.findings)
            found = joined_with(found, regions, topics)
    return recounted(found, verdict, verdict.every, topics) if verdict.every else found


def _changed_columns(verdict: Verdict) -> Explanation:
    """Or their combination, for samples that differ."""
    if has_few_blocks(verdict.sampling) and (rough := _by_row(verdict).explanation()).findings:
        return rough._replace(novel_share=0.0)
    found = _explainer(verdict).explanation() if verdict.half else None
    if found and found.findings and all(own.is_shared for own in found.findings):
        return _joined(found, _whole_columns(verdict, _unrelated(verdict, found)))
    # Rows that are new in one column alone are better said of that column.
    if found and any(
        own.column or (own.kind != "combination" and len(own.partners) > 1)
        for own in found.findings
    ):
        return found
    # What all the rows show may be too weak for half of them to find, and the rest to confirm.
    alone = _whole_columns(verdict)
    if not (found and found.findings):
        return alone or _combination(verdict)
    if alone is None:
        return found
    if found.findings[0].partners[0] in [own.column for own in alone.findings]:
        return alone
    return _joined(found, alone)


def _joined(found: Explanation, more: Explanation | None) -> Explanation:
    if more is None:
        return found
    findings, members = found.findings + more.findings, np.vstack([found.members, more.members])
    order = in_order(findings)[: max(MAX_FINDINGS, len(found.findings))]
    return found._replace(findings=[findings[k] for k in order], members=members[order])


def _unrelated(verdict: Verdict, found: Explanation) -> Mask:
    """The numbers that cannot have changed by following the columns that were found."""
    rows, encoding = verdict.samples[1], verdict.encoding
    values = encoding.decode(np.asarray(rows[Sampling(len(rows)).subsample(2000, verdict.seed)]))
    named = np.isin(encoding.columns, [own.column for own in found.findings])
    is_number = np.array([rule.kind == "number" for rule in encoding.rules])
    return np.asarray(is_number & ~named & ~are_related(values, np.flatnonzero(named).tolist()))


def _whole_columns(verdict: Verdict, among: Mask | bool = True) -> Explanation | None:
    """Those that differ alone."""
    if (p_values := verdict.column_p_values) is None:
        return None
    p_values = np.where([rule.prose is None for rule in verdict.encoding.rules], p_values, 1.0)
    if (p_values := np.where(among, p_values, 1.0)).min() > LEVEL:
        return None
    few = Rows(*(Sampling(len(own)).subsample(20_000, verdict.seed) for own in verdict.samples))
    every = Halves(few, Rows(few[0][:0], few[1][:0]))
    rows = verdict.samples, verdict.sampling, verdict.encoding
    found = Explainer(*rows, every, None, verdict.seed, 1 / p_values).of_columns(p_values)
    found = from_all_rows(found, verdict, few)
    return found._replace(novel_share=0.0, importance=verdict.importance())


def _combination(verdict: Verdict) -> Explanation:
    names, importance = verdict.encoding.columns, verdict.importance()
    scores = [verdict.row_scores(side) for side in (0, 1)]
    finding, members = combination_finding(names, importance, scores, verdict.sampling)
    finding = attrs.evolve(finding, p_value=verdict.p_value)
    return Explanation([finding], members[None], 0.0, importance)
