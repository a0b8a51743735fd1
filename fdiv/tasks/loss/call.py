"""A model's loss on a target that has no labels: `estimate` of the loss, under its own names."""

import math
from collections.abc import Sequence

import numpy as np
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray
from fdiv.parallel import threads
from fdiv.reading.frames import as_table
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import row_coordinate
from fdiv.tables.declarations import RowOptions, row_numbers
from fdiv.tasks.estimate.intervals import outcome_range
from fdiv.tasks.estimate.outcomes import Outcomes
from fdiv.tasks.estimate.robust import DoublyRobust
from fdiv.tasks.two_tables import TwoTables


def _estimate(pair: TwoTables, losses: FloatArray) -> xr.Dataset:
    robust, (train, target) = DoublyRobust(pair, losses), pair.dependence.pair
    if not np.ptp(losses):
        robust.doubt(
            "every training row has the same loss, so they cannot show how it would change"
        )
    mean, before = robust.mean(fit := robust.fitted), float(train.mean(losses))
    # The target's rows are a draw too.
    error = math.hypot(mean.error, fit.size * target.standard_error(fit.expected))
    loss, low, high = mean._replace(error=error).interval(*outcome_range(losses))
    contribution = robust.contributions(fit, loss - before)
    variables = {
        "loss": loss,
        "loss_se": error,
        "loss_low": low,
        "loss_high": high,
        "train_loss": before,
        "contribution": ("feature", contribution),
        "feature_importance": ("feature", abs(contribution) / (abs(contribution).sum() or 1.0)),
        "uncovered_share": robust.uncovered,
        "effective_sample_size": robust.weighted.effective_rows(),
        "expected_loss": ("row", robust.every_expected(fit)),
    }
    assumption = (
        "this assumes that the outcome depends on the features as it did in training; a change in "
        "the outcome given the features is invisible without labels"
    )
    rows, notes = row_coordinate(pair.samples[1].index), [assumption, *robust.doubts]
    return robust.pair.dataset("loss", variables, rows, robust.ratio, notes)


def estimate_loss(
    train: object,
    target: object,
    loss: object,
    method: Method = "auto",
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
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
        seed, columns, ignore, encoders, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with these variables, which are those of `estimate` under other names.

        - `loss`, `loss_se`, `loss_low`, `loss_high`: The mean loss on the target, with its standard
          error and its 95% interval. They also allow for the sampling of the target's rows.
        - `train_loss`: The mean loss on `train`.
        - `expected_loss(row)`: The predicted loss of each target row.
        - `contribution(feature)`, `feature_importance(feature)`: Each column's part of the change,
          and the sizes of those parts as shares.
        - `uncovered_share`, `effective_sample_size`: As in `estimate`.
    """
    estimator, table = Estimator.from_config(method), as_table(train, "train")
    losses, named = row_numbers("loss", loss, table)
    ignore = Outcomes([losses], named).ignoring("loss", columns, ignore)
    tables, options = (
        {"train": table, "target": target},
        RowOptions(groups, time, sample_weight, encoders),
    )
    with threads(jobs(estimator, n_jobs)):
        pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
        return _estimate(pair, losses[pair.declared[0].counted])
