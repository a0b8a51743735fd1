"""Checks of a model that takes weights: each of its methods must treat them as repeats of rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fdiv.contracts import (
    DifferentiableModel,
    FloatArray,
    LeaveOneOutModel,
    RatioModel,
    Rows,
    Samples,
    Scores,
    StreamingModel,
    WeightedModel,
    Weights,
)
from fdiv.testing._fixtures import (
    WeightedBlocks,
    accepted_divergences,
    fits,
    fresh_rows,
    middle_params,
    thinned_grid,
)
from fdiv.testing._tools import (
    SEED,
    draw,
    expect,
    expect_all_close,
    expect_close,
    expect_unwritten,
    slope_at_zero,
)

_NEARER = 0.6  # times the gap that ignoring the weights leaves; a shortcut is not exact either


def _weights(samples: Samples, *sides: int) -> Weights:
    """Whole numbers: heavy on one side of the first feature in each of `sides`, and otherwise 1."""
    heavy = (((rows[:, 0] > 0) == (k == 0)) & (k in sides) for k, rows in enumerate(samples))
    # A weight of 5 on half the plane moves the ratio there well past any noise.
    return Weights(*(np.where(each, 5.0, 1.0) for each in heavy))


def _gap(first: Scores, second: Scores) -> float:
    return float(np.abs(np.hstack(first) - np.hstack(second)).mean())


def equal_weights(model: WeightedModel) -> None:
    samples, fresh = draw(), fresh_rows()
    for divergence, plain in fits(model, samples):
        fit = model.fit(divergence, samples, middle_params(model, samples), SEED, _weights(samples))
        expect_all_close(fit.scores(fresh), plain.scores(fresh), "fits otherwise with weights of 1")


def whole_weights(model: WeightedModel) -> None:
    samples, fresh = draw((200, 160)), draw((200, 200), seed=1).denominator
    params, divergence = middle_params(model, samples), accepted_divergences(model)[-1]

    def tilt(rows: Samples, weights: Weights | None = None, seed: int = SEED) -> float:
        """How much higher a fit scores on one side of the first feature."""
        score = model.fit(divergence, rows, params, seed, weights).score(fresh)
        return float(score[fresh[:, 0] > 0].mean() - score[fresh[:, 0] <= 0].mean())

    plain = tilt(samples)
    for side, name in enumerate(Samples._fields):
        weights = _weights(samples, side)
        rows = Rows(*(np.repeat(np.arange(len(own)), own.astype(int)) for own in weights))
        # Several seeds show how much of a gap is the model's own noise.
        repeated = [tilt(samples.take(rows), seed=SEED + k) - plain for k in range(4)]
        moved, expected = tilt(samples, weights) - plain, float(np.mean(repeated))
        # Half the way is enough, since repeats may give a fit other centres, bins or folds.
        expect(
            abs(moved) > 1e-9
            and moved * np.sign(expected) > 0.5 * abs(expected) - 2 * np.ptp(repeated),
            f"fits the {name}'s whole weights unlike repeated rows",
        )
        expect_unwritten(weights, _weights(samples, side))


def weighted_holdout(model: WeightedModel) -> None:
    train, test = draw((130, 70)), fresh_rows()
    given = accepted_divergences(model)[0], train, test, thinned_grid(model, train, 2), SEED
    fast = model.holdout_scores(*given, _weights(train, 0, 1))
    looped = WeightedModel.holdout_scores(model, *given, _weights(train, 0, 1))
    expect_all_close(fast, looped, "has weighted holdout_scores unlike a loop over fit", 1e-4)


def weighted_leave_one_out(model: Any) -> None:
    """Among many rows, leaving one out changes less than the weights do."""
    samples, divergence = draw((300, 260)), accepted_divergences(model)[0]
    grid, weights = thinned_grid(model, samples, 1), _weights(samples, 0, 1)
    seen = model.holdout_scores(divergence, samples, samples, grid, SEED, weights)
    left_out = partial(model.leave_one_out_scores, divergence, samples, grid, SEED)
    expect(
        _gap(left_out(weights), seen) <= _NEARER * _gap(left_out(), seen),
        "ignores the weights in leave_one_out_scores",
    )


def weighted_gradient(model: Any) -> None:
    samples, divergence = draw((130, 70)), accepted_divergences(model)[0]
    given = middle_params(model, samples), SEED, _weights(samples, 0, 1)
    optimum, fit = (solve(divergence, samples, *given) for solve in (model.optimum, model.fit))
    scores = fit.scores(samples)
    losses = divergence.numerator_loss(scores[0]), divergence.denominator_loss(scores[1])
    bound = -sum(np.average(own.value, weights=w) for own, w in zip(losses, given[2], strict=True))
    expect_close(optimum.value, bound - fit.penalty, "has an optimum unlike its weighted bound")
    slopes: FloatArray = np.concatenate(optimum.gradient())
    size = max(float(np.linalg.norm(slopes)), 1e-6)

    def value(step: float) -> Any:
        rows = np.concatenate(samples) + step * slopes / size
        moved = Samples(*np.split(rows, samples.sizes[:1]))
        return optimum.value_at(moved) or model.optimum(divergence, moved, *given).value

    message = "has a weighted gradient unlike finite differences"
    expect_close(slope_at_zero(value) / size, np.vdot(slopes, slopes) / size**2, message, 1e-3)


def weighted_streaming(model: Any) -> None:
    samples, fresh, divergence = draw((200, 160)), fresh_rows(), accepted_divergences(model)[-1]
    weights, params = _weights(samples, 0, 1), middle_params(model, samples)
    pilot, plain = (model.fit(divergence, samples, params, SEED, own) for own in (weights, None))
    again = model.refit(divergence, WeightedBlocks(samples, 37, weights), pilot).scores(fresh)
    expect(
        _gap(again, pilot.scores(fresh))
        <= _NEARER / 2 * _gap(plain.scores(fresh), pilot.scores(fresh)),
        "ignores the weights of a stream in refit",
    )


def checks(model: RatioModel) -> list[Callable[[Any], None]]:
    found: list[Callable[[Any], None]] = [equal_weights, whole_weights]
    if type(model).holdout_scores is not WeightedModel.holdout_scores:
        found.append(weighted_holdout)
    capabilities: dict[type, Callable[[Any], None]] = {
        LeaveOneOutModel: weighted_leave_one_out,
        DifferentiableModel: weighted_gradient,
        StreamingModel: weighted_streaming,
    }
    return found + [check for cls, check in capabilities.items() if isinstance(model, cls)]
