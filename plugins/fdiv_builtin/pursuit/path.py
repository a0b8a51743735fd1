"""Projection pursuit for the log ratio: add the direction that the model misses most, refit all."""

from collections.abc import Sequence

import numpy as np

from fdiv.contracts import FloatArray, SearchProblem
from fdiv.numerics.logistic import Labels
from fdiv.numerics.screening import smooth_test
from fdiv_builtin.pursuit import refine
from fdiv_builtin.pursuit.additive import Additive, fit_additive
from fdiv_builtin.pursuit.frequencies import Shapes
from fdiv_builtin.pursuit.refine import Directions
from fdiv_builtin.pursuit.starts import HIGH_SHRINKAGE, LOW_SHRINKAGE, Starts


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
        self._guesses += [starts.moment_directions(HIGH_SHRINKAGE)[:2], starts.paired_directions()]
        self._known = [basis * starts.scale for basis in problem.starts]
        self._shapes = Shapes(self.rows, starts.ranked_columns, count)
        # By chance, the best of all directions has a χ² of up to three for each feature.
        self._by_chance = 20 + 3 * len(starts.moments().axes)
        self._found: list[tuple[Additive, tuple[float, ...]]] = []
        self._candidates: dict[int, tuple[FloatArray, float]] = {}

    def _strongest(self, pool: FloatArray, log_ratio: FloatArray) -> tuple[FloatArray, float]:
        strength = smooth_test(pool @ self.rows.T, self.labels, log_ratio)
        return pool[[strength.argmax()]], float(strength.max())

    def _search(self, log_ratio: FloatArray) -> tuple[FloatArray, float]:
        residuals = self.labels.residuals(self.labels.probability(log_ratio))
        left = [self._shapes.moment_directions(residuals)] if log_ratio.any() else []
        found = self._strongest(np.vstack([*self._guesses, *left]), log_ratio)
        shape, strength = self._strongest(self._shapes.directions(residuals, self._rng), log_ratio)
        strength -= 5 + 0.3 * self.rows.shape[1]  # the best of many climbs overfits more
        if strength > found[1]:
            found = shape, strength
        if self._known:
            # What the folds found is taken only where this search has missed it.
            known = self._strongest(np.vstack(self._known), log_ratio)
            if known[1] > found[1] * (2 if found[1] > self._by_chance else 1):
                return known
        return found

    def candidate(self, m: int) -> tuple[FloatArray, float]:
        """The start for the m-th direction, shape (1, features), and its χ²."""
        if m not in self._candidates:
            log_ratio = self._model(m - 1)[0].log_ratio if m > 1 else np.zeros(len(self.rows))
            self._candidates[m] = self._search(log_ratio)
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
        m = min(sizes)
        while m < max(sizes) and self.candidate(m + 1)[1] > self._by_chance:
            m += 1
        return self.directions(min(sizes, key=lambda size: abs(size - m)))
