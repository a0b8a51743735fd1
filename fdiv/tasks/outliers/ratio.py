"""The method's ratio of the reference to the candidates, or else to a broad background.

Without a second sample, density estimation becomes ratio estimation against rows that are made up
(Hastie, Tibshirani and Friedman, "The Elements of Statistical Learning", section 14.2.4).

The background has as many rows as the reference, from 200 to 4096. Its columns are independent.
Each cell is a reference cell, or is uniform over the levels or over twice the column's range.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, OneClassModel, PairSampling, Sampling
from fdiv.fitting.pipeline import Outcome, fit_arrays
from fdiv.registry.recipe import Recipe, models
from fdiv.rows.copies import row_keys
from fdiv.support.errors import OverlapWarning, warn_of
from fdiv.support.limits import MIN_GROUPS
from fdiv.tables import Encoding
from fdiv.tasks.two_tables import TwoTables

REFERENCE_ROWS = 4096  # for the threshold, and for a one-class model
_LEAST_ROWS = 20  # with fewer, a fold has too few to validate on


@attrs.frozen(eq=False)
class FittedRows:
    """The ordered hashes of the rows that a ratio was fitted on, and their held-out log ratios."""

    keys: NDArray[np.uint64]
    log_ratios: FloatArray

    @classmethod
    def of(cls, samples: Sequence[NDArray[Any]], found: Sequence[FloatArray]) -> "FittedRows":
        """Copies of a row share one value, which is a candidate's if any is."""
        keys, first = np.unique(np.hstack([row_keys(x) for x in samples[::-1]]), return_index=True)
        return cls(keys, np.hstack(found[::-1])[first])

    def __call__(self, rows: NDArray[Any]) -> FloatArray:
        """NaN for a fresh row."""
        at = self.keys[:-1].searchsorted(keys := row_keys(rows))
        return np.where(self.keys[at] == keys, self.log_ratios[at], np.nan)


def one_class_model(recipe: Recipe) -> OneClassModel | None:
    given = recipe.outlier_model, *models(recipe)
    return next((each for each in given if isinstance(each, OneClassModel)), None)


def background(reference: NDArray[Any], encoding: Encoding, n_rows: int, seed: int) -> FloatArray:
    """Rows whose columns are independent, and in part uniform over more than the reference spans.

    Each row has its own share of uniform cells, so that some rows lie near the reference.
    """
    rng, parts = np.random.default_rng([seed, 13]), []
    share = rng.random(n_rows)
    for rule, own in zip(encoding.rules, encoding.split(reference), strict=True):
        distinct = np.unique(own, axis=0).astype(float)
        uniform = distinct[rng.integers(len(distinct), size=n_rows)]
        if not rule.levels and len(distinct) > 2:
            low, high = np.quantile(distinct[:, 0], [0.01, 0.99])
            uniform[:, 0] = low + (high - low) * rng.uniform(-0.5, 1.5, n_rows)
        marginal = own[rng.integers(len(own), size=n_rows)]
        parts.append(np.where((rng.random(n_rows) < share)[:, None], uniform, marginal))
    return np.hstack(parts)


def compares_candidates(pair: TwoTables) -> bool:
    """Whether there are enough of them for a ratio."""
    sides = pair.dependence.sampling
    return len(sides) == 2 and all(
        x.n_rows >= _LEAST_ROWS and x.n_units >= MIN_GROUPS for x in sides
    )


def fit_ratio(
    pair: TwoTables, kept: NDArray[Any], notes: list[str]
) -> tuple[Outcome | None, FittedRows | None]:
    """`kept` are rows that represent the reference. A one-class model needs no background."""
    one_class, sides = one_class_model(pair.recipe), pair.dependence.sampling
    lack = (
        f"{_LEAST_ROWS} rows{f' in {MIN_GROUPS} groups' * pair.dependence.pair.is_grouped} a sample"
    )
    if compares_candidates(pair):
        fit = pair.fit()
        if every := pair.every:
            # Keys of all rows would fill memory. The reference's that set the threshold need them.
            inputs, at = pair.inputs(REFERENCE_ROWS), fit.held_out().at
            rows = [inputs.pilot[0], pair.counted[1]]
            return fit, FittedRows.of(
                rows, [at(0)(rows[0], inputs.rows[0]), at(1)(rows[1], every.rows[1])]
            )
        found = [fit.held_out().plain_log_ratio(*each) for each in enumerate(pair.counted)]
        return fit, FittedRows.of(pair.counted, found)
    if one_class is not None:
        notes += [f"no ratio is fitted, since that takes {lack}"] * (len(sides) == 2)
        return None, None
    why = f"the candidates' takes {lack}" if len(sides) == 2 else "there are no candidates"
    notes.append(f"the ratio is to a broad background of made-up rows, since {why}")
    made = background(kept, pair.encoding, max(len(kept), 200), pair.seed)
    sampling = PairSampling(sides[0], Sampling(len(made)))
    fit = fit_arrays(pair.recipe, [pair.counted[0], made], pair.seed, pair.encoding, sampling)
    # The background is meant to reach where the reference does not.
    warnings = {text: kind for text, kind in fit.warnings.items() if kind is not OverlapWarning}
    warn_of(warnings)
    found = [fit.held_out().plain_log_ratio(0, pair.counted[0])]
    return attrs.evolve(fit, warnings=warnings), FittedRows.of(pair.counted[:1], found)
