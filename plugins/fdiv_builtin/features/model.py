"""What these models share: normal scores, features side by side, and a way to be saved.

Each statistic is a relative Pearson divergence under a linear model, or a close relative of one,
which takes one matrix product to refit in a permutation. They are combined inside each permutation,
as a weighted sum of 1/p, in which the means have the weight 6 and the others 1 each.
"""

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import (
    Divergence,
    FeatureFit,
    FeatureModel,
    Features,
    FloatArray,
    RatioFit,
    State,
    StorableModel,
)
from fdiv.numerics.ranks import NormalScores


class UnitScores:
    """Each column's normal scores at mean 0 and deviation 1, which ties would otherwise disturb."""

    def __init__(self, rows: FloatArray) -> None:
        self._maps = []
        for column in rows.T:
            plain = NormalScores.learn(column, 256)
            scores = plain(column)
            self._maps.append((plain.knots, (plain.scores - scores.mean()) / (scores.std() or 1.0)))

    def __call__(self, rows: FloatArray) -> FloatArray:
        pairs = zip(rows.T, self._maps, strict=True)
        return np.column_stack([np.interp(column, *own) for column, own in pairs])


class BatchFeatures(Features):
    """So many features, whose means over a batch take less time than each row's own."""

    width: int

    def transform(self, rows: FloatArray) -> FloatArray:
        return self.means(rows[:, None])


class Joined(BatchFeatures):
    """Several sets of features, each with its own statistics and loadings."""

    def __init__(self, parts: Sequence[BatchFeatures]) -> None:
        self._parts = [part for part in parts if part.width]
        self._ends = np.cumsum([0, *(part.width for part in self._parts)])
        self.width = int(self._ends[-1])

    def _each(self, contrasts: FloatArray) -> list[tuple[BatchFeatures, FloatArray]]:
        split = (contrasts[..., start:end] for start, end in itertools.pairwise(self._ends))
        return list(zip(self._parts, split, strict=True))

    def means(self, batches: FloatArray) -> FloatArray:
        return np.hstack([batches[:, 0, :0], *(part.means(batches) for part in self._parts)])

    def shares(self) -> Mapping[str, float]:
        return {name: share for part in self._parts for name, share in part.shares().items()}

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        return np.hstack([part.statistics(own) for part, own in self._each(contrasts)])

    def loadings(self, contrast: FloatArray) -> FloatArray:
        return np.vstack([np.asarray(part.loadings(own)) for part, own in self._each(contrast)])


@attrs.frozen(kw_only=True)
class RankModel(FeatureModel, StorableModel):
    """Files name the `stored` classes and their attributes, so those names must not change."""

    stored: ClassVar[tuple[type, ...]] = ()

    @property
    def preparation(self) -> Callable[[FloatArray], UnitScores]:
        return UnitScores

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, FeatureFit)
        arrays: dict[str, NDArray[Any]] = {}

        def described(value: Any) -> Any:
            if not isinstance(value, np.ndarray | np.generic):
                return {"class": type(value).__name__, **vars(value)}
            arrays[name := f"array_{len(arrays)}"] = np.asarray(value)
            return {"array": name}

        text = json.dumps(
            [fit.prepare, fit.features, fit.ridge, fit.coefficients, fit.source], default=described
        )
        return arrays | {"layout": np.frombuffer(text.encode(), np.uint8)}

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        classes = {cls.__name__: cls for cls in (UnitScores, Joined, *self.stored)}

        def built(fields: dict[str, Any]) -> Any:
            if "array" in fields:
                return state[fields["array"]]
            value: Any = object.__new__(classes[fields.pop("class")])
            vars(value).update(fields)
            return value

        text = state["layout"].astype(np.uint8).tobytes()
        return FeatureFit(divergence, *json.loads(text, object_hook=built))
