"""A second opinion on a partition, from Student's t in place of the Gaussian.

A Gaussian likelihood would rather put a change point at one large shock than accept it as noise.
Once the tails are fitted, a shock among others like it is cheap, and such a change does not pay for
itself.
"""

import itertools

import numpy as np
from scipy.special import gammaln

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.segments.costs import Costs


def heavy_tailed_total(costs: Costs, edges: IntArray) -> float:
    """`costs.total(edges)`, with each channel's noise following its likeliest t distribution."""
    model = costs.model
    nu = np.array([2.0, 4.0, 8.0, 20.0, 100.0])[:, None, None]
    squares = residuals(costs, edges) ** 2 + model.channels.floor
    heads = (edges[1:-1, None] + np.arange(costs.transient)).ravel()
    counted = model.channels.observed.copy()
    counted[: costs.transient] = False
    stationary = counted.copy()
    stationary[heads] = False
    groups = edges if model.kind.variance else edges[[0, -1]]
    sizes = np.maximum(np.add.reduceat(stationary.astype(float), groups[:-1], axis=0), 1)

    # Expectation maximisation for the squared scale, of shape (degrees of freedom, rows, channels).
    weights = np.ones((len(nu), 1, 1))
    for _ in range(8):
        means = np.add.reduceat(weights * squares * stationary, groups[:-1], axis=1) / sizes
        scale = np.repeat(np.maximum(means, model.channels.floor), np.diff(groups), axis=1)
        weights = (nu + 1) / (nu + squares / scale)
    deviance = (nu + 1) * np.log1p(squares / scale / nu)
    deviance[:, heads] = np.minimum(deviance[:, heads], model.transient_penalty)
    constant = np.log(nu / 2) + 2 * (gammaln(nu / 2) - gammaln((nu + 1) / 2))
    each = ((deviance + np.log(scale) + constant) * counted).sum(axis=1)
    return float(each.min(axis=0).sum() + model.total_penalty(len(edges) - 2))


def residuals(costs: Costs, edges: IntArray) -> FloatArray:
    left = costs.response.copy()
    for start, end in itertools.pairwise(edges):
        own = costs.model.design[start:end, :, : costs.model.n_own]
        left[start:end] -= (own * costs.coefficients(start, end)).sum(axis=2)
    return left
