"""Simulators, each a prior and a function from parameters to data.

The first three are those of Lueckmann, Boelts, Greenberg, Gonçalves and Macke (2021), whose
reference posteriors are in the data folder. The others have a likelihood, from which exact
posteriors follow, and were kept out of all tuning.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats


class Simulator(NamedTuple):
    prior: Callable
    simulate: Callable
    log_likelihood: Callable | None = None


def box(low, high, size):
    return lambda n, rng: rng.uniform(low, high, (n, size))


def two_moons(theta, rng):
    angle, radius = (
        rng.uniform(-np.pi / 2, np.pi / 2, len(theta)),
        rng.normal(0.1, 0.01, len(theta)),
    )
    first, second = theta.T / np.sqrt(2)
    return np.column_stack(
        [
            radius * np.cos(angle) + 0.25 - np.abs(first + second),
            radius * np.sin(angle) + second - first,
        ]
    )


def gaussian_mixture(theta, rng):
    return theta + rng.choice([1.0, 0.1], (len(theta), 1)) * rng.normal(size=theta.shape)


def slcp(theta, rng):
    a, b = rng.normal(size=(2, 4, len(theta)))
    rho = np.tanh(theta[:, 4])
    first = theta[:, 0] + theta[:, 2] ** 2 * a
    second = theta[:, 1] + theta[:, 3] ** 2 * (rho * a + np.sqrt(1 - rho**2) * b)
    return np.stack([first.T, second.T], axis=2).reshape(len(theta), 8)


def of_law(prior, law):
    """`law(theta)` is a frozen distribution of independent columns."""
    return Simulator(
        prior,
        lambda theta, rng: law(theta).rvs(random_state=rng).astype(float),
        lambda theta, x: getattr(own := law(theta), "logpmf", getattr(own, "logpdf", None))(x).sum(
            1
        ),
    )


def counts(theta):
    """Ten counts of an outbreak that rises and falls."""
    day = np.linspace(0, 1, 10)
    return stats.poisson(
        theta[:, :1] * 10 * np.exp(-(((day - theta[:, 1:2] / 2) / 0.3) ** 2)) + 0.5
    )


def wave(theta):
    """Forty noisy readings of a damped wave."""
    t = np.linspace(0, 1, 40)
    size, speed, damping = theta.T[:, :, None]
    return stats.norm((0.5 + size) * np.sin((5 + 10 * speed) * t) * np.exp(-3 * damping * t), 0.5)


def cauchy(theta):
    return stats.cauchy(np.repeat(theta[:, :1], 5, axis=1), np.exp(theta[:, 1:] / 2 - 1))


def trials(theta):
    """Twenty yes-or-no answers at rising doses."""
    return stats.bernoulli(
        1 / (1 + np.exp(-theta[:, :1] - 2 * theta[:, 1:] * np.linspace(-1, 1, 20)))
    )


def normal(size):
    return lambda n, rng: rng.normal(size=(n, size))


PUBLISHED = {
    "two_moons": Simulator(box(-1, 1, 2), two_moons),
    "gaussian_mixture": Simulator(box(-10, 10, 2), gaussian_mixture),
    "slcp": Simulator(box(-3, 3, 5), slcp),
}
HELD_OUT = {
    "linear": of_law(normal(10), lambda theta: stats.norm(theta, 1.0)),
    "counts": of_law(lambda n, rng: rng.lognormal(0, 0.5, (n, 2)), counts),
    "wave": of_law(box(0, 1, 3), wave),
    "cauchy": of_law(normal(2), cauchy),
    "trials": of_law(normal(2), trials),
}
