"""The kernel model of section 2.2: Gaussians on numerator rows, no intercept, and a ridge."""

from typing import ClassVar

import attrs
import numpy as np

from fdiv.contracts import (
    MAX_CENTERS,
    Axis,
    DifferentiableModel,
    Divergence,
    FloatArray,
    Grid,
    IntArray,
    LeaveOneOutModel,
    Params,
    RatioFit,
    Samples,
    Scores,
    SlidingModel,
    State,
    StorableModel,
    Stream,
    StreamingModel,
    WeightedModel,
    Weights,
    settings,
)
from fdiv.numerics.gaussian import WIDTHS, choose_centers, width_axis
from fdiv_builtin.divergences.pearson import Pearson
from fdiv_builtin.divergences.relative import RelativePearson
from fdiv_builtin.kernel import sliding
from fdiv_builtin.kernel import stream as streaming
from fdiv_builtin.kernel.fit import KernelFit, KernelOptimum
from fdiv_builtin.kernel.sweep import Sweep


@attrs.frozen(kw_only=True)
class KernelModel(
    WeightedModel,
    DifferentiableModel,
    LeaveOneOutModel,
    StreamingModel,
    StorableModel,
    SlidingModel,
):
    """A sum of Gaussian kernels: uLSIF under `pearson`, log-linear under a log link.

    The kernels lie on `n_centers` random numerator rows, or `search_centers` during a subspace
    search. `sigma` is their width in the scaled, projected data, by default 9 multiples of the
    median distance from 0.15 to 5. `regularization` is the ridge, by default 9 values from 0.001 to
    10. Unless they are given, a search uses a stiffer grid: widths of 0.6 and 1, and ridges of 0.3
    and 1.

    Under a Pearson divergence, with a ridge of at least 1e-5 for each centre, large work is done in
    float32. That holds for a grid from 100,000 kernel values, where a loss moves by under 1e-4, and
    for a fit from 100,000 rows, where the ratio moves by under 5e-5.
    """

    _default_widths: ClassVar[tuple[float, ...]] = WIDTHS

    n_centers: int = settings.integer(100, maximum=MAX_CENTERS)
    search_centers: int = settings.integer(30, maximum=MAX_CENTERS)
    sigma: tuple[float, ...] | None = settings.positive_values()
    regularization: tuple[float, ...] | None = settings.positive_values()

    def grid(self, samples: Samples) -> Grid:
        sigma = width_axis(self.sigma, self._default_widths, samples)
        ridges = tuple(float(f"{ridge:.3g}") for ridge in np.logspace(-3, 1, 9))
        return Grid({"sigma": sigma, "regularization": Axis(self.regularization or ridges)})

    def for_search(self) -> DifferentiableModel:
        """A flexible model lets the search chase noise, so it searches with a stiff one."""
        return _SearchModel(
            n_centers=min(self.n_centers, self.search_centers),
            sigma=self.sigma,
            regularization=self.regularization or (0.3, 1.0),
        )

    def optimum(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> KernelOptimum:
        rows = choose_centers(samples.sizes[0], self.n_centers, seed)
        return KernelOptimum(
            divergence, samples, rows, params["sigma"], params["regularization"], weights
        )

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        return KernelModel.optimum(self, divergence, samples, params, seed, weights).fit

    def holdout_scores(
        self,
        divergence: Divergence,
        train: Samples,
        test: Samples,
        grid: Grid,
        seed: int,
        weights: Weights | None = None,
    ) -> Scores:
        rows = choose_centers(train.sizes[0], self.n_centers, seed)
        return Sweep(divergence, train, rows, grid, weights).holdout(test)

    def leave_one_out_scores(
        self,
        divergence: Divergence,
        samples: Samples,
        grid: Grid,
        seed: int,
        weights: Weights | None = None,
    ) -> Scores:
        rows = choose_centers(samples.sizes[0], self.n_centers, seed)
        return Sweep(divergence, samples, rows, grid, weights).leave_one_out()

    def refit(self, divergence: Divergence, stream: Stream, pilot: RatioFit) -> RatioFit:
        assert isinstance(pilot, KernelFit)
        return streaming.refit(divergence, stream, pilot)

    def sliding_scores(
        self, divergence: Divergence, vectors: FloatArray, window: int
    ) -> tuple[IntArray, FloatArray] | None:
        # A subclass may fit otherwise, and a grid needs validation in each window.
        is_own = (type(self).fit, type(self).grid) == (KernelModel.fit, KernelModel.grid)
        if not is_own or type(divergence) not in (Pearson, RelativePearson):
            return None
        sigma, *other_widths = self.sigma or (None,)
        ridge, *other_ridges = self.regularization or (None,)
        if other_widths or other_ridges:
            return None
        alpha = divergence.alpha if isinstance(divergence, RelativePearson) else 0.0
        return sliding.sliding_scores(vectors, window, alpha, self.n_centers, sigma, ridge)

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, KernelFit)
        return {name: np.asarray(value, dtype=float) for name, value in attrs.asdict(fit).items()}

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        sigma, regularization = float(state["sigma"]), float(state["regularization"])
        return KernelFit(state["centers"], sigma, regularization, state["coefficients"])


@attrs.frozen(kw_only=True)
class _SearchModel(KernelModel):
    """The same model with the search's default widths."""

    _default_widths: ClassVar[tuple[float, ...]] = (0.6, 1.0)
