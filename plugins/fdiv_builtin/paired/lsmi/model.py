"""The log-linear ratio on the part of x that informs on y, with y cut into cells."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import (
    FloatArray,
    Information,
    InformationModel,
    IntArray,
    Paired,
    PairedFit,
    ProductFeatures,
)
from fdiv.numerics.dependence.bases import (
    Basis,
    Cosines,
    KernelComponents,
    distinct_centers,
    kernel_basis,
    pilot,
)
from fdiv.numerics.dependence.lsmi import column_information
from fdiv.numerics.gaussian import blocks, normalize, squared_distances
from fdiv.numerics.scales import Scaler
from fdiv_builtin.paired.base import ReducingModel
from fdiv_builtin.paired.lsmi.estimate import estimate_information, reduced
from fdiv_builtin.paired.lsmi.features import max_waves, product_features
from fdiv_builtin.paired.lsmi.log_linear import fit_log_linear
from fdiv_builtin.paired.lsmi.shannon import BINS, MIN_LOG_RATIO, LogRatio, TargetBins, bin_target


@attrs.frozen(eq=False)
class Cells:
    """A row of y is in the cell of the nearest centre."""

    scaler: Scaler
    centers: FloatArray

    def __call__(self, y: FloatArray) -> IntArray:
        each = (squared_distances(self.scaler(y[at]), self.centers) for at in blocks(len(y)))
        return np.concatenate([distances.argmin(axis=1) for distances in each])


def _cells(pairs: Paired, rows: IntArray, seed: int) -> tuple[Cells, TargetBins]:
    """One column has its bins for cells. Those of several lie about random rows."""
    y, scaler = pairs.y, Scaler.learn(pairs.y, warp=not any(pairs.labels))
    if y.shape[1] == 1:
        bins = bin_target(y[:, 0], pairs.labels[0], rows)
        means = np.bincount(bins.codes, scaler(y)[:, 0]) / np.bincount(bins.codes)
        return Cells(scaler, means[:, None]), bins
    cells = Cells(scaler, distinct_centers(scaler(y[rows]), 2 * BINS, seed))
    used, codes, counts = np.unique(cells(y), return_inverse=True, return_counts=True)
    centers = cells.centers[used]
    basis = kernel_basis(
        centers[codes[rows]], int(np.clip(len(rows) // 20, 2, 24)), seed, linear=True
    )
    return Cells(scaler, centers), TargetBins(codes, counts / len(y), basis(centers))


@attrs.frozen(eq=False)
class LogLinearFit(PairedFit):
    scaler: Scaler
    directions: FloatArray
    basis: Basis
    cells: Cells
    ratio: LogRatio
    n_rows: int

    def log_ratio(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return np.asarray(self._by_cell(x)[np.arange(len(x)), self.cells(y)])

    def crossed(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return self._by_cell(x)[:, self.cells(y)]

    def _by_cell(self, x: NDArray[Any]) -> FloatArray:
        table, features = self.ratio.table, self.basis(self.scaler(x) @ self.directions.T)
        scores = table[0] + features @ table[1:]
        scores -= normalize(scores, self.ratio.shares)[1][:, None]
        return np.asarray(np.maximum(scores, MIN_LOG_RATIO))


@attrs.frozen(eq=False)
class ConstantFit(PairedFit):
    def log_ratio(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return np.zeros(len(x))


@attrs.frozen(kw_only=True)
class Lsmi(ReducingModel, InformationModel):
    """Least-squares mutual information finds what informs on y, and a log-linear ratio fits it."""

    records = (Basis, Cells, ConstantFit, Cosines, KernelComponents, LogLinearFit, LogRatio)

    def fit_paired(self, pairs: Paired, max_rows: int, seed: int) -> PairedFit:
        rows, scaler, view = reduced(pairs, pilot(pairs, seed, max_rows), self.optimizer, seed)
        if len(view.basis) == 0:
            return ConstantFit()
        (cells, bins), projected = _cells(pairs, rows, seed), scaler(pairs.x[rows]) @ view.basis.T
        basis, ratio, _ = fit_log_linear(projected, bins, rows, pairs.sampling.take(rows))
        return LogLinearFit(scaler, view.basis, basis, cells, ratio, len(rows))

    def information(self, pairs: Paired, max_rows: int, seed: int) -> Information:
        return estimate_information(pairs, self.optimizer, max_rows, seed)

    def column_information(self, pairs: Paired, max_rows: int, seed: int) -> FloatArray:
        return column_information(pairs, seed, max_rows)

    def product_features(self, pairs: Paired, seed: int) -> ProductFeatures:
        return product_features(pairs, seed)

    def max_permuted_rows(self, n_features: int) -> int:
        return int(np.clip(1_000_000 // (n_features * max_waves(n_features)), 2000, 20_000))
