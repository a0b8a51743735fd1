"""The search for the column and the subgroup in which two samples differ most clearly.

Every starting condition is tried with every column at once, as one product of indicator matrices.
The best few are then refined, and given a second condition.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
from scipy.sparse import block_diag, csr_array

from fdiv.contracts import FloatArray, IntArray
from fdiv.findings import evidence
from fdiv.findings.bins import Aspect
from fdiv.findings.finding import Condition, Mask, Subgroup
from fdiv.findings.refining import refined, substitute
from fdiv.findings.sheet import Sheet

_BEAM, _BEAM_A_COLUMN = 6, 2  # subgroups that are refined, which may change their order
_RIVAL = 0.5  # of the best lead's value, for a simpler account of the same rows to replace it
# Of it in the rows that the lead leaves out, for them to share its change. Where a partner gives
# the column exactly in some rows, those hold nine tenths of the evidence.
_REST = 0.05
_RELATED = 0.8  # of what a relation adds counts, so that the column that itself moved is blamed
# Where a change touches few rows, naming their subgroup adds little evidence, but is what a reader
# needs. So a small subgroup is preferred, and each condition must earn a margin.
_SMALL, _MARGIN = 0.15, 1.08
_CHANCE = 4.0  # in χ²: the usual 5% point
_IMPLIED = 0.9  # a condition that holds for so many of the changed cells' rows says nothing


@attrs.frozen(eq=False)
class Lead:
    """A column that differs in a subgroup: the `rows`, and each one's log ratio in its `aspect`."""

    column: int
    where: Subgroup
    rows: Mask
    aspect: Aspect
    score: FloatArray
    value: float


class Standing(NamedTuple):
    """What earlier findings leave. Both masks have a column for each of the sheet's.

    A cell that is `told` is in a finding. One that is `spoilt` also says nothing of other columns.
    """

    factors: FloatArray
    told: Mask
    spoilt: Mask
    aspects: list[list[Aspect]]


class _Start(NamedTuple):
    value: float
    column: int
    owner: int
    subset: int


def _indicators(cells: Sequence[IntArray], sizes: Sequence[int], entries: FloatArray) -> csr_array:
    """A block of columns for each of the `cells`, with one of the `entries` in each row."""
    places = np.column_stack(cells) + np.cumsum([0, *sizes[:-1]])
    starts = np.arange(len(places) + 1) * len(cells)
    return csr_array((entries.ravel(), places.ravel(), starts), (len(places), sum(sizes)))


def _combined(each: Sequence[FloatArray]) -> FloatArray:
    return np.asarray(each[0] + _RELATED * (np.max(each, axis=0) - each[0]))


