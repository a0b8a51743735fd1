"""What held-out rows say about a fit: the divergence, the fit's quality and the overlap."""

import math

import numpy as np
from scipy.special import expit

from fdiv.contracts import Divergence, FloatArray, IntArray, PairSampling, Samples, Scores
from fdiv.numerics.ranks import share_below
from fdiv.support.wording import listed


def _limits(held_out: Scores) -> tuple[float, float]:
    return -math.log(len(held_out.numerator)), math.log(len(held_out.denominator))


def ceiling(divergence: Divergence, held_out: Scores) -> float:
    """The most that `clipped_losses` can show: every row at the limit of its own sample."""
    low, high = (divergence.to_score(np.array([limit])) for limit in _limits(held_out))
    return 0.0 - float(divergence.row_losses(Scores(high, low)).mean())


def uncapped(divergence: Divergence, held_out: Scores, sampling: PairSampling) -> float:
    """The divergence if the held-out ratio were exact, which needs no limits and is no bound.

    Each row pays both samples' losses, by its chance of being in each. So no row that is out of
    place can decide it, and for KL on samples far apart it is the numerator's mean log ratio.
    """

    def expected(score: FloatArray) -> FloatArray:
        log_ratio, losses = (
            divergence.plain_log_ratio(score),
            divergence.row_losses(Scores(score, score)),
        )
        return np.asarray(expit(log_ratio) * losses[0] + expit(-log_ratio) * losses[1])

    return 0.0 - float(sampling.mean(Scores(*map(expected, held_out))))


def clipped_losses(divergence: Divergence, held_out: Scores, sampling: PairSampling) -> Scores:
    """The held-out losses, with the ratio limited to what so many rows can support.

    Any function gives a lower bound, and where the samples barely overlap one row with a huge ratio
    would decide the estimate. So the ratio stays within [1/N, D], and within tighter limits, down
    to their square roots, if the bound less two standard errors is then higher.
    """
    log_ratios = [divergence.plain_log_ratio(side) for side in held_out]
    floor, ceiling = _limits(held_out)

    def within(low: float, high: float) -> Scores:
        sides = (
            np.where((x < low) | (x > high), divergence.to_score(x.clip(low, high)), score)
            for x, score in zip(log_ratios, held_out, strict=True)
        )
        return divergence.row_losses(Scores(*sides))

    powers = (1.0, 0.75, 0.5)
    least, most = min(x.min() for x in log_ratios), max(x.max() for x in log_ratios)
    lows = dict.fromkeys(max(p * floor, min(least, 0)) for p in powers)
    highs = dict.fromkeys(min(p * ceiling, max(most, 0)) for p in powers)
    options = (within(low, high) for low in lows for high in highs)
    return min(
        options,
        key=lambda losses: float(sampling.mean(losses) + 2 * sampling.standard_error(losses)),
    )


def divergence_error(
    divergence: Divergence,
    losses: Scores,
    sampling: PairSampling,
    sizes: tuple[float, float],
    n_features: int,
) -> float:
    """The standard error of the divergence from these `losses`, on rows of these effective `sizes`.

    The losses' spread is only the first-order term, which vanishes where the ratio is constant on
    each sample. The second is that of a χ² statistic, whose unit is the cost of a log ratio that is
    off by its sampling error. It has one degree of freedom if the ratio has found a difference, and
    otherwise one for each feature, in any of which a difference may hide.
    """
    estimate, first_order = -float(sampling.mean(losses)), float(sampling.standard_error(losses))
    variance = 1 / sizes[0] + 1 / sizes[1]
    scores = divergence.to_score(math.sqrt(variance) * np.array([-1.0, 1.0]))
    unit = float(divergence.row_losses(Scores(scores, scores)).mean())
    degrees = 1 if estimate > 2 * max(first_order, math.sqrt(2) * unit) else max(n_features, 1)
    # In samples that are told wholly apart, the next row of either may be out of place.
    return max(first_order, math.sqrt(2 * degrees) * unit, variance * estimate)


