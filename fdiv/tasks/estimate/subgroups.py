"""The subgroups in which a rate arises.

A subgroup's rate is the mean residual of its target rows, less that of its weighted source rows.
Half of the units suggest the subgroup whose rate stands out most from that of the other rows, and
the other half must confirm it. Then the halves change places.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
from scipy.special import stdtr

from fdiv.contracts import FloatArray, PairSampling
from fdiv.contracts.sampling import unit_variance
from fdiv.findings.bins import ColumnCells
from fdiv.findings.finding import Mask, Subgroup
from fdiv.findings.pooled import PooledSample
from fdiv.findings.refining import refined
from fdiv.tables.columns import Column
from fdiv.tasks.estimate.robust import Estimate
from fdiv.tasks.estimate.splines import histogram_matrix

_LEAST_ROWS = 5  # effective ones of each sample, inside a subgroup and outside it
_CHI_SQUARE = 4.0  # the usual 5% point


class RateFinding(NamedTuple):
    """The target's `members` meet the conditions `where`, and are in no subgroup `apart`."""

    where: Subgroup
    apart: list[Subgroup]
    members: Mask
    rate: Estimate
    p_value: float


def _contrast(inside: FloatArray, total: FloatArray) -> FloatArray:
    """The squared z of a subgroup's rate less the other rows', or 0 if theirs is the larger.

    Both hold Σw, Σw², Σwe and Σwe² of the residuals e, in the shape (..., samples, 4).
    """
    mass, squares, sums, second = np.moveaxis(np.array([inside, total - inside]), -1, 0)
    with np.errstate(all="ignore"):
        means, sizes = sums / mass, mass**2 / squares
        # Pooled over the samples, and at least a part of all rows', as few rows may all agree.
        noise = second.sum(-1) / mass.sum(-1) - (sums.sum(-1) / mass.sum(-1)) ** 2
        noise = noise.clip(0.25 * total[:, 3].sum() / total[:, 0].sum())
        rates = means[..., 0] - means[..., 1]
        found = (rates[0] - rates[1]) ** 2 / (noise * (1 / sizes).sum(-1)).sum(0)
    is_enough = ((sizes >= _LEAST_ROWS) & (mass > 1e-6)).all(axis=(0, -1))
    return np.where(is_enough & (abs(rates[0]) > abs(rates[1])), np.nan_to_num(found), 0.0)


def _subsets(bins: ColumnCells, sums: FloatArray) -> tuple[Mask, FloatArray]:
    """The sets of a column's cells that are worth a try, and the cost of naming their levels."""
    costs = np.zeros(len(bins.subsets))
    if bins.positions is not None:
        return bins.subsets, costs
    # The best set of levels is a run of them in the order of their rates.
    mass, _, total, _ = sums.reshape(-1, 2, 4).T
    is_seen, rates = mass.any(axis=0), np.subtract(*total / (mass + 1))
    runs = rates.argsort().argsort() < np.arange(1, bins.size)[:, None]
    runs = np.vstack([runs, ~runs]) & is_seen
    named = np.minimum(runs.sum(axis=1), is_seen.sum() - runs.sum(axis=1))
    return np.vstack([bins.subsets, runs]), np.append(costs, _CHI_SQUARE * (named - 1).clip(1e-6))


