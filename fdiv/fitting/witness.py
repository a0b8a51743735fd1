"""Which ratio of a fit to test on further rows, and whether it shows promise.

A fit must be sure of a ratio before it gives up the constant, since its errors would be used. A
test has fresh rows to check with, so it can also try the ensembles that the fit passed over.
"""

from typing import NamedTuple

import attrs
import numpy as np
from scipy.special import expit

from fdiv.contracts import Blend, FloatArray, PairSampling, Scores
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.predictor import Member
from fdiv.fitting.tuning import scored

# In standard errors. Trees are stopped on the rows that score them, and so pass 2 in four of ten
# fits to equal laws. They pass this in one of seven.
_PROMISE = 2.5


class Witness(NamedTuple):
    """`fit` has the ratio to test as its predictor."""

    fit: Outcome
    shows_promise: bool


def chances(log_ratio: FloatArray, sampling: PairSampling) -> FloatArray:
    """That a row is the first sample's: bounded, and the best score against a small difference."""
    return np.asarray(expit(np.log(sampling[0].n_rows / sampling[1].n_rows) + log_ratio))


def witness_of(fit: Outcome) -> Witness:
    """The fit's own ratio, unless it shows no promise and an ensemble did better."""

    def lead(held_out: Scores, sampling: PairSampling) -> float:
        """How far the first sample's scores are ahead, in standard errors."""
        log_ratios = map(fit.recipe.divergence.plain_log_ratio, held_out)
        first, second = (chances(own, fit.sampling) for own in log_ratios)
        gap = Scores(first, -second)
        return float(sampling.mean(gap) / (sampling.standard_error(gap) + 1e-9))

    selection, ensembles = fit.choice.selection, fit.choice.ensembles
    own = lead(selection.scores, scored(selection, fit.sampling))
    others = [lead(each.held_out, fit.sampling) for each in ensembles]
    if own > _PROMISE or own >= max(others, default=own):
        return Witness(fit, own > _PROMISE)
    members = tuple(Member(None, each) for each in ensembles[int(np.argmax(others))].fits)
    mean = Blend(np.full(len(members), 1 / len(members)))
    predictor = attrs.evolve(fit.predictor, members=members, blend=mean)
    return Witness(attrs.evolve(fit, predictor=predictor), max(others) > _PROMISE)
