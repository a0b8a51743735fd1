"""Weights for more rows than memory holds.

The tilt is solved for on a subsample. A pass over all the rows measures how their weighted means
differ from the subsample's, and the subsample's goal moves by as much. That is Newton's method with
the subsample's Hessian, so each pass cuts the error by about the root of the subsample's size.
"""

from functools import partial
from typing import Any

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.rows.all_rows import AllRows
from fdiv.rows.sources import SpanFunction
from fdiv.tasks.weights.balance import Adjustment, Balance
from fdiv.tasks.weights.relative import bounded, relative
from fdiv.tasks.weights.terms import Moments, TermMap


@attrs.frozen(eq=False)
class _Weights:
    """A training row's weight, up to a factor. The `log_ratio` is of a fit with its `own_alpha`."""

    terms: TermMap
    log_ratio: SpanFunction
    own_alpha: float
    adjustment: Adjustment | None = None
    alpha: float = 0.0
    tau: float = 1.0
    factor: float = 1.0

    def __call__(self, rows: FloatArray, at: IntArray, base: FloatArray | None) -> FloatArray:
        base = np.ones(len(rows)) if base is None else base
        log_ratio = bounded(self.log_ratio(rows, at), self.own_alpha)
        if self.adjustment:
            log_ratio = self.adjustment(self.terms(rows), log_ratio, base)
        logs = self.tau * relative(log_ratio, self.alpha)
        return np.asarray(np.exp(logs.clip(-100.0, 100.0)) * base * self.factor)

    def sums(self, rows: FloatArray, at: IntArray, base: FloatArray | None) -> FloatArray:
        return self.terms(rows).sums(self(rows, at, base))


def _sums(terms: TermMap, rows: FloatArray, _: IntArray, base: FloatArray | None) -> FloatArray:
    return terms(rows).sums(np.ones(len(rows)) if base is None else base)


@attrs.frozen(eq=False)
class Stream:
    """Both samples' `moments`, and the training rows' under the plain `weights`, once known."""

    every: AllRows
    moments: list[Moments]
    weights: _Weights
    plain: Moments | None = None

    @classmethod
    def of(
        cls, every: AllRows, terms: TermMap, log_ratio: SpanFunction, own_alpha: float
    ) -> "Stream":
        sides = zip(every.sources, every.sampling, strict=True)
        sums = (source.sum_spans(partial(_sums, terms), own.weights) for source, own in sides)
        return cls(every, list(map(Moments.of, sums)), _Weights(terms, log_ratio, own_alpha))

    def _under(self, weights: _Weights) -> Moments:
        base = self.every.sampling[0].weights
        return Moments.of(self.every.sources[0].sum_spans(weights.sums, base))

    def calibrated(
        self, balance: Balance, log_ratio: FloatArray, adjustment: Adjustment
    ) -> "Stream":
        """From the `adjustment` of the subsample's `log_ratio`."""
        tried = []
        for _ in range(5):
            weights = attrs.evolve(self.weights, adjustment=adjustment)
            found = self._under(weights)
            gaps = found.mean - self.moments[1].mean
            missed = gaps - balance.gaps(balance.weights(log_ratio, adjustment))
            excess = ((np.abs(gaps) - adjustment.tolerance) * balance.is_reachable).max()
            tried.append((excess, attrs.evolve(self, weights=weights, plain=found)))
            if np.abs(missed).max() < balance.error / 4:
                return tried[-1][1]
            balance = attrs.evolve(balance, goal=balance.goal - missed)
            adjustment = balance.tilted(log_ratio, adjustment)
        # A level that the subsample has hardly any of may keep the steps from settling.
        return min(tried, key=lambda each: each[0])[1]

    def weighted(self, alpha: float, tau: float) -> tuple[Any, float, FloatArray]:
        """The weights, which are lazy if the rows are; their effective size; and their gaps."""
        weights = attrs.evolve(self.weights, alpha=alpha, tau=tau)
        found = self.plain if self.plain and (alpha, tau) == (0, 1) else self._under(weights)
        weights = attrs.evolve(weights, factor=self.every.sizes[0] / found.total)
        base = self.every.sampling[0].weights
        values = self.every.sources[0].map_spans(weights, np.empty(0), base)
        return values, found.size, found.mean - self.moments[1].mean
