"""An outer selector that averages the candidates which validate about equally well.

Taking the smallest held-out loss picks by noise among near equals, and free stacking fits that
noise. So each candidate is first rescaled on held-out rows, which undoes its search's overfitting,
and then weighted by its held-out likelihood times a prior that falls with its place in the list.
"""

import attrs
import numpy as np
import scipy.optimize

from fdiv.contracts import Blend, FloatArray, Scores, Selection, Tuning, settings
from fdiv_builtin.numerics.logistic import Labels
from fdiv_builtin.selection.validation import FoldSelector, out_of_fold_scores

# All gains are in nats of held-out log-likelihood, summed over the rows.
_COST_OF_LOG_RANK = 4.0
_TEMPERATURE = 2.5  # held-out gains are noisy, so near equals share the weight
_MIN_SHARE = 0.1  # of the best one's; each member costs a final fit
_GAIN_TO_JOIN = 6.0  # a χ² of 12, which the best of 16 candidates seldom has by chance
_MAX_JOINS = 3  # each costs a final fit too
_MAX_SCALE = 1.3  # rescaling is to undo overfitting, and may stretch only a little
_RIDGE = 0.5  # keeps the weights of alike candidates solvable
_FEW_ROWS = 100  # a sample; near this, a search finds most by chance
_CHANCE, _CHANCE_IF_FEW = 0.3, 1.3  # what a search finds by chance, for each log of the features
_MIN_SCALE = 0.3  # a member that was shrunk further is mostly noise, and is not stretched back


def fit_blend(log_ratios: FloatArray, labels: Labels) -> tuple[Blend, float]:
    """The likeliest offset and bounded, non-negative weights, and their gain over the constant."""
    count = len(log_ratios)
    weights, offset, loss = np.zeros(count), 0.0, labels.null_loss
    probability = labels.probability(np.zeros(log_ratios.shape[1]))
    for _ in range(30):
        curvature = labels.curvatures(probability)
        residual = labels.residuals(probability)
        means = log_ratios @ curvature / curvature.sum()
        centered = log_ratios - means[:, None]
        hessian = (centered * curvature) @ centered.T
        factor = np.linalg.cholesky(hessian + _RIDGE * np.eye(count))
        target = np.linalg.solve(factor, hessian @ weights + centered @ residual)
        step = np.minimum(scipy.optimize.nnls(factor.T, target)[0], _MAX_SCALE) - weights
        shift = residual.sum() / curvature.sum() - means @ step
        for length in 0.5 ** np.arange(12):
            trial = weights + length * step
            probability = labels.probability(offset + length * shift + trial @ log_ratios)
            gain = loss - labels.row_losses(probability).sum() - _RIDGE * trial @ trial / 2
            if gain >= -1e-9:
                weights, offset, loss = trial, offset + length * shift, loss - gain
                break
        if gain < 1e-3:
            break
    return Blend(weights, float(offset)), float(labels.null_loss - loss)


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
        blend, _ = fit_blend(np.vstack([current, log_ratios[gains.argmax()]]), labels)
        weights = weights * blend.weights[0]
        weights[gains.argmax()] += blend.weights[1]
        joined = True
    return Blend(weights, blend.offset), joined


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
        scales = np.array([blend.weights[0] for blend, _ in alone])
        gains = np.array([gain for _, gain in alone])
        loss = 0.0 - gains / sum(labels.totals)

        is_constant = np.abs(log_ratios).max(axis=1) < 1e-12
        log_ranks = np.log(np.maximum(np.cumsum(~is_constant), 1))
        scarcity = min(1.0, sum(_FEW_ROWS / size for size in labels.totals))
        needed = self.evidence + np.log(tuning.n_features) * (_CHANCE + _CHANCE_IF_FEW * scarcity)
        if is_constant.any() and (gains - log_ranks).max() <= needed:
            best = int(is_constant.argmax())
            return Selection(loss=loss, best=best, scores=scores.at(best))

        merit = np.where(
            gains >= gains.max() / 2 - 1e-6, gains - _COST_OF_LOG_RANK * log_ranks, -np.inf
        )
        shares = np.exp((merit - merit.max()) / _TEMPERATURE)
        shares[shares < _MIN_SHARE] = 0
        shares /= shares.sum()
        blend, joined = _join_others(scales * shares, log_ratios, labels)
        limit = Blend(shares)
        if joined:  # each member's own calibration is taken back out
            weights = blend.weights / np.maximum(scales, _MIN_SCALE)
            limit = Blend(weights, blend.offset - weights @ [own.offset for own, _ in alone])
        blend = attrs.evolve(blend, limit=limit)
        held_out = Scores(*(blend.score(divergence, side) for side in scores))
        return Selection(loss=loss, best=int(merit.argmax()), scores=held_out, blend=blend)
