"""What the checks of a model fit it with: divergences, settings, fresh rows and streams."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from fdiv.contracts import (
    Axis,
    Divergence,
    FloatArray,
    Grid,
    Params,
    RatioFit,
    RatioModel,
    Samples,
    Weights,
)
from fdiv.registry.catalog import registry
from fdiv.registry.checks import checked_fit, checked_grid
from fdiv.registry.config import component
from fdiv.testing._tools import SEED, draw, expect

# Their scores are the ratio, its log, and a relative ratio.
_DIVERGENCES = ("pearson", "kl", "relative-pearson")


def accepted_divergences(model: RatioModel) -> list[Divergence]:
    def accepted(candidates: list[Divergence]) -> list[Divergence]:
        return [divergence for divergence in candidates if not model.refusals(divergence)]

    def built(names: Any) -> list[Divergence]:
        return [component("divergence", name) for name in names]

    found = accepted(built(_DIVERGENCES)) or accepted(built(registry().names("divergence")))[:1]
    expect(found, "refuses every registered divergence")
    return found


def thinned_grid(model: RatioModel, samples: Samples, count: int) -> Grid:
    """The model's grid with each axis cut to `count` evenly spread values, short of its ends."""

    def thin(axis: Axis) -> Axis:
        positions = {len(axis.labels) * (k + 1) // (count + 1) for k in range(count)}
        return Axis([axis.labels[k] for k in sorted(positions)], axis.unit)

    axes = checked_grid(model, model.grid(samples)).axes
    return Grid({name: thin(axis) for name, axis in axes.items()})


def middle_params(model: RatioModel, samples: Samples) -> Params:
    return thinned_grid(model, samples, 1).points()[0]


def fits(model: RatioModel, samples: Samples) -> Iterator[tuple[Divergence, RatioFit]]:
    params = middle_params(model, samples)
    for divergence in accepted_divergences(model):
        yield divergence, checked_fit(model, model.fit(divergence, samples, params, SEED))


def fresh_rows() -> Samples:
    return draw((23, 31), seed=1)


@attrs.frozen(eq=False)
class Blocks:
    """A stream that sends each statistic through pickle, as a cluster would."""

    samples: Samples
    block_rows: int

    @property
    def sizes(self) -> tuple[int, int]:
        return self.samples.sizes

    def _weights(self, side: int, block: slice) -> tuple[FloatArray, ...]:
        return ()

    def total(self, statistic: Callable[..., FloatArray]) -> FloatArray:
        sent = pickle.loads(pickle.dumps(statistic))
        parts = [
            sent(rows[block], side == 0, *self._weights(side, block))
            for side, rows in enumerate(self.samples)
            for block in (
                slice(k, k + self.block_rows) for k in range(0, len(rows), self.block_rows)
            )
        ]
        return np.asarray(np.sum(parts, axis=0))


@attrs.frozen(eq=False)
class WeightedBlocks(Blocks):
    weights: Weights

    @property
    def totals(self) -> tuple[float, float]:
        return self.weights.totals

    def _weights(self, side: int, block: slice) -> tuple[FloatArray, ...]:
        return (self.weights[side][block],)
