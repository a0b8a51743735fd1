"""The named axes that a selector picks from. They become dimensions of the result."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import attrs

from fdiv.support.errors import ConfigError
from fdiv.support.limits import MAX_CENTERS as MAX_CENTERS
from fdiv.support.limits import MAX_GRID_POINTS

Params: TypeAlias = Mapping[str, Any]


def _as_tuple(values: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(values)


@attrs.frozen
class Axis:
    """The values of one hyperparameter.

    An axis that follows the data gives its `labels` as multiples of a `unit` measured on the data,
    so that results from different samples align. The model is fitted with label × unit.
    """

    labels: tuple[Any, ...] = attrs.field(converter=_as_tuple)
    unit: float | None = None

    @property
    def values(self) -> tuple[Any, ...]:
        return self.labels if self.unit is None else tuple(x * self.unit for x in self.labels)


@attrs.frozen
class Grid:
    """Every combination of the axes, the last varying fastest. No axes make a single point."""

    axes: Mapping[str, Axis] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        if not 0 < self.size <= MAX_GRID_POINTS:
            raise ConfigError(
                f"the grid over {', '.join(self.axes)} has {self.size} points; give it between "
                f"1 and {MAX_GRID_POINTS}"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.labels) for axis in self.axes.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def points(self) -> list[Params]:
        combinations = itertools.product(*(axis.values for axis in self.axes.values()))
        return [dict(zip(self.axes, values, strict=True)) for values in combinations]
