"""The ratio as a weighted sum of quotients, each a conditional density over a marginal one.

It fits mixture density networks both ways round, for the likelihood and for the posterior, each on
the columns' values and on their ranks. Each is divided by its marginal. A tenth of the simulations
are validation rows, for early stopping, the weights of the log ratios and the coverage. The
likelihood is left out for data of over 16 features, and a side with discrete columns is not
modelled if the other can be.
"""

from typing import Any, cast

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import (
    FloatArray,
    IntArray,
    Paired,
    PairedFit,
    State,
    StorablePairedModel,
    settings,
)
from fdiv_builtin.paired.mixtures.stack import fit_simulations, simulated_log_ratio


@attrs.frozen(eq=False)
class MixturesFit(PairedFit):
    state: State

    def log_ratio(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return simulated_log_ratio(self.state, y, x, False)

    def crossed(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return simulated_log_ratio(self.state, y, x, True).T


@attrs.frozen(kw_only=True)
class Mixtures(StorablePairedModel):
    """Mixture density networks with `depth` hidden layers of `width` units.

    It is the default of `likelihood_ratio`, and takes a y of up to 30 columns.
    """

    width: int = settings.integer(64, maximum=1024)
    depth: int = settings.integer(3, maximum=16)

    def paired_refusals(self, pairs: Paired) -> list[str]:
        # A component's covariance grows as the square of the columns.
        if (columns := pairs.y.shape[1]) > 30:
            return [f"y has {columns} columns, and the limit is 30; give fewer, or swap x and y"]
        return []

    def fit_paired(self, pairs: Paired, max_rows: int, seed: int) -> PairedFit:
        return self.fit_validated(pairs, pairs.validation_split(seed), max_rows, seed)

    def fit_validated(
        self, pairs: Paired, split: tuple[IntArray, IntArray], max_rows: int, seed: int
    ) -> PairedFit:
        pairs, hidden = pairs._replace(x=np.asarray(pairs.x, float)), [self.width] * self.depth
        return MixturesFit(fit_simulations(pairs, split[0], split[1][:max_rows], hidden, seed))

    def dump_paired(self, fit: PairedFit) -> State:
        return cast(MixturesFit, fit).state

    def restore_paired(self, state: State) -> PairedFit:
        return MixturesFit(state)
