"""The ratio of two Gaussian kernel density estimates, each with its own bandwidth.

A sample of more than `n_centers` rows is binned, so that scoring a row costs the same at any size:
each row joins the nearest of `n_centers` random rows, and a bin becomes one Gaussian with its rows'
share and mean, widened by their variance.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import (
    MAX_CENTERS,
    Divergence,
    FloatArray,
    Grid,
    Params,
    RatioFit,
    Samples,
    Sampling,
    Scores,
    State,
    StorableModel,
    Stream,
    StreamingModel,
    WeightedModel,
    Weights,
    settings,
)
from fdiv.numerics.gaussian import (
    blocks,
    choose_centers,
    gaussian,
    squared_distances,
    width_axis,
)
from fdiv.numerics.links import as_score
from fdiv_builtin.baselines.stream import MemoryStream

# Median distances; a density needs narrower.
_WIDTHS = (0.07, 0.1, 0.14, 0.2, 0.28, 0.4, 0.6, 1.0, 2.5)
_SIDES = ("numerator", "denominator")


class Bins(NamedTuple):
    """Each bin's mean (bins, features), share of the rows, and variance per feature."""

    means: FloatArray
    shares: FloatArray
    variances: FloatArray

    def log_density(
        self, rows: FloatArray, sigmas: Sequence[float], *, skip_own: bool = False
    ) -> FloatArray:
        """Shape (bandwidths, rows), less a constant. `skip_own` leaves bin i out for row i."""
        for sigma in sigmas:
            gaussian(np.zeros(1), sigma)  # refuses a width whose square would overflow
        out = np.empty((len(sigmas), len(rows)))
        for block in blocks(len(rows), 128):  # with a thousand bins, these stay in cache
            distances = squared_distances(rows[block], self.means)
            if skip_own:
                np.fill_diagonal(distances[:, block], np.inf)
            for k, sigma in enumerate(sigmas):
                # In units of σ², this is -2 log of each term. The least is taken out before exp.
                growth = 1 + self.variances / sigma**2
                height = rows.shape[1] * np.log(growth) - 2 * np.log(self.shares)
                cost = distances / growth
                cost += sigma**2 * height
                least = cost.min(axis=1)
                cost -= least[:, None]
                near = np.log(gaussian(cost, sigma).sum(axis=1)) - rows.shape[1] * np.log(sigma)
                out[k, block] = near - np.minimum(least, 1e100) / (2 * sigma**2)
        return out


def _bin_sums(
    anchors: Samples, block: FloatArray, is_numerator: bool, weights: FloatArray | None = None
) -> FloatArray:
    """For each anchor of both samples: its rows' count, and their offsets squared and plain."""
    own, first = (anchors[0], 0) if is_numerator else (anchors[1], anchors.sizes[0])
    nearest = squared_distances(block, own).argmin(axis=1)
    offsets = block - own[nearest]
    sums = np.zeros((sum(anchors.sizes), 2 + anchors.n_features))
    terms = np.column_stack([np.ones(len(block)), np.square(offsets).sum(axis=1), offsets])
    np.add.at(sums, first + nearest, terms if weights is None else terms * weights[:, None])
    return sums


def _bins(anchors: Samples, stream: Stream) -> tuple[Bins, Bins]:
    def side(own: FloatArray, sums: FloatArray) -> Bins:
        filled = sums[:, 0] > 0
        counts, means = sums[filled, 0], sums[filled] / sums[filled, :1]
        spread = np.maximum(means[:, 1] - np.square(means[:, 2:]).sum(axis=1), 0.0)
        return Bins(own[filled] + means[:, 2:], counts / counts.sum(), spread / own.shape[1])

    first, second = np.split(stream.total(partial(_bin_sums, anchors)), [anchors.sizes[0]])
    return side(anchors.numerator, first), side(anchors.denominator, second)


def _log_ratio(above: FloatArray, below: FloatArray, log_floor: float | FloatArray) -> FloatArray:
    """Of two log densities. Gaussian tails are so thin that one far row would rule the tuning."""
    return np.asarray(np.maximum(above - np.maximum(below, log_floor), np.log(1e-3)))


@attrs.frozen(eq=False)
class DensityFit(RatioFit):
    """`anchors` are the rows that the bins formed around, for a refit to use again."""

    divergence: Divergence
    bins: tuple[Bins, Bins]
    sigmas: tuple[float, float]
    log_floor: float
    anchors: Samples

    def score(self, rows: FloatArray) -> FloatArray:
        above, below = (
            bins.log_density(rows, [sigma])[0]
            for bins, sigma in zip(self.bins, self.sigmas, strict=True)
        )
        return as_score(self.divergence, _log_ratio(above, below, self.log_floor))


