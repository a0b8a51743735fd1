"""Products of lines, steps and hinges, chosen by stepwise least squares (MARS).

Trees need many rows to follow a smooth curve, and are flat past the last of them. These terms need
few, and go on. Each pass scores every product of a chosen term with one more factor from
histograms, and then adds and drops terms exactly among the best of those.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.histograms import histogram_matrix


class Factor(NamedTuple):
    """A feature itself if `side` is 0. Otherwise it is 0 except on that side of the `knot`."""

    feature: int
    side: int = 0
    is_step: bool = False
    knot: float = 0.0

    def __call__(self, x: FloatArray) -> FloatArray:
        if not self.side:
            return x
        if self.is_step:
            return np.asarray(x > self.knot if self.side > 0 else x <= self.knot, x.dtype)
        return np.asarray(np.maximum(self.side * (x - self.knot), 0))


Term: TypeAlias = tuple[Factor, ...]


def design(terms: Sequence[Term], rows: NDArray[Any]) -> FloatArray:
    """Each term's values, shape (terms, rows)."""
    values = cache(lambda factor: factor(np.ascontiguousarray(rows[:, factor.feature])))
    found = np.ones((len(terms), len(rows)), rows.dtype)
    for own, term in zip(found, terms, strict=True):
        for factor in term:
            own *= values(factor)
    return found


class _Factors:
    """Every factor that a term may gain, as a function of its feature's bin."""

    def __init__(self, rows: FloatArray) -> None:
        levels = np.r_[0.0, 0.01, np.linspace(0, 1, 31)[1:-1], 0.99]
        self._knots = np.quantile(rows, levels, axis=0, method="lower").T
        self._kinds = [(0, False, 0)] + [
            (side, is_step, k)
            for is_step in (False, True)
            for side in (1, -1)
            for k in (range(len(levels)) if is_step else range(1, len(levels), 3))
        ]
        d, size = rows.shape[1], len(levels) + 1
        bins = [own.searchsorted(np.asarray(x)) for own, x in zip(self._knots, rows.T, strict=True)]
        self._bins = histogram_matrix(bins, [size] * d)
        sums = np.array([np.bincount(own, x, size) for own, x in zip(bins, rows.T, strict=True)])
        centres = sums.reshape(d, 1, size) / self._bins.sum(axis=1).reshape(d, 1, size).clip(1)
        side, is_step, k = (own[:, None] for own in np.array(self._kinds).T)
        steps = (np.arange(size) > k) == (side > 0)
        hinges = np.maximum(side * (centres - self._knots[:, k]), 0)
        self._table = np.where(side, np.where(is_step, steps, hinges), centres).astype(np.float32)
        self._n_smooth = int((is_step == 0).sum())

    def factor(self, feature: int, kind: int) -> Factor:
        side, is_step, k = self._kinds[kind]
        return Factor(feature, side, is_step, float(self._knots[feature, k]) if side else 0.0)

    def _histograms(self, values: FloatArray) -> FloatArray:
        sums = self._bins @ values.T.astype(np.float32, order="C")
        return np.asarray(sums.reshape(len(self._table), -1, len(values)))

    def scales(self, parents: FloatArray, weights: FloatArray) -> FloatArray:
        """One over each product's sum of squares, once its parent is projected out."""
        mass = self._histograms(parents**2 * weights)
        total = mass.sum(axis=1, keepdims=True) + 1e-9
        squares = self._table**2 @ mass - (self._table @ mass) ** 2 / total
        return np.asarray(1 / (squares.clip(0) + 1e-3 * total)).transpose(2, 0, 1)

    def best(self, products: FloatArray, scales: FloatArray) -> tuple[FloatArray, IntArray]:
        """The gain and the kind of the best curve and step, shape (parents, features, 2).

        `products` are each parent's values times the weighted residuals.
        """
        sums = self._histograms(products)
        gains = np.square(sums.transpose(0, 2, 1) @ self._table.transpose(0, 2, 1))
        gains = gains.transpose(1, 0, 2) * scales
        curves, steps = np.split(gains, [self._n_smooth], axis=-1)
        kinds = np.stack([curves.argmax(axis=-1), steps.argmax(axis=-1) + self._n_smooth], axis=-1)
        return np.take_along_axis(gains, kinds, -1), kinds


