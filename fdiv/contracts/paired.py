"""Rows of x, each paired with a row of y, and the models that exploit the product form.

Any model can estimate p(x, y) / p(x) p(y), by comparing the pairs with the same rows shuffled. A
`PairedModel` is given the pairs themselves, and so can use every pairing of an x with a y.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.divergence import LOG_RATIO_CEILING, LOG_RATIO_FLOOR, Divergence
from fdiv.contracts.grid import Params
from fdiv.contracts.model import RatioFit, State, StorableModel, WeightedModel
from fdiv.contracts.samples import FloatArray, IntArray, Samples, Weights
from fdiv.contracts.sampling import Sampling, Split
from fdiv.support.errors import InputError, PluginError


class Paired(NamedTuple):
    """`x` (rows, features) and `y` (rows, columns), paired row by row. Neither is scaled.

    `labels` marks y's columns of class codes, and `sources` gives each feature's column of x.
    The rows have no weights. If they are `resampled` by some, a row's repeats are one unit.
    """

    x: NDArray[Any]
    y: FloatArray
    labels: tuple[bool, ...]
    sources: IntArray
    sampling: Sampling
    resampled: bool = False

    @classmethod
    def of_samples(cls, samples: Samples, weights: Weights | None, seed: int) -> "Paired":
        """Two samples as pairs of a row and its sample: 0 for the numerator, and 1."""
        sides = map(Sampling, samples.sizes, weights or (None, None))
        (first, above), (second, below) = (side.representative([seed, 7]) for side in sides)
        x = np.vstack([samples.numerator[first], samples.denominator[second]])
        y = np.repeat([[0.0], [1.0]], samples.sizes, axis=0)
        resampled = not (above.is_plain and below.is_plain)
        units = np.append(above.labels, below.labels + len(first)) if resampled else None
        sampling = Sampling(len(x), units=units, inferred=resampled)
        return cls(x, y, (True,), np.arange(samples.n_features), sampling, resampled)

    def take(self, rows: IntArray) -> "Paired":
        return self._replace(x=self.x[rows], y=self.y[rows], sampling=self.sampling.take(rows))

    def validation_split(self, seed: int) -> Split:
        """Rows to fit, and rows to validate on: a tenth of many, or a fifth of few. Shuffled."""
        n = len(self.y)
        parts = self.sampling.divide(max(int(min(max(0.1 * n, 200), 0.2 * n, 4000)), 1), [seed, 13])
        validation, train = (rows[Sampling(len(rows)).order([seed, 14])] for rows in parts)
        return train, validation


def all_pairs(
    function: Callable[[NDArray[Any], FloatArray], FloatArray], x: NDArray[Any], y: FloatArray
) -> FloatArray:
    """A function of paired rows at every x and every y, by a loop over the fewer."""
    if len(y) <= len(x):
        return np.stack([function(x, np.tile(row, (len(x), 1))) for row in y], axis=-1)
    return np.stack([function(np.tile(row, (len(y), 1)), y) for row in x])


class PairedFit(ABC):
    """A fitted ratio of pairs. It must be picklable, and safe to call from several threads."""

    __slots__ = ()

    @abstractmethod
    def log_ratio(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        """The finite log ratio of each row's x and y, shape (rows,)."""

    def crossed(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        """That of every x with every y, shape (rows of x, rows of y). Override it to share work."""
        return all_pairs(self.log_ratio, x, y)

    @property
    def n_rows(self) -> int | None:
        """The number of rows that it was fitted on, if that may be fewer than it was given."""
        return None

    @property
    def least_log_ratio(self) -> float:
        """What it cannot tell from a ratio of 0. Two samples' ratio divides by no less."""
        return -np.inf


@attrs.frozen(eq=False)
class TwoSampleFit(RatioFit):
    """p(x | 0) / p(x | 1) is the paired ratio at the first label over that at the second."""

    divergence: Divergence
    paired: PairedFit

    def score(self, rows: FloatArray) -> FloatArray:
        logs = self.paired.crossed(rows, np.array([[0.0], [1.0]]))
        if np.shape(logs) != (len(rows), 2):
            return np.atleast_2d(logs)  # which the core refuses, by the model's name
        logs = np.maximum(logs, self.paired.least_log_ratio)
        plain = np.clip(logs[:, 0] - logs[:, 1], LOG_RATIO_FLOOR, LOG_RATIO_CEILING)
        return self.divergence.to_score(plain)


@attrs.frozen(kw_only=True)
class PairedModel(WeightedModel):
    """A model of p(x, y) / p(x) p(y) that tunes itself. Subclasses give `fit_paired`.

    It compares two samples too, as the pairs of a row and the sample that it is from. With an
    optimizer, or other models to compete with, it compares pairs with shuffled ones in that way.
    """

    @abstractmethod
    def fit_paired(self, pairs: Paired, max_rows: int, seed: int) -> PairedFit:
        """Fit, searching and tuning on at most `max_rows` rows. The same seed gives the same fit.

        Class codes run from 0, and each has a row. Take any folds from `pairs.sampling`.
        """

    def fit_validated(self, pairs: Paired, split: Split, max_rows: int, seed: int) -> PairedFit:
        """Fit to the first rows of `split`. Override it to stop early on the second."""
        return self.fit_paired(pairs.take(split[0]), max_rows, seed)

    def paired_refusals(self, pairs: Paired) -> list[str]:
        """The reasons, if any, why it cannot be fitted to pairs like these, and what to do."""
        return []

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        pairs = Paired.of_samples(samples, weights, seed)
        if reasons := self.paired_refusals(pairs):
            raise InputError(f"the model cannot compare these samples: {'; '.join(reasons)}")
        if not isinstance(fit := self.fit_paired(pairs, 10_000, seed), PairedFit):
            raise PluginError(f"model {self!r} returned a {type(fit).__name__}, not a PairedFit")
        return TwoSampleFit(divergence, fit)


@attrs.frozen(kw_only=True)
class StorablePairedModel(PairedModel, StorableModel):
    """A paired model whose fits can be saved as named numeric arrays."""

    @abstractmethod
    def dump_paired(self, fit: PairedFit) -> State:
        """Everything needed to score pairs again. The names must be ASCII identifiers."""

    @abstractmethod
    def restore_paired(self, state: State) -> PairedFit:
        """The inverse of `dump_paired`. It must go on reading what earlier releases wrote."""

    def dump(self, fit: RatioFit) -> State:
        return self.dump_paired(cast(TwoSampleFit, fit).paired)

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        return TwoSampleFit(divergence, self.restore_paired(state))


@attrs.frozen(kw_only=True)
class ConditionalModel(PairedModel):
    """A paired model that has the density of numbers itself, so that none is built from a ratio."""

    @abstractmethod
    def fit_conditional(self, pairs: Paired, counts: bool, max_rows: int, seed: int) -> PairedFit:
        """Fit p(x, y) / p(x), in y's own units. Of `counts` it is a probability, and may be 0."""


class Information(NamedTuple):
    """Shannon's in nats, the squared-loss one, and the number of rows that they rest on."""

    shannon: float
    squared_loss: float
    n_rows: int


class ProductFeatures(NamedTuple):
    """Centred functions of `x` alone and of `y` alone, each of shape (rows, functions).

    `statistics` takes the sums of their products, xᵀy, to one or more measures of dependence.
    """

    x: NDArray[Any]
    y: NDArray[Any]
    statistics: Callable[[NDArray[Any]], FloatArray]


@attrs.frozen(kw_only=True)
class InformationModel(PairedModel):
    """A paired model that is linear in products of fixed features, and so needs no held-out rows.

    A permutation costs it one matrix product, and it allows for its own overfitting.
    """

    @abstractmethod
    def information(self, pairs: Paired, max_rows: int, seed: int) -> Information:
        """The information between x and y."""

    @abstractmethod
    def column_information(self, pairs: Paired, max_rows: int, seed: int) -> FloatArray:
        """The squared-loss information of each column of x on its own."""

    @abstractmethod
    def product_features(self, pairs: Paired, seed: int) -> ProductFeatures:
        """The features at these rows. The test is exact only if they ignore the pairing."""

    def max_permuted_rows(self, n_features: int) -> int:
        """The most rows that a test should use."""
        return 20_000
