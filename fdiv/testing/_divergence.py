"""Checks of a divergence: its derivatives, and that its bound is tight at the true ratio."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fdiv.contracts import LOG_RATIO_CEILING, LOG_RATIO_FLOOR, Divergence, FloatArray, Loss
from fdiv.testing._tools import (
    expect,
    expect_all_close,
    expect_close,
    expect_unwritten,
    slope_at_zero,
)


def _log_ratios() -> FloatArray:
    """Two-dimensional, as scores over a grid are, and off the round values where kinks lie."""
    return np.linspace(-2.93, 3.07, 24).reshape(2, 12)


def _losses(divergence: Divergence) -> dict[str, Callable[[FloatArray], Loss]]:
    return {
        "numerator_loss": divergence.numerator_loss,
        "denominator_loss": divergence.denominator_loss,
    }


def derivatives(divergence: Divergence) -> None:
    score = divergence.to_score(_log_ratios())
    for name, loss in _losses(divergence).items():
        _derivatives_of(name, loss, score)


def _derivatives_of(name: str, loss: Callable[[FloatArray], Loss], score: FloatArray) -> None:
    at = loss(score.copy())
    shaped = isinstance(at, Loss) and all(np.shape(part) == score.shape for part in at)
    expect(shaped, f"does not return a Loss of three arrays shaped as the scores from {name}")
    slope, curvature, _ = slope_at_zero(lambda step: loss(score + step))
    expect_close(at.slope, slope, f"has a slope in {name} unlike finite differences", 1e-5)
    expect_close(
        at.curvature, curvature, f"has a curvature in {name} unlike finite differences", 1e-5
    )


def convexity(divergence: Divergence) -> None:
    score = divergence.to_score(_log_ratios())
    for name, loss in _losses(divergence).items():
        curvature = loss(score.copy()).curvature
        expect((curvature >= 0).all(), f"has a negative curvature in {name}, which must be convex")
        if divergence.quadratic:
            expect(np.ptp(curvature) < 1e-9, f"claims to be quadratic, but {name} is not")


def tight_bound(divergence: Divergence) -> None:
    # Where the ratio is r, the expected loss is r × the numerator's + the denominator's.
    log_ratio = _log_ratios()
    above, below = (loss(divergence.to_score(log_ratio)) for loss in _losses(divergence).values())
    expect_close(
        -np.exp(log_ratio) * above.slope,
        below.slope,
        "has losses that are not least at to_score of the true log ratio",
    )
    total = sum(
        loss(divergence.to_score(np.zeros(1))).value for loss in _losses(divergence).values()
    )
    expect_close(total, [0.0], "has losses that do not sum to 0 for equal samples")


def link(divergence: Divergence) -> None:
    score = divergence.to_score(_log_ratios())
    ratio = divergence.ratio(score)
    expect((np.diff(ratio) > 0).all(), "reports a ratio that does not grow with the true one")
    expect_close(np.exp(divergence.log_ratio(score)), ratio, "has a log_ratio unlike its ratio")
    expect_close(divergence.clip(score), score, "clips ordinary scores")
    expect_close(
        divergence.plain_log_ratio(score),
        _log_ratios(),
        "does not undo to_score in plain_log_ratio",
    )


def extremes(divergence: Divergence) -> None:
    limits = divergence.to_score(np.array([LOG_RATIO_FLOOR, LOG_RATIO_CEILING]))
    score = np.concatenate([limits, [-1e6, -1.0, 0.0, 1e6]])
    with np.errstate(all="ignore"):
        ratio, clipped = divergence.ratio(score), divergence.clip(score)
        values = {"to_score": limits, "ratio": ratio, "log_ratio": divergence.log_ratio(score)}
        values |= {name: loss(clipped).value for name, loss in _losses(divergence).items()}
    for name, value in values.items():
        expect(np.isfinite(value).all(), f"is not finite in {name} at extreme scores")
    expect((ratio >= 0).all(), "reports a negative ratio")


def _calls(divergence: Divergence) -> list[Callable[[FloatArray], Any]]:
    links = ("to_score", "ratio", "log_ratio", "plain_log_ratio", "clip")
    return [*_losses(divergence).values(), *(getattr(divergence, name) for name in links)]


def determinism(divergence: Divergence) -> None:
    first, second = ([call(_log_ratios()) for call in _calls(divergence)] for _ in range(2))
    expect_all_close(first, second, "gives two answers for the same scores", 0.0)


def inputs_untouched(divergence: Divergence) -> None:
    for call in _calls(divergence):
        call(given := _log_ratios())
        expect_unwritten([given], [_log_ratios()])


def checks(divergence: Divergence) -> list[Callable[[Any], None]]:
    return [derivatives, convexity, tight_bound, link, extremes, determinism, inputs_untouched]