def stepwise(gram: FloatArray, n_kept: int, costs: FloatArray) -> IntArray:
    """The terms that are left when each must lower the log of the squared error by its cost.

    `gram` is that of the terms and, last, the outcome. It starts from the first `n_kept` terms.
    The sweep operator both adds a term and drops one.
    """
    swept, is_in = gram.copy(), np.zeros(len(costs), bool)

    def sweep(k: int) -> None:
        pivot, row, column = swept[k, k], swept[k] / swept[k, k], swept[:, k].copy()
        swept[:] -= np.outer(column, row)
        swept[k], swept[:, k], swept[k, k] = row, -column / pivot, 1 / pivot
        is_in[k] ^= True

    least = 1e-4 * gram.diagonal()[:-1] + 1e-12  # less is rounding, or all but a copy
    for k in range(n_kept):
        if swept[k, k] > least[k] / 10:
            sweep(k)
    for _ in range(30):
        pivots, error = swept.diagonal()[:-1], max(swept[-1, -1], 0) + 1e-5 * gram[-1, -1] + 1e-12
        is_open = (pivots > 0) & (is_in | (pivots > least))
        changes = swept[:-1, -1] ** 2 / np.where(is_open, pivots, np.inf)
        drops = np.where(is_in, costs - np.log1p(changes / error), -1.0)
        adds = np.where(is_in, -1.0, -np.log1p(-(changes / error).clip(max=1 - 1e-9)) - costs)
        gains = drops if drops.max() > 0 else adds
        if gains.max() <= 0:
            break
        sweep(int(gains.argmax()))
    return np.flatnonzero(is_in)


def _without(term: Term) -> list[tuple[Term, int]]:
    """The term less each of its factors, with that one's feature."""
    return [(term[:k] + term[k + 1 :], own.feature) for k, own in enumerate(term)]


class _Search:
    def __init__(self, rows: FloatArray, weights: FloatArray) -> None:
        self._factors, self._rows = _Factors(rows), np.asfortranarray(rows, np.float32)
        self._weights, self._scales = weights, dict[Term, FloatArray]()

    def shortlist(self, terms: list[Term], residuals: FloatArray) -> list[Term]:
        """The `terms`, then the products that look best. Those terms' parts are parents too."""
        parts = [own for term in terms for own in _without(term)]
        parents = [own for own in dict.fromkeys([(), *terms, *dict(parts)]) if len(own) < 3]
        waiting = {own: k for k, own in enumerate(self._scales) if own}  # the longest first
        parents = sorted(parents, key=lambda own: waiting.get(own, -1))[:50]
        values, weights = design(parents, self._rows), self._weights
        if new := [k for k, own in enumerate(parents) if own not in self._scales]:
            scales = self._factors.scales(values[new], weights)
            self._scales |= zip((parents[k] for k in new), scales, strict=True)
        for own in parents:
            self._scales[own] = self._scales.pop(own)
        slopes = values @ (weights * residuals) / (values**2 @ weights + 1e-9)
        products = values * weights * (residuals - slopes[:, None] * values)
        gains, kinds = self._factors.best(products, np.array([self._scales[p] for p in parents]))
        # A product that is much like a chosen term gains far more than its histogram shows.
        gains[0] *= 3
        for parent, feature in parts:
            if parent in parents:
                gains[parents.index(parent), feature] *= 10
        order = np.argsort(-gains, axis=None, kind="stable")[:120]
        best = (
            tuple(sorted((*parents[p], self._factors.factor(int(j), kinds[p, j, own]))))
            for p, j, own in zip(*np.unravel_index(order, gains.shape), strict=True)
        )
        # A knot always scores at least as well as a line, which is simpler.
        lines = [Factor(int(j)) for j in np.argsort(-gains[0, :, 0], kind="stable")[:10]]
        plain = [(own,) * power for own in lines for power in (1, 2)]
        plain += [tuple(sorted((*parent, Factor(feature)))) for parent, feature in parts]
        return list(dict.fromkeys([*terms, *best, *parents[1:], *plain]))

    def chosen(self, y: FloatArray) -> list[Term]:
        weights, terms, residuals = self._weights, list[Term](), y
        root, size = np.sqrt(weights), weights.sum() ** 2 / (weights @ weights)
        for _ in range(10):
            tried = self.shortlist(terms, residuals)
            columns = np.vstack([design(tried, self._rows), y])
            columns -= (columns @ weights / weights.sum())[:, None]
            columns *= root
            gram = (columns @ columns.T).astype(float)
            # A term that rests on noisy rows, or on a few wild ones, must gain that much more.
            noise = columns[:-1] ** 2 @ residuals**2
            noise = noise / (gram.diagonal()[:-1] * np.mean(residuals**2) + 1e-20)
            # The risk inflation criterion: twice the log of about how many such terms there are.
            counts = [2 ** len(term) * 4 ** sum(abs(own.side) for own in term) for term in tried]
            costs = 2 * np.log(self._rows.shape[1] * np.array(counts)) / size * noise.clip(1)
            kept = stepwise(gram, len(terms), costs)
            slopes = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, -1])
            residuals = (columns[-1] - slopes.astype(np.float32) @ columns[kept]) / root
            before, terms = terms, [tried[k] for k in kept]
            if before == terms:
                break
        return terms


def select(rows: FloatArray, y: FloatArray, weights: FloatArray) -> list[Term]:
    """The terms that predict `y` better than the best of so many would by luck.

    The rows and `y` are on a unit scale.
    """
    search = _Search(rows, (weights / weights.mean()).clip(1e-12).astype(np.float32))
    return search.chosen((y - np.average(y, weights=weights)).astype(np.float32))
