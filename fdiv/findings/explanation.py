"""From two halves of the rows, and a ratio that was fitted on one, to the confirmed findings."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows, Sampling
from fdiv.findings import evidence
from fdiv.findings.describing import describe
from fdiv.findings.discovery import MAX_FINDINGS, Step, discover, first_state
from fdiv.findings.finding import Finding, Mask
from fdiv.findings.multivariate import MultivariateSearch, RatioCandidate
from fdiv.findings.pooled import PooledSample
from fdiv.findings.relations import Relations
from fdiv.findings.subgroups import Candidate, SubgroupSearch
from fdiv.fitting.importance import column_measures
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.verdict import LEVEL, Halves
from fdiv.inference.resampling import bonferroni
from fdiv.rows.sources import ArraySource
from fdiv.tables import Encoding

_RATIO_SHARE = 0.2  # of the level, as the ratio has one finding and the columns several


class Explanation(NamedTuple):
    """The findings, most severe first, and each one's members in the first sample."""

    findings: list[Finding]
    members: Mask
    novel_share: float
    importance: FloatArray


def _columns_to_search(
    encoding: Encoding, measures: Sequence[FloatArray], most: int = 24
) -> IntArray:
    """The columns that rank best by any measure. The search's time grows with their square."""
    best = np.min([np.argsort(-own, kind="stable").argsort() for own in measures], axis=0)
    # Labels mark subgroups without changing themselves.
    favour = [4 if rule.kind == "text" else 1 for rule in encoding.rules]
    return np.sort(np.argsort(best / favour, kind="stable")[:most])