def gain_losses(log_ratios: Scores) -> Scores:
    """Each row's logistic loss over the constant's. Minus their mean is the ratio's gain."""
    odds = zip(log_ratios, (-1, 1), strict=True)
    return Scores(*((np.logaddexp(0, sign * side) - math.log(2)) / 2 for side, sign in odds))


def poor_fit_warning(
    divergence: Divergence, held_out: Scores, sampling: PairSampling
) -> str | None:
    """One outlier inflates a loss's standard error as much as its mean, so both are bounded."""
    if sampling.mean(divergence.row_losses(held_out)) <= 0:
        return None
    first, second = (expit(divergence.plain_log_ratio(side)) for side in held_out)
    brier = Scores(4 * (1 - first) ** 2 - 1, 4 * second**2 - 1)  # near r = 1, it equals Pearson's
    # On equal distributions any fit loses a little: noise of ±14% loses 0.01. And holding a row
    # out biases a fit against it, by about one over its sample's size.
    usual = 0.01 + sum(2 / side.n_units for side in sampling)
    for losses in (brier, clipped_losses(divergence, held_out, sampling)):
        if sampling.mean(losses) > usual + 2 * sampling.standard_error(losses):
            return (
                "on held-out rows this fit does worse than the constant ratio 1, so its ratio is "
                "mostly noise; use a simpler method, fewer columns or more rows"
            )
    return None


def held_out_auc(scores: Scores, sampling: PairSampling) -> float:
    """The chance that a numerator row outscores a denominator row, counting ties as half."""
    given = scores.denominator, sampling.denominator.row_weights, scores.numerator
    beaten = (share_below(*given, "left") + share_below(*given, "right")) / 2
    return float(sampling.numerator.mean(beaten))


def disjoint_features(samples: Samples, sampling: PairSampling) -> IntArray:
    """The features whose ranges in the two samples do not meet, where chance cannot explain it."""
    numerator, denominator = samples
    low, high = numerator.min(axis=0), numerator.max(axis=0)
    other_low, other_high = denominator.min(axis=0), denominator.max(axis=0)
    apart = (high < other_low) | (other_high < low)
    sizes = [side.n_units for side in sampling]
    log_orderings = math.lgamma(sum(sizes) + 1) - sum(math.lgamma(size + 1) for size in sizes)
    # Two orderings keep the ranges apart, so this allows a chance of 1 in 1000 over the features.
    if log_orderings < math.log(2000 * max(samples.n_features, 1)):
        apart &= (low == high) & (other_low == other_high)
    return np.flatnonzero(apart)


def share_beyond(held_out: Scores, sampling: PairSampling) -> float:
    """The share of the numerator that scores above practically all of the denominator."""
    is_beyond = held_out[0] > np.quantile(held_out[1], 0.998)
    return float(sampling[0].mean(is_beyond.astype(float)))


def overlap_warning(
    held_out: Scores, sampling: PairSampling, disjoint_columns: list[str]
) -> str | None:
    advice = "the ratio and the divergence are unreliable, and weights cannot bridge the gap"
    if disjoint_columns:
        named = listed(disjoint_columns, 5)
        word, pronoun = ("column", "it") if len(disjoint_columns) == 1 else ("columns", "them")
        return (
            f"the samples do not overlap in {word} {named}: {advice}; ignore {pronoun} to compare "
            "the rest"
        )
    # So few units can be separated by chance.
    if min(side.n_units for side in sampling) < 10:
        return None
    # Past this AUC, the ratio's size rests on a few percent of the rows.
    if (auc := held_out_auc(held_out, sampling)) >= 0.98:
        return f"the samples barely overlap (held-out AUC {auc:.3f}): {advice}"
    beyond = share_beyond(held_out, sampling)
    if beyond >= 0.5 and sampling[1].n_units >= 50:
        return (
            f"the samples barely overlap ({beyond:.0%} of numerator rows lie where the "
            f"denominator has almost none): {advice}"
        )
    return None
