"""What a model returns for a series is checked where it enters, so that the error can name it."""

import numpy as np

from fdiv.contracts import (
    Change,
    FloatArray,
    IntArray,
    RatioModel,
    Segmentation,
    SegmentationProblem,
)
from fdiv.registry.checks import checked_scores
from fdiv.registry.config import mention
from fdiv.support.errors import PluginError
from fdiv.support.limits import is_whole


def checked_sliding(
    model: RatioModel, found: object, n_vectors: int, window: int
) -> tuple[IntArray, FloatArray]:
    count = np.size(found[0]) if isinstance(found, tuple) and found else 0
    boundaries, scores = checked_scores(model, found, (count, count))
    if not count or (np.diff([window - 1, *boundaries, n_vectors - window + 1]) < 1).any():
        raise PluginError(
            f"{mention('model', model)} gave boundaries that do not increase within {window} to "
            f"{n_vectors - window}"
        )
    return boundaries.astype(np.intp), scores


def checked_segmentation(
    model: RatioModel, found: object, problem: SegmentationProblem
) -> Segmentation:
    n, width = problem.series.shape
    if not isinstance(found, Segmentation) or not all(isinstance(c, Change) for c in found.changes):
        fault = "something other than a Segmentation of Changes"
    elif not all(is_whole(change.position, 1, n - 1) for change in found.changes):
        fault = f"a position that is not a whole number from 1 to {n - 1}"
    elif np.diff([0, *(change.position for change in found.changes), n]).min() < problem.min_length:
        fault = f"changes that are out of order, or under {problem.min_length} rows apart"
    elif problem.n_changes not in (None, len(found.changes)):
        fault = f"{len(found.changes)} changes where n_changes is {problem.n_changes}"
    elif any(np.shape(change.shares) != (width,) for change in found.changes):
        fault = f"shares whose shape is not ({width},)"
    elif not all(np.isfinite([c.strength, *c.shares]).all() for c in found.changes):
        fault = "a strength or a share that is not finite"
    else:
        return found
    raise PluginError(f"{mention('model', model)} returned {fault}")
