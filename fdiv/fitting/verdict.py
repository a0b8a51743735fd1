"""Whether two samples differ: the one test behind a fit's verdict and `two_sample_test`.

Cheap statistics use all the rows, and are refitted in every permutation. The method's ratio costs
too much for that, so it is fitted on half the rows and tested on the others, with a tenth of the
level.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import PairSampling, Rows
from fdiv.fitting.pipeline import Outcome, fit_arrays
from fdiv.fitting.tested_ratio import class_probabilities, ratio_to_test
from fdiv.inference.permutation import Permutations, refitted_test, score_test
from fdiv.inference.resampling import bonferroni
from fdiv.registry.recipe import Recipe
from fdiv.rows.sources import ArraySource
from fdiv.support.limits import MIN_ROWS
from fdiv.tables import Encoding

LEVEL = 0.05  # the conventional chance of a false alarm, at which every verdict is given
PERMUTATIONS = 999  # the least p-value is then 0.001, and one near 0.05 is known to 0.007
RATIO_UNITS = 2 * MIN_ROWS  # a sample, for the ratio to be fitted on half of them


class Halves(NamedTuple):
    """The rows to fit, which are half of each sample or `max_rows`, and the rows to test."""

    train: Rows
    held_out: Rows

    @classmethod
    def of(cls, sampling: PairSampling, max_rows: int, rng: np.random.Generator) -> "Halves":
        if not sampling.is_grouped:
            each = [side.divide(min(side.n_rows // 2, max_rows), rng) for side in sampling]
            return cls(*(Rows(*(np.sort(own[part]) for own in each)) for part in (0, 1)))
        train, held_out = sampling.splits(2, rng)[0]
        few = (
            rows[side.subsample(max_rows, rng)]
            for rows, side in zip(train, sampling.take(train), strict=True)
        )
        return cls(Rows(*few), held_out)

    def fit(
        self,
        recipe: Recipe,
        samples: Sequence[NDArray[Any]],
        sampling: PairSampling,
        seed: int,
        encoding: Encoding,
    ) -> Outcome:
        rows = [own[at] for own, at in zip(samples, self.train, strict=True)]
        return fit_arrays(recipe, rows, seed, encoding, sampling.take(self.train))


@attrs.frozen(eq=False)
class Verdict:
    """`parts` has each part's own p-value, and `fit` any ratio that was fitted on half the rows.

    `tested` is that fit with the ratio that was tested, which may be one that it passed over.
    """

    p_value: float
    parts: dict[str, float]
    refitted: Permutations
    fit: Outcome | None = None
    halves: Halves | None = None
    tested: Outcome | None = None


def splitting_rng(seed: int) -> np.random.Generator:
    """It gives a verdict and an explanation the same halves."""
    return np.random.default_rng([seed, 10]).spawn(2)[1]


def reach_verdict(
    recipe: Recipe | None,
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    seed: int,
    encoding: Encoding,
    permutations: int = PERMUTATIONS,
) -> Verdict:
    """Without a recipe, or with too few rows for it, the cheap statistics have the whole level."""
    refitting, splitting = np.random.default_rng([seed, 10]).spawn(1)[0], splitting_rng(seed)
    refitted = refitted_test(samples, sampling, permutations, refitting)
    if recipe is None or min(side.n_units for side in sampling) < RATIO_UNITS:
        return Verdict(refitted.p_value, refitted.part_p_values | {"ratio": np.nan}, refitted)
    halves = Halves.of(sampling, recipe.max_rows, splitting)
    fit = halves.fit(recipe, samples, sampling, seed, encoding)
    tested = ratio_to_test(fit)
    first, second = (
        class_probabilities(ArraySource(rows).apply(tested.predictor.plain_log_ratio)[at], sampling)
        for rows, at in zip(samples, halves.held_out, strict=True)
    )
    draws = 10 * (1 + permutations)  # so that the ratio alone can give the least p-value
    ratio = score_test(first, second, sampling.take(halves.held_out), draws - 1, splitting)
    p_value = bonferroni([refitted.p_value, ratio], [0.9, 0.1])
    parts = refitted.part_p_values | {"ratio": ratio}
    return Verdict(p_value, parts, refitted, fit, halves, tested)
