"""The fitted function from encoded rows to scores: one fit in one subspace, or a blend of them."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import Blend, Divergence, FloatArray, RatioFit, RatioModel
from fdiv.numerics.scales import Scaler
from fdiv.registry.checks import checked_array
from fdiv.storage.pickles import FillsDefaults


@attrs.frozen(eq=False, getstate_setstate=False)
class Member(FillsDefaults):
    """A fit and its basis over the active features. A basis of None keeps them all.

    `model` made the fit. An old pickle may have None for the recipe's own.
    """

    basis: FloatArray | None
    fit: RatioFit
    model: RatioModel | None = None

    def project(self, scaled: FloatArray) -> FloatArray:
        return scaled if self.basis is None else scaled @ self.basis.T

    def score(self, projected: FloatArray) -> FloatArray:
        """Every task's scores pass through here, so that a faulty model is named."""
        scores = self.fit.score(projected)
        return checked_array(self.model, scores, (len(projected),)) if self.model else scores


@attrs.frozen(eq=False)
class Predictor:
    """The winning member comes first. With no members the ratio is 1 everywhere."""

    divergence: Divergence
    scaling: Scaler
    members: tuple[Member, ...]
    blend: Blend | None = None

    @property
    def n_components(self) -> int:
        if not self.members:
            return 0
        basis = self.members[0].basis
        return len(self.scaling.active if basis is None else basis)

    def basis(self) -> FloatArray:
        """The winner's basis over all the features, shape (components, features)."""
        basis = np.zeros((self.n_components, len(self.scaling.center)))
        if self.members and self.members[0].basis is not None:
            basis[:, self.scaling.active] = self.members[0].basis
        elif self.members:
            basis[np.arange(len(basis)), self.scaling.active] = 1.0
        return basis

    def score_projected(self, projections: list[FloatArray], n_rows: int) -> FloatArray:
        """Scores from each member's projection of the rows."""
        if not self.members:
            return self.divergence.to_score(np.zeros(n_rows))
        each = [m.score(rows) for m, rows in zip(self.members, projections, strict=True)]
        return each[0] if self.blend is None else self.blend.score(self.divergence, each)

    def score_scaled(self, scaled: FloatArray) -> FloatArray:
        return self.score_projected([m.project(scaled) for m in self.members], len(scaled))

    def _linked(self, link: Callable[[FloatArray], FloatArray], rows: NDArray[Any]) -> FloatArray:
        found = link(self.score_scaled(self.scaling(rows)))
        return checked_array(self.divergence, found, (len(rows),), "ratios")

    def ratio(self, rows: NDArray[Any]) -> FloatArray:
        return self._linked(self.divergence.ratio, rows)

    def log_ratio(self, rows: NDArray[Any]) -> FloatArray:
        return self._linked(self.divergence.log_ratio, rows)

    def plain_log_ratio(self, rows: NDArray[Any]) -> FloatArray:
        """log(p_nu / p_de), even if the reported ratio is relative."""
        return self._linked(self.divergence.plain_log_ratio, rows)

    def transform(self, rows: NDArray[Any]) -> FloatArray:
        if not self.members:
            return np.zeros((len(rows), 0))
        return self.members[0].project(self.scaling(rows))
