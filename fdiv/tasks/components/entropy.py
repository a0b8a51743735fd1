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

_TIED = 1e-4  # added to T' of a source of scale 1, so that a discrete one has a finite entropy
_END_GAPS = 4  # that a rough estimate pools at each end, since the log of one gap is wild
_FINE_KNOTS = 40  # about 0.16 apart in z; the penalty sets the smoothness, and more gain nothing
_PENALTIES = (0.005, 0.05, 0.5, 5.0, 50.0)  # on ∫(log T')''²: from sharp modes to nearly normal
_PRICE = 2.0  # nats a degree of freedom; twice Akaike's, as a slope needs a smoother fit
_NEWTON_STEPS, _SETTLED = 40, 1e-3  # in log T'; from a warm start two or three steps do
_LONGEST_STEP = 2.0  # in log T': Newton's method overshoots where the exponential is flat


class RoughEntropy:
    """For samples of `n_rows`: T' is a local mean at each of a few knots, evenly spaced in z."""

    def __init__(self, n_rows: int, knots: int, end_gaps: int = _END_GAPS) -> None:
        scores = ndtri((np.arange(n_rows) + 0.625) / (n_rows + 0.25))  # Blom's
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


class FineEntropy(RoughEntropy):
    """log T' is a smoothing spline, with the penalty that suits each of these `sources`.

    The entropy is the least value of E[T' exp(-f) + f - 1] plus the penalty, so by the envelope
    theorem its gradient needs no derivative of f.
    """

    def __init__(self, sources: FloatArray) -> None:
        n_rows = sources.shape[1]
        super().__init__(n_rows, _FINE_KNOTS, end_gaps=0)
        bends = np.diff(np.eye(_FINE_KNOTS), 2, axis=0)
        roughness, mass = bends.T @ bends / self._step**3 / n_rows, np.diag(self._mass)
        totals, criteria, fits = self._totals(np.sort(sources)), [], []
        self._logs = np.zeros_like(totals)
        for penalty in _PENALTIES[::-1]:
            self._penalty = np.tile(penalty * roughness, (len(sources), 1, 1))
            fits.append(self._fit(totals)[1])
            freedom = np.trace(np.linalg.solve(mass + penalty * roughness, mass))
            criteria.append(self._misfit(totals, fits[-1]) + _PRICE * freedom / n_rows)
        best = np.argmin(criteria, axis=0)
        self._penalty = np.take(_PENALTIES[::-1], best)[:, None, None] * roughness
        self._logs = np.array(fits)[best, np.arange(len(sources))]

    def _misfit(self, totals: FloatArray, logs: FloatArray) -> FloatArray:
        return np.asarray((totals * np.exp(-logs)).sum(axis=1) + logs @ self._mass - 1)

    def _pull(self, logs: FloatArray) -> FloatArray:
        return np.asarray((self._penalty @ logs[..., None])[..., 0])

    def _fit(self, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
        logs = self._logs
        for _ in range(_NEWTON_STEPS):
            ratios = totals * np.exp(-logs)
            curvature = self._penalty + (ratios + 1e-3 * self._mass)[..., None] * np.eye(
                len(logs.T)
            )
            slope = ratios - self._mass - self._pull(logs)
            step = np.linalg.solve(curvature, slope[..., None])[..., 0]
            longest = np.abs(step).max(axis=1, keepdims=True)
            logs = logs + step / np.maximum(longest / _LONGEST_STEP, 1)
            if longest.max() < _SETTLED:
                break
        self._logs = logs
        return self._misfit(totals, logs) + (logs * self._pull(logs)).sum(axis=1) / 2, logs
