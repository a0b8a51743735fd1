"""A source's entropy, from the gaps between its sorted values.

If s = T(z) for a standard normal z and an increasing T, then H(s) = H(z) + E log T'(z). A gap in
s over the same gap in normal scores is T' times a nearly exponential error, so log T' is a
regression on z. It needs no bandwidth in the units of s, sees a sharp edge at once, and gives a
wild value only the logarithm of its size. Every entropy here is less that of z.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from fdiv.contracts import FloatArray
from fdiv.numerics import newton

_TIED = 1e-4  # added to T' of a source of scale 1, so that a discrete one has a finite entropy


class BinnedEntropy:
    """For samples of `n_rows`: T' is a local mean at each of a few knots, evenly spaced in z.

    Each end knot pools `end_gaps` gaps, since the log of a single gap is very noisy.
    """

    def __init__(self, n_rows: int, knots: int, end_gaps: int = 4) -> None:
        # Blom's expected order statistics. Van der Waerden's scores would bias n H by a few nats.
        scores = ndtri((np.arange(n_rows) + 0.625) / (n_rows + 0.25))
        middles = (scores[1:] + scores[:-1]) / 2
        reach = -middles[min(end_gaps, n_rows // 10)]
        self._step = 2 * reach / (knots - 1)
        place = (middles.clip(-reach, reach) + reach) / self._step
        left = np.minimum(place.astype(np.intp), knots - 2)
        shares = np.concatenate([left + 1 - place, place - left]) / (n_rows - 1)
        at = np.concatenate([left, left + 1]), np.tile(np.arange(n_rows - 1), 2)
        self._mass = np.bincount(at[0], shares, knots)
        self._pooling = csr_array((shares / np.diff(scores)[at[1]], at), (knots, n_rows - 1))
        self._spreading = self._pooling.T

    def _totals(self, ordered: FloatArray) -> FloatArray:
        """Each knot's mass times its mean of T', shape (sources, knots)."""
        return np.asarray((self._pooling @ np.diff(ordered).T).T + _TIED * self._mass)

    def _fit(self, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each source's entropy, and log T' at the knots."""
        logs = np.log(totals / self._mass)
        return logs @ self._mass, logs

    def __call__(self, sources: FloatArray) -> FloatArray:
        """The entropy of each of `sources`, shape (sources, rows)."""
        return self._fit(self._totals(np.sort(sources)))[0]

    def with_gradient(self, sources: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Also its gradient by each value, which is the source's score function over n."""
        order = sources.argsort()
        entropies, logs = self._fit(self._totals(np.take_along_axis(sources, order, 1)))
        by_gap, gradient = (self._spreading @ np.exp(-logs).T).T, np.empty_like(sources)
        np.put_along_axis(gradient, order, -np.diff(by_gap, prepend=0, append=0), 1)
        return entropies, gradient


class SplineEntropy(BinnedEntropy):
    """log T' is a smoothing spline, with the penalty that suits each of these `sources`.

    The entropy is the least value of E[T' exp(-f) + f - 1] plus the penalty, so by the envelope
    theorem its gradient needs no derivative of f.
    """

    def __init__(self, sources: FloatArray, knots: int = 40) -> None:
        n_rows = sources.shape[1]
        super().__init__(n_rows, knots, end_gaps=0)
        differences = np.diff(np.eye(knots), 2, axis=0)
        roughness = differences.T @ differences / self._step**3 / n_rows  # ∫(log T')''², a row
        # From a nearly normal source to one with sharp modes.
        penalties = np.multiply.outer([50.0, 5.0, 0.5, 0.05, 0.005], roughness)
        totals, mass = self._totals(np.sort(sources)), np.diag(self._mass)
        self._logs, criteria, fits = np.zeros_like(totals), [], []
        for penalty in penalties:
            self._penalties = np.tile(penalty, (len(sources), 1, 1))
            fits.append(self._fit(totals)[1])
            freedom = np.trace(np.linalg.solve(mass + penalty, mass))
            # Twice Akaike's penalty, since a gradient needs a smoother fit.
            criteria.append(self._misfit(totals, fits[-1]) + 2 * freedom / n_rows)
        best = np.argmin(criteria, axis=0)
        self._penalties = penalties[best]
        self._logs = np.array(fits)[best, np.arange(len(sources))]

    def _misfit(self, totals: FloatArray, logs: FloatArray) -> FloatArray:
        return np.asarray((totals * np.exp(-logs)).sum(axis=1) + logs @ self._mass - 1)

    def _spline(self, totals: FloatArray, penalty: FloatArray, start: FloatArray) -> FloatArray:
        """One source's log T' at the knots."""

        def expand(logs: FloatArray) -> FloatArray:
            # The cap keeps a trial step finite where the exponential was flat.
            ratios, slope = totals * np.exp(np.minimum(-logs, 200)), self._mass + penalty @ logs
            value = ratios.sum() + logs @ (self._mass + slope) / 2
            return newton.pack(value, slope - ratios, penalty + np.diag(ratios))

        return newton.minimize(expand, 0.0, start, tolerance=1e-7, advice=None)[0]

    def _fit(self, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
        logs = self._logs = np.array(list(map(self._spline, totals, self._penalties, self._logs)))
        roughness = np.einsum("si,sij,sj->s", logs, self._penalties, logs)
        return self._misfit(totals, logs) + roughness / 2, logs
