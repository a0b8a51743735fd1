"""Better directions under the bounded logistic loss, by Gauss-Newton steps with a prior.

With the link f fitted, moving a direction by δ changes each row's log ratio by f'(u) δᵀx. That is
a weighted linear regression, so a step can be shrunk by a ridge, or kept sparse by selecting
columns. A few such steps do the work of dozens of gradient steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.numerics import newton
from fdiv.numerics.logistic import Labels, Posterior, fit_logistic
from fdiv.numerics.scales import unit_rows
from fdiv_builtin.auto.features import Terms, design

# From a linearised problem (terms, response) and the present direction, a new direction.
Prior = Callable[[FloatArray, FloatArray, FloatArray], FloatArray]


class Link(NamedTuple):
    directions: FloatArray
    features: Terms
    posterior: Posterior


class Directions(NamedTuple):
    """Directions, and the link's gain in nats a row before each step that led to them."""

    directions: FloatArray
    trace: tuple[float, ...] = ()


def fit_link(
    rows: FloatArray, labels: Labels, directions: FloatArray, start: FloatArray | None = None
) -> Link:
    directions = unit_rows(directions)
    projected = rows @ directions.T
    features, groups = design(projected, 0)
    return Link(directions, features, fit_logistic(features(projected), groups, labels, start))


def dense(terms: FloatArray, response: FloatArray, direction: FloatArray) -> FloatArray:
    """Every column takes part, each with an equal share of the direction's length expected."""
    ridge = len(direction) / (direction @ direction)
    return newton.solve(terms.T @ terms + ridge * np.eye(len(direction)), response @ terms)


def sparse(
    threshold: float,
    terms: FloatArray,
    response: FloatArray,
    direction: FloatArray,
    max_columns: int = 30,
) -> FloatArray:
    """Stepwise regression: add and drop columns while each is worth `threshold` in χ²."""
    ridge = 2 / (direction @ direction)
    target, diagonal = response @ terms, np.einsum("ij,ij->j", terms, terms) + ridge
    products: dict[int, FloatArray] = {}
    chosen = [int(np.argmax(target**2 / diagonal))]
    for _ in range(2 * max_columns):
        for k in chosen:
            if k not in products:
                products[k] = terms[:, k] @ terms
                products[k][k] += ridge
        cross = np.array([products[k] for k in chosen])
        inverse = np.linalg.inv(cross[:, chosen])
        support, loadings = list(chosen), inverse @ target[chosen]
        to_drop = loadings**2 / np.diag(inverse)
        left = np.maximum(diagonal - np.einsum("ij,ij->j", cross, inverse @ cross), 1e-9 * diagonal)
        to_add = (target - loadings @ cross) ** 2 / left
        to_add[chosen] = 0
        if len(chosen) > 1 and to_drop.min() < threshold:
            del chosen[int(to_drop.argmin())]
        elif to_add.max() > threshold and len(chosen) < max_columns:
            chosen.append(int(to_add.argmax()))
        else:
            break
    moved = np.zeros_like(direction)
    moved[support] = loadings
    return moved


def _step(rows: FloatArray, labels: Labels, link: Link, prior: Prior) -> FloatArray:
    log_ratio = link.posterior.log_ratio
    probability = labels.probability(log_ratio)
    root = np.sqrt(labels.curvatures(probability, 1e-6))
    residual = labels.residuals(probability) / root
    directions, projected = link.directions.copy(), rows @ link.directions.T
    for k, nudge in enumerate(np.diag(1e-4 * link.features.scale)):
        slope = (
            link.features(projected + nudge) @ link.posterior.coefficients - log_ratio
        ) / nudge[k]
        terms = rows * (root * slope)[:, None]
        # The intercept and the origin of u are free, so they are projected out.
        free = np.linalg.qr(np.column_stack([root, root * slope]))[0]
        terms -= free @ (free.T @ terms)
        moved = prior(terms, residual + terms @ directions[k], directions[k])
        # A flat link says nothing about the direction.
        if np.linalg.norm(moved) > 1e-8 * np.linalg.norm(directions[k]):
            residual -= terms @ (moved - directions[k])
            directions[k] = moved / np.linalg.norm(moved)
    return directions


def refine(rows: FloatArray, labels: Labels, link: Link, prior: Prior, steps: int) -> Directions:
    """Take up to `steps` steps. Few are meant: validation then compares the start with the end."""
    if not link.directions.any(axis=1).all():  # the rows do not vary enough to give a direction
        return Directions(link.directions)
    directions = link.directions
    trace = [link.posterior.gain]
    for step in range(steps):
        directions = _step(rows, labels, link, prior)
        if step == steps - 1 or (step > 0 and abs(trace[-1] - trace[-2]) < 1.0):
            break
        link = fit_link(rows, labels, directions, link.posterior.log_ratio)
        trace.append(link.posterior.gain)
    return Directions(directions, tuple(gain / len(rows) for gain in trace))
