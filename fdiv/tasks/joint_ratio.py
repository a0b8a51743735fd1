"""The paired ratio p(x, y) / p(x) p(y), which information, densities and simulators all rest on.

A `PairedModel` is fitted to the pairs. Any other method compares them with the same rows shuffled.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv._estimator import Estimator, Method
from fdiv.contracts import (
    FloatArray,
    IntArray,
    Paired,
    PairedFit,
    PairedModel,
    PairSampling,
)
from fdiv.contracts.paired import all_pairs
from fdiv.fitting.pipeline import fit_arrays
from fdiv.fitting.predictor import Predictor
from fdiv.numerics.scales import Scaler
from fdiv.registry.checks import checked_array
from fdiv.registry.config import mention, short_name
from fdiv.registry.recipe import Recipe, has_candidates
from fdiv.results.dataset import stamp
from fdiv.storage.pickles import FillsDefaults
from fdiv.support.errors import ConfigWarning, InputError, PluginError, warn_of

M = TypeVar("M", bound=PairedModel)


def capable(recipe: Recipe, capability: Callable[..., M]) -> M | None:
    """The recipe's model, if it has this capability, and there is no search or other model."""
    is_capable = isinstance(recipe.model, cast(type, capability)) and not has_candidates(recipe)
    return cast(M, recipe.model) if is_capable else None


def paired_method(method: Method) -> Estimator:
    """The estimator that `method` names, with a warning of any setting that pairs will not use."""
    estimator = Estimator.from_config(method)
    if model := capable(estimator, PairedModel):
        keys = ("selector", "outer_selector", "scale")
        unused = (key for key in keys if getattr(estimator, key) not in (None, True))
        why = f"has no effect on pairs, as {mention('model', model)} scales and tunes by itself"
        warn_of({f"{key} {why}": ConfigWarning for key in unused})
    return estimator


def check_pairs(recipe: Recipe, data: Paired) -> None:
    """Refuse pairs that the recipe's model cannot take."""
    if (model := capable(recipe, PairedModel)) and (reasons := model.paired_refusals(data)):
        raise InputError(f"{mention('model', model)} refuses these rows: {'; '.join(reasons)}")


def paired_stamp(
    recipe: Recipe, seed: int, notes: Iterable[str], warnings: Iterable[str] = ()
) -> dict[str, Any]:
    """A result's attributes, of which `method` names a model that was fitted to the pairs."""
    attributes, model = stamp(recipe, seed, notes, warnings), capable(recipe, PairedModel)
    return attributes | {"method": short_name(model)} if model else attributes


def class_counts(data: Paired) -> tuple[int, ...]:
    """The number of labels in each column of y, or 0 for numbers."""
    return tuple(int(top + 1) * own for top, own in zip(data.y.max(0), data.labels, strict=True))


