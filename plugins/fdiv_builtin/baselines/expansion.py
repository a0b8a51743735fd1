"""A ratio that is a link of a sum of Gaussian kernels: the base of four baselines.

Each gives its centres, its link and a solver. A solver reads the rows only through sums, so
the same one fits samples in memory and streams that are too large to hold.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import attrs
import numpy as np

from fdiv.contracts import (
    MAX_CENTERS,
    Axis,
    Divergence,
    FloatArray,
    Grid,
    Params,
    RatioFit,
    Samples,
    Scores,
    State,
    StorableModel,
    Stream,
    StreamingModel,
    WeightedModel,
    Weights,
    settings,
)
from fdiv.numerics import newton
from fdiv.numerics.gaussian import WIDTHS, kernels_at, width_axis
from fdiv.numerics.links import as_score
from fdiv.parallel import thread_map
from fdiv_builtin.baselines.stream import MemoryStream

_SAVED = ("centers", "sigma", "regularization", "coefficients", "intercept")


@attrs.frozen(eq=False)
class KernelFeatures:
    """Gaussian kernels, or k mixtures of them by `mixing` (centres, k), and perhaps a constant."""

    centers: FloatArray
    sigma: float
    mixing: FloatArray | None = None
    intercept: bool = False

    @property
    def count(self) -> int:
        return (len(self.centers) if self.mixing is None else self.mixing.shape[1]) + self.intercept

    def __call__(self, rows: FloatArray) -> FloatArray:
        values = kernels_at(rows, self.centers, self.sigma)
        if self.mixing is not None:
            values = values @ self.mixing
        return np.column_stack([values, np.ones(len(rows))]) if self.intercept else values

    def unmix(self, solution: FloatArray) -> tuple[FloatArray, float]:
        """Coefficients of the features as those of the kernels, and an intercept."""
        theta, intercept = (solution[:-1], solution[-1]) if self.intercept else (solution, 0.0)
        return theta if self.mixing is None else self.mixing @ theta, float(intercept)


@attrs.frozen(eq=False)
class ExpansionFit(RatioFit):
    """`solution` holds the coefficients as the solver had them, for a refit to start from."""

    model: "ExpansionModel"
    divergence: Divergence
    centers: FloatArray
    sigma: float
    regularization: float
    coefficients: FloatArray
    intercept: float
    solution: FloatArray | None = None

    def score(self, rows: FloatArray) -> FloatArray:
        linear = KernelFeatures(self.centers, self.sigma)(rows) @ self.coefficients + self.intercept
        return as_score(self.divergence, self.model.log_ratio(linear))


@attrs.frozen(eq=False)
class Sums:
    """What a solver sees: the number of features, the sample sizes, and sums of any loss."""

    stream: Stream
    features: Callable[[FloatArray], FloatArray]
    count: int

    @classmethod
    def in_memory(
        cls, samples: Samples, features: KernelFeatures, weights: Weights | None
    ) -> "Sums":
        """For rows in memory, whose features are made only once."""
        return cls(
            MemoryStream(Samples(*map(features, samples)), weights=weights),
            np.asarray,
            features.count,
        )

    def of(self, losses: Divergence) -> Callable[[FloatArray], FloatArray]:
        """From coefficients to the packed Hessian, gradient and value of the mean `losses`."""
        return partial(newton.stream_expansion, losses, self.stream, self.features)


@attrs.frozen(kw_only=True)
class ExpansionModel(WeightedModel, StreamingModel, StorableModel):
    """Its grid is over `sigma`, and over `regularization` if `penalties` gives any."""

    widths: ClassVar[tuple[float, ...]] = WIDTHS

    n_centers: int = settings.integer(100, maximum=MAX_CENTERS)
    sigma: tuple[float, ...] | None = settings.positive_values()

    @abstractmethod
    def centers(self, samples: Samples, seed: int) -> FloatArray: ...

    @abstractmethod
    def solve(
        self, sums: Sums, penalties: Sequence[float], start: FloatArray | None = None
    ) -> list[FloatArray]:
        """The coefficients of the features at each penalty."""

    @abstractmethod
    def log_ratio(self, linear: FloatArray) -> FloatArray:
        """The link from the sum of kernels to the plain log ratio."""

    def features(self, centers: FloatArray, sigma: float) -> KernelFeatures:
        return KernelFeatures(centers, sigma)

    def penalties(self) -> tuple[float, ...]:
        return ()

    def grid(self, samples: Samples) -> Grid:
        axes = {"sigma": width_axis(self.sigma, self.widths, samples)}
        if penalties := self.penalties():
            axes["regularization"] = Axis(penalties)
        return Grid(axes)

    def _fitted(
        self, divergence: Divergence, features: KernelFeatures, penalty: float, solution: FloatArray
    ) -> RatioFit:
        kernels = features.centers, features.sigma
        return ExpansionFit(
            self, divergence, *kernels, penalty, *features.unmix(solution), solution
        )

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        features = self.features(self.centers(samples, seed), params["sigma"])
        penalty = params.get("regularization", 0.0)
        (solution,) = self.solve(Sums.in_memory(samples, features, weights), [penalty])
        return self._fitted(divergence, features, penalty, solution)

    def holdout_scores(
        self,
        divergence: Divergence,
        train: Samples,
        test: Samples,
        grid: Grid,
        seed: int,
        weights: Weights | None = None,
    ) -> Scores:
        centers = self.centers(train, seed)
        penalties = grid.axes.get("regularization", Axis([0.0])).values

        def at_width(sigma: float) -> list[FloatArray]:
            features = self.features(centers, sigma)
            path = np.array(self.solve(Sums.in_memory(train, features, weights), penalties))
            return [as_score(divergence, self.log_ratio(path @ features(x).T)) for x in test]

        each = thread_map(at_width, grid.axes["sigma"].values)
        return Scores(*(np.concatenate(side) for side in zip(*each, strict=True)))

    def refit(self, divergence: Divergence, stream: Stream, pilot: RatioFit) -> RatioFit:
        assert isinstance(pilot, ExpansionFit)
        features = self.features(pilot.centers, pilot.sigma)
        sums = Sums(stream, features, features.count)
        (solution,) = self.solve(sums, [pilot.regularization], pilot.solution)
        return self._fitted(divergence, features, pilot.regularization, solution)

    def dump(self, fit: RatioFit) -> State:
        return {name: np.asarray(getattr(fit, name), dtype=float) for name in _SAVED}

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        values: list[Any] = [
            state[name] if state[name].ndim else float(state[name]) for name in _SAVED
        ]
        return ExpansionFit(self, divergence, *values)
