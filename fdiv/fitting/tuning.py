"""The inner tuning of a model's hyperparameters, and the search objective that follows from it."""

from collections.abc import Callable
from functools import partial
from typing import Any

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
from fdiv.contracts.pair_sampling import PairSampling
from fdiv.contracts.samples import FloatArray, Rows, Samples, Scores
from fdiv.contracts.selector import ModelSelector, Selection, Tuning
from fdiv.contracts.stopped import StoppedModel, lone_fold
from fdiv.registry.checks import (
    checked_array,
    checked_fit,
    checked_grid,
    checked_scores,
    checked_selection,
)
from fdiv.registry.config import component, mention
from fdiv.support.errors import PluginError


@attrs.frozen(eq=False)
class Tuned:
    grid: Grid
    selection: Selection
    sampling: PairSampling

    @property
    def params(self) -> Params:
        return self.grid.points()[self.selection.best]

    def loss(self, divergence: Divergence) -> float:
        """The held-out loss of the choice."""
        losses = divergence.row_losses(self.selection.scores)
        return float(scored(self.selection, self.sampling).mean(losses))


def scored(selection: Selection, sampling: PairSampling) -> PairSampling:
    """The sampling of the rows whose held-out scores a selection has."""
    if not (sampling.is_weighted or sampling.is_grouped):
        return PairSampling.independent([len(side) for side in selection.scores])
    return sampling if selection.rows is None else sampling.take(selection.rows)


@attrs.frozen
class Learner:
    """A divergence, a model and its selector, with the seed that fixes their random choices."""

    divergence: Divergence
    model: RatioModel
    selector: ModelSelector
    seed: int

    def of(self, model: RatioModel | None) -> "Learner":
        """The learner of one of the other models, which leave-one-out may not suit."""
        if model is None:
            return self
        if self.selector.needs_leave_one_out and not isinstance(model, LeaveOneOutModel):
            return attrs.evolve(
                self, model=model, selector=component("selector", "selection:kfold")
            )
        return attrs.evolve(self, model=model)

    def weights_keyword(self, samples: Samples, sampling: PairSampling | None) -> dict[str, Any]:
        """The model's `weights` keyword, where there are any and it takes them."""
        weights = sampling.weights(samples) if sampling else None
        return {"weights": weights} if weights and self.model.takes_weights else {}

    def tuning(self, samples: Samples, sampling: PairSampling | None = None) -> Tuning:
        model, grid = self.model, checked_grid(self.model, self.model.grid(samples))
        sampling = sampling or PairSampling.independent(samples.sizes)

        def holdout(train: Rows, test: Rows) -> Scores:
            seen, held = samples.take(train), samples.take(test)
            if isinstance(model, StoppedModel):
                found = self.fit(seen, None, sampling.take(train)).scores(held)
                return Scores(*(side[None] for side in checked_scores(model, found, held.sizes)))
            given = self.weights_keyword(seen, sampling.take(train))
            scores = model.holdout_scores(self.divergence, seen, held, grid, self.seed, **given)
            return checked_scores(model, scores, held.sizes, (grid.size,))

        def leave_one_out(model: LeaveOneOutModel) -> Scores:
            given = self.weights_keyword(samples, sampling)
            scores = model.leave_one_out_scores(self.divergence, samples, grid, self.seed, **given)
            return checked_scores(model, scores, samples.sizes, (grid.size,))

        # With units it is no use: a row that is left out would be scored by the rest of its own.
        shortcut = partial(leave_one_out, model) if isinstance(model, LeaveOneOutModel) else None
        return Tuning(
            divergence=self.divergence,
            grid=grid,
            sizes=samples.sizes,
            n_features=samples.n_features,
            holdout=holdout,
            leave_one_out=None if sampling.is_grouped else shortcut,
            sampling=sampling,
        )

    def tune(self, samples: Samples, sampling: PairSampling | None = None) -> Tuned:
        tuning = self.tuning(samples, sampling)
        selection = self.selector.select(tuning, np.random.default_rng([self.seed, 1]))
        return Tuned(
            tuning.grid, checked_selection(self.selector, selection, tuning), tuning.sampling
        )

    def fit(
        self, samples: Samples, params: Params | None = None, sampling: PairSampling | None = None
    ) -> RatioFit:
        """Fit at `params`; without them, tune first unless there is nothing to choose."""
        if isinstance(self.model, StoppedModel):
            fold = lone_fold(
                samples, sampling or PairSampling.independent(samples.sizes), self.seed
            )
            return checked_fit(self.model, self.model.fit_fold(self.divergence, fold, self.seed))
        if params is None:
            grid = checked_grid(self.model, self.model.grid(samples))
            params = grid.points()[0] if grid.size == 1 else self.tune(samples, sampling).params
        given = self.weights_keyword(samples, sampling)
        return checked_fit(
            self.model, self.model.fit(self.divergence, samples, params, self.seed, **given)
        )

    def objective_at(
        self, samples: Samples, basis: FloatArray, sampling: PairSampling | None = None
    ) -> Objective:
        if not isinstance(self.model, DifferentiableModel):
            raise PluginError(
                f"the optimizer asked for an objective, but {mention('model', self.model)} is not "
                "differentiable; an optimizer that climbs should set needs_objective"
            )
        model, projected = self.model.for_search(), samples.project(basis)
        divergence = self.model.divergence_for_search(self.divergence)
        searcher = attrs.evolve(self, model=model, divergence=divergence)
        tuned, given = (
            searcher.tune(projected, sampling),
            searcher.weights_keyword(projected, sampling),
        )
        solve = partial(model.optimum, divergence, params=tuned.params, seed=self.seed, **given)
        return _DivergenceObjective(model, solve, samples, -tuned.loss(divergence))


class _DivergenceObjective(Objective):
    """The penalised divergence estimate as a function of the basis U, with Eq. 8."""

    def __init__(
        self,
        model: RatioModel,
        solve: Callable[[Samples], DifferentiableFit],
        samples: Samples,
        validation: float,
    ) -> None:
        self._model = model
        self._solve, self._samples, self._validation = solve, samples, validation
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
        return float(checked_array(self._model, self._optimum(basis).value, (), "optima"))

    def gradient(self, basis: FloatArray) -> FloatArray:
        # A projected row is u = U x, so each adds (its derivative by u) xᵀ.
        first, second = (
            checked_array(self._model, by_row, (len(rows), len(basis)), "gradients").T @ rows
            for by_row, rows in zip(self._optimum(basis).gradient(), self._samples, strict=True)
        )
        return first + second
