"""The members of findings among all the rows, where the findings come from a subsample."""

from collections.abc import Sequence
from functools import partial

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.findings.explanation import Explanation
from fdiv.findings.finding import Finding, Mask
from fdiv.findings.topics import Topic
from fdiv.fitting.verdict import Verdict
from fdiv.rows.all_rows import AllRows
from fdiv.rows.sources import SpanFunction


def _rule(
    finding: Finding,
    members: Mask,
    verdict: Verdict,
    every: AllRows,
    topics: Sequence[Topic],
    side: int,
) -> SpanFunction:
    """Which rows of one sample are members, as these of the subsample's first are."""
    if holds := next((own.holds for own in topics if own.finding is finding), None):
        return lambda rows, _: holds(rows)
    half = verdict.guide
    if finding.column:
        encoding = half.encoding if half else verdict.encoding
        return lambda rows, _: finding.members(
            encoding.rules, encoding.decode(encoding.coded(rows))
        )
    if half:
        own = half.halves.log_ratio(half.fit, 0, half.samples[0])
        if np.array_equal(finding.past_cut(own), members):
            log_ratio = half.log_ratio_at(every, side)
            return lambda rows, at: finding.past_cut(log_ratio(rows, at))
    # Otherwise they are the rows that the test itself scores highest.
    scores, least = verdict.row_scores_at(every, side), verdict.row_scores(0)[members].min()
    return lambda rows, at: scores(rows, at) >= least


def _members(
    rules: Sequence[SpanFunction], rows: FloatArray, at: IntArray, weights: FloatArray | None
) -> Mask:
    """Shape (rows, findings)."""
    found = np.array([rule(rows, at) for rule in rules], bool).reshape(len(rules), len(rows))
    return (found if weights is None else found & (weights > 0)).T


def _counts(
    rules: Sequence[SpanFunction], rows: FloatArray, at: IntArray, weights: FloatArray | None
) -> IntArray:
    return np.asarray(_members(rules, rows, at, weights).sum(axis=0))


def recounted(
    found: Explanation, verdict: Verdict, every: AllRows, topics: Sequence[Topic]
) -> Explanation:
    """Its members are lazy if the first sample is."""
    pairs, findings = list(zip(found.findings, found.members, strict=True)), found.findings
    rules = [[_rule(*own, verdict, every, topics, side) for own in pairs] for side in (0, 1)]
    weights = [own.weights for own in every.sampling]
    if findings:
        sides = zip(every.sources, rules, weights, strict=True)
        counts = [source.sum_spans(partial(_counts, own), w).tolist() for source, own, w in sides]
        findings = [attrs.evolve(f, n_members=n) for f, *n in zip(findings, *counts, strict=True)]
    like = np.empty((0, len(findings)), bool)
    members = every.sources[0].map_spans(partial(_members, rules[0]), like, weights[0])
    return found._replace(findings=findings, members=members.T)