class Explainer:
    """Of two encoded samples. `fit` is the ratio of the training half, if there is one.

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
        self._samples, self._encoding, self._halves, self._fit = samples, encoding, halves, fit
        self._rng = np.random.default_rng([seed, 11])
        measures = [*column_measures(attrs.evolve(fit, encoding=encoding))] if fit else []
        measures += [] if changed is None else [changed]
        self._importance, self._columns = measures[0], _columns_to_search(encoding, measures)
        self._only = None if changed is None else changed[self._columns] > 0
        few = (own[Sampling(len(own)).subsample(20_000, self._rng)] for own in halves.held_out)
        rows = Rows(*map(np.union1d, halves.train, few))
        self._rows = np.vstack(
            [own[at] for own, at in zip(samples, rows, strict=True)], dtype=float
        )
        is_train = np.concatenate(list(map(np.isin, rows, halves.train)))
        rules = [encoding.rules[k] for k in self._columns]
        self._pooled = PooledSample(rules, self._decoded(self._rows), sampling.take(rows), is_train)

    def _decoded(self, rows: NDArray[Any]) -> FloatArray:
        features, rules = self._encoding.split(rows), self._encoding.rules
        return np.column_stack([rules[k].read(features[k]) for k in self._columns])

    def _log_ratio(self, rows: NDArray[Any]) -> FloatArray:
        assert self._fit is not None
        return ArraySource(rows).apply(self._fit.predictor.plain_log_ratio)

    def _rescore(self, candidates: tuple[Candidate, ...]) -> FloatArray:
        rows = self._rows.copy()
        for candidate in candidates:
            features = self._encoding.split(rows)[self._columns[candidate.column]]
            at = candidate.rows
            features[at] = features[at][Sampling(int(at.sum())).order(self._rng)]
        return self._log_ratio(rows)

    def _confirmed(self, steps: Sequence[Step], rows: Mask | bool = True) -> dict[int, float]:
        """The adjusted p-value of each step that holds in the `rows`, by its position."""
        each = (
            self._pooled.confirm(
                own.candidate.score, own.candidate.rows & rows, own.before, self._rng
            )
            for own in steps
        )
        adjusted = (bonferroni([p_value], [(1 - _RATIO_SHARE) / len(steps)]) for p_value in each)
        return {k: p_value for k, p_value in enumerate(adjusted) if p_value <= LEVEL}

    def _ratio_finding(
        self, multivariate: MultivariateSearch, steps: Sequence[Step], p_values: dict[int, float]
    ) -> tuple[RatioCandidate | None, dict[int, float]]:
        """The ratio's own finding, and the steps that are more than signs of it."""
        for side in (0, 1):
            if multivariate.novelty(side).share:
                besides = cache(
                    lambda side=side: self._confirmed(steps, ~multivariate.novel_rows(side))
                )
                # A number that moves three other columns is one sign of the new kind of row.
                separate = [
                    steps[k]
                    for k in p_values
                    if steps[k].n_explained < 3
                    or self._pooled.rules[steps[k].candidate.column].kind == "text"
                    or k in besides()
                ]
                if proposed := multivariate.new_kind(side, separate):
                    return proposed, {k: p for k, p in p_values.items() if k in besides()}
        # Where only some columns are known to have changed, the ratio sees chance in the others.
        # And where the candidates ran out, what it sees is the columns that had no turn.
        is_wanted = (self._only is None or not p_values) and len(p_values) < MAX_FINDINGS
        return multivariate.combination(
            [steps[k] for k in p_values]
        ) if is_wanted else None, p_values

    def _findings(self, multivariate: MultivariateSearch | None) -> list[Finding]:
        pooled, found = self._pooled, []
        relations = Relations(pooled, self._rng)
        steps = list(discover(pooled, relations, self._only))
        proposed, p_values = None, self._confirmed(steps)
        if multivariate:
            proposed, p_values = self._ratio_finding(multivariate, steps, p_values)
        if proposed:
            alone = pooled.confirm(proposed.score, ~pooled.is_train, proposed.factors, self._rng)
            p_value = bonferroni([alone], [_RATIO_SHARE])
            found += [attrs.evolve(proposed.finding, p_value=p_value)] * (p_value <= LEVEL)
        for k, p_value in p_values.items():
            candidate = steps[k].candidate
            earlier = (
                own.candidate for own in steps[:k] if own.candidate.column == candidate.column
            )
            apart = [
                own.where for own in earlier if (own.rows & pooled.inside(candidate.where)).any()
            ]
            found.append(
                attrs.evolve(describe(pooled, relations, candidate, apart), p_value=p_value)
            )
        return sorted(found, key=lambda finding: -finding.severity)

    def _members(self, findings: Sequence[Finding], side: int) -> Mask:
        rows, rules = self._samples[side], self._pooled.rules
        values, fit = ArraySource(rows).apply(self._decoded, (len(rules),)), self._fit
        each = [
            own.past_cut(self._halves.log_ratio(fit, side, rows))
            if fit and not own.column
            else own.members(rules, values)
            for own in findings
        ]
        return np.array(each, bool).reshape(-1, len(rows))

    def _counted(self, findings: Sequence[Finding], novel_share: float) -> Explanation:
        members = [self._members(findings, side) for side in (0, 1)]
        counts = np.column_stack([own.sum(axis=1) for own in members]).tolist()
        findings = [attrs.evolve(f, n_members=n) for f, n in zip(findings, counts, strict=True)]
        return Explanation(findings, members[0], novel_share, self._importance)

    def explanation(self) -> Explanation:
        importance = self._importance[self._columns]
        multivariate = (
            MultivariateSearch(self._pooled, cache(self._rescore), importance)
            if self._fit
            else None
        )
        findings = self._findings(multivariate)
        return self._counted(findings, multivariate.novelty(0).share if multivariate else np.nan)

    def best_subgroup(self) -> tuple[float, FloatArray]:
        """The held-out p-value of the search's first candidate, and its columns' equal shares."""
        pooled, shares = self._pooled, np.zeros(len(self._encoding.columns))
        relations = Relations(pooled, self._rng)
        found = SubgroupSearch(pooled, first_state(pooled, relations)).best()
        if found is None:
            return 1.0, shares
        named = [pooled.names[found.column], *(own.column for own in found.where)]
        shares[np.isin(self._encoding.columns, named)] = 1 / len(named)
        return pooled.confirm(found.score, found.rows, np.ones(len(found.rows)), self._rng), shares

    def of_columns(self, p_values: FloatArray) -> Explanation:
        """Without a search: a finding for each whole column that a test has shown to differ."""
        pooled, own, found = self._pooled, p_values[self._columns], []
        relations, every = Relations(pooled, self._rng), np.ones(len(pooled.side), bool)
        for k in np.argsort(own, kind="stable")[: min(MAX_FINDINGS, np.sum(own <= LEVEL))].tolist():
            view = pooled.marginals[k]
            score = evidence.log_ratios(pooled.counts(view, pooled.weights), view.positions)
            candidate = Candidate(k, (), every, view, score[view.cells], 0.0)
            finding = describe(pooled, relations, candidate, ())
            found.append(attrs.evolve(finding, p_value=float(own[k])))
        return self._counted(sorted(found, key=lambda finding: -finding.severity), np.nan)