class _Rates:
    """The target's rows and then the source's, with their residuals. Only the `free` rows count."""

    def __init__(self, pooled: PooledSample, residuals: FloatArray) -> None:
        self.pooled, self.residuals = pooled, residuals
        self.free = np.ones(len(residuals), bool)
        weights = pooled.weights
        self._moments = (weights * np.array([weights**0, weights, residuals, residuals**2])).T
        self._sides = pooled.side == np.arange(2)[:, None]
        sizes = [2 * own.size for own in pooled.bins]
        cells = [2 * own.cells + pooled.side for own in pooled.marginals]
        self._cells = histogram_matrix(cells, sizes)
        self._units = np.concatenate(pooled.sampling.units()[0])
        # What the best of so many tries would show by chance.
        self._cost = 2 * math.log(sum(own.size for own in pooled.bins))

    def _sums(self, rows: Mask) -> FloatArray:
        """The moments of these rows, shape (samples, 4)."""
        return np.asarray((rows & self._sides) @ self._moments)

    def value(self, where: Subgroup, rows: Mask) -> float:
        inside = self._sums(rows & self.pooled.inside(where))
        levels = sum(max(len(own.levels) + own.missing - 1, 0) for own in where)
        found = _contrast(inside, self._sums(rows)).item()
        return found - self._cost * len(where) - _CHI_SQUARE * levels

    def _narrowed(self, where: Subgroup, rows: Mask) -> list[Subgroup]:
        """With one more condition: the best of each of the four best other columns."""
        bins, inside = self.pooled.bins, rows & self.pooled.inside(where)
        by_cell = (self._cells @ (self._moments * inside[:, None])).reshape(-1, 8)
        sums = np.split(by_cell, np.cumsum([own.size for own in bins])[:-1])
        subsets, costs = zip(*map(_subsets, bins, sums), strict=True)
        each = np.vstack(list(map(np.matmul, subsets, sums))).reshape(-1, 2, 4)
        values = _contrast(each, self._sums(rows)) - np.concatenate(costs)
        by_column = np.split(values, np.cumsum(list(map(len, subsets)))[:-1])
        used = {own.column for own in where}
        best = [
            own.max() * (b.rule.name not in used) for own, b in zip(by_column, bins, strict=True)
        ]
        order = [k for k in np.argsort(best, kind="stable")[::-1][:4] if best[k] > 0]
        return [(*where, bins[k].condition(subsets[k][by_column[k].argmax()])) for k in order]

    def polished(self, where: Subgroup, rows: Mask) -> Subgroup:
        """With each condition's levels or ends where the rate really stops, in round numbers."""
        for k in range(len(where)):
            inside, others = self.pooled.inside(where), where[:k] + where[k + 1 :]
            (rate, _), (rest, _) = self.rate(rows & inside), self.rate(rows & ~inside)
            sums = self._sums(rows & inside).sum(axis=0)
            noise = max(sums[3] / sums[0] - rate**2 / 4, 0.25 * self.residuals[rows].var(), 1e-12)
            # The log ratio of a residual's density with the subgroup's rate and without it.
            own = self.residuals - rest * (self.pooled.side == 0)
            score = (rate - rest) * (own - (rate - rest) / 2) / noise
            weights = self.pooled.weights * rows * self.pooled.inside(others)
            least = self.value(where, rows) - _CHI_SQUARE
            each = list(refined(self.pooled, where[k], score, weights))
            if each and None not in (each[0].low, each[0].high) and each[0].low != each[0].high:
                each[:0] = attrs.evolve(each[0], high=None), attrs.evolve(each[0], low=None)
            tried = ((*others[:k], own, *others[k:]) for own in each)
            where = next((own for own in tried if self.value(own, rows) >= least), where)
        return where

    def suggested(self, rows: Mask) -> Subgroup:
        """By a beam search. It is empty if chance would give as much."""
        beam, found = list[Subgroup]([()]), list[Subgroup]()
        for _ in range(3):
            beam = [own for where in beam for own in self._narrowed(where, rows)]
            beam = sorted(beam, key=lambda own: -self.value(own, rows))[:4]
            found += beam
        best = max(found, key=lambda own: self.value(own, rows), default=())
        # A condition was chosen before those that follow it, and may do better beside them.
        for _ in best[1:]:
            tried = [(*best[1:], best[0]), best[1:], *self._narrowed(best[1:], rows)[:1]]
            best = max(filter(None, tried), key=lambda own: self.value(own, rows))
        return best if best and self.value(best, rows) > -_CHI_SQUARE else ()

    def rate(self, rows: Mask) -> tuple[float, FloatArray]:
        """That of these rows, and each row's influence on it."""
        side, (mass, _, sums, _) = self.pooled.side, self._sums(rows).T
        means, mass = sums / mass.clip(1e-300), mass.clip(1e-300)
        parts = rows * self.pooled.weights * (self.residuals - means[side]) / mass[side]
        return float(means[0] - means[1]), parts * (1 - 2 * side)

    def estimate(self, rows: Mask, less: Mask | None = None) -> Estimate:
        """The rate of these rows, `less` that of any others."""
        value, parts = self.rate(rows)
        if less is not None:
            value, parts = value - (other := self.rate(less))[0], parts - other[1]
        n_units = min(len(np.unique(self._units[own])) for own in rows & self._sides)
        return Estimate(value, math.sqrt(unit_variance(self._units, parts)), n_units)

    def p_value(self, where: Subgroup, half: Mask) -> float:
        """That the rate has the sign that it has in this `half`, and stands out, in the other."""
        inside, held = self.pooled.inside(where), self.free & ~half
        sign = np.sign(self.rate(self.free & half & inside)[0])
        z = math.sqrt(_contrast(self._sums(held & inside), self._sums(held)).item())
        if not z:
            return 1.0
        tests = self.estimate(held & inside), self.estimate(held & inside, held & ~inside)
        t = min(z, *(sign * own.value / max(own.error, 1e-12) for own in tests))
        return float(stdtr(tests[0].n_units - 1, -t)) if tests[0].n_units > 1 else 1.0


def rate_findings(
    rules: Sequence[Column],
    values: FloatArray,
    residuals: FloatArray,
    sampling: PairSampling,
    least: float,
    seed: int,
) -> tuple[list[RateFinding], Estimate]:
    """Up to three subgroups with a rate of at `least` this size, and the rate of the others.

    The arguments have the target first, and then the weighted source.
    """
    n, everything = sampling[0].n_rows, np.ones(len(values), bool)
    half = np.zeros(len(values), bool)
    first, second = sampling.splits(2, np.random.default_rng([seed, 14]))[0][1]
    half[first] = half[n + second] = True
    rates = _Rates(PooledSample(rules, values, sampling, everything), residuals)
    findings: list[RateFinding] = []
    for _ in range(3):
        confirmed = []
        for own in (half, ~half):
            where = rates.suggested(rates.free & own)
            if where and (p_value := 2 * rates.p_value(where, own)) <= 0.03:
                confirmed.append((rates.polished(where, rates.free), p_value))
        if not confirmed:
            break
        where, p_value = max(confirmed, key=lambda each: rates.value(each[0], rates.free))
        rows = rates.free & (inside := rates.pooled.inside(where))
        if abs(rates.rate(rows)[0]) < least:
            break
        apart = [own.where for own in findings if (own.members & inside[:n]).any()]
        findings.append(RateFinding(where, apart, rows[:n], rates.estimate(rows), p_value))
        rates.free &= ~rows
    return findings, rates.estimate(rates.free)
