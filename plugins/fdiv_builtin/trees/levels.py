"""A column of very many levels as one number: each level's log ratio, as far as its rows show it.

Splits on thousands of categories would mostly fit noise, and crowd out the other columns.
"""

import numpy as np

from fdiv.contracts import FloatArray, Sampling
from fdiv.numerics.logistic import Labels


def level_ratios(values: FloatArray, labels: Labels, among: FloatArray | float = 1.0) -> FloatArray:
    """Each distinct value, and one Newton step toward its log ratio on the rows `among` these."""
    known, codes = np.unique(values, return_inverse=True)
    probability = labels.probability(np.zeros(len(values)))
    slope = np.bincount(codes, among * labels.residuals(probability))
    curvature = np.bincount(codes, among * labels.curvatures(probability))
    # The prior holds a rare level near 0, and the trees mend the scale.
    return np.column_stack([known, slope / (curvature + 1.0)])


def looked_up(known: FloatArray, values: FloatArray) -> FloatArray:
    """0 for a level that was not seen."""
    at = known[:, 0].searchsorted(values - 1e-9).clip(max=len(known) - 1)
    return np.where(np.abs(known[at, 0] - values) < 2e-9, known[at, 1], 0.0)


def cross_fitted(values: FloatArray, labels: Labels, seed: int) -> FloatArray:
    """The training rows' log ratios, none of which has seen its own row's label."""
    found = np.zeros(len(values))
    for rest, held in Sampling(len(values)).splits(5, seed):
        among = np.bincount(rest, minlength=len(values)).astype(float)
        found[held] = looked_up(level_ratios(values, labels, among), values[held])
    return found
