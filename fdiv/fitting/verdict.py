"""Whether two samples come from one law: the one test behind a fit's verdict and `two_sample_test`.

It has two halves. Cheap statistics use all the rows, and are refitted in every permutation. The
method's ratio is too dear for that, so it is fitted on half the rows and tested on the others.
Each half has a fixed share of the level, so the p-value is valid however the two are related.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fdiv.contracts import PairSampling, Rows
from fdiv.fitting.permutation import Permutations, refitted_test, score_test
from fdiv.fitting.pipeline import Outcome, fit_arrays
from fdiv.registry.recipe import Recipe
from fdiv.rows.sources import ArraySource
from fdiv.support.limits import MIN_ROWS
from fdiv.tables import Encoding

LEVEL = 0.05  # the conventional chance of a false alarm, at which every verdict is given
PERMUTATIONS = 999  # the least p-value is then 0.001, and one near 0.05 is known to 0.007
RATIO_UNITS = 2 * MIN_ROWS  # a sample, for the ratio to be fitted on half of them
_RATIO_SHARE = 0.1  # of the level; small, since the ratio is tested on only half the rows


class Halves(NamedTuple):
    """The rows to fit, which are half of each sample or `max_rows`, and the rows to test."""

    seen: Rows
    unseen: Rows

    @classmethod
    def of(cls, sampling: PairSampling, max_rows: int, rng: np.random.Generator) -> "Halves":
        if not sampling.is_grouped:
            each = [side.divide(min(side.n_rows // 2, max_rows), rng) for side in sampling]
            return cls(*(Rows(*(np.sort(own[part]) for own in each)) for part in (0, 1)))
        seen, unseen = sampling.splits(2, rng)[0]
        few = (
            rows[side.subsample(max_rows, rng)]
            for rows, side in zip(seen, sampling.take(seen), strict=True)
        )
        return cls(Rows(*few), unseen)

    def fit(
        self,
        recipe: Recipe,
        samples: Sequence[NDArray[Any]],
        sampling: PairSampling,
        seed: int,
        encoding: Encoding,
    ) -> Outcome:
        rows = [own[at] for own, at in zip(samples, self.seen, strict=True)]
        return fit_arrays(recipe, rows, seed, encoding, sampling.take(self.seen))


@attrs.frozen(eq=False)
class Verdict:
    """`parts` has each part's own p-value, and `fit` any ratio that was fitted on half the rows."""

    p_value: float
    parts: dict[str, float]
    refitted: Permutations
    fit: Outcome | None = None
    halves: Halves | None = None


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
    # The chance that a row is the first's: bounded, and the best score against a small difference.
    odds, score = np.log(len(samples[0]) / len(samples[1])), fit.predictor.plain_log_ratio
    first, second = (
        expit(odds + ArraySource(rows).apply(score)[at])
        for rows, at in zip(samples, halves.unseen, strict=True)
    )
    draws = round((1 + permutations) / _RATIO_SHARE) - 1
    ratio = score_test(first, second, sampling.take(halves.unseen), draws, splitting)
    p_value = min(refitted.p_value / (1 - _RATIO_SHARE), ratio / _RATIO_SHARE, 1.0)
    return Verdict(p_value, refitted.part_p_values | {"ratio": ratio}, refitted, fit, halves)
