"""A beam search for the column and the subgroup in which two samples differ most clearly.

Every starting condition is tried with every column at once, as one product of indicator matrices.
The best few are then refined, and given a second condition.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings import evidence
from fdiv.findings.bins import View
from fdiv.findings.finding import Condition, Mask, Subgroup
from fdiv.findings.pooled import PooledSample
from fdiv.findings.refining import refined
from fdiv.numerics.histograms import histogram_matrix

_RELATED = 0.8  # of what a relation adds counts, so that the column that itself moved is named
_MARGIN = 1.08  # the factor by which each condition must raise a candidate's value
_CRITICAL_G = 4.0  # the usual 5% point of χ²


@attrs.frozen(eq=False)
class Candidate:
    """A column that differs in a subgroup: the `rows`, and each one's log ratio in its `view`.

    It is the best of about `n_tries` with so many conditions.
    """

    column: int
    where: Subgroup
    rows: Mask
    view: View
    score: FloatArray
    value: float
    n_tries: float = 1.0

    @property
    def is_fitted(self) -> bool:
        """Whether its score was fitted to the cells, and is of no fixed shape."""
        return self.n_tries > 1


class SearchState(NamedTuple):
    """What earlier findings leave. Both masks have the shape of the pooled values.

    A `reported` cell is in a finding. A `corrupted` one also says nothing of other columns.
    One of the `moved` columns marks no subgroup for another, since joint drift is never even.
    Nor does it mark one for any column once it has a corrupted cell.
    """

    factors: FloatArray
    reported: Mask
    corrupted: Mask
    views: list[list[View]]
    moved: Collection[int] = ()


class _Start(NamedTuple):
    value: float
    column: int
    owner: int
    subset: int


def _combined(each: Sequence[FloatArray]) -> FloatArray:
    return np.asarray(each[0] + _RELATED * (np.max(each, axis=0) - each[0]))


class SubgroupSearch:
    def __init__(self, pooled: PooledSample, state: SearchState) -> None:
        self._pooled, self._state = pooled, state
        self._weights = pooled.weights * state.factors * pooled.is_train
        subsets = [own.subsets for own in pooled.bins]
        self._subsets, ends = pooled.subsets, np.cumsum([0, *map(len, subsets)]).tolist()
        self._spans = list(map(slice, ends, ends[1:]))
        # What the best of so many tries would show by chance.
        self._condition_cost = 2 * math.log(ends[-1])
        self.least = 2 * math.log(sum(map(len, state.views))) + _CRITICAL_G

    def _weights_of(self, column: int) -> FloatArray:
        return np.asarray(self._weights * ~self._state.reported[:, column])

    def _rows(self, where: Subgroup) -> Mask:
        used = [self._pooled.names.index(own.column) for own in where]
        return np.asarray(self._pooled.inside(where) & ~self._state.corrupted[:, used].any(axis=1))

    def _value(self, column: int, found: FloatArray, sizes: FloatArray, depth: int) -> FloatArray:
        """Of subgroups with the evidence `found`, and `sizes` of shape (2, ...).

        One that has itself grown or shrunk is more likely a symptom of the change than its place.
        """
        totals = np.bincount(self._pooled.side, self._weights_of(column)).astype(float)[:, None]
        uneven = np.maximum(evidence.g_statistic(sizes, totals) - _CRITICAL_G, 0.0)
        net = found - uneven - self.least - depth * self._condition_cost
        return np.asarray(net * np.where(net > 0, _MARGIN**-depth, 1.0))

    def evidence_in(self, column: int, rows: Mask) -> tuple[float, View, FloatArray]:
        """A column's evidence in some rows, with its best view and that one's counts."""
        weights, views = self._weights_of(column) * rows, self._state.views[column]
        counts = [self._pooled.counts(own, weights) for own in views]
        each = list(map(evidence.evidence, counts, (own.positions for own in views)))
        best = int(np.argmax([each[0], *(_RELATED * own for own in each[1:])]))
        return float(_combined(each)), views[best], counts[best]

    def _alone(self, column: int, rows: Mask) -> float:
        """The same without its relations."""
        view, weights = self._pooled.marginals[column], self._weights_of(column) * rows
        return float(evidence.evidence(self._pooled.counts(view, weights), view.positions))

    def candidate(self, column: int, where: Subgroup) -> Candidate:
        rows = self._rows(where) & ~self._state.reported[:, column]
        found, view, counts = self.evidence_in(column, rows)
        score = evidence.log_ratios(counts, view.positions)[view.cells]
        found -= _CRITICAL_G * sum(max(len(own.levels) + own.missing - 1, 0) for own in where)
        if self._pooled.sampling.is_grouped and counts.sum(axis=1).all():
            found *= self._independent_share(score, rows & self._pooled.is_train)
        value = self._value(column, np.array(found), counts.sum(axis=1)[:, None], len(where))
        n_tries = math.exp((self.least + len(where) * self._condition_cost) / 2)
        return Candidate(column, where, rows, view, score, value.item(), n_tries)

    def whole(self, column: int, rows: Mask) -> Candidate:
        """The change in a whole column, as these rows show it."""
        found, view, counts = self.evidence_in(column, rows)
        score = evidence.log_ratios(counts, view.positions)[view.cells]
        return Candidate(column, (), rows, view, score, found, math.exp(self.least / 2))

    def _independent_share(self, score: FloatArray, rows: Mask) -> float:
        sampling = self._pooled.sampling_of(rows)
        worth = sampling.effective_rows(self._pooled.sides(score[:, None], rows))
        return sum(1 / own.effective_rows() for own in sampling) / sum(1 / own for own in worth)

    def _narrowed(self, columns: Sequence[int], where: Subgroup) -> list[_Start]:
        """The best few ways to add a condition, for each of the `columns`, the best first."""
        pooled, state = self._pooled, self._state
        rows = np.flatnonzero(self._rows(where) & pooled.is_train)
        cells = [own.cells[rows] for own in pooled.marginals]
        sizes = [own.size for own in pooled.marginals]
        inside = histogram_matrix(cells, sizes, (~state.corrupted[rows]).astype(float)).tocsr()
        used, found = [pooled.names.index(own.column) for own in where], []
        uneven = [k for k in state.moved if state.corrupted[:, k].any()]
        for column in columns:
            views, weights = state.views[column], self._weights_of(column)[rows]
            keys = [pooled.side[rows] * own.size + own.cells[rows] for own in views]
            widths = [2 * own.size for own in views]
            by_cell = (
                inside @ histogram_matrix(keys, widths, weights.repeat(len(keys))).T
            ).toarray()
            tables = np.split(self._subsets @ by_cell, np.cumsum(widths)[:-1], axis=1)
            counts = [own.reshape(len(own), 2, -1).swapaxes(0, 1) for own in tables]
            each = list(map(evidence.evidence, counts, (own.positions for own in views)))
            values = self._value(column, _combined(each), counts[0].sum(axis=-1), len(where) + 1)
            values[~counts[0].any(axis=-1).all(axis=0)] = -np.inf
            barred = {*used, *(state.moved if column in state.moved else [column, *uneven])}
            owners = ((k, values[at]) for k, at in enumerate(self._spans) if k not in barred)
            found += sorted(_Start(v[at := int(v.argmax())], column, k, at) for k, v in owners)[-2:]
        return sorted(found, reverse=True)

    def _started(self, start: _Start, where: Subgroup) -> Candidate:
        bins = self._pooled.bins[start.owner]
        where = *where, bins.condition(bins.subsets[start.subset])
        return self._refined(self.candidate(start.column, where))

    def _refined(self, candidate: Candidate) -> Candidate:
        pooled = self._pooled
        for k in range(len(candidate.where)):
            others = candidate.where[:k] + candidate.where[k + 1 :]
            at = pooled.names.index(candidate.where[k].column)
            weights = self._weights_of(candidate.column) * ~self._state.corrupted[:, at]
            for condition in refined(
                pooled, candidate.where[k], candidate.score, weights * self._rows(others)
            ):
                tried = self.candidate(candidate.column, (*others[:k], condition, *others[k:]))
                if tried.value >= candidate.value - _CRITICAL_G:
                    candidate = tried
                    break
        return candidate

    def _is_implied(self, candidate: Candidate, condition: Condition) -> bool:
        """As "sex is male" is, if the level "husband" was renamed."""
        weights, view = self._weights_of(candidate.column), self._pooled.marginals[candidate.column]
        counts = self._pooled.counts(view, weights * candidate.rows)
        score = evidence.smoothed_log_ratios(counts) * (evidence.g_by_cell(counts) > self.least)
        weights = weights * self._rows(
            tuple(own for own in candidate.where if own is not condition)
        )
        changed = (weights * (sign * score[view.cells] > 1) for sign in (1, -1))
        return all(own[candidate.rows].sum() > 0.9 * own.sum() for own in changed)

    def _is_its_place(self, candidate: Candidate, rival: Candidate) -> bool:
        """Whether a relation changed in all the rows because the column moved in the rival's."""
        is_whole = candidate.view.side is not None and not candidate.where
        is_close = rival.column == candidate.column and rival.value > 0.5 * candidate.value
        if not (is_whole and is_close and rival.where and rival.view.side is None):
            return False
        parts = candidate.rows, candidate.rows & ~rival.rows
        whole, outside = (self._alone(rival.column, rows) for rows in parts)
        return whole > self.least > outside

    def _is_symptom(self, candidate: Candidate, rival: Candidate) -> bool:
        """A condition on a column's partner can show part of a broken relation at its sharpest."""
        is_simpler = rival.view.side is not None and len(rival.where) < len(candidate.where)
        if not is_simpler or rival.value < 0.5 * candidate.value:
            return False
        if rival.column == candidate.column:
            if rival.column in self._state.moved:  # its relations have drifted in all the rows
                return False
            if self._is_its_place(rival, candidate):
                return False
            rest = self.evidence_in(candidate.column, rival.rows & ~candidate.rows)[0]
            # Where a partner gives the column exactly, those rows hold most of the evidence.
            return rest > max(self.least, 0.05 * candidate.value)
        named = {self._pooled.names[rival.column], *(own.column for own in rival.where)}
        is_same = bool(rival.where) and named == {own.column for own in candidate.where}
        return is_same and candidate.view.side is not None

    def _marks_a_label(self, candidate: Candidate, rival: Candidate) -> bool:
        """A subgroup's gaps or new values predict its label, which seems to gain a relation."""
        is_label = self._pooled.names[candidate.column] in [own.column for own in rival.where]
        is_whole = candidate.view.side is not None and not candidate.where
        if not (is_label and is_whole and rival.value > 0.5 * candidate.value):
            return False
        gaps = rival.rows & np.isnan(self._pooled.values[:, rival.column])
        if rival.view.side is None and gaps.sum() > rival.rows.sum() / 4:
            return True
        # Labels that were mixed up would leave the other column as it was in all the rows.
        return self._alone(rival.column, np.ones(len(gaps), bool)) > self.least

    def best(self, columns: Sequence[int] = ()) -> Candidate | None:
        """In any column, or in these. Nothing if chance would give as much."""
        columns = columns or np.flatnonzero(~self._state.reported.all(axis=0)).tolist()
        if not columns:
            return None
        candidates = [self.candidate(column, ()) for column in columns]
        for start in self._narrowed(columns, ())[:6]:
            if start.value > -self._condition_cost:
                candidates.append(candidate := self._started(start, ()))
                for second in self._narrowed([candidate.column], candidate.where)[:1]:
                    if second.value > max(candidate.value, 0) / _MARGIN:
                        candidates.append(self._started(second, candidate.where))
        candidates.sort(key=lambda candidate: -candidate.value)
        if candidates[0].value <= 0:
            return None
        tests = self._is_symptom, self._is_its_place, self._marks_a_label
        causes = (own for own in candidates if any(test(candidates[0], own) for test in tests))
        candidate = next(causes, candidates[0])
        where = tuple(own for own in candidate.where if not self._is_implied(candidate, own))
        return candidate if where == candidate.where else self.candidate(candidate.column, where)
