"""The check of a model that also learns from one sample alone."""

import numpy as np

from fdiv.contracts import OneClassModel, Sampling
from fdiv.tasks.outliers.one_class import OneClass
from fdiv.testing._tools import SEED, expect, expect_close


def one_class(model: OneClassModel) -> None:
    rows, fresh = np.random.default_rng(SEED).standard_normal((2, 400, 2))
    learnt, _, held_out = OneClass.learn(model, rows, Sampling(len(rows)), SEED)
    scores = learnt.score(fresh)
    expect(
        abs(scores.mean()) < 1 and 0.3 < scores.std() < 3,
        "gives fresh clean rows one-class scores that are not about 0 ± 1",
    )
    expect(
        abs(scores.mean() - held_out.mean()) < 0.4 * scores.std(),
        "has held-out one-class scores unlike those of fresh rows; is a row its own neighbour?",
    )
    direct = model.fit_one_class(rows, Sampling(len(rows)), SEED).score(fresh)
    expect_close(scores, direct, "has other one-class scores once restored", 1e-12)
