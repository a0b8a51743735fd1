"""Generated families of tasks. Each case gives its sizes, its learner, and each task's function."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Case(NamedTuple):
    functions: object  # (rng, tasks, columns) -> f(x, task)
    tasks: int
    rows: int
    columns: int
    learner: str = "ridge"
    noise: float = 0.5
    shift: float = 0.0  # of each task's features
    law: str = "standard_normal"


def unit(rng, *shape):
    return rng.standard_normal(shape) / np.sqrt(shape[-1])


def linear(slopes):
    return lambda x, t: x @ slopes[t]


def clusters(count, within=0.0, size=1.0):
    def functions(rng, tasks, d):
        centers = unit(rng, count, d)[np.arange(tasks) % count]
        return linear(size * (centers + within * unit(rng, tasks, d)))

    return functions


def continuum(rng, tasks, d, size=1.0):
    return linear(size * (unit(rng, d) + np.linspace(-1, 1, tasks)[:, None] * unit(rng, d)))


def circle(rng, tasks, d):
    angles = rng.uniform(0, 2 * np.pi, tasks)
    return linear(np.column_stack([np.cos(angles), np.sin(angles)]) @ unit(rng, 2, d))


def outliers(count):
    def functions(rng, tasks, d):
        slopes = np.tile(unit(rng, d), (tasks, 1))
        slopes[:count] = 1.5 * unit(rng, count, d)
        return linear(slopes)

    return functions


def one_slope(rng, tasks, d):
    slopes = np.tile(unit(rng, d), (tasks, 1))
    slopes[:, 0] = rng.normal(0, 0.6, tasks)
    return linear(slopes)


def offsets(rng, tasks, d):
    slopes, own = unit(rng, d), rng.normal(0, 0.7, tasks)
    return lambda x, t: x @ slopes + own[t]


def waves(rng, tasks, d):
    return lambda x, t: np.sin(2 * x[:, 0] + 2 * (t % 3)) + 0.5 * x[:, 1]


def products(rng, tasks, d):
    return lambda x, t: (-1) ** t * x[:, 0] * x[:, 1] + np.abs(x[:, 2])


def hills(rng, tasks, d):
    tops = rng.normal(0, 0.8, (3, 2))
    return lambda x, t: 3 * np.exp(-np.square(x[:, :2] - tops[t % 3]).sum(axis=1) / 2)


def bent(rng, tasks, d):
    own = rng.uniform(-1, 1, tasks)
    return lambda x, t: np.tanh(2 * x[:, 0]) + own[t] * (np.abs(x[:, 1]) + x[:, 2] / 2)


TUNED = {
    "3 clusters": Case(clusters(3), 12, 20, 5),
    "2 clusters, wide": Case(clusters(2), 20, 25, 25),
    "continuum": Case(continuum, 20, 20, 8),
    "one outlier": Case(outliers(1), 8, 25, 6),
    "scattered slopes": Case(clusters(1, 0.4), 15, 20, 6),
    "two near tasks": Case(clusters(1, 0.2), 2, 30, 8),
    "shifted clusters": Case(clusters(3), 12, 30, 5, shift=0.5),
    "skewed clusters": Case(clusters(3), 12, 25, 5, law="lognormal"),
    "skewed continuum": Case(continuum, 12, 25, 5, law="lognormal"),
    "waves": Case(waves, 12, 30, 3, "kernel"),
    "products": Case(products, 10, 40, 6, "trees"),
    "2 clusters, labels": Case(clusters(2, size=3), 12, 40, 5, "logistic"),
    "wide labels": Case(clusters(2, size=3), 10, 40, 20, "logistic"),
    "all alike": Case(clusters(1), 10, 20, 6),
    "unrelated": Case(clusters(1, 3.0, 0.33), 6, 40, 5),
}
HELD_OUT = {
    "5 loose clusters": Case(clusters(5, 0.15), 50, 15, 10),
    "2 clusters of 2": Case(clusters(2), 4, 20, 6, noise=1.0),
    "4 clusters, wide": Case(clusters(4), 24, 60, 36, noise=1.0),
    "circle of slopes": Case(circle, 30, 20, 10, law="laplace"),
    "three outliers": Case(outliers(3), 20, 30, 8, law="exponential"),
    "one slope varies": Case(one_slope, 15, 25, 20),
    "offsets": Case(offsets, 25, 15, 8, shift=0.3),
    "hills": Case(hills, 15, 30, 4, "kernel"),
    "bent continuum": Case(bent, 16, 50, 10, "trees"),
    "3 clusters, labels": Case(clusters(3, size=4), 18, 30, 8, "logistic"),
    "continuum, labels": Case(partial(continuum, size=2.5), 10, 100, 12, "logistic"),
}


def draw(case, seed, fresh=200):
    """Rows to learn from, as (x, y, task), and fresh ones, whose y is free of noise."""
    rng = np.random.default_rng(seed)
    function = case.functions(rng, case.tasks, case.columns)
    centers = rng.normal(0, case.shift, (case.tasks, case.columns))

    def rows(count):
        task = np.repeat(np.arange(case.tasks), count)
        x = getattr(rng, case.law)(size=(len(task), case.columns)) + centers[task]
        mean = np.concatenate([function(x[task == t], t) for t in range(case.tasks)])
        return x, expit(mean) if case.learner == "logistic" else mean, task

    x, mean, task = rows(case.rows)
    if case.learner == "logistic":
        return (x, 1.0 * (rng.random(len(x)) < mean), task), rows(fresh)
    return (x, rng.normal(mean, case.noise), task), rows(fresh)
