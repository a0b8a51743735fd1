"""What a plugin returns is checked where it enters the core, so that the error can name it."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.divergence import Divergence
from fdiv.contracts.features import Features
from fdiv.contracts.grid import Grid
from fdiv.contracts.model import RatioFit, RatioModel
from fdiv.contracts.optimizer import Proposals, SearchResult, Status, SubspaceOptimizer
from fdiv.contracts.samples import FloatArray, Scores
from fdiv.contracts.selector import Blend, ModelSelector, Selection, Tuning
from fdiv.registry.config import mention
from fdiv.support.errors import PluginError
from fdiv.support.limits import is_whole


def _numbers(value: object) -> FloatArray | None:
    """`value` as an array, or None unless it is a regular array of real numbers."""
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array.astype(float, copy=False) if array.dtype.kind in "iuf" else None


def _pair(value: object) -> Scores | None:
    if not isinstance(value, tuple) or len(value) != 2:
        return None
    first, second = map(_numbers, value)
    return None if first is None or second is None else Scores(first, second)


def _not_a(value: object, wanted: str) -> str:
    return f"a {type(value).__name__}, not {wanted}"


def checked_grid(model: RatioModel, grid: object) -> Grid:
    if not isinstance(grid, Grid):
        raise PluginError(f"{mention('model', model)} returned {_not_a(grid, 'a Grid')}")
    return grid


def checked_fit(model: RatioModel, fit: object) -> RatioFit:
    if not isinstance(fit, RatioFit):
        raise PluginError(f"{mention('model', model)} returned {_not_a(fit, 'a RatioFit')}")
    return fit


def checked_scores(
    model: RatioModel, scores: object, sizes: tuple[int, int], points: tuple[int, ...] = ()
) -> Scores:
    pair, wanted = _pair(scores), [(*points, size) for size in sizes]
    if pair is None:
        fault = "that are not one numeric array for each sample"
    elif (shapes := [side.shape for side in pair]) != wanted:
        fault = f"of shapes {shapes[0]} and {shapes[1]}, not {wanted[0]} and {wanted[1]}"
    elif not all(np.isfinite(side).all() for side in pair):
        fault = "that are not finite"
    else:
        return pair
    raise PluginError(f"{mention('model', model)} gave scores {fault}")


def checked_array(
    part: RatioModel | Divergence, values: object, shape: tuple[int, ...], what: str = "scores"
) -> FloatArray:
    if (array := _numbers(values)) is None:
        fault = "that are not an array of real numbers"
    elif array.shape != shape:
        fault = f"of shape {array.shape}, not {shape}"
    elif not np.isfinite(array).all():
        fault = "that are not finite"
    else:
        return array
    kind = "divergence" if isinstance(part, Divergence) else "model"
    raise PluginError(f"{mention(kind, part)} gave {what} {fault}")


def check_divergence(divergence: Divergence) -> None:
    """Try it on everyday ratios. Inside a solver, its fault would be taken for the model's."""
    log_ratios = np.linspace(-5.0, 5.0, 11)
    scores = checked_array(divergence, divergence.to_score(log_ratios), log_ratios.shape)
    for loss in (divergence.numerator_loss, divergence.denominator_loss):
        for values in loss(scores):
            # A constant, such as a curvature, may be given as one number.
            checked_array(divergence, values, scores.shape if np.ndim(values) else (), "losses")
    for link in (divergence.ratio, divergence.log_ratio, divergence.plain_log_ratio):
        checked_array(divergence, link(scores), scores.shape, "ratios")


def checked_features(model: RatioModel, features: object, rows: FloatArray) -> tuple[Features, int]:
    """The features, and their number on these rows."""
    if not isinstance(features, Features):
        fault = _not_a(features, "Features")
    elif (values := _numbers(features.transform(rows))) is None or values.ndim != 2:
        fault = "features that are not a numeric array of shape (rows, width)"
    elif values.size and not min(features.shares().values(), default=0) > 0:
        fault = "features without a positive share of the level for each statistic"
    else:
        checked_array(model, values, (len(rows), values.shape[1]), "features")
        return features, values.shape[1]
    raise PluginError(f"{mention('model', model)} returned {fault}")


def checked_regions(model: RatioModel, regions: Any, n_rows: int) -> list[NDArray[Any]]:
    """Those that are not empty."""
    sets: list[NDArray[Any]] = (
        [np.asarray(own) for own in regions] if np.iterable(regions) else [np.zeros(1)]
    )
    if sets := [own for own in sets if own.size]:
        is_flat = all(own.ndim == 1 and own.dtype.kind in "iu" for own in sets)
        if not is_flat or (rows := np.concatenate(sets)).min() < 0 or rows.max() >= n_rows:
            raise PluginError(
                f"{mention('model', model)} returned regions that are not arrays of rows' positions"
            )
    return sets


