"""An outcome's mean on a target that is known by its totals: the calibration estimator.

Weights that meet the totals leave no error in any linear function of their terms, so the variance
is that of the residuals from those.
"""

import math
from collections.abc import Mapping

import numpy as np
import scipy.linalg

from fdiv.contracts import FloatArray, Sampling
from fdiv.reading.names import match
from fdiv.support.errors import InputError
from fdiv.support.wording import quoted
from fdiv.tables.totals import Totals
from fdiv.tasks.estimate.intervals import Estimate, outcome_range
from fdiv.tasks.estimate.robust import apportioned
from fdiv.tasks.weights.raking import Raking


def without_outcome(totals: Totals, names: list[str]) -> tuple[Totals, float | None]:
    """The totals to meet, and the target's mean outcome if one of them gives that."""
    columns = dict(totals.columns)
    if not names or (at := match(names[:1], list(columns))[0]) is None:
        return totals, None
    total = columns.pop(name := list(columns)[at])
    if not columns:
        raise InputError(f"the totals have only the outcome, {quoted(name)}; add another column's")
    if isinstance(total, Mapping):
        try:
            levels = [float({"true": 1, "false": 0}.get(str(k).lower(), str(k))) for k in total]
        except ValueError as error:
            raise InputError(
                f"the totals count levels of the outcome {quoted(name)} that are no numbers; give "
                "its mean"
            ) from error
        total = float(np.average(levels, weights=list(total.values())))
    return Totals(columns), total


def calibrated_mean(raking: Raking, y: FloatArray, units: Sampling) -> tuple[Estimate, FloatArray]:
    """The mean, and each column's part of the mix. `units` are those of the rows that count."""
    counted, margins = raking.declared.counted, raking.margins
    size, (least, most) = float(np.abs(y).max()) or 1.0, outcome_range(y)
    y, terms, base = y / size, margins.terms[counted], units.row_weights / units.n_rows
    weighted = units.reweighted(raking.weights[counted] / units.row_weights)
    shares, mean = weighted.row_weights / units.n_rows, float(weighted.mean(y))
    second = (terms.T @ terms.multiply(shares[:, None])).toarray()
    covariance = second - np.outer(margins.goal, margins.goal)
    moments = (shares * (y - mean)) @ terms
    slopes, _, rank, _ = scipy.linalg.lstsq(covariance, moments, cond=1e-9)
    residuals, n_rows = y - terms @ slopes, weighted.effective_rows()
    noise = float(weighted.mean(np.square(residuals - weighted.mean(residuals))))
    variance = max(float(weighted.standard_error(residuals)) ** 2, noise / n_rows)
    # Fitted slopes make the residuals too small, most of all those of the heavy rows.
    variance *= n_rows / max(n_rows - rank - 1, 1)
    error = math.hypot(math.sqrt(variance), ((most - least) / size or 1.0) / n_rows)
    gaps = -margins.gaps(raking.base)
    parts, sizes = (np.bincount(margins.sources, own) for own in (slopes * gaps, gaps**2))
    contributions = size * apportioned(mean - float(base @ y), parts, sizes)
    return Estimate(size * mean, size * error, min(units.n_units, n_rows)), contributions
