"""What the method estimates: the divergence across each step, and the ratio across a change."""

import attrs
import numpy as np

from fdiv._estimator import Estimator
from fdiv.contracts import FloatArray, IntArray
from fdiv.contracts.sliding import SlidingModel
from fdiv.fitting.pipeline import Outcome, fit_arrays
from fdiv.parallel import thread_map
from fdiv.results.dataset import estimates
from fdiv.support.errors import ConfigWarning, FdivWarning, OverlapWarning, PoorFitWarning, warn_of
from fdiv.support.limits import MIN_ROWS
from fdiv.support.progress import progress_bar


def sliding_scores(
    estimator: Estimator, vectors: FloatArray, window: int, seed: int
) -> tuple[IntArray, FloatArray]:
    """Boundaries between vectors, and the divergence across each, added over both directions."""
    model = estimator.model
    if isinstance(model, SlidingModel) and not (estimator.optimizer or estimator.selector):
        shared = model.sliding_scores(estimator.divergence, vectors, window)
        if shared is not None:
            return shared
    last = len(vectors) - window
    # A method that cannot share work is fitted five times in a window's length.
    boundaries = np.append(np.arange(window, last, max(1, window // 5)), last)

    def score(boundary: int) -> float:
        pair = vectors[boundary - window : boundary + window].reshape(2, window, -1)
        fits = [_fitted(estimator, list(sides), seed) for sides in (pair, pair[::-1])]
        total = sum(estimates(fit)["divergence_a"] for fit in fits)
        bar.update()
        return total

    with progress_bar("scoring windows", len(boundaries)) as bar:
        return boundaries, np.array(thread_map(score, boundaries.tolist()))


def fit_sides(
    estimator: Estimator, seed: int, before: FloatArray, after: FloatArray, between: FloatArray
) -> tuple[FloatArray, float]:
    """The log ratio of `before` to `after` at the vectors `between`, and their mean divergence."""
    if min(len(before), len(after)) < MIN_ROWS:
        return np.zeros(len(between)), np.nan
    # These vectors may have fewer features than the score's, for which the settings were chosen.
    if estimator.n_components:
        sizes = [min(size, before.shape[1]) for size in estimator.n_components]
        estimator = attrs.evolve(estimator, n_components=sizes)
    # A model of one ratio takes whatever is new to it for the denominator's, so both are fitted.
    fits = [
        _fitted(estimator, sides, seed, ConfigWarning)
        for sides in ([before, after], [after, before])
    ]
    divergence = sum(estimates(fit)["divergence"] for fit in fits) / 2
    if not len(between):
        return np.zeros(0), divergence
    # Clipped, so that one odd row cannot drag a change.
    forth, back = (fit.predictor.plain_log_ratio(between).clip(-3.0, 3.0) for fit in fits)
    return (forth - back) / 2, divergence


def _fitted(
    estimator: Estimator, sides: list[FloatArray], seed: int, *quiet: type[FdivWarning]
) -> Outcome:
    fit = fit_arrays(estimator, sides, seed)
    # Sides that do not overlap are what is being looked for, and most windows do not differ.
    quiet = (OverlapWarning, PoorFitWarning, *quiet)
    warn_of({text: kind for text, kind in fit.warnings.items() if kind not in quiet})
    return fit
