"""What a plugin is written against: the four contracts and the values that pass between them."""

from fdiv.contracts import settings
from fdiv.contracts.component import Component
from fdiv.contracts.divergence import LOG_RATIO_CEILING, LOG_RATIO_FLOOR, Divergence, Loss
from fdiv.contracts.grid import Axis, Grid, Params
from fdiv.contracts.model import (
    DifferentiableFit,
    DifferentiableModel,
    LeaveOneOutModel,
    RatioFit,
    RatioModel,
    State,
    StorableModel,
    StreamingModel,
)
from fdiv.contracts.optimizer import (
    Objective,
    Proposals,
    SearchProblem,
    SearchResult,
    Status,
    SubspaceOptimizer,
)
from fdiv.contracts.paired import Paired
from fdiv.contracts.samples import FloatArray, IntArray, Rows, Samples, Scores, Stream
from fdiv.contracts.sampling import PairSampling, Sampling
from fdiv.contracts.selector import Blend, ModelSelector, Selection, Tuning
from fdiv.support.limits import MAX_CENTERS

__all__ = [
    "LOG_RATIO_CEILING",
    "LOG_RATIO_FLOOR",
    "MAX_CENTERS",
    "Axis",
    "Blend",
    "Component",
    "DifferentiableFit",
    "DifferentiableModel",
    "Divergence",
    "FloatArray",
    "Grid",
    "IntArray",
    "LeaveOneOutModel",
    "Loss",
    "ModelSelector",
    "Objective",
    "PairSampling",
    "Paired",
    "Params",
    "Proposals",
    "RatioFit",
    "RatioModel",
    "Rows",
    "Samples",
    "Sampling",
    "Scores",
    "SearchProblem",
    "SearchResult",
    "Selection",
    "State",
    "Status",
    "StorableModel",
    "Stream",
    "StreamingModel",
    "SubspaceOptimizer",
    "Tuning",
    "settings",
]
