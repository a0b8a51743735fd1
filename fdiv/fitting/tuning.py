"""The inner tuning of a model's hyperparameters, and the search objective that follows from it."""

from functools import partial

import attrs
import numpy as np

from fdiv.contracts.divergence import Divergence
from fdiv.contracts.grid import Grid, Params
from fdiv.contracts.model import (
    DifferentiableFit,
    DifferentiableModel,
    LeaveOneOutModel,
    RatioFit,
    RatioModel,
)
from fdiv.contracts.optimizer import Objective
from fdiv.contracts.samples import FloatArray, Rows, Samples, Scores
from fdiv.contracts.selector import ModelSelector, Selection, Tuning
from fdiv.registry.checks import checked_fit, checked_grid, checked_scores, checked_selection
from fdiv.registry.config import mention
from fdiv.support.errors import PluginError


@attrs.frozen(eq=False)
class Tuned:
    grid: Grid
    selection: Selection

    @property
    def params(self) -> Params:
        return self.grid.points()[self.selection.best]


@attrs.frozen
class Learner:
    """A divergence, a model and its selector, with the seed that fixes their random choices."""

    divergence: Divergence
    model: RatioModel
    selector: ModelSelector
    seed: int

    def tuning(self, samples: Samples) -> Tuning:
        model, grid = self.model, checked_grid(self.model, self.model.grid(samples))

        def holdout(train: Rows, test: Rows) -> Scores:
            held = samples.take(test)
            scores = model.holdout_scores(
                self.divergence, samples.take(train), held, grid, self.seed
            )
            return checked_scores(model, scores, held.sizes, (grid.size,))

        def leave_one_out(able: LeaveOneOutModel) -> Scores:
            scores = able.leave_one_out_scores(self.divergence, samples, grid, self.seed)
            return checked_scores(model, scores, samples.sizes, (grid.size,))

        return Tuning(
            divergence=self.divergence,
            grid=grid,
            sizes=samples.sizes,
            n_features=samples.n_features,
            holdout=holdout,
            leave_one_out=(
                partial(leave_one_out, model) if isinstance(model, LeaveOneOutModel) else None
            ),
        )

    def tune(self, samples: Samples) -> Tuned:
        tuning = self.tuning(samples)
        selection = self.selector.select(tuning, np.random.default_rng([self.seed, 1]))
        return Tuned(tuning.grid, checked_selection(self.selector, selection, tuning.grid.size))

    def fit(self, samples: Samples, params: Params | None = None) -> RatioFit:
        """Fit at `params`; without them, tune first unless there is nothing to choose."""
        if params is None:
            grid = checked_grid(self.model, self.model.grid(samples))
            params = grid.points()[0] if grid.size == 1 else self.tune(samples).params
        return checked_fit(self.model, self.model.fit(self.divergence, samples, params, self.seed))

    def objective_at(self, samples: Samples, basis: FloatArray) -> Objective:
        if not isinstance(self.model, DifferentiableModel):
            raise PluginError(
                f"the optimizer asked for an objective, but {mention('model', self.model)} is not "
                "differentiable; an optimizer that climbs should set needs_objective"
            )
        model = self.model.for_search()
        tuned = attrs.evolve(self, model=model).tune(samples.project(basis))
        return _DivergenceObjective(self, model, samples, tuned)


class _DivergenceObjective(Objective):
    """The penalised divergence estimate as a function of the basis U, with Eq. 8."""

    def __init__(
        self, learner: Learner, model: DifferentiableModel, samples: Samples, tuned: Tuned
    ) -> None:
        self._solve = partial(
            model.optimum, learner.divergence, params=tuned.params, seed=learner.seed
        )
        self._samples = samples
        self._validation = -float(learner.divergence.row_losses(tuned.selection.scores).mean())
        self._last: tuple[FloatArray, DifferentiableFit] | None = None

    def _optimum(self, basis: FloatArray) -> DifferentiableFit:
        last = self._last
        if last is None or not np.array_equal(last[0], basis):
            last = self._last = (basis.copy(), self._solve(self._samples.project(basis)))
        return last[1]

    @property
    def validation(self) -> float:
        return self._validation

    def value(self, basis: FloatArray) -> float:
        return self._optimum(basis).value

    def gradient(self, basis: FloatArray) -> FloatArray:
        # A projected row is u = U x, so each adds (its derivative by u) xᵀ.
        by_row, samples = self._optimum(basis).gradient(), self._samples
        return by_row.numerator.T @ samples.numerator + by_row.denominator.T @ samples.denominator
