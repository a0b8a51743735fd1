"""The log ratio of encoded parameters and data, from the mixtures or from a ratio method."""

from typing import TypeAlias

import attrs
import numpy as np

from fdiv._estimator import Estimator
from fdiv.contracts import FloatArray, State
from fdiv.fitting.predictor import Predictor
from fdiv.storage.pickles import moved_from
from fdiv.tasks.simulation.stack import simulated_log_ratio

__getattr__ = moved_from(__name__)


@attrs.frozen(eq=False)
class ByMixtures:
    state: State

    def paired(self, parameters: FloatArray, data: FloatArray) -> FloatArray:
        return simulated_log_ratio(self.state, parameters, data, False)

    def crossed(self, parameters: FloatArray, data: FloatArray) -> FloatArray:
        """Shape (rows of parameters, rows of data)."""
        return simulated_log_ratio(self.state, parameters, data, True)


@attrs.frozen(eq=False)
class ByMethod:
    estimator: Estimator
    predictor: Predictor

    def paired(self, parameters: FloatArray, data: FloatArray) -> FloatArray:
        return self.predictor.plain_log_ratio(np.hstack([data, parameters]))

    def crossed(self, parameters: FloatArray, data: FloatArray) -> FloatArray:
        """Shape (rows of parameters, rows of data)."""
        each = [self.paired(parameters, np.tile(row, (len(parameters), 1))) for row in data]
        return np.column_stack(each)


Scorer: TypeAlias = ByMixtures | ByMethod
