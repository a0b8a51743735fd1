"""From two halves of the rows, and a ratio that was fitted on one, to the confirmed findings."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows, Sampling
from fdiv.findings import evidence
from fdiv.findings.blocks import between_blocks, without_blocks
from fdiv.findings.describing import UNMOVED, describe, describe_shift
from fdiv.findings.discovery import MAX_FINDINGS, Step, discover, first_state
from fdiv.findings.finding import Finding, Mask, Subgroup, in_order
from fdiv.findings.multivariate import MultivariateSearch, RatioCandidate, marked_novelty
from fdiv.findings.pooled import PooledSample
from fdiv.findings.relations import Relations
from fdiv.findings.shifts import carried, is_lost, main_story, ordinary_rows, stands_apart
from fdiv.findings.subgroups import Candidate, SubgroupSearch
from fdiv.fitting.importance import column_measures
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.verdict import LEVEL, Halves
from fdiv.inference.resampling import bonferroni
from fdiv.rows.sources import ArraySource
from fdiv.tables import Encoding

_RATIO_SHARE = 0.2  # of the level, as the ratio has one finding and the columns several


class Explanation(NamedTuple):
    """The findings, the main story first, and each one's members in the first sample."""

    findings: list[Finding]
    members: Mask
    novel_share: float
    importance: FloatArray


class _Search(NamedTuple):
    """The candidates, the shifts first, and the rows and relations with those taken out."""

    steps: list[Step]
    rest: PooledSample
    relations: Relations
    moved: list[int]


