"""A one-class model's fit, in the form that a file holds, with its answers checked."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray, OneClassFit, OneClassModel, Sampling
from fdiv.registry.checks import checked_array
from fdiv.registry.config import component, mention
from fdiv.support.errors import PluginError


@attrs.frozen(eq=False, slots=False)
class OneClass:
    """`state` is what the fit dumped, and `highest` its greatest held-out score."""

    model: OneClassModel
    state: dict[str, Any]
    highest: float

    @cached_property
    def _fit(self) -> OneClassFit:
        return self.model.restore_one_class(self.state)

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
        return cls(model, dict(fit.dump()), float(scores.max())), np.asarray(at, np.intp), scores

    def score(self, rows: FloatArray) -> FloatArray:
        return checked_array(self.model, self._fit.score(rows), (len(rows),))


def _from_isolation_record(**fields: Any) -> OneClass:
    for metric in ("plain", "white"):
        own = fields.pop(metric) or {}
        fields |= {f"{metric}_{name}": np.asarray(value) for name, value in own.items()}
    return OneClass(component("model", "isolation:isolation"), fields, fields["own"].max())


# Earlier files hold the built-in model's fit as records of its own.
EARLIER_RECORDS: dict[str, Any] = {
    "isolation": _from_isolation_record,
    "log distance": lambda index, **rest: index | rest,
    "neighbour index": lambda **fields: fields,
}