@attrs.frozen(eq=False, getstate_setstate=False)
class JointRatio(FillsDefaults):
    """`classes` gives the number of labels in each column of y, or 0 for numbers.

    Where a paired fit saw only some of a column's labels, `seen` has their codes.
    """

    classes: tuple[int, ...]
    recipe: Estimator | None = attrs.field(default=None, kw_only=True)
    predictor: Predictor | PairedFit
    seen: dict[int, FloatArray] = attrs.Factory(dict)

    @classmethod
    def learn(
        cls,
        recipe: Estimator,
        data: Paired,
        classes: tuple[int, ...],
        seed: int,
        split: tuple[IntArray, IntArray] | None = None,
    ) -> "JointRatio":
        """With a `split` it is fitted to the first rows, and may stop early on the second."""
        if (model := capable(recipe, PairedModel)) is None:
            train = data if split is None else data.take(split[0])
            return cls(classes, _against_shuffled(recipe, train, classes, seed), recipe=recipe)
        if not (np.ptp(data.x, axis=0).any() and np.ptp(data.y, axis=0).any()):
            scaling = Scaler.learn(_join(data.x[:1], data.y[:1], classes))
            return cls(classes, Predictor(recipe.divergence, scaling, ()), recipe=recipe)
        codes = {j: np.unique(data.y[:, j]) for j, count in enumerate(classes) if count}
        seen = {j: own for j, own in codes.items() if len(own) < classes[j]}
        check_pairs(recipe, data := data._replace(y=_recoded(data.y, seen)[0]))
        if split is None:
            fit = model.fit_paired(data, recipe.max_rows, seed)
        else:
            fit = model.fit_validated(data, split, recipe.max_rows, seed)
        return cls(classes, checked_paired_fit(model, fit), seen, recipe=recipe)

    def paired(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        """The log ratio of each row. It is 0 at a label that the fit never saw."""
        if isinstance(fit := self.predictor, PairedFit):
            y, is_seen = _recoded(y, self.seen)
            return self._checked(fit.log_ratio(x, y), len(x)) * is_seen
        scores = fit.score_scaled(fit.scaling(_join(x, y, self.classes)))
        return fit.divergence.plain_log_ratio(self._checked(scores, len(x)))

    def crossed(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        """The log ratio of every x with every y, shape (rows of x, rows of y)."""
        if isinstance(fit := self.predictor, PairedFit):
            y, is_seen = _recoded(y, self.seen)
            return self._checked(fit.crossed(x, y), len(x), len(y)) * is_seen
        return all_pairs(self.paired, x, y)

    def _checked(self, values: FloatArray, *shape: int) -> FloatArray:
        # An old pickle has no recipe.
        return values if self.recipe is None else checked_array(self.recipe.model, values, shape)

    def rows_fitted(self, n_given: int) -> int:
        """How many of the rows that it was given it was fitted on."""
        if isinstance(self.predictor, PairedFit):
            return self.predictor.n_rows or n_given
        return min(self.recipe.max_rows, n_given) if self.recipe else n_given

    def rows_notes(self, n_given: int) -> list[str]:
        n = self.rows_fitted(n_given)
        return [f"the ratio was fitted on {n} random rows (max_rows)"] * (n < n_given)


def checked_paired_fit(model: PairedModel, fit: object) -> PairedFit:
    if not isinstance(fit, PairedFit):
        kind = type(fit).__name__
        raise PluginError(f"{mention('model', model)} returned a {kind}, not a PairedFit")
    return fit


def _recoded(y: FloatArray, seen: dict[int, FloatArray]) -> tuple[FloatArray, NDArray[np.bool_]]:
    """y with the labels that were seen numbered from 0, and whether each row has only those."""
    y, is_seen = y.copy(), np.ones(len(y), bool)
    for j, codes in seen.items():
        is_seen &= np.isin(y[:, j], codes)
        y[:, j] = np.minimum(codes.searchsorted(y[:, j]), len(codes) - 1)
    return y, is_seen


def _join(x: NDArray[Any], y: FloatArray, classes: tuple[int, ...]) -> FloatArray:
    if not any(classes):
        return np.hstack([x, y], dtype=float)
    columns = (y[:, [j]] == np.arange(k) if k > 2 else y[:, [j]] for j, k in enumerate(classes))
    return np.hstack([x, *columns], dtype=float)


def rows_to_fit(data: Paired, recipe: Recipe, seed: int) -> Paired:
    """At most the method's `max_rows`, in random order."""
    return data.take(data.sampling.pilot(recipe.max_rows, [seed, 0, 0], [seed, 6]))


def _against_shuffled(
    recipe: Recipe, data: Paired, classes: tuple[int, ...], seed: int
) -> Predictor:
    data = rows_to_fit(data, recipe, seed)
    shuffled = data.y[data.sampling.order([seed, 5])]
    sides = [_join(data.x, y, classes) for y in (data.y, shuffled)]
    # A shuffled pair keeps its x, and so its unit.
    fit = fit_arrays(recipe, sides, seed, None, PairSampling(data.sampling, data.sampling))
    warn_of(fit.warnings)
    return fit.predictor
