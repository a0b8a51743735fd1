"""How high a clean row may score: by the reference's own scores, and past them if they are few."""

import numpy as np
from scipy.special import ndtri, stdtrit

from fdiv.contracts import FloatArray, IntArray, OneClassModel, Samples, Sampling
from fdiv.tasks.outliers.one_class import OneClass
from fdiv.tasks.outliers.scales import ReferenceScaling

_FOLDS = 10  # so that each has nearly all the rows to measure against


def cross_fitted(
    model: OneClassModel, rows: FloatArray, sampling: Sampling, seed: int
) -> tuple[IntArray, FloatArray] | None:
    """The reference rows' positions, and their scores by fits and scales of the other folds.

    A model holds a row out of its fit, but not of the scales. That flatters it only with few rows
    and many columns; otherwise this is None.
    """
    if sampling.n_units**2 >= 200 * rows.shape[1] or sampling.n_units < _FOLDS:
        return None
    scores = np.zeros(len(rows))
    for rest, held in sampling.splits(_FOLDS, 0):
        scaling = ReferenceScaling.of(Samples(rows[rest], rows[rest]), (), scale=True)
        others = OneClass.learn(model, scaling(rows[rest]), sampling.take(rest), seed)[0]
        scores[held] = others.score(scaling(rows[held]))
    return np.arange(len(rows)), scores


def widened(clean: FloatArray, sampling: Sampling) -> FloatArray:
    """The reference's own scores, spread as far as those of new groups may be.

    A few groups show little of their tail. The factor is that for a normal sample of their size:
    where a new row's 99% point lies, by Student's t, over where the sample's own does, by Blom.
    """
    size = sampling.effective_rows(clean[:, None])
    if sampling.units is None or size >= len(clean):
        return clean
    n = np.array([max(size, 2.0), len(clean)])
    seen = ndtri(np.minimum((n - 3 / 8) / (n + 1 / 4), 0.99))
    factors = stdtrit(n - 1, 0.99) * np.sqrt(1 + 1 / n) / seen
    return np.asarray(clean.mean() + (clean - clean.mean()) * factors[0] / factors[1])


def upper_limit(ordered: FloatArray, rate: float) -> float:
    """The score that this share of clean rows exceed.

    The highest of n is exceeded by one in n + 1. Past it, the tail is taken as exponential.
    """
    if (rarer := 1 / (rate * (len(ordered) + 1))) <= 1:
        return float(np.quantile(ordered, 1 - rate, method="weibull"))
    # The mean excess of the top fifth says how fast the tail falls.
    top = ordered[-1 - max(round(0.2 * len(ordered)), 2) :]
    return float(ordered[-1] + (top[1:].mean() - top[0]) * np.log(rarer))
