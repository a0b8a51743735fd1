"""The subgroups in which a rate arises.

A subgroup's rate is the mean residual of its target rows, less that of its weighted source rows.
Half of the units suggest the subgroup whose rate stands out most from that of the other rows, and
the other half must confirm it. Then the halves change places.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve
from scipy.special import stdtr

from fdiv.contracts import FloatArray, PairSampling
from fdiv.contracts.sampling import unit_variance
from fdiv.findings.bins import ColumnCells
from fdiv.findings.finding import Condition, Mask, Subgroup
from fdiv.findings.pooled import PooledSample
from fdiv.findings.refining import by_gains
from fdiv.numerics.histograms import histogram_matrix
from fdiv.tables.columns import Column
from fdiv.tasks.estimate.intervals import Estimate

_LEAST_ROWS = 5  # effective ones of each sample, inside a subgroup and outside it
_CHI_SQUARE = 4.0  # the usual 5% point


class RateFinding(NamedTuple):
    """The target's `members` meet the conditions `where`, and are in no subgroup `apart`."""

    where: Subgroup
    apart: list[Subgroup]
    members: Mask
    rate: Estimate
    p_value: float


def _contrast(inside: FloatArray, total: FloatArray, *, is_even: bool = False) -> FloatArray:
    """The squared z of a subgroup's rate less the other rows', or 0 if theirs is the larger.

    Both hold Σw, Σw², Σwe and Σwe² of the residuals e, in the shape (..., samples, 4). If the noise
    `is_even`, that of all the rows stands for the subgroup's own.
    """
    mass, squares, sums, second = np.moveaxis(np.array([inside, total - inside]), -1, 0)
    with np.errstate(all="ignore"):
        means, sizes = sums / mass, mass**2 / squares
        # Pooled over the samples, and at least a part of all rows', as few rows may all agree.
        noise = second.sum(-1) / mass.sum(-1) - (sums.sum(-1) / mass.sum(-1)) ** 2
        overall = total[:, 3].sum() / total[:, 0].sum()
        noise = np.full_like(noise, overall) if is_even else noise.clip(overall / 4)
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
        # What the best of so many tries would show by chance, with each column as likely.
        self._costs = {
            own.rule.name: 2 * math.log(len(cells) * max(len(own.lows) - 1, 1))
            for own in pooled.bins
        }

    def _sums(self, rows: Mask) -> FloatArray:
        """The moments of these rows, shape (samples, 4)."""
        return np.asarray((rows & self._sides) @ self._moments)

    def value(self, where: Subgroup, rows: Mask, *, is_even: bool = False) -> float:
        inside = self._sums(rows & self.pooled.inside(where))
        levels = sum(max(len(own.levels) + own.missing - 1, 0) for own in where)
        found = _contrast(inside, self._sums(rows), is_even=is_even).item()
        return found - sum(self._costs[own.column] for own in where) - _CHI_SQUARE * levels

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
        net = np.subtract(best, list(self._costs.values()))
        order = [k for k in np.argsort(-net, kind="stable") if best[k] > 0][:4]
        return [(*where, bins[k].condition(subsets[k][by_column[k].argmax()])) for k in order]

    def polished(self, where: Subgroup) -> Subgroup:
        """With each condition's levels or ends where the rate really stops, in round numbers.

        This is by least squares, since the most significant part of a subgroup is its quietest.
        """
        pooled, rows = self.pooled, self.free
        noise = max(float(self.residuals[rows].var()), 1e-12)
        for k in [*range(len(where))] * 2:
            inside, others = pooled.inside(where), where[:k] + where[k + 1 :]
            rate, rest = (self.rate(rows & own)[0] for own in (inside, ~inside))
            among = rows & pooled.inside(others) & (pooled.side == 0)
            # What a target row's log likelihood gains by the subgroup's rate, and not the rest's.
            gains = (rate - rest) * (self.residuals - (rate + rest) / 2) / noise
            each = by_gains(pooled, where[k], gains * pooled.weights * among, among)
            where = self._replaced(where, k, each)
            if None not in ((own := where[k]).low, own.high) and own.low != own.high:
                where = self._replaced(where, k, [evolve(own, low=None), evolve(own, high=None)])
        return where

    def _replaced(self, where: Subgroup, k: int, conditions: Iterable[Condition]) -> Subgroup:
        """With the first of the `conditions` in place k that is not clearly worse."""
        tried = ((*where[:k], own, *where[k + 1 :]) for own in conditions)
        least = self.value(where, self.free, is_even=True) - _CHI_SQUARE
        return next((t for t in tried if self.value(t, self.free, is_even=True) >= least), where)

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
        """That the rate has the sign that it has in this `half`, in the other half.

        It is 1 unless the rate also exceeds that of the other rows there, at a level of 4%.
        """
        inside, held = self.pooled.inside(where), self.free & ~half
        sign = np.sign(self.rate(self.free & half & inside)[0])
        z = math.sqrt(_contrast(self._sums(held & inside), self._sums(held)).item())
        if not z:
            return 1.0
        own, excess = self.estimate(held & inside), self.estimate(held & inside, held & ~inside)
        t = (
            sign
            * np.array([own.value, excess.value])
            / np.maximum([own.error, excess.error], 1e-12)
        )
        p_value, p_excess = stdtr(max(own.n_units - 1, 1), -np.minimum(t, [np.inf, z]))
        return float(p_value) if p_excess <= 0.04 and own.n_units > 1 else 1.0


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
    rates = _Rates(pooled := PooledSample(rules, values, sampling, everything), residuals)
    # The source's residuals are mostly noise, which a test must allow for, and a search need not.
    search = _Rates(pooled, residuals / (1 + pooled.side))
    findings: list[RateFinding] = []
    for _ in range(3):
        confirmed = []
        for own in (half, ~half):
            where = search.suggested(rates.free & own)
            if where and (p_value := 2 * rates.p_value(where, own)) <= 0.03:
                confirmed.append((rates.polished(where), p_value))
        if not confirmed:
            break
        where, p_value = max(
            confirmed, key=lambda each: rates.value(each[0], rates.free, is_even=True)
        )
        rows = rates.free & (inside := rates.pooled.inside(where))
        if abs(rates.rate(rows)[0]) < least:
            break
        apart = [own.where for own in findings if (own.members & inside[:n]).any()]
        findings.append(RateFinding(where, apart, rows[:n], rates.estimate(rows), p_value))
        rates.free &= ~rows
    return findings, rates.estimate(rates.free)
