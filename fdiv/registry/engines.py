"""The maths of the tasks that the four contracts do not cover, as plugins offer it.

`engines.column_information` is the engine registered as "column-information".
"""

from collections.abc import Callable
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.divergence import Divergence
from fdiv.contracts.model import RatioModel, State
from fdiv.contracts.optimizer import SearchProblem, SearchResult
from fdiv.contracts.paired import Paired
from fdiv.contracts.samples import FloatArray, IntArray
from fdiv.contracts.sampling import Sampling
from fdiv.registry.catalog import registry

LogDensity = Callable[[NDArray[Any], FloatArray], FloatArray]
Contrast = Callable[[FloatArray, FloatArray, FloatArray], tuple[FloatArray, float]]
Search = Callable[[SearchProblem, np.random.Generator], SearchResult]


class IsolationScore(Protocol):
    typical: IntArray
    own: FloatArray

    def score(self, rows: FloatArray) -> FloatArray: ...
    def departures(self, rows: FloatArray) -> FloatArray: ...


class PermutedStatistics(Protocol):
    shares: dict[str, float]
    width: int

    def features(self, batches: FloatArray) -> FloatArray: ...
    def evaluate(self, contrasts: FloatArray) -> tuple[FloatArray, FloatArray]: ...
    def loadings(self, contrast: FloatArray) -> dict[str, FloatArray]: ...


class Probabilities(Protocol):
    sigma: float
    ridge: float

    def __call__(self, x: NDArray[Any]) -> FloatArray: ...


class LossModel(Protocol):
    held_out: FloatArray

    def predict(self, rows: FloatArray) -> FloatArray: ...
    def contributions(self, rows: FloatArray) -> FloatArray: ...


class FoundChanges(Protocol):
    positions: IntArray
    kinds: list[str]
    strengths: FloatArray
    divergences: FloatArray
    shares: FloatArray
    n_found: int
    periods: tuple[float, ...]
    recurs: bool


class Engines(Protocol):
    """The built-in of each name documents it, and a test holds it to this signature."""

    def isolation(self, reference: FloatArray, sampling: Sampling) -> IsolationScore: ...
    def loss_regression(
        self, rows: FloatArray, loss: FloatArray, sampling: Sampling, seed: int
    ) -> LossModel: ...
    def two_sample_statistics(self, rows: FloatArray) -> PermutedStatistics: ...
    def segmentation(
        self,
        series: FloatArray,
        contrast: Contrast,
        seed: int,
        least: int,
        period: float | None,
        count: int | None,
    ) -> FoundChanges: ...
    def sliding_score(
        self, vectors: FloatArray, window: int, divergence: Divergence, model: RatioModel
    ) -> tuple[IntArray, FloatArray] | None: ...
    def information(self, data: Paired, seed: int) -> tuple[float, float, int]: ...
    def column_information(self, data: Paired, seed: int) -> FloatArray: ...
    def independence_test(
        self, data: Paired, permutations: int, seed: int
    ) -> tuple[float, int]: ...
    def supervised_subspace(
        self, data: Paired, size: int | None, search: Search, climbs: bool, seed: int
    ) -> tuple[FloatArray, FloatArray]: ...
    def causal_direction(
        self, data: Paired, level: float, seed: int
    ) -> tuple[float, FloatArray, FloatArray, float]: ...
    def lscde(self, data: Paired, seed: int) -> LogDensity: ...
    def conditional_from_ratio(
        self, log_ratio: LogDensity, data: Paired, seed: int
    ) -> LogDensity: ...
    def fit_simulations(
        self, pairs: Paired, train: IntArray, watched: IntArray, seed: int
    ) -> State: ...
    def simulated_log_ratio(
        self, state: State, parameters: FloatArray, data: FloatArray, crossed: bool
    ) -> FloatArray: ...
    def refined_draws(
        self,
        log_ratio: Callable[[FloatArray], FloatArray],
        draws: FloatArray,
        wanted: int,
        seed: int,
    ) -> tuple[FloatArray, FloatArray, float]: ...
    def lspc(self, data: Paired, reduce: bool, seed: int) -> Probabilities: ...
    def weighted_aic(
        self,
        features: FloatArray,
        outcomes: FloatArray,
        fitted: FloatArray,
        ratio: FloatArray,
        weights: FloatArray,
        penalty: FloatArray,
        corrected: bool,
    ) -> float: ...
    def unmixing(
        self, rows: FloatArray, most: int, seed: int
    ) -> tuple[FloatArray, FloatArray, int]: ...
    def active_choice(
        self, pool: NDArray[Any], count: int, sampling: Sampling, seed: int
    ) -> tuple[IntArray, FloatArray, bool]: ...
    def task_densities(self, data: Paired, seed: int) -> tuple[FloatArray, int]: ...


class _Registered:
    def __getattr__(self, name: str) -> Any:
        if name not in vars(Engines):
            raise AttributeError(name)
        return registry().find("engine", name.replace("_", "-")).value


engines = cast(Engines, _Registered())