class SubgroupSearch:
    def __init__(self, sheet: Sheet, standing: Standing) -> None:
        self._sheet, self._standing = sheet, standing
        self._weights = sheet.weights * standing.factors * sheet.seen
        subsets = [own.subsets for own in sheet.bins]
        self._subsets = csr_array(block_diag(subsets, dtype=float))
        self._owners = np.repeat(np.arange(len(subsets)), list(map(len, subsets)))
        # What the best of so many tries would show by chance.
        self._condition_cost = 2 * math.log(len(self._owners))
        self.least = 2 * math.log(sum(map(len, standing.aspects))) + _CHANCE

    def _weights_of(self, column: int) -> FloatArray:
        return np.asarray(self._weights * ~self._standing.told[:, column])

    def _rows(self, where: Subgroup) -> Mask:
        used = [self._sheet.names.index(own.column) for own in where]
        return np.asarray(self._sheet.inside(where) & ~self._standing.spoilt[:, used].any(axis=1))

    def _value(self, column: int, found: FloatArray, sizes: FloatArray, depth: int) -> FloatArray:
        """Of subgroups with the evidence `found`, and `sizes` of shape (2, ...).

        One that has itself grown or shrunk is more likely a symptom of the change than its place.
        """
        totals = np.bincount(self._sheet.side, self._weights_of(column)).astype(float)[:, None]
        uneven = np.maximum(evidence.split_evidence(sizes, totals) - _CHANCE, 0.0)
        share = (sizes.sum(axis=0) + 1) / (totals.sum() + 1)
        net = found - uneven - self.least - depth * self._condition_cost
        return np.asarray(net * np.where(net > 0, share**-_SMALL / _MARGIN**depth, 1.0))

    def evidence_in(self, column: int, rows: Mask) -> tuple[float, Aspect, FloatArray]:
        """A column's evidence in some rows, with its best aspect and that one's counts."""
        weights, aspects = self._weights_of(column) * rows, self._standing.aspects[column]
        counts = [self._sheet.counts(own, weights) for own in aspects]
        each = list(map(evidence.evidence, counts, (own.positions for own in aspects)))
        best = int(np.argmax([each[0], *(_RELATED * own for own in each[1:])]))
        return float(_combined(each)), aspects[best], counts[best]

    def _lead(self, column: int, where: Subgroup) -> Lead:
        rows = self._rows(where) & ~self._standing.told[:, column]
        found, aspect, counts = self.evidence_in(column, rows)
        score = evidence.log_ratios(counts, aspect.positions)[aspect.cells]
        found -= _CHANCE * sum(max(len(own.levels) + own.missing - 1, 0) for own in where)
        if self._sheet.sampling.is_grouped and counts.sum(axis=1).all():
            found *= self._independent_share(score, rows & self._sheet.seen)
        value = self._value(column, np.array(found), counts.sum(axis=1)[:, None], len(where))
        return Lead(column, where, rows, aspect, score, value.item())

    def _independent_share(self, score: FloatArray, rows: Mask) -> float:
        sampling = self._sheet.sampling_of(rows)
        worth = sampling.effective_rows(self._sheet.sides(score[:, None], rows))
        return sum(1 / own.effective_rows() for own in sampling) / sum(1 / own for own in worth)

    def _narrowed(self, columns: Sequence[int], where: Subgroup) -> list[_Start]:
        """The best few ways to add a condition, for each of the `columns`, the best first."""
        sheet, standing = self._sheet, self._standing
        rows = np.flatnonzero(self._rows(where) & sheet.seen)
        cells, sizes = [own.cells[rows] for own in sheet.alone], [own.size for own in sheet.alone]
        inside = _indicators(cells, sizes, (~standing.spoilt[rows]).astype(float)).T.tocsr()
        used, found = [sheet.names.index(own.column) for own in where], []
        for column in columns:
            aspects, weights = standing.aspects[column], self._weights_of(column)[rows]
            keys = [sheet.side[rows] * own.size + own.cells[rows] for own in aspects]
            widths = [2 * own.size for own in aspects]
            by_cell = (inside @ _indicators(keys, widths, weights.repeat(len(keys)))).toarray()
            tables = np.split(self._subsets @ by_cell, np.cumsum(widths)[:-1], axis=1)
            counts = [own.reshape(len(own), 2, -1).swapaxes(0, 1) for own in tables]
            each = list(map(evidence.evidence, counts, (own.positions for own in aspects)))
            values = self._value(column, _combined(each), counts[0].sum(axis=-1), len(where) + 1)
            values[~counts[0].any(axis=-1).all(axis=0)] = -np.inf
            by_owner = enumerate(np.split(values, np.flatnonzero(np.diff(self._owners)) + 1))
            own = (
                _Start(v.max(), column, k, int(v.argmax())) for k, v in by_owner if k not in used
            )
            found += sorted(each for each in own if each.owner != column)[-_BEAM_A_COLUMN:]
        return sorted(found, reverse=True)

    def _started(self, start: _Start, where: Subgroup) -> Lead:
        bins = self._sheet.bins[start.owner]
        where = *where, bins.condition(bins.subsets[start.subset])
        return self._refined(self._lead(start.column, where))

    def _refined(self, lead: Lead) -> Lead:
        sheet = self._sheet
        for k in range(len(lead.where)):
            others = lead.where[:k] + lead.where[k + 1 :]
            at = sheet.names.index(lead.where[k].column)
            weights = self._weights_of(lead.column) * ~self._standing.spoilt[:, at]
            for condition in refined(
                sheet, lead.where[k], lead.score, weights * self._rows(others)
            ):
                tried = self._lead(lead.column, (*others[:k], condition, *others[k:]))
                if tried.value >= lead.value - _CHANCE:
                    lead = tried
                    break
        return lead

    def _substituted(self, lead: Lead) -> Lead:
        """Of several numbers that go together, the one that marks the subgroup most exactly."""
        for k in range(len(lead.where)):
            others = lead.where[:k] + lead.where[k + 1 :]
            taken = [lead.column, *(self._sheet.names.index(own.column) for own in others)]
            weights = self._weights_of(lead.column) * self._rows(others)
            if condition := substitute(self._sheet, taken, lead.score, weights):
                tried = self._lead(lead.column, (*others[:k], condition, *others[k:]))
                lead = max(lead, tried, key=lambda own: own.value)
        return lead

    def _is_implied(self, lead: Lead, condition: Condition) -> bool:
        """As "sex is male" is, if the level "husband" was renamed."""
        weights, aspect = self._weights_of(lead.column), self._sheet.alone[lead.column]
        counts = self._sheet.counts(aspect, weights * lead.rows)
        score = evidence.plain_log_ratios(counts) * (evidence.cell_evidence(counts) > self.least)
        weights = weights * self._rows(tuple(own for own in lead.where if own is not condition))
        changed = (weights * (sign * score[aspect.cells] > 1) for sign in (1, -1))
        return all(own[lead.rows].sum() > _IMPLIED * own.sum() for own in changed)

    def _is_symptom(self, lead: Lead, rival: Lead) -> bool:
        """A condition on a column's partner can show part of a broken relation at its sharpest."""
        is_simpler = rival.aspect.side is not None and len(rival.where) < len(lead.where)
        if not is_simpler or rival.value < _RIVAL * lead.value:
            return False
        if rival.column == lead.column:
            rest = self.evidence_in(lead.column, rival.rows & ~lead.rows)[0]
            return rest > max(self.least, _REST * lead.value)
        named = {self._sheet.names[rival.column], *(own.column for own in rival.where)}
        is_same = bool(rival.where) and named == {own.column for own in lead.where}
        return is_same and lead.aspect.side is not None

    def best(self) -> Lead | None:
        """Nothing if chance would give as much."""
        columns = np.flatnonzero(~self._standing.told.all(axis=0)).tolist()
        if not columns:
            return None
        leads = [self._lead(column, ()) for column in columns]
        for start in self._narrowed(columns, ())[:_BEAM]:
            if start.value > -self._condition_cost:
                leads.append(lead := self._started(start, ()))
                for second in self._narrowed([lead.column], lead.where)[:1]:
                    if second.value > max(lead.value, 0) / _MARGIN:
                        leads.append(self._started(second, lead.where))
        leads.sort(key=lambda lead: -lead.value)
        if leads[0].value <= 0:
            return None
        lead = next((rival for rival in leads if self._is_symptom(leads[0], rival)), leads[0])
        lead = self._substituted(lead)
        where = tuple(own for own in lead.where if not self._is_implied(lead, own))
        return lead if where == lead.where else self._lead(lead.column, where)
