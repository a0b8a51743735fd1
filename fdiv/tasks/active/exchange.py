"""The expected error of a weighted least-squares fit, and the exchange of rows that lowers it.

The basis φ is orthonormal on the pool, the noise has variance 1, and what the model misses is a
standard normal combination of the curves r. The excess error is then

    tr M⁻¹ (S + B Bᵀ) M⁻¹,   M = Σ w φφᵀ,   S = Σ w² φφᵀ,   B = Σ w φ rᵀ.

Without B it is Sugiyama and Nakajima's (2009) tr(U L Lᵀ). No label enters it.
"""

import numpy as np

from fdiv.contracts import FloatArray, IntArray, Sampling


def _dots(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("ij,ij->i", first, second))


class Design:
    """The chosen `rows` of a pool with their `weights`, and the sums M, S and B."""

    def __init__(
        self, basis: FloatArray, curves: FloatArray, rows: IntArray, weights: FloatArray
    ) -> None:
        self._basis, self._curves = basis, curves
        self.rows, self.weights = rows.copy(), weights / weights.mean()
        weighted = basis[rows].T * self.weights
        # With it, a direction that no chosen row spans has a large but finite error.
        floor = 1e-4 * np.eye(basis.shape[1])
        self._gram = weighted @ basis[rows] + floor
        self._noise = weighted @ weighted.T + floor
        self._bias = weighted @ curves[rows]

    def error(self) -> float:
        inverse = np.linalg.inv(self._gram)
        variance = np.sum(inverse @ self._noise * inverse)
        return float(variance + np.square(inverse @ self._bias).sum())

    def _update_sums(self, place: int, sign: int) -> None:
        row, weight = self.rows[place], self.weights[place]
        own = sign * weight * self._basis[row][:, None]
        self._gram += own * self._basis[row]
        self._noise += weight * own * self._basis[row]
        self._bias += own * self._curves[row]

    def additions(self, offered: IntArray) -> tuple[FloatArray, FloatArray]:
        """The best weight for each row if it alone were added, and how far the error would fall.

        By Sherman and Morrison, a row moves the coefficients by g M⁻¹φ times its residual, with
        g = w / (1 + w φᵀM⁻¹φ). So the error is a parabola in g.
        """
        inverse, basis = np.linalg.inv(self._gram), self._basis[offered]
        moves = basis @ inverse
        twice, leverage = moves @ inverse, _dots(moves, basis)
        missed, noisy = moves @ self._bias - self._curves[offered], moves @ self._noise
        slope = _dots(twice, noisy + missed @ self._bias.T)
        residual = 1 + _dots(noisy, moves) + _dots(missed, missed)
        curvature = _dots(moves, moves) * residual
        # The weights, of mean 1, are bounded so that no fit rests on a few labels.
        step = np.clip(slope / curvature, *(w / (1 + w * leverage) for w in (0.02, 10.0)))
        return step / (1 - step * leverage), step * (2 * slope - step * curvature)

    def exchange(self, steps: int, rng: np.random.Generator) -> None:
        """Give each place in turn to the best of its own row and a few that are not chosen."""
        free = np.setdiff1d(np.arange(len(self._basis)), self.rows)
        sampling = Sampling(len(free))
        for place in np.resize(Sampling(len(self.rows)).order(rng), steps).tolist():
            at = sampling.batch(64, rng)
            offered = np.append(free[at], self.rows[place])
            self._update_sums(place, -1)
            weights, gains = self.additions(offered)
            if (best := gains.argmax()) < len(at):
                free[at[best]] = self.rows[place]
            self.rows[place], self.weights[place] = offered[best], weights[best]
            self._update_sums(place, 1)
