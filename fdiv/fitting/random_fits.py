"""Any model as a `FeatureModel`, for samples too small to spare half of them.

Its fits to random halves of the pooled rows know no label, and span the functions that it can fit.
A test on them is exact, and looks where the model would.
"""

import attrs
import numpy as np

from fdiv.contracts import (
    Divergence,
    FeatureModel,
    Features,
    FloatArray,
    RatioFit,
    RatioModel,
    Samples,
    Sampling,
)
from fdiv.registry.checks import checked_array, checked_fit, checked_grid


@attrs.frozen(eq=False)
class _FitScores(Features):
    source: "RandomFits"
    fits: list[RatioFit]
    scale: float = 1.0

    def transform(self, rows: FloatArray) -> FloatArray:
        model, link = self.source.model, self.source.divergence.plain_log_ratio
        each = [link(checked_array(model, fit.score(rows), (len(rows),))) for fit in self.fits]
        return np.asarray(np.tanh(np.column_stack(each) / 2) / self.scale)

    def shares(self) -> dict[str, float]:
        return {"random_fits": 1.0}


@attrs.frozen(kw_only=True)
class RandomFits(FeatureModel):
    model: RatioModel
    divergence: Divergence

    def features(self, rows: FloatArray, seed: int) -> Features:
        rng, few, fits = np.random.default_rng([seed, 15]), rows[:200], []
        halves = [
            Samples(*np.array_split(few[Sampling(len(few)).order(rng)], 2)) for _ in range(50)
        ]
        for samples in halves:
            points = checked_grid(self.model, self.model.grid(samples)).points()
            fit = self.model.fit(self.divergence, samples, points[rng.integers(len(points))], seed)
            fits.append(checked_fit(self.model, fit))
        variance = _FitScores(self, fits).transform(rows).var(axis=0).mean()
        # Constant fits differ only by rounding, which must not be scaled up.
        return _FitScores(self, fits, max(float(np.sqrt(variance)), 1e-6))
