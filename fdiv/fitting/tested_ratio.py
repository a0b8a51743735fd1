"""Which ratio of a fit to test on further rows.

A fit must be sure of a ratio before it gives up the constant, since its errors would be used. A
test has fresh rows to check with, so it can also try the ensembles that the fit passed over.
"""

from functools import partial

import attrs
import numpy as np
from scipy.special import expit

from fdiv.contracts import Blend, FloatArray, PairSampling, RatioModel, Scores
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.predictor import Member
from fdiv.fitting.tuning import scored
from fdiv.registry.recipe import Recipe


def class_probabilities(log_ratio: FloatArray, sampling: PairSampling) -> FloatArray:
    """That a row is the first sample's: bounded, and the best score against a small difference."""
    return np.asarray(expit(np.log(sampling[0].n_rows / sampling[1].n_rows) + log_ratio))


def alone(recipe: Recipe, model: RatioModel) -> Recipe:
    """One of a recipe's other models, on all the features."""
    return Recipe(
        divergence=recipe.divergence, model=model, scale=recipe.scale, max_rows=recipe.max_rows
    )


def ratio_to_test(fit: Outcome) -> Outcome:
    """The fit, with an ensemble as its predictor if that did better on the validation rows."""

    def z_score(held_out: Scores, sampling: PairSampling) -> float:
        """How far the first sample's scores are ahead, in standard errors."""
        log_ratios = map(fit.recipe.divergence.plain_log_ratio, held_out)
        first, second = (class_probabilities(own, fit.sampling) for own in log_ratios)
        gap = Scores(first, -second)
        return float(sampling.mean(gap) / (sampling.standard_error(gap) + 1e-9))

    selection, ensembles = fit.choice.selection, fit.choice.ensembles
    own = z_score(selection.scores, scored(selection, fit.sampling))
    others = [z_score(each.held_out, fit.sampling) for each in ensembles]
    # Trees stop early on the rows that score them, so a clear result of the fit's own stands.
    if own > 2.5 or own >= max(others, default=own):
        return fit
    best = ensembles[int(np.argmax(others))]
    members = tuple(Member(None, each, best.model) for each in best.fits)
    mean = Blend(np.full(len(members), 1 / len(members)))
    predictor = attrs.evolve(fit.predictor, members=members, blend=mean)
    return attrs.evolve(fit, predictor=predictor, held_out=partial(fit.held_out, best))
