"""From two halves of the rows, and a ratio that was fitted on one, to the confirmed findings."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows, Sampling
from fdiv.findings.describing import describe
from fdiv.findings.discovery import MOST_LEADS, Discovery, discover
from fdiv.findings.finding import Finding, Mask
from fdiv.findings.relations import Relations
from fdiv.findings.sheet import Sheet
from fdiv.findings.subgroups import Lead
from fdiv.findings.whole import Claim, WholeRatio
from fdiv.fitting.importance import column_measures
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.verdict import LEVEL, Halves
from fdiv.rows.sources import ArraySource
from fdiv.tables import Encoding

_MOST_COLUMNS = 24  # the search's time grows with their square
_LABEL_FAVOUR = 4  # a text column's rank is divided by it: labels mark subgroups without changing
_MOST_UNSEEN = 20_000  # rows a sample; twice what suggests a finding by default confirms it
_RATIO_SHARE = 0.2  # of the level, as the ratio has one finding and the columns several
_FOLLOWERS = 3  # columns that move with a number, for it to be one sign of a new kind of row


class Explanation(NamedTuple):
    """The findings, most severe first, and each one's members in the first sample."""

    findings: list[Finding]
    members: Mask
    novel_share: float
    importance: FloatArray


def _searched(encoding: Encoding, measures: Sequence[FloatArray]) -> IntArray:
    """The columns that lead by any of the `measures`."""
    best = np.min([np.argsort(-own, kind="stable").argsort() for own in measures], axis=0)
    favour = [_LABEL_FAVOUR if rule.kind == "text" else 1 for rule in encoding.rules]
    return np.sort(np.argsort(best / favour, kind="stable")[:_MOST_COLUMNS])


class Explainer:
    """Of two encoded samples. `fit` is the ratio of the seen half, if there is one.

    If `changed` ranks the columns that are known to have changed, no other gets a finding.
    """

    def __init__(
        self,
        samples: Sequence[NDArray[Any]],
        sampling: PairSampling,
        encoding: Encoding,
        halves: Halves,
        fit: Outcome | None,
        seed: int,
        changed: FloatArray | None = None,
    ) -> None:
        self._samples, self._encoding, self._fit = samples, encoding, fit
        self._rng = np.random.default_rng([seed, 11])
        measures = [*column_measures(attrs.evolve(fit, encoding=encoding))] if fit else []
        measures += [] if changed is None else [changed]
        self._importance, self._columns = measures[0], _searched(encoding, measures)
        self._only = None if changed is None else changed[self._columns] > 0
        few = (own[Sampling(len(own)).subsample(_MOST_UNSEEN, self._rng)] for own in halves.unseen)
        rows = Rows(*map(np.union1d, halves.seen, few))
        self._rows = np.vstack(
            [own[at] for own, at in zip(samples, rows, strict=True)], dtype=float
        )
        seen = np.concatenate(list(map(np.isin, rows, halves.seen)))
        rules = [encoding.rules[k] for k in self._columns]
        self._sheet = Sheet(rules, self._decoded(self._rows), sampling.take(rows), seen)

    def _decoded(self, rows: NDArray[Any]) -> FloatArray:
        features, rules = self._encoding.split(rows), self._encoding.rules
        return np.column_stack([rules[k].read(features[k]) for k in self._columns])

    def _log_ratio(self, rows: NDArray[Any]) -> FloatArray:
        assert self._fit is not None
        return ArraySource(rows).apply(self._fit.predictor.plain_log_ratio)

    def _rescore(self, leads: tuple[Lead, ...]) -> FloatArray:
        rows = self._rows.copy()
        for lead in leads:
            features, at = self._encoding.split(rows)[self._columns[lead.column]], lead.rows
            features[at] = features[at][Sampling(int(at.sum())).order(self._rng)]
        return self._log_ratio(rows)

    def _confirmed(self, steps: Sequence[Discovery], rows: Mask | bool = True) -> dict[int, float]:
        """The adjusted p-value of each step that holds in the `rows`, by its position."""
        each = (
            self._sheet.confirm(own.lead.score, own.lead.rows & rows, own.before, self._rng)
            for own in steps
        )
        adjusted = (p_value * len(steps) / (1 - _RATIO_SHARE) for p_value in each)
        return {k: p_value for k, p_value in enumerate(adjusted) if p_value <= LEVEL}

    def _claim(
        self, whole: WholeRatio, steps: Sequence[Discovery], p_values: dict[int, float]
    ) -> tuple[Claim | None, dict[int, float]]:
        """The ratio's own finding, and the steps that are more than signs of it."""
        for side in (0, 1):
            if whole.novelty(side).share:
                besides = cache(lambda side=side: self._confirmed(steps, ~whole.novel_rows(side)))
                plain = [
                    steps[k]
                    for k in p_values
                    if steps[k].followers < _FOLLOWERS
                    or self._sheet.rules[steps[k].lead.column].kind == "text"
                    or k in besides()
                ]
                if claim := whole.new_kind(side, plain):
                    return claim, {k: p for k, p in p_values.items() if k in besides()}
        # Where only some columns are known to have changed, the ratio sees chance in the others.
        # And where the leads ran out, what it sees is the columns that had no turn.
        is_wanted = (self._only is None or not p_values) and len(p_values) < MOST_LEADS
        return whole.combination([steps[k] for k in p_values]) if is_wanted else None, p_values

    def _findings(self, whole: WholeRatio | None) -> list[Finding]:
        sheet, found = self._sheet, []
        relations = Relations(sheet, self._rng)
        steps = list(discover(sheet, relations, self._only))
        claim, p_values = None, self._confirmed(steps)
        if whole:
            claim, p_values = self._claim(whole, steps, p_values)
        if claim:
            p_value = (
                sheet.confirm(claim.score, ~sheet.seen, claim.factors, self._rng) / _RATIO_SHARE
            )
            found += [attrs.evolve(claim.finding, p_value=p_value)] * (p_value <= LEVEL)
        for k, p_value in p_values.items():
            lead = steps[k].lead
            earlier = (own.lead for own in steps[:k] if own.lead.column == lead.column)
            apart = [own.where for own in earlier if (own.rows & sheet.inside(lead.where)).any()]
            found.append(attrs.evolve(describe(sheet, relations, lead, apart), p_value=p_value))
        return sorted(found, key=lambda finding: -finding.severity)

    def _members(self, findings: Sequence[Finding], rows: NDArray[Any]) -> Mask:
        values, rules = self._decoded(rows), self._sheet.rules
        each = [
            own.members(rules, values) if own.column else own.past_cut(self._log_ratio(rows))
            for own in findings
        ]
        return np.array(each, bool).reshape(-1, len(rows))

    def explanation(self) -> Explanation:
        importance = self._importance[self._columns]
        whole = WholeRatio(self._sheet, cache(self._rescore), importance) if self._fit else None
        findings = self._findings(whole)
        members = [self._members(findings, rows) for rows in self._samples]
        counts = np.column_stack([own.sum(axis=1) for own in members]).tolist()
        findings = [attrs.evolve(f, n_members=n) for f, n in zip(findings, counts, strict=True)]
        share = whole.novelty(0).share if whole else np.nan
        return Explanation(findings, members[0], share, self._importance)
