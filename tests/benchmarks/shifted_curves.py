"""Outcomes of one feature under covariate shift, for choosing the degree of a polynomial."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import gamma, norm, uniform


class Case(NamedTuple):
    """Without `noise`, the `curve` is the log odds of a label."""

    curve: Callable
    train: Any
    target: Any
    n_rows: int
    noise: float | None
    degrees: range = range(1, 6)

    def draw(self, seed):
        """Training rows, their outcomes, and unlabelled target rows."""
        rng = np.random.default_rng(seed)
        x, target = self.train.rvs(self.n_rows, rng), self.target.rvs(500, rng)
        if self.noise is None:
            return x[:, None], rng.random(len(x)) < expit(self.curve(x)), target[:, None]
        return x[:, None], self.curve(x) + rng.normal(0, self.noise, len(x)), target[:, None]

    def ratio(self, x):
        return self.target.pdf(x[:, 0]) / self.train.pdf(x[:, 0])

    def error(self, model, features):
        """The squared error or the log loss on the target, less that of the true curve."""
        x = self.target.ppf((np.arange(1000) + 0.5) / 1000)
        truth = self.curve(x)
        if self.noise is not None:
            return np.mean((model.predict(features(x[:, None])) - truth) ** 2)
        odds = model.decision_function(features(x[:, None]))
        gap = np.logaddexp(0, odds) - np.logaddexp(0, truth) - expit(truth) * (odds - truth)
        return gap.mean()


TUNED = {
    "Shimodaira's cubic": Case(lambda x: x**3 - x, norm(0.5, 0.5), norm(0, 0.3), 100, 0.3),
    "Sugiyama's sinc": Case(np.sinc, norm(1, 0.5), norm(2, 0.25), 150, 0.25),
    "logistic, a wave": Case(lambda x: 2 * np.sin(1.5 * x), norm(0, 1.2), norm(1, 0.5), 500, None),
    "a step": Case(lambda x: np.tanh(2 * x), norm(0, 1), norm(1, 0.4), 200, 0.3),
    "a kink": Case(np.abs, norm(0, 1), norm(-0.8, 0.4), 300, 0.3),
    "a logarithm": Case(np.log, gamma(2), gamma(12, scale=0.25), 200, 0.3),
    "a bump": Case(lambda x: np.exp(-(x**2)), norm(0, 1.2), norm(0.8, 0.5), 1000, 0.2),
    "a true quadratic": Case(lambda x: x**2 - x, norm(0, 1), norm(0.7, 0.6), 200, 0.5),
}
HELD_OUT = {
    "a root": Case(np.sqrt, gamma(1.5, scale=2), gamma(8, scale=0.2), 300, 0.2),
    "a sine": Case(lambda x: np.sin(2 * x), norm(0, 1), norm(0.9, 0.35), 250, 0.4),
    "a growth": Case(np.exp, norm(0, 0.8), norm(-0.7, 0.4), 150, 0.3),
    "a hinge": Case(lambda x: np.maximum(x, 0), uniform(-2, 4), uniform(0.3, 1.5), 120, 0.25),
    "a peak": Case(lambda x: 1 / (1 + 4 * x**2), norm(0, 1), norm(0, 0.3), 400, 0.15),
    "a true line": Case(lambda x: 2 * x, norm(0, 1), norm(1.2, 0.5), 80, 1.0),
    "logistic, a kink": Case(lambda x: 2 * abs(x) - 1.5, norm(0, 1), norm(0.9, 0.4), 600, None),
    "logistic, a step": Case(lambda x: 2 * np.tanh(2 * x), norm(0, 1), norm(-1, 0.5), 600, None),
}
