"""A model's metrics on a target whose labels are unknown.

Each metric of a classifier is a smooth function of means of the label times a function of the
score. The regression gives those means, the weights correct the metric along its gradient, and
the delta method gives the interval.
"""

from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, Sampling, Scores
from fdiv.tasks.estimate.intervals import reweighting_gain
from fdiv.tasks.estimate.robust import DoublyRobust, Fit


class Metric(NamedTuple):
    """Its value on the source, and its `interval` on the target, after its value there."""

    source: float
    interval: FloatArray


def _mid_ranks(scores: FloatArray, among: FloatArray, sampling: Sampling) -> FloatArray:
    """The weighted share of `among` that is below each score, with half of any ties."""
    order = np.argsort(among)
    below = np.append(0.0, sampling.row_weights[order].cumsum()) / len(among)
    ends = (below[among[order].searchsorted(scores, side)] for side in ("left", "right"))
    return np.asarray(sum(ends) / 2)


def _terms(scores: FloatArray, among: FloatArray, sampling: Sampling) -> FloatArray:
    """1, whether the prediction is positive, and its rank: what the label is multiplied by."""
    return np.array([np.ones(len(scores)), scores >= 0.5, _mid_ranks(scores, among, sampling)])


def _classifier_metrics(means: FloatArray, predicted: float) -> dict[str, tuple[float, FloatArray]]:
    """Each metric, and its gradient by the `means` of the label times the terms.

    `predicted` is the share of positive predictions. A metric of no rows is NaN.
    """
    positive, true, ranked = means
    with np.errstate(all="ignore"):
        recall, f1 = true / positive, 2 * true / (positive + predicted)
        pairs = positive * (1 - positive)
        auc = (ranked - positive**2 / 2) / pairs  # Mann and Whitney's
        found = {
            "accuracy": (1 - positive - predicted + 2 * true, [-1, 2, 0], 1.0),
            "precision": (true / predicted, [0, 1, 0], predicted),
            "recall": (recall, [-recall, 1, 0], positive),
            "f1": (f1, [-f1, 2, 0], positive + predicted),
            "auc": (auc, [-positive - auc * (1 - 2 * positive), 0, 1], pairs),
        }
        return {
            name: (value if by > 1e-9 else np.nan, np.divide(slopes, by))
            for name, (value, slopes, by) in found.items()
        }


def of_classifier(
    robust: DoublyRobust, fit: Fit, labels: FloatArray, scores: Scores
) -> dict[str, Metric]:
    """`fit` is that of the source's `labels`, and a score of ½ or more predicts a 1."""
    source, target = robust.pair.dependence.pair
    own = _terms(scores[0], scores[0], source)
    before = _classifier_metrics(source.mean(own * labels), float(source.mean(own[1])))
    terms = [_terms(each, scores[1], target) for each in scores]
    means = target.mean(terms[1] * fit.expected) + source.mean(terms[0] * fit.residuals)
    predicted, found = float(target.mean(terms[1][1])), {}
    for name, (value, slopes) in _classifier_metrics(means, predicted).items():
        interval = np.full(3, np.nan)
        if not np.isnan(value):
            factors = Scores(slopes @ terms[0], slopes @ terms[1])
            # A calibrated score leaves the weights nothing to mend, and they would only add noise.
            value += reweighting_gain(source, robust.weighted, factors[0] * fit.residuals, 2.0)[1]
            interval = robust.mean(fit, factors)._replace(value=value).interval(0, 1)
        found[name] = Metric(before[name][0], interval)
    return found


def of_regressor(robust: DoublyRobust, errors: FloatArray) -> dict[str, Metric]:
    """From the source's `errors`, which are its outcomes less its predictions."""
    source, size = robust.pair.dependence.pair[0], float(np.abs(errors).max()) or 1.0
    found = {}
    for name, power in (("mae", 1), ("rmse", 2)):
        losses = np.abs(errors / size) ** power
        interval = robust.mean(robust.fit(losses)).interval(0)
        found[name] = Metric(
            size * float(source.mean(losses)) ** (1 / power), size * interval ** (1 / power)
        )
    return found