def _mean_gaps(rows: FloatArray, n_first: int) -> FloatArray:
    """Each feature's, in mean distances from the mean."""
    gaps = np.abs(rows[:n_first].mean(axis=0) - rows[n_first:].mean(axis=0))
    spreads = np.abs(rows - rows.mean(axis=0)).mean(axis=0)
    return np.asarray(gaps / np.where(spreads > 0, spreads, 1.0))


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
    If the `halves` go `by_row` through blocks of time, a finding must hold between blocks too.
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
        *,
        by_row: bool = False,
    ) -> None:
        self._samples, self._encoding, self._halves, self._fit = samples, encoding, halves, fit
        self._rng = np.random.default_rng([seed, 11])
        few = (own[Sampling(len(own)).subsample(20_000, self._rng)] for own in halves.held_out)
        rows = Rows(*map(np.union1d, halves.train, few))
        self._rows = np.vstack(
            [own[at] for own, at in zip(samples, rows, strict=True)], dtype=float
        )
        measures = [*column_measures(attrs.evolve(fit, encoding=encoding))] if fit else []
        measures += [] if changed is None else [changed]
        measures = measures or [encoding.shares(_mean_gaps(self._rows, len(rows[0])))]
        self._importance, self._columns = measures[0], _columns_to_search(encoding, measures)
        self._only = None if changed is None else changed[self._columns] > 0
        is_train = np.concatenate(list(map(np.isin, rows, halves.train)))
        sampling = sampling.take(rows)
        self._blocks = sampling if by_row else None
        sampling = without_blocks(sampling) if by_row else sampling
        rules = [encoding.rules[k] for k in self._columns]
        self._pooled = PooledSample(rules, self._decoded(self._rows), sampling, is_train)
        self._search = cache(self._searched)

    def _decoded(self, rows: NDArray[Any]) -> FloatArray:
        features, rules = self._encoding.split(rows), self._encoding.rules
        return np.column_stack([rules[k].read(features[k]) for k in self._columns])

    def _log_ratio(self, rows: NDArray[Any]) -> FloatArray:
        assert self._fit is not None
        return ArraySource(rows).apply(self._fit.predictor.plain_log_ratio)

    def _rescore(self, rows: FloatArray, candidates: tuple[Candidate, ...]) -> FloatArray:
        rows = rows.copy()
        for candidate in candidates:
            features = self._encoding.split(rows)[self._columns[candidate.column]]
            at = candidate.rows
            features[at] = features[at][Sampling(int(at.sum())).order(self._rng)]
        return self._log_ratio(rows)

    def _searched(self) -> _Search:
        shifts, rest, factors, moved, exceptions = main_story(self._pooled, self._only, self._rng)
        relations, most = Relations(rest, self._rng, moved), max(MAX_FINDINGS - len(shifts), 4)
        others = discover(rest, relations, self._only, factors, moved, exceptions, most)
        return _Search([*shifts, *others], rest, relations, moved)

    def _carried_rows(self, shifts: Sequence[Step]) -> FloatArray:
        """With the second sample's numbers where a plain shift of each would put them."""
        rows, pooled = self._rows.copy(), self._pooled
        shared = {self._columns[own.candidate.column]: own.candidate.rows for own in shifts}
        each = zip(self._encoding.rules, self._encoding.split(rows), strict=True)
        for k, (rule, features) in enumerate(each):
            if rule.kind in ("number", "date") and (k in shared or not rule.codes):
                values, second = rule.read(features), features[pooled.side.argmax() :]
                sides = pooled.sides(values, shared.get(k, pooled.side >= 0))
                second[:] = 0
                rule.write_numbers(carried(values[-len(second) :], sides), second)
        return rows

    def _between_blocks(self, step: Step, rows: Mask, *, is_cautious: bool = False) -> float:
        if self._blocks is None:
            return 0.0
        return between_blocks(self._search().rest, self._blocks, step.candidate, rows, is_cautious)

    def _confirmed(self, steps: Sequence[Step], rows: Mask | bool = True) -> dict[int, float]:
        """The adjusted p-value of each step that holds in the `rows`, by its position."""
        found, every = {}, np.ones(len(self._rows), bool)
        for k, own in enumerate(steps):
            inside = own.candidate.rows & rows
            alone = self._pooled.confirm(own.candidate.score, inside, own.before, self._rng)
            adjusted = bonferroni([alone], [(1 - _RATIO_SHARE) / len(steps)])
            found[k] = max(adjusted, self._between_blocks(own, every))
        return {k: p_value for k, p_value in found.items() if p_value <= LEVEL}

    def _multivariate(self, rows: FloatArray) -> MultivariateSearch:
        rescore = cache(partial(self._rescore, rows))
        return MultivariateSearch(self._pooled, rescore, self._importance[self._columns])

    def _ratio_finding(
        self, steps: Sequence[Step], p_values: dict[int, float]
    ) -> tuple[RatioCandidate | None, dict[int, float], float]:
        """The ratio's finding, the steps that are more than signs of it, and the novel share."""
        multivariate = unshifted = self._multivariate(self._rows)
        if shifts := [steps[k] for k in p_values if steps[k].is_shift]:
            unshifted = self._multivariate(self._carried_rows(shifts))
        share = unshifted.novelty(0).share
        for side in (0, 1):
            if unshifted.novelty(side).share:
                besides = cache(
                    lambda side=side: self._confirmed(steps, ~unshifted.novel_rows(side))
                )
                # A number that moves three other columns is one sign of the new kind of row.
                separate = [
                    steps[k]
                    for k in p_values
                    if not steps[k].is_shift
                    and (
                        steps[k].n_explained < 3
                        or self._pooled.rules[steps[k].candidate.column].kind == "text"
                        or k in besides()
                    )
                ]
                if proposed := unshifted.new_kind(side, separate):
                    return proposed, {k: p for k, p in p_values.items() if k in besides()}, share
        # Where only some columns are known to have changed, the ratio sees chance in the others.
        # And where the candidates ran out, what it sees is the columns that had no turn.
        is_wanted = (self._only is None or not p_values) and len(p_values) < MAX_FINDINGS
        # The columns that follow a shift were moved with it, and have no step of their own.
        moved = [
            x._replace(candidate=attrs.evolve(x.candidate, column=k))
            for x in shifts[:1]
            for k in self._search().moved
        ]
        said = [*moved, *(steps[k] for k in p_values)]
        proposed = multivariate.combination(said) if is_wanted else None
        return proposed, p_values, share

    def _described(self, k: int, confirmed: Sequence[int]) -> Finding | None:
        """A shift leaves out the subgroups that stand apart, and any other the earlier ones."""
        (steps, rest, relations, _), pooled = self._search(), self._pooled
        candidate = steps[k].candidate
        same = [j for j, own in enumerate(steps) if own.candidate.column == candidate.column]
        if steps[k].is_shift:
            later = [steps[j].candidate for j in same[1:] if j in confirmed]
            apart: list[Subgroup] = []
            rows = ~np.isnan(pooled.values[:, candidate.column])
            rows = ordinary_rows(pooled, candidate.column) if later else rows
            for own in later:
                others = candidate.rows & ~own.rows
                if own.where and (
                    is_lost(pooled, rows, own.rows)
                    or stands_apart(pooled, own.column, own.rows, others)
                ):
                    rows, apart = rows & ~own.rows, [*apart, own.where]
            return describe_shift(pooled, candidate, rows, apart)
        earlier = (steps[j].candidate for j in same if j < k and not steps[j].is_shift)
        apart = [own.where for own in earlier if (own.rows & rest.inside(candidate.where)).any()]
        finding = describe(rest, pooled, relations, candidate, apart)
        # Without a shift that holds, rows that stayed where they were are no exception.
        if UNMOVED in finding.words and not any(steps[j].is_shift for j in confirmed):
            return None
        is_said = same[0] in confirmed and steps[same[0]].is_shift and finding.is_shared
        return None if is_said else finding

    def explanation(self) -> Explanation:
        pooled, steps, found = self._pooled, self._search().steps, []
        proposed, p_values, novel_share = None, self._confirmed(steps), np.nan
        if self._fit:
            proposed, p_values, novel_share = self._ratio_finding(steps, p_values)
        if proposed:
            alone = pooled.confirm(proposed.score, ~pooled.is_train, proposed.factors, self._rng)
            p_value = bonferroni([alone], [_RATIO_SHARE])
            found += [attrs.evolve(proposed.finding, p_value=p_value)] * (p_value <= LEVEL)
        for k, p_value in p_values.items():
            if finding := self._described(k, list(p_values)):
                found.append(attrs.evolve(finding, p_value=p_value))
        # A ratio that was fitted on few new rows may see less of them than a finding marks.
        marked = marked_novelty(self._search().rest, found)
        return self._counted(found, float(np.maximum(novel_share, marked)))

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
        order = in_order(findings)[: MAX_FINDINGS + any(not own.column for own in findings)]
        findings = [findings[k] for k in order]
        return Explanation(findings, members[0][order], novel_share, self._importance)

    def _shares(self, candidate: Candidate) -> FloatArray:
        """Equal ones for the columns that it names."""
        named = [self._pooled.names[candidate.column], *(own.column for own in candidate.where)]
        return np.isin(self._encoding.columns, named) / len(named)

    def best_between_blocks(self) -> tuple[float, FloatArray]:
        """As `best_subgroup`, of every candidate."""
        pooled, steps, found = self._pooled, self._search().steps, [(1.0, 0)]
        for k, own in enumerate(steps):
            # A shift may be in any column, and has one of two shapes and one of two signs.
            tries = 4 * len(pooled.rules) if own.is_shift else 2
            found.append((tries * self._between_blocks(own, ~pooled.is_train, is_cautious=True), k))
        p_value, k = min(found)
        return p_value, self._shares(steps[k].candidate) if steps else 0 * self._importance

    def best_subgroup(self) -> tuple[float, FloatArray]:
        """The held-out p-value of the search's first candidate, and its columns' equal shares."""
        pooled = self._pooled
        found = SubgroupSearch(pooled, first_state(pooled, Relations(pooled, self._rng))).best()
        if found is None:
            return 1.0, 0 * self._importance
        p_value = pooled.confirm(found.score, found.rows, np.ones(len(found.rows)), self._rng)
        return p_value, self._shares(found)

    def of_columns(self, p_values: FloatArray) -> Explanation:
        """Without a search: a finding for each whole column that a test has shown to differ."""
        pooled, own, found = self._pooled, p_values[self._columns], []
        relations, every = Relations(pooled, self._rng), np.ones(len(pooled.side), bool)
        for k in np.argsort(own, kind="stable")[: min(MAX_FINDINGS, np.sum(own <= LEVEL))].tolist():
            view = pooled.marginals[k]
            score = evidence.log_ratios(pooled.counts(view, pooled.weights), view.positions)
            candidate = Candidate(k, (), every, view, score[view.cells], 0.0)
            finding = describe(pooled, pooled, relations, candidate, ())
            found.append(attrs.evolve(finding, p_value=float(own[k])))
        return self._counted(found, np.nan)
