"""What a plugin returns is checked where it enters the core, so that the error can name it."""

import numpy as np

from fdiv._config import mention
from fdiv._errors import PluginError
from fdiv.contracts import (
    ModelSelector,
    RatioModel,
    Scores,
    SearchResult,
    Selection,
    Status,
    SubspaceOptimizer,
)


def checked_scores(
    model: RatioModel, scores: Scores, sizes: tuple[int, int], points: tuple[int, ...] = ()
) -> Scores:
    for side, size in zip(scores, sizes, strict=True):
        if np.shape(side) != (*points, size):
            fault = f"of shape {np.shape(side)}, not {(*points, size)}"
        elif not np.isfinite(side).all():
            fault = "that are not finite"
        else:
            continue
        raise PluginError(f"{mention('model', model)} gave scores {fault}")
    return scores


def checked_search(
    optimizer: SubspaceOptimizer, result: object, dimensions: tuple[int, ...], n_features: int
) -> SearchResult:
    if not isinstance(result, SearchResult):
        fault = f"a {type(result).__name__}, not a SearchResult"
    elif (basis := np.asarray(result.basis, dtype=float)).shape[1:] != (n_features,) or len(
        basis
    ) not in dimensions:
        rows = dimensions[0] if len(dimensions) == 1 else "components"
        fault = f"a basis of shape {basis.shape}, not ({rows}, {n_features})"
    elif not np.abs(basis @ basis.T - np.eye(len(basis))).max() < 1e-6:
        fault = "a basis whose rows are not orthonormal"
    elif result.status not in tuple(Status):
        fault = f"the status {result.status!r}, not one of {', '.join(Status)}"
    else:
        return SearchResult(basis, Status(result.status), result.trace)
    raise PluginError(f"{mention('optimizer', optimizer)} returned {fault}")


def checked_selection(selector: ModelSelector, selection: object, points: int) -> Selection:
    if not isinstance(selection, Selection):
        fault = f"a {type(selection).__name__}, not a Selection"
    elif np.shape(selection.loss) != (points,):
        fault = f"losses of shape {np.shape(selection.loss)}, not ({points},)"
    elif selection.best not in range(points):
        fault = f"the choice {selection.best!r}, which is outside its grid of {points} points"
    elif not all(np.ndim(side) == 1 and len(side) > 1 for side in selection.scores):
        fault = "held-out scores that are not one array of at least two rows for each sample"
    elif selection.blend is not None and np.shape(selection.blend.weights) != (points,):
        fault = "a blend without one weight for each grid point"
    else:
        return selection
    raise PluginError(f"{mention('selector', selector)} returned {fault}")
