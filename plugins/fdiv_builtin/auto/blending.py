"""An outer selector that averages the candidates which validate about equally well.

Taking the smallest held-out loss picks by noise among near equals, and free stacking fits that
noise. So each candidate is first rescaled on held-out rows, which undoes its search's overfitting,
and then weighted by its held-out likelihood times a prior that falls with its stated complexity.
Models such as trees err in other ways than subspaces do, so those are then stacked on the average.

All gains are in nats of held-out log-likelihood, summed over the rows.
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
from fdiv_builtin.selection.validation import FoldSelector, out_of_fold_scores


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


def _add_complementary(
    weights: FloatArray, log_ratios: FloatArray, labels: Labels
) -> tuple[Blend, bool]:
    """Rescale the blend, add candidates by forward selection, and say if there were any."""
    blend, _ = fit_blend((weights @ log_ratios)[None], labels)
    weights = weights * blend.weights[0]
    added = False
    for _ in range(3):  # each costs a final fit
        current = weights @ log_ratios
        probability = labels.probability(blend.offset + current)
        root = np.sqrt(labels.curvatures(probability))
        known = np.linalg.qr(np.column_stack([root, root * current]))[0]
        new = log_ratios * root
        new -= new @ known @ known.T
        slope = np.maximum(new @ (labels.residuals(probability) / root), 0)
        gains = slope**2 / (2 * np.einsum("ij,ij->i", new, new) + 2)
        if gains.max() < 6:  # a χ² of 12, which the best of 16 candidates seldom has by chance
            break
        blend, _ = fit_blend(np.vstack([current, log_ratios[gains.argmax()]]), labels)
        weights = weights * blend.weights[0]
        weights[gains.argmax()] += blend.weights[1]
        added = True
    return Blend(weights, blend.offset), added


def _averaged(
    merit: FloatArray, calibrations: list[Blend], log_ratios: FloatArray, labels: Labels
) -> Blend:
    """The near equals by their merit, and any others of finite merit that see what they miss."""
    scales = np.array([each.weights[0] for each in calibrations])
    shares = np.exp((merit - merit.max()) / 2.5)  # tempered, since held-out gains are noisy
    shares[shares < 0.1] = 0  # each member costs a final fit
    shares /= shares.sum()
    eligible = log_ratios * np.isfinite(merit)[:, None]
    blend, added = _add_complementary(scales * shares, eligible, labels)
    limit = Blend(shares)
    if added:
        # Each member's own calibration is taken back out, unless it is mostly noise.
        weights = blend.weights / np.maximum(scales, 0.3)
        limit = Blend(weights, blend.offset - weights @ [each.offset for each in calibrations])
    return attrs.evolve(blend, limit=limit)


def _stacked(
    blend: Blend | None, stopped: IntArray, log_ratios: FloatArray, labels: Labels, needed: float
) -> Blend | None:
    """The blend and the `stopped` candidates under free weights, if that is clearly better."""
    weights = blend.weights if blend else np.zeros(len(log_ratios))
    current = (weights @ log_ratios)[None]
    _, before = fit_blend(current, labels)
    stack, gain = fit_blend(np.vstack([current, log_ratios[stopped]]), labels)
    # A model gains about 4 nats by being stopped on the rows that score it, and under 1% more is
    # not row_weights slower scoring and a rougher ratio.
    if gain - before <= needed + 4 + 0.01 * before:
        return None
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
        row_weights = tuning.sampling.weights(np.split(log_ratios.T, tuning.sizes[:1]))
        labels = Labels(tuning.sizes, row_weights)
        alone = [fit_blend(row[None], labels) for row in log_ratios]
        gains = np.array([gain for _, gain in alone])
        loss = 0.0 - gains / sum(labels.totals)

        count = len(gains) - len(tuning.other_models)  # of the subspaces
        is_stopped = [isinstance(model, StoppedModel) for model in tuning.other_models]
        stopped = count + np.flatnonzero(is_stopped)
        is_constant = np.abs(log_ratios[:count]).max(axis=1) < 1e-12
        log_complexity = np.log(tuning.complexity)
        gains[stopped] = -np.inf
        # A search finds most by chance with many features, and near a hundred rows a sample.
        scarcity = min(1.0, sum(100 / size for size in labels.totals))
        needed = self.evidence + np.log(tuning.n_features) * (0.3 + 1.3 * scarcity)

        blend, best = None, int(is_constant.argmax())
        if not is_constant.any() or (gains - log_complexity).max() > needed:
            merit = gains - 4 * log_complexity
            # The subspace to report is the best of the subspaces, even if another model leads.
            best = int(merit[:count].argmax())
            blend = _averaged(merit, [each for each, _ in alone], log_ratios, labels)
        blend = _stacked(blend, stopped, log_ratios, labels, needed) or blend
        if blend is None:
            return Selection(loss=loss, best=best, scores=scores.at(best))
        if is_constant[best] and blend.weights.any():
            best = int(blend.weights.argmax())
        held_out = Scores(*(blend.score(divergence, side) for side in scores))
        return Selection(loss=loss, best=best, scores=held_out, blend=blend)
