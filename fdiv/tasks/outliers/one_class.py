"""A one-class model's fit, with its answers checked, and the form in which a file holds it."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray, OneClassFit, OneClassModel, Sampling
from fdiv.registry.checks import checked_array
from fdiv.registry.config import component, mention
from fdiv.support.errors import PluginError


@attrs.frozen(eq=False)
class OneClass:
    """`highest` is the greatest held-out score of a reference row."""

    model: OneClassModel
    fit: OneClassFit
    highest: float

    @classmethod
    def learn(
        cls, model: OneClassModel, rows: FloatArray, sampling: Sampling, seed: int
    ) -> tuple["OneClass", IntArray, FloatArray]:
        """The fit, some of the rows' positions, and their held-out scores."""
        fit = model.fit_one_class(rows, sampling, seed)
        if not isinstance(fit, OneClassFit):
            raise PluginError(
                f"{mention('model', model)} returned a {type(fit).__name__}, not a OneClassFit"
            )
        at, scores = fit.held_out()
        if len(at) < 2 or not np.isin(at, np.arange(len(rows))).all():
            raise PluginError(f"{mention('model', model)} held out no positions of fitted rows")
        scores = checked_array(model, scores, (len(at),))
        return cls(model, fit, float(scores.max())), np.asarray(at, np.intp), scores

    def score(self, rows: FloatArray) -> FloatArray:
        return checked_array(self.model, self.fit.score(rows), (len(rows),))

    def dumped(self) -> "Dumped":
        return Dumped(self.model, dict(self.fit.dump()), self.highest)


class Dumped(NamedTuple):
    model: OneClassModel
    state: dict[str, Any]
    highest: float


def restored(model: OneClassModel, state: dict[str, Any], highest: float) -> OneClass:
    return OneClass(model, model.restore_one_class(state), highest)


def _from_isolation_record(**fields: Any) -> OneClass:
    for metric in ("plain", "white"):
        own = fields.pop(metric) or {}
        fields |= {f"{metric}_{name}": np.asarray(value) for name, value in own.items()}
    return restored(component("model", "isolation:isolation"), fields, fields["own"].max())


# Earlier files hold the built-in model's fit as records of its own.
READERS: dict[str, Any] = {
    "one-class fit": restored,
    "isolation": _from_isolation_record,
    "log distance": lambda index, **rest: index | rest,
    "neighbour index": dict,
}