def checked_complexity(model: RatioModel) -> float:
    stated = model.candidate_complexity()
    if (number := _numbers(stated)) is None or number.ndim or not 1 <= number < np.inf:
        raise PluginError(
            f"{mention('model', model)} stated the complexity {stated!r}, not 1 or more"
        )
    return float(number)


def checked_dimensions(optimizer: SubspaceOptimizer, dimensions: object) -> tuple[int, ...]:
    values = tuple(dimensions) if isinstance(dimensions, Iterable) else ()
    if not values or not all(map(is_whole, values)):
        raise PluginError(
            f"{mention('optimizer', optimizer)} offered the dimensions {dimensions!r}, not one or "
            "more whole numbers of at least 0"
        )
    return tuple(map(int, values))


def checked_proposals(optimizer: SubspaceOptimizer, proposals: object) -> Proposals:
    if not isinstance(proposals, Mapping):
        fault = _not_a(proposals, "a mapping of names to searches")
    elif not proposals:
        fault = "nothing"
    elif not all(isinstance(name, str) and callable(run) for name, run in proposals.items()):
        fault = "something other than names and searches to call"
    elif reserved := sorted({"none", "full"} & proposals.keys()):
        fault = f"the name {reserved[0]!r}, which is kept for a candidate of the core's own"
    else:
        return proposals
    raise PluginError(f"{mention('optimizer', optimizer)} proposed {fault}")


def checked_search(
    optimizer: SubspaceOptimizer, result: object, dimensions: tuple[int, ...], n_features: int
) -> SearchResult:
    if not isinstance(result, SearchResult):
        fault = _not_a(result, "a SearchResult")
    elif (basis := _numbers(result.basis)) is None:
        fault = "a basis that is not an array of real numbers"
    elif basis.shape not in [(m, n_features) for m in dimensions]:
        rows = dimensions[0] if len(dimensions) == 1 else f"one of {list(dimensions)}"
        fault = f"a basis of shape {basis.shape}, not ({rows}, {n_features})"
    elif not (np.abs(basis) < 2).all() or not np.allclose(
        basis @ basis.T, np.eye(len(basis)), rtol=0, atol=1e-6
    ):
        fault = "a basis whose rows are not orthonormal"
    elif not (isinstance(result.status, str) and result.status in tuple(Status)):
        fault = f"the status {result.status!r}, not one of {', '.join(Status)}"
    elif (trace := _numbers(result.trace)) is None or trace.ndim != 1:
        fault = "a trace that is not a sequence of numbers"
    else:
        return SearchResult(basis, Status(result.status), trace.tolist())
    raise PluginError(f"{mention('optimizer', optimizer)} returned {fault}")


def _is_blend(blend: object, points: int) -> bool:
    if not isinstance(blend, Blend) or not isinstance(blend.weights, np.ndarray):
        return False
    parts = (_numbers(blend.weights), (points,)), (_numbers(blend.offset), ())
    return all(x is not None and x.shape == shape and np.isfinite(x).all() for x, shape in parts)


def checked_selection(selector: ModelSelector, selection: object, tuning: Tuning) -> Selection:
    points = tuning.grid.size
    must_match = tuning.sampling.is_weighted or tuning.sampling.is_grouped
    if not isinstance(selection, Selection):
        fault = _not_a(selection, "a Selection")
    elif (loss := _numbers(selection.loss)) is None:
        fault = "losses that are not an array of real numbers"
    elif loss.shape != (points,):
        fault = f"losses of shape {loss.shape}, not ({points},)"
    elif not is_whole(selection.best, 0, points - 1):
        fault = f"the choice {selection.best!r}, not a position in its grid of {points} points"
    elif (scores := _pair(selection.scores)) is None or not all(
        side.ndim == 1 and len(side) > 1 for side in scores
    ):
        fault = "held-out scores that are not one array of at least two rows for each sample"
    elif not all(np.isfinite(side).all() for side in scores):
        fault = "held-out scores that are not finite"
    elif must_match and tuple(map(len, scores)) != (
        tuple(map(len, selection.rows or ())) or tuning.sizes
    ):
        fault = "held-out scores of only some rows, without saying which in `rows`"
    elif selection.blend is not None and not selector.blends:
        fault = "a blend, but its `blends` is false"
    elif selection.blend is not None and not _is_blend(selection.blend, points):
        fault = "a blend without an array of one finite weight for each grid point"
    else:
        return attrs.evolve(selection, loss=loss, best=int(selection.best), scores=scores)
    raise PluginError(f"{mention('selector', selector)} returned {fault}")
