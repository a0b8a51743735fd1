"""Better directions under the bounded logistic loss, by Gauss-Newton steps with a prior.

With its function f fitted, moving a direction by δ changes each row's log ratio by f'(u) δᵀx. That
is a weighted linear regression, so a step can be shrunk by a ridge, or kept sparse by selecting
columns. A few such steps do the work of dozens of gradient steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.numerics import newton
from fdiv.numerics.logistic import Labels
from fdiv_builtin.pursuit.additive import Additive, fit_additive

# From a linearised problem (terms, response) and the present direction, a new direction.
Prior = Callable[[FloatArray, FloatArray, FloatArray], FloatArray]


class Directions(NamedTuple):
    """Directions, and the model's gain in nats a row on the way to them."""

    directions: FloatArray
    trace: tuple[float, ...] = ()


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


def _step(rows: FloatArray, labels: Labels, model: Additive, prior: Prior) -> FloatArray:
    """Each direction moves in turn, on what the others' moves have left."""
    probability = labels.probability(model.log_ratio)
    root = np.sqrt(labels.curvatures(probability, 1e-6))
    residual = labels.residuals(probability) / root
    directions = model.directions.copy()
    for direction, slope in zip(directions, model.slopes, strict=True):
        terms = rows * (root * slope)[:, None]
        # The intercept and the origin of u are free, so they are projected out.
        free = np.linalg.qr(np.column_stack([root, root * slope]))[0]
        terms -= free @ (free.T @ terms)
        moved = prior(terms, residual + terms @ direction, direction)
        # A flat function says nothing about its direction.
        if np.linalg.norm(moved) > 1e-8:
            residual -= terms @ (moved - direction)
            direction[:] = moved
    return directions


def refine(
    rows: FloatArray, labels: Labels, model: Additive, prior: Prior, steps: int
) -> tuple[Additive, tuple[float, ...]]:
    """The model after up to `steps` steps, and its gains on the way."""
    if not model.directions.any(axis=1).all():  # the rows do not vary enough to give a direction
        return model, ()
    trace = [model.gain]
    for _ in range(steps):
        directions = _step(rows, labels, model, prior)
        moved = fit_additive(rows, labels, directions, model.log_ratio)
        # A function of a flag can be flat at both its values, and a step then leads anywhere.
        # The prior may cost a little gain, and more where it drops columns.
        dropped = max(np.count_nonzero(model.directions) - np.count_nonzero(directions), 0)
        if moved.gain < 0.9 * model.gain - 2 - dropped * (1 + np.log(rows.shape[1])):
            break
        model = moved
        trace.append(model.gain)
        if abs(trace[-1] - trace[-2]) < 1.0:
            break
    return model, tuple(gain / len(rows) for gain in trace)
