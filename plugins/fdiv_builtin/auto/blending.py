"""An outer selector that averages the candidates which validate about equally well.

Taking the smallest held-out loss picks by noise among near equals, and free stacking fits that
noise. So each candidate is first rescaled on held-out rows, which undoes its search's overfitting,
and then weighted by its held-out likelihood times a prior that falls with its stated complexity.
Models such as trees err in other ways than subspaces do, so those are then stacked on the average.

All gains are in nats of held-out log-likelihood, summed over the rows.
"""

import attrs
import numpy as np

from fdiv.contracts import Blend, FloatArray, IntArray, Rows, Scores, Selection, Tuning, settings
from fdiv.numerics.logistic import Labels
from fdiv_builtin.auto.racing import Standings, charges, is_stopped, race
from fdiv_builtin.auto.stacking import add_complementary, fit_blend
from fdiv_builtin.selection.validation import FoldSelector


def _averaged(merit: FloatArray, standings: Standings) -> Blend:
    """The near equals by their merit, and any others of finite merit that see what they miss."""
    log_ratios, labels, calibrations, _ = standings
    scales = np.array([each.weights[0] for each in calibrations])
    shares = np.exp((merit - merit.max()) / 2.5)  # tempered, since held-out gains are noisy
    shares[shares < 0.1] = 0  # each member costs a final fit
    shares /= shares.sum()
    eligible = log_ratios * np.isfinite(merit)[:, None]
    # A χ² of 12, which the best of 16 candidates seldom has by chance.
    blend, added = add_complementary(scales * shares, eligible, labels, needed=6.0)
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
    if not len(stopped):
        return None
    weights = blend.weights if blend else np.zeros(len(log_ratios))
    current = (weights @ log_ratios)[None]
    _, before = fit_blend(current, labels)
    stack, gain = fit_blend(np.vstack([current, log_ratios[stopped]]), labels)
    # A model gains about 4 nats by being stopped on the rows that score it, and under 1% more is
    # not worth slower scoring and a rougher ratio.
    if gain - before <= needed + 4 + 0.01 * before:
        return None
    weights = weights * stack.weights[0]
    weights[stopped] = stack.weights[1:]
    return Blend(weights, stack.offset)


def _among(blend: Blend, places: FloatArray) -> Blend:
    limit = blend.limit and _among(blend.limit, places)
    return Blend(blend.weights @ places, blend.offset, limit)


@attrs.frozen(kw_only=True)
class Blending(FoldSelector):
    """K-fold validation by the logistic loss, ending in a weighted average of log ratios.

    If the constant ratio is a candidate, it wins unless another gains `evidence` nats over it,
    and more with many features or few rows, where a search finds more by chance.

    After the first and the second fold, a candidate leaves if it is 2.5 standard errors behind the
    leader and adds nothing to the best blend. Of the nearer ones, all the trees stay, and so do all
    single directions if one of them leads. Otherwise the best two single directions and the best
    two wider candidates stay, and then one of each. With under 20 rows or groups in a sample,
    nothing leaves.

    Each log ratio is rescaled on held-out rows, which undoes its search's overfitting. Those that
    score about equally well are averaged, after a charge of 4 ln c nats for a complexity c. Any
    that see what the others miss are multiplied in, and trees are stacked on top if that gains
    about 10 nats and 1%.
    """

    folds: int = settings.integer(4, minimum=2)
    evidence: float = settings.number(3.0)

    @property
    def blends(self) -> bool:
        return True

    def select(self, tuning: Tuning, rng: np.random.Generator) -> Selection:
        finishers, scores, shares = race(tuning, self.folds, rng)
        standings = Standings.of(tuning, scores, Rows(*map(np.arange, tuning.sizes)))
        log_ratios, labels, is_constant = *standings[:2], standings.is_constant
        gains = shares * standings.gains.max()
        gains[finishers] = standings.gains
        loss = 0.0 - gains / sum(labels.totals)

        # A search finds most by chance with many features, and near a hundred rows a sample.
        scarcity = min(1.0, sum(100 / size for size in labels.totals))
        needed = self.evidence + np.log(tuning.n_features) * (0.3 + 1.3 * scarcity)
        stopped = np.flatnonzero(is_stopped(tuning)[finishers])
        gains[is_stopped(tuning)] = -np.inf
        merit, is_clear = gains - charges(tuning), gains - np.log(tuning.complexity) > needed

        blend = None
        if is_clear[finishers].any() or not is_constant.any():
            blend = _averaged(merit[finishers], standings)
        blend = _stacked(blend, stopped, log_ratios, labels, needed) or blend
        if blend is None:
            at = int(is_constant.argmax())
            return Selection(loss=loss, best=int(finishers[at]), scores=scores.at(at))
        held_out = Scores(*(blend.score(tuning.divergence, side) for side in scores))
        blend = _among(blend, np.eye(len(loss))[finishers])
        # The subspace to report is the best of the subspaces, even if another model leads.
        merit = merit[: len(loss) - len(tuning.other_models)]
        if (is_used := blend.weights[: len(merit)] > 0).any():
            merit = np.where(is_used, merit, -np.inf)
        best = int(merit.argmax())
        is_empty = best in finishers[is_constant] or (is_constant.any() and not is_clear.any())
        if is_empty and blend.weights.any():
            best = int(blend.weights.argmax())
        return Selection(loss=loss, best=best, scores=held_out, blend=blend)