@attrs.frozen(kw_only=True)
class DensityRatio(WeightedModel, StreamingModel, StorableModel):
    """The ratio of two Gaussian kernel density estimates, with bandwidths that are tuned together.

    The denominator's density has a floor, so that its tails cannot blow the ratio up.

    It is the `floor` quantile over that sample's own rows, or a lone row's peak if that is lower.

    A sample with over `n_centers` rows is binned to that many Gaussians. No ratio is below 0.001.
    On heavy tails the estimate of the divergence is poor, and often negative.
    """

    n_centers: int = settings.integer(1000, maximum=MAX_CENTERS)
    numerator_sigma: tuple[float, ...] | None = settings.positive_values()
    denominator_sigma: tuple[float, ...] | None = settings.positive_values()
    floor: float = settings.number(0.01, below=1.0)

    def grid(self, samples: Samples) -> Grid:
        return Grid(
            {
                "numerator_sigma": width_axis(self.numerator_sigma, _WIDTHS, samples),
                "denominator_sigma": width_axis(self.denominator_sigma, _WIDTHS, samples),
            }
        )

    def _anchors(self, samples: Samples, seed: int) -> Samples:
        return Samples(*(x[choose_centers(len(x), self.n_centers, seed)] for x in samples))

    def _log_floor(self, bins: Bins, n_anchors: int, sigmas: Sequence[float]) -> FloatArray:
        # A bin's own kernel would dominate its density, the more so the more features there are.
        order = Sampling(len(bins.means)).order(0)
        mixed = Bins(*(part[order] for part in bins))
        levels = mixed.log_density(mixed.means[:256], sigmas, skip_own=len(order) > 1)
        # Among duplicates even the lowest density is high, and would hide a value that they lack.
        lone_peak = -np.log(n_anchors) - bins.means.shape[1] * np.log(sigmas)
        return np.asarray(np.minimum(np.quantile(levels, self.floor, axis=1), lone_peak))

    def _fitted(
        self, divergence: Divergence, stream: Stream, anchors: Samples, sigmas: tuple[float, float]
    ) -> RatioFit:
        bins = _bins(anchors, stream)
        log_floor = float(self._log_floor(bins[1], anchors.sizes[1], sigmas[1:])[0])
        return DensityFit(divergence, bins, sigmas, log_floor, anchors)

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        sigmas = params["numerator_sigma"], params["denominator_sigma"]
        return self._fitted(
            divergence, MemoryStream(samples, weights=weights), self._anchors(samples, seed), sigmas
        )

    def holdout_scores(
        self,
        divergence: Divergence,
        train: Samples,
        test: Samples,
        grid: Grid,
        seed: int,
        weights: Weights | None = None,
    ) -> Scores:
        anchors = self._anchors(train, seed)
        bins = _bins(anchors, MemoryStream(train, weights=weights))
        sigmas = [grid.axes[f"{side}_sigma"].values for side in _SIDES]
        log_floor = self._log_floor(bins[1], anchors.sizes[1], sigmas[1])[:, None]

        def every_pair(rows: FloatArray) -> FloatArray:
            above, below = (bins[k].log_density(rows, sigmas[k]) for k in (0, 1))
            log_ratio = _log_ratio(above[:, None], below, log_floor)
            return as_score(divergence, log_ratio.reshape(grid.size, len(rows)))

        return Scores(*map(every_pair, test))

    def refit(self, divergence: Divergence, stream: Stream, pilot: RatioFit) -> RatioFit:
        assert isinstance(pilot, DensityFit)
        return self._fitted(divergence, stream, pilot.anchors, pilot.sigmas)

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, DensityFit)
        state = {"sigmas": np.array(fit.sigmas, dtype=float), "log_floor": np.array(fit.log_floor)}
        for side, bins in zip(_SIDES, fit.bins, strict=True):
            state |= {f"{side}_{name}": part for name, part in bins._asdict().items()}
        return state

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        first, second = (
            Bins(*(state[f"{side}_{name}"] for name in Bins._fields)) for side in _SIDES
        )
        sigmas = float(state["sigmas"][0]), float(state["sigmas"][1])
        anchors = Samples(first.means, second.means)
        return DensityFit(divergence, (first, second), sigmas, float(state["log_floor"]), anchors)
