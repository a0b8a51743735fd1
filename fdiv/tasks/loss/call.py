"""A model's loss on a target that has no labels.

The estimate is doubly robust: a regression predicts each target row's loss, and the importance
weights carry that regression's errors on the training rows over to the target. It is right if
either is.
"""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, PairSampling, Scores
from fdiv.parallel import threads
from fdiv.reading.frames import as_table
from fdiv.reading.names import match
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import row_coordinate
from fdiv.support.errors import ConfigError, FdivWarning, warn_of
from fdiv.support.wording import Note, Topic, quoted
from fdiv.tables.alignment import as_names
from fdiv.tables.declarations import RowOptions, row_numbers
from fdiv.tasks.loss.regression import LossRegression
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights.shift import Shift


def doubly_robust(
    predicted: FloatArray, residuals: FloatArray, sampling: PairSampling, uncovered: float
) -> tuple[float, float]:
    """The estimate and its standard error, from the target and the reweighted training rows."""
    (target, train), values = sampling, Scores(predicted, residuals)
    noise = float(train.mean(np.square(residuals - train.mean(residuals))))
    # A few heavy rows can agree by luck, so they count for no more than their effective number.
    least = float(target.standard_error(predicted)) ** 2 + noise / train.effective_rows()
    variance = max(float(sampling.standard_error(values)) ** 2, least)
    # The target's own outcomes are a draw too, in units like those of the training rows.
    design_effect = train.effective_rows() / train.effective_rows(residuals[:, None])
    target_effect = min(
        design_effect * target.n_rows / target.n_units * train.n_units / train.n_rows,
        design_effect**2,
    )
    variance += noise * max(target_effect, 1.0) / target.effective_rows()
    spread = noise + float(target.mean(np.square(predicted - target.mean(predicted))))
    # Where it has no rows, the regression may be wrong by half the loss's standard deviation.
    variance += (0.5 * uncovered) ** 2 * spread
    return float(sampling.mean(values)), float(np.sqrt(variance))


def _contributions(
    pair: TwoTables, model: LossRegression, rows: Sequence[FloatArray]
) -> FloatArray:
    """By feature: the mean of its Shapley values on the target, less that on the training rows."""
    means = []
    for own, sampling in zip(rows, pair.dependence.pair, strict=True):
        at = sampling.subsample(3000, [pair.seed, 13])  # Shapley values are slow
        means.append(sampling.take(at).mean(model.contributions(own[at]).T))
    return np.asarray(means[1] - means[0])


def _estimate(pair: TwoTables, losses: FloatArray) -> xr.Dataset:
    shift, (train, target) = Shift(pair, calibrated=False), pair.dependence.pair
    scaling, (counted, wanted) = shift.rows.scaling, (own.counted for own in pair.declared)
    size = float(np.abs(losses[counted]).max()) or 1.0  # so that no square overflows
    # Relative weights are capped at 1/α, and this α's bias falls as fast as the standard error.
    alpha = min(8 / np.sqrt(train.effective_rows()), 0.5)
    weighted, nearly_plain = (
        train.reweighted(shift.weights(own, 1.0)[counted] / train.row_weights)
        for own in (alpha, alpha / 8)
    )
    losses = losses[counted] / size
    train_loss = float(train.mean(losses))
    expected, residuals = np.full(len(pair.values[1]), train_loss), losses - train_loss
    by_feature, (least, most) = np.zeros(len(pair.encoding.features)), (losses.min(), losses.max())
    if len(scaling.active):
        rows, every = scaling(pair.counted[0]), scaling(pair.values[1])
        model = LossRegression(rows, losses, train, pair.seed)
        expected, residuals = model.predict(every), losses - model.held_out.clip(least, most)
        by_feature[scaling.active] = _contributions(pair, model, [rows, every[wanted]])
    beyond, expected = (expected[wanted] - most).clip(0), expected.clip(least, most)
    sampling = PairSampling(target, weighted)
    loss, error = doubly_robust(expected[wanted], residuals, sampling, shift.uncovered)
    biases = (
        nearly_plain.mean(residuals) - weighted.mean(residuals),  # the bias of softened weights
        target.mean(beyond),  # that of predicting no more than the largest loss so far
        # That of one such loss more, where they are rare, or so rare that none was seen.
        (most - least or 1.0) / weighted.effective_rows(),
    )
    error = math.hypot(error, *biases)
    doubts = []
    if least == most:
        message = "every training row has the same loss, so they cannot show how it would change"
        doubts.append(Note(message, Topic.DOUBT))
    warn_of(dict.fromkeys(doubts, FdivWarning))
    contribution = np.bincount(pair.encoding.sources, by_feature)
    variables = {
        "loss": size * float(np.clip(loss, least, most)),
        "loss_se": size * error,
        "train_loss": size * train_loss,
        "contribution": ("feature", size * contribution),
        "feature_importance": ("feature", abs(contribution) / (abs(contribution).sum() or 1.0)),
        "uncovered_share": shift.uncovered,
        "effective_sample_size": weighted.effective_rows(),
        "expected_loss": ("row", size * expected),
    }
    coordinates = row_coordinate(pair.samples[1].index)
    assumption = (
        "this assumes that the outcome depends on the features as it did in training; a change in "
        "the outcome given the features is invisible without labels"
    )
    return pair.dataset(
        "loss", variables, coordinates, shift.fit, [assumption, *doubts, *shift.doubts]
    )


def estimate_loss(
    train: object,
    target: object,
    loss: object,
    method: Method = "auto",
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Estimate a model's mean loss on `target`, which needs no labels.

    A change in the outcome given the features is invisible to it.

    Args:
        train: Labelled rows that the model was not fitted on, without their labels.
        target: The rows that the model will meet, with the same columns.
        loss: The model's loss on each row of `train`: an array, or the name of a column.
        method: Fits the ratio of the target to the training rows.
        seed, columns, ignore, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with `loss` and `loss_se`, `train_loss`, each column's `contribution(feature)` to
        the change, and the `uncovered_share` of the target.
    """
    estimator, table = Estimator.from_config(method), as_table(train, "train")
    losses, named = row_numbers("loss", loss, table)
    if named and columns is not None and match(named, as_names(columns))[0] is not None:
        raise ConfigError(
            f"column {quoted(named[0])} holds the loss, so it cannot be a feature too; take it out "
            "of --columns (columns=)"
        )
    ignore = [*as_names(() if ignore is None else ignore), *named]
    tables, options = {"train": table, "target": target}, RowOptions(groups, time, sample_weight)
    with threads(jobs(estimator, n_jobs)):
        pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
        return _estimate(pair.with_codes(), losses)
