"""An outer selector that averages the candidates which validate about equally well.

Taking the smallest held-out loss picks by noise among near equals, and free stacking fits that
noise. So each candidate is first rescaled on held-out rows, which undoes its search's overfitting,
and then weighted by its held-out likelihood times a prior that falls with its stated complexity.
Models such as trees err in other ways than subspaces do, so those are then stacked on the average.
"""

import attrs
import numpy as np
import scipy.optimize

from fdiv.contracts import (
    Blend,
    FloatArray,
    IntArray,
    Scores,
    Selection,
    StoppedModel,
    Tuning,
    settings,
)
from fdiv.numerics import newton
from fdiv.numerics.logistic import Labels
from fdiv.numerics.scales import standardised
from fdiv_builtin.auto.model import LinearModel
from fdiv_builtin.selection.validation import FoldSelector, out_of_fold_scores

# All gains are in nats of held-out log-likelihood, summed over the rows.
_COST_OF_LOG_COMPLEXITY = 4.0
_TEMPERATURE = 2.5  # held-out gains are noisy, so near equals share the weight
_MIN_SHARE = 0.1  # of the best one's; each member costs a final fit
_GAIN_TO_JOIN = 6.0  # a χ² of 12, which the best of 16 candidates seldom has by chance
_MAX_JOINS = 3  # each costs a final fit too
_FEW_ROWS = 100  # a sample; near this, a search finds most by chance
_CHANCE, _CHANCE_IF_FEW = 0.3, 1.3  # what a search finds by chance, for each log of the features
_MIN_SCALE = 0.3  # a member that was shrunk further is mostly noise, and is not stretched back
# Held-out gains cannot tell a straight link from a curved one that is a little worse. So a model
# within these nats of the best subspace has this share, which quarters the harm of either error.
_NEAR_LEAD, _OWN_SHARE = 4.0, 0.5
_BEND, _LIGHT_TAILS = 3.0, 4.0  # past this χ² or kurtosis, it errs in the tails beyond its loss
_GAIN_TO_STACK = 4.0  # about what a model gains by being stopped on the rows that score it
_SHARE_TO_STACK = 0.01  # of the gain so far; less is not worth slower scoring and a rougher ratio


def _bounded_step(hessian: FloatArray, gradient: FloatArray, theta: FloatArray) -> FloatArray:
    """Newton's step for a free offset, then weights that may stretch a candidate only a little."""
    low, high = np.zeros_like(theta), np.full_like(theta, 1.3)
    low[0], high[0] = -np.inf, np.inf
    step = -newton.solve(hessian, gradient)
    if np.all((low <= theta + step) & (theta + step <= high)):
        return step
    root = np.linalg.cholesky(hessian)
    target = np.linalg.solve(root, hessian @ theta - gradient)
    found = scipy.optimize.lsq_linear(root.T, target, (low, high), method="bvls")
    # A weight at its bound must be exactly 0, or its candidate would be fitted.
    return np.where(found.active_mask < 0, 0.0, found.x) - theta


def fit_blend(log_ratios: FloatArray, labels: Labels) -> tuple[Blend, float]:
    """The likeliest offset and bounded, non-negative weights, and their gain over the constant."""
    terms = np.vstack([np.ones(log_ratios.shape[1]), log_ratios]).T
    ridges = np.append(0.0, np.full(len(log_ratios), 0.5))  # alike candidates stay solvable
    theta, _ = newton.minimize(
        lambda theta: newton.expansion(terms, labels.loss(terms @ theta)),
        ridges,
        np.zeros(len(ridges)),
        step_tolerance=1e-3,
        find_step=_bounded_step,
        advice=None,
    )
    loss = labels.row_losses(labels.probability(terms @ theta)).sum() + ridges @ theta**2 / 2
    return Blend(theta[1:], float(theta[0])), float(labels.null_loss - loss)


def _trusted(wider: Blend, first: Blend, gain: float, chance: float) -> Blend:
    """From its `first` member alone toward a `wider` blend, as its gain goes past that of chance.

    A gain that only just passes is often luck, and full weights would then cost most.
    """
    alone = np.pad(first.weights, (0, len(wider.weights) - 1))
    return Blend(alone, first.offset, wider).diluted((chance / gain) ** 2)


def _join_others(weights: FloatArray, log_ratios: FloatArray, labels: Labels) -> tuple[Blend, bool]:
    """Rescale the blend, let in candidates that see what it missed, and say if there were any."""
    blend, _ = fit_blend((weights @ log_ratios)[None], labels)
    weights = weights * blend.weights[0]
    joined = False
    for _ in range(_MAX_JOINS):
        current = weights @ log_ratios
        probability = labels.probability(blend.offset + current)
        root = np.sqrt(labels.curvatures(probability))
        known = np.linalg.qr(np.column_stack([root, root * current]))[0]
        new = log_ratios * root
        new -= new @ known @ known.T
        slope = np.maximum(new @ (labels.residuals(probability) / root), 0)
        gains = slope**2 / (2 * np.einsum("ij,ij->i", new, new) + 2)
        if gains.max() < _GAIN_TO_JOIN:
            break
        both, _ = fit_blend(np.vstack([current, log_ratios[gains.argmax()]]), labels)
        blend = _trusted(both, Blend(np.ones(1), blend.offset), gains.max(), _GAIN_TO_JOIN)
        weights = weights * blend.weights[0]
        weights[gains.argmax()] += blend.weights[1]
        joined = True
    return Blend(weights, blend.offset), joined


