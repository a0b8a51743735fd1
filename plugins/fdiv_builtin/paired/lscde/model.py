"""The ratio as p(y | x) / p(y), where the same estimator gives both."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import ConditionalModel, FloatArray, Paired, PairedFit, settings
from fdiv.numerics.dependence.experts import Average, Experts
from fdiv.numerics.dependence.lspc import Classifier, fit_classifier
from fdiv.numerics.dependence.reduction import Reduction
from fdiv.numerics.dependence.response import Counts, InUnits, Response
from fdiv_builtin.paired.base import ReducingModel
from fdiv_builtin.paired.lscde.average import fit_average


@attrs.frozen(eq=False)
class DensityFit(PairedFit):
    density: InUnits

    def log_ratio(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return self.density(x, y)


@attrs.frozen(eq=False)
class NumbersFit(PairedFit):
    """The `marginal` was fitted with a constant for x."""

    conditional: PairedFit
    marginal: PairedFit

    def log_ratio(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return self.conditional.log_ratio(x, y) - self.marginal.log_ratio(np.zeros((len(y), 1)), y)

    def crossed(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return self.conditional.crossed(x, y) - self.marginal.log_ratio(np.zeros((len(y), 1)), y)


@attrs.frozen(eq=False)
class LabelsFit(PairedFit):
    classifier: Classifier

    def log_ratio(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return np.asarray(self._by_label(x)[np.arange(len(x)), y[:, 0].astype(np.intp)])

    def crossed(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return self._by_label(x)[:, y[:, 0].astype(np.intp)]

    @property
    def least_log_ratio(self) -> float:
        """Least squares clips at 0, and fits a probability only to about 1 / √centres."""
        return -float(np.log(sum(map(len, self.classifier.centers)))) / 2

    def _by_label(self, x: NDArray[Any]) -> FloatArray:
        return np.asarray(np.log(self.classifier(x) / self.classifier.prior))


@attrs.frozen(kw_only=True)
class Lscde(ReducingModel, ConditionalModel):
    """Least-squares conditional densities, and the least-squares classifier for labels.

    Up to so many `folds` each give a member of the average.

    It refuses a y with labels beside other columns, or with a constant column. `max_steps` bounds
    each climb to a subspace of x.
    """

    folds: int = settings.integer(5, minimum=2, maximum=20)

    records = (
        *(DensityFit, NumbersFit, LabelsFit),
        *(Average, Classifier, Counts, Experts, InUnits, Reduction, Response),
    )

    def paired_refusals(self, pairs: Paired) -> list[str]:
        if pairs.labels == (True,):
            return []
        if any(pairs.labels):
            return ["y holds labels beside other columns; give one column of labels, or numbers"]
        is_varied = np.ptp(pairs.y, axis=0).all()
        return (
            [] if is_varied else ["a column of y is constant, so it has no density; leave it out"]
        )

    def fit_conditional(self, pairs: Paired, counts: bool, max_rows: int, seed: int) -> PairedFit:
        return DensityFit(fit_average(pairs, counts, self.optimizer, self.folds, max_rows, seed))

    def fit_paired(self, pairs: Paired, max_rows: int, seed: int) -> PairedFit:
        if pairs.labels == (True,):
            return LabelsFit(fit_classifier(pairs, self.optimizer, seed, max_rows))
        alone = pairs._replace(x=np.zeros((len(pairs.y), 1)), sources=np.zeros(1, np.intp))
        return NumbersFit(
            *(self.fit_conditional(own, False, max_rows, seed) for own in (pairs, alone))
        )
