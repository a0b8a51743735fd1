"""Projection pursuit for the log ratio: add the direction that the model misses most, refit all."""

from collections.abc import Sequence

import numpy as np

from fdiv.contracts import FloatArray, SearchProblem
from fdiv.numerics.logistic import Labels
from fdiv.numerics.scales import unit_rows
from fdiv.numerics.screening import smooth_test
from fdiv_builtin.pursuit import refine
from fdiv_builtin.pursuit.additive import Additive, fit_additive
from fdiv_builtin.pursuit.frequencies import shape_directions
from fdiv_builtin.pursuit.refine import Directions
from fdiv_builtin.pursuit.starts import HIGH_SHRINKAGE, LOW_SHRINKAGE, Starts


def _robust_whitening(rows: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Huber's estimate: the centre, a map that whitens the bulk, and each row's weight's root.

    The map keeps the 60 leading axes, since random starts find nothing among more.
    """
    reach = rows.shape[1] + 3 * np.sqrt(2 * rows.shape[1])  # a χ² that normal rows seldom pass
    weights = np.minimum(1, 4 * reach / (np.einsum("ij,ij->i", rows, rows) + 1e-30))
    for _ in range(2):
        center = weights @ rows / weights.sum()
        centred = rows - center
        values, vectors = np.linalg.eigh((centred.T * weights) @ centred / len(rows))
        whitening = (vectors / np.sqrt(values.clip(0) + 0.003 * values.mean() + 1e-30))[:, -60:]
        squares, d = np.square(centred @ whitening).sum(axis=1), whitening.shape[1]
        weights = np.minimum(1, (d + 3 * np.sqrt(2 * d)) / (squares + 1e-30))
    return center, whitening, np.sqrt(weights)


class Path:
    """The models of 1, 2, ... directions, each found when it is first asked for.

    Directions are over the robustly scaled columns of both samples, `self.rows`.
    """

    def __init__(
        self,
        problem: SearchProblem,
        starts: Starts,
        steps: int,
        count: int | None,
        rng: np.random.Generator,
    ) -> None:
        self.starts = starts
        self.labels, self.rows = Labels(problem.samples.sizes, problem.weights), starts.rows
        if problem.weights:
            self.rows = (np.concatenate(problem.samples) - starts.center) / starts.scale
        self._steps, self._rng = steps, rng
        self._guesses = [starts.mean_direction(), starts.moment_directions(LOW_SHRINKAGE)[:3]]
        self._guesses += [starts.moment_directions(HIGH_SHRINKAGE)[:2]]
        self._known = [basis * starts.scale for basis in problem.starts]

        # A column of two values has no shape.
        is_inner = (self.rows > self.rows.min(axis=0)) & (self.rows < self.rows.max(axis=0))
        ranked = starts.ranked_columns
        columns = np.sort(
            ranked[is_inner.any(axis=0)[ranked]][:300] if is_inner.any() else ranked[:1]
        )
        center, whitening, self._leverage = _robust_whitening(self.rows[:, columns])
        self._white = ((self.rows[:, columns] - center) @ whitening).astype(np.float32)
        self._back = starts.widen(whitening.T, columns)
        n, d = self._white.shape
        # A start's chance of finding a shape falls with d² over the rows.
        self._count = count or int(np.clip(600 * d**2 / n, 16, 256))
        self._found: list[tuple[Additive, tuple[float, ...]]] = []
        self._candidates: dict[int, tuple[FloatArray, float]] = {}

    def candidate(self, m: int) -> tuple[FloatArray, float]:
        """The start for the m-th direction, shape (1, features), and its χ²."""
        if m not in self._candidates:
            log_ratio = self._model(m - 1)[0].log_ratio if m > 1 else np.zeros(len(self.rows))
            residuals = self.labels.residuals(self.labels.probability(log_ratio))
            # Drawn over the columns, so that the axes' signs do not matter.
            draws = self._rng.standard_normal((self._count, self.rows.shape[1]))
            white, draws = self._white, draws @ unit_rows(self._back).T
            shapes = shape_directions(white, self._leverage, residuals, draws)
            guesses = list(self._guesses)
            if m > 1:
                pulls = white * (residuals * self._leverage**2)[:, None]
                extremes = np.linalg.eigh(pulls.T @ white)[1].T[[0, -1]]
                guesses.append(np.vstack([pulls.sum(axis=0), extremes]) @ self._back)
            pool = unit_rows(np.vstack([*guesses, *self._known, shapes @ self._back]))
            strength = smooth_test(pool @ self.rows.T, self.labels, log_ratio)
            # The best of many free searches overfits more than moments do.
            strength[sum(map(len, guesses)) :] -= 5 + 0.3 * self.rows.shape[1]
            self._candidates[m] = pool[[strength.argmax()]], float(strength.max())
        return self._candidates[m]

    def _model(self, m: int) -> tuple[Additive, tuple[float, ...]]:
        while (size := len(self._found)) < m:
            directions, start = self.candidate(size + 1)[0], None
            trace: tuple[float, ...] = ()
            if size:
                last, trace = self._found[-1]
                directions, start = np.vstack([last.directions, directions]), last.log_ratio
            model = fit_additive(self.rows, self.labels, directions, start)
            # A dense step costs rows × features².
            steps = self._steps if self.rows.shape[1] <= 300 else 0
            model, more = self.refined(model, refine.dense, steps)
            self._found.append((model, trace + more))
        return self._found[m - 1]

    def refined(
        self, model: Additive, prior: refine.Prior, steps: int
    ) -> tuple[Additive, tuple[float, ...]]:
        return refine.refine(self.rows, self.labels, model, prior, steps)

    def directions(self, m: int) -> Directions:
        """The roughest come first, so that making them orthogonal blurs them least."""
        model, trace = self._model(m)
        return Directions(model.directions[np.argsort(-model.roughness, kind="stable")], trace)

    def significant(self, sizes: Sequence[int]) -> Directions:
        """As many directions as stand out from noise, or the nearest of these `sizes`."""
        # By chance, the best of all directions has a χ² of up to three for each feature.
        by_chance, m = 20 + 3 * len(self.starts.moments.axes), min(sizes)
        while m < max(sizes) and self.candidate(m + 1)[1] > by_chance:
            m += 1
        return self.directions(min(sizes, key=lambda size: abs(size - m)))