def _is_straight(log_ratio: FloatArray, alone: Blend, labels: Labels) -> bool:
    """Whether it has light tails, and a score test sees no need for it to curve or level off."""
    z = standardised(log_ratio)
    probability = labels.probability(alone.offset + alone.weights[0] * log_ratio)
    root = np.sqrt(labels.curvatures(probability))
    terms = np.linalg.qr(np.column_stack([root, root * z, root * z**2, root * np.tanh(z)]))[0]
    bend = np.square(labels.residuals(probability) / root @ terms[:, 2:]).sum()
    return bool(bend < _BEND and np.mean(z**4) < _LIGHT_TAILS)


def _contending(merit: FloatArray, gains: FloatArray) -> FloatArray:
    return np.where(gains >= gains.max() / 2 - 1e-6, merit, -np.inf)


def _averaged(
    merit: FloatArray,
    alone: list[tuple[Blend, float]],
    log_ratios: FloatArray,
    labels: Labels,
    straight: IntArray,
    stopped: IntArray,
) -> Blend:
    """The near equals by their merit, and any others that see what they miss."""
    is_rival = ~np.isin(np.arange(len(merit)), np.r_[straight, stopped])
    scales = np.array([blend.weights[0] for blend, _ in alone])
    shares = np.exp((merit - merit.max()) / _TEMPERATURE)
    shares[shares < _MIN_SHARE] = 0
    shares /= shares.sum()
    gains = np.array([gain for _, gain in alone])
    for k in straight:
        is_near = np.isfinite(merit[k]) and gains[k] >= gains[is_rival].max() - _NEAR_LEAD
        if is_near and shares[k] < _OWN_SHARE and _is_straight(log_ratios[k], alone[k][0], labels):
            shares *= (1 - _OWN_SHARE) / (1 - shares[k])
            shares[k] = _OWN_SHARE
    offered = log_ratios * (is_rival | (shares > 0))[:, None]
    blend, joined = _join_others(scales * shares, offered, labels)
    limit = Blend(shares)
    if joined:  # each member's own calibration is taken back out
        weights = blend.weights / np.maximum(scales, _MIN_SCALE)
        limit = Blend(weights, blend.offset - weights @ [own.offset for own, _ in alone])
    return attrs.evolve(blend, limit=limit)


def _stacked(
    blend: Blend | None, stopped: IntArray, log_ratios: FloatArray, labels: Labels, needed: float
) -> Blend | None:
    """The blend and the `stopped` candidates under free weights, if that is clearly better."""
    weights = blend.weights if blend else np.zeros(len(log_ratios))
    current = (weights @ log_ratios)[None]
    own, before = fit_blend(current, labels)
    stack, gain = fit_blend(np.vstack([current, log_ratios[stopped]]), labels)
    chance = needed + _GAIN_TO_STACK
    if gain - before <= chance + _SHARE_TO_STACK * before:
        return None
    stack = _trusted(stack, own, gain - before, chance)
    weights = weights * stack.weights[0]
    weights[stopped] = stack.weights[1:]
    return Blend(weights, stack.offset)


@attrs.frozen(kw_only=True)
class Blending(FoldSelector):
    """K-fold validation by the logistic loss, ending in a weighted average of log ratios.

    If the constant ratio is a candidate, it wins unless another gains `evidence` nats over it,
    and more with many features or few rows, where a search finds more by chance.
    """

    folds: int = settings.integer(4, minimum=2)
    evidence: float = settings.number(3.0)

    @property
    def blends(self) -> bool:
        return True

    def select(self, tuning: Tuning, rng: np.random.Generator) -> Selection:
        divergence, scores = tuning.divergence, out_of_fold_scores(tuning, self.folds, rng)
        log_ratios = divergence.plain_log_ratio(np.hstack(scores))
        # Gains count as evidence only as far as the rows' held-out log ratios are independent.
        worth = tuning.sampling.weights(np.split(log_ratios.T, tuning.sizes[:1]))
        labels = Labels(tuning.sizes, worth)
        alone = [fit_blend(row[None], labels) for row in log_ratios]
        gains = np.array([gain for _, gain in alone])
        loss = 0.0 - gains / sum(labels.totals)

        count = len(gains) - len(tuning.other_models)  # of the subspaces
        stopped, straight = (
            count + np.flatnonzero([isinstance(model, kind) for model in tuning.other_models])
            for kind in (StoppedModel, LinearModel)
        )
        is_constant = np.abs(log_ratios[:count]).max(axis=1) < 1e-12
        log_complexity = np.log(tuning.complexity)
        gains[stopped] = -np.inf
        scarcity = min(1.0, sum(_FEW_ROWS / size for size in labels.totals))
        needed = self.evidence + np.log(tuning.n_features) * (_CHANCE + _CHANCE_IF_FEW * scarcity)

        blend, best = None, int(is_constant.argmax())
        if not is_constant.any() or (gains - log_complexity).max() > needed:
            merit = gains - _COST_OF_LOG_COMPLEXITY * log_complexity
            # The subspace to report is the best of the subspaces, even if another model leads.
            best = int(_contending(merit[:count], gains[:count]).argmax())
            blend = _averaged(
                _contending(merit, gains), alone, log_ratios, labels, straight, stopped
            )
        blend = _stacked(blend, stopped, log_ratios, labels, needed) or blend
        if blend is None:
            return Selection(loss=loss, best=best, scores=scores.at(best))
        if is_constant[best] and blend.weights.any():
            best = int(blend.weights.argmax())
        held_out = Scores(*(blend.score(divergence, side) for side in scores))
        return Selection(loss=loss, best=best, scores=held_out, blend=blend)
