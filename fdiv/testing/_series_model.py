"""Checks of what a model offers for a series, on one with a large step at row 70."""

from contextlib import suppress

import attrs
import numpy as np

from fdiv.contracts import FloatArray, SegmentationProblem, SegmentingModel, SlidingModel
from fdiv.numerics.scales import standardised
from fdiv.registry.series_checks import checked_segmentation, checked_sliding
from fdiv.support.errors import ConfigError
from fdiv.testing._fixtures import accepted_divergences
from fdiv.testing._tools import SEED, expect, expect_unwritten


def _stepped() -> FloatArray:
    noise = np.random.default_rng(SEED).standard_normal((160, 2))
    return standardised(noise + 8.0 * (np.arange(160) >= 70)[:, None])


def segmentation(model: SegmentingModel) -> None:
    def positions(problem: SegmentationProblem) -> list[int]:
        found = checked_segmentation(model, model.segment(problem), problem)
        return [change.position for change in found.changes]

    problem = SegmentationProblem(
        series=_stepped(),
        min_length=3,
        n_changes=None,
        period=None,
        seed=SEED,
        fit_ratio=lambda before, after, between: (np.zeros(len(between)), 0.0),
    )
    found = positions(problem)
    expect(any(abs(at - 70) <= 2 for at in found), f"cuts at {found}, and not at the step at 70")
    expect(positions(problem) == found, "gives two different segmentations for the same seed")
    with suppress(ConfigError):
        positions(attrs.evolve(problem, n_changes=2, min_length=20))
    expect_unwritten([problem.series], [_stepped()])


def sliding(model: SlidingModel) -> None:
    vectors = _stepped()[:, :, None]
    for divergence in accepted_divergences(model):
        if (found := model.sliding_scores(divergence, vectors, 20)) is not None:
            boundaries, scores = checked_sliding(model, found, len(vectors), 20)
            peak = boundaries[scores.argmax()]
            expect(abs(peak - 70) < 20, f"has its top score at {peak}, and not at the step at 70")
    expect_unwritten([vectors[:, :, 0]], [_stepped()])
