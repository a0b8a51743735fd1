"""The change score: the method's divergence between the windows on the two sides of each step.

`lag` consecutive rows make a vector. At each step, the `window` vectors before it are compared with
the `window` after it, and the divergences in both directions are added (Liu, Yamada, Collier and
Sugiyama, 2013).

A kernel model with one setting uses one width for the whole series, so neighbouring windows share
their kernel values. Any other method is tuned and fitted afresh five times in each window's length,
and its `divergence_a` is interpolated.
"""

import numpy as np

from fdiv._estimator import Estimator
from fdiv.contracts import FeatureModel, FloatArray, IntArray, Scores, SlidingModel
from fdiv.parallel import thread_map
from fdiv.registry.series_checks import checked_sliding
from fdiv.results.dataset import estimates
from fdiv.support.progress import progress_bar
from fdiv.tasks.changes.ratios import fitted, learner_on, sole_model


def sliding_scores(
    estimator: Estimator, vectors: FloatArray, window: int, seed: int
) -> tuple[IntArray, FloatArray]:
    """Boundaries between vectors, and the divergence across each, added over both directions."""
    model, divergence = sole_model(estimator), estimator.divergence
    if isinstance(model, SlidingModel) and not estimator.selector:
        shared = model.sliding_scores(divergence, vectors, window)
        if shared is not None:
            return checked_sliding(model, shared, len(vectors), window)
    learner, last = learner_on(estimator, vectors, seed), len(vectors) - window
    # A method that cannot share work is fitted five times in a window's length.
    boundaries = np.append(np.arange(window, last, max(1, window // 5)), last)

    def bound(sides: FloatArray) -> float:
        if not isinstance(model, FeatureModel):
            return estimates(fitted(estimator, list(sides), seed))["divergence_a"]
        scores = map(divergence.to_score, map(learner.fit(*sides), sides))
        return float(divergence.bound(Scores(*scores)))

    def score(boundary: int) -> float:
        pair = learner.vectors[boundary - window : boundary + window].reshape(2, window, -1)
        total = bound(pair) + bound(pair[::-1])
        bar.update()
        return total

    with progress_bar("scoring windows", len(boundaries)) as bar:
        return boundaries, np.array(thread_map(score, boundaries.tolist()))
