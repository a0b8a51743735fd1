"""A model of the log ratio that chooses its own complexity, so it has no grid to search."""

from functools import partial
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy.special import expit, softmax

from fdiv.contracts import (
    DifferentiableFit,
    DifferentiableModel,
    Divergence,
    FloatArray,
    Loss,
    Params,
    RatioFit,
    Samples,
    State,
    StorableModel,
    Stream,
    StreamingModel,
    WeightedModel,
    Weights,
)
from fdiv.numerics import newton
from fdiv.numerics.bound import FixedFitBound
from fdiv.numerics.logistic import Labels, fit_logistic
from fdiv.numerics.scales import quantiles
from fdiv_builtin.auto.features import Terms, design
from fdiv_builtin.auto.jumps import with_jumps
from fdiv_builtin.divergences.logarithmic import JensenShannon
from fdiv_builtin.divergences.relative import RelativePearson
from fdiv_builtin.kernel.model import KernelModel


@attrs.frozen(eq=False, kw_only=True)
class AdaptiveFit(RatioFit):
    """The terms' weighted sum, kept above a floor and averaged over the ceilings it may have.

    Few denominator rows lie where the ratio is largest, and an overestimate there costs most. The
    average is taken over P(numerator | x), which is what minimises the expected squared error.
    """

    divergence: Divergence
    features: Terms
    coefficients: FloatArray
    ridges: FloatArray
    floor: FloatArray
    ceilings: FloatArray
    ceiling_weights: FloatArray
    n_denominator: FloatArray

    def score(self, rows: FloatArray) -> FloatArray:
        log_ratio = np.maximum(self.features(rows) @ self.coefficients, self.floor)
        high = log_ratio > self.ceilings[-1]
        capped = np.minimum(log_ratio[high, None], self.ceilings).clip(-200, 200)
        odds = (expit(capped) @ self.ceiling_weights) / (expit(-capped) @ self.ceiling_weights)
        log_ratio[high] = np.log(odds)
        return self.divergence.to_score(log_ratio)

    def pull(self, rows: FloatArray, slopes: FloatArray) -> FloatArray:
        """The gradient of Σ slopes × scores by the rows, by central differences."""
        steps = 1e-6 * self.features.scale  # far narrower than the sharpest jump
        moves = [self.score(rows + step) - self.score(rows - step) for step in np.diag(steps)]
        return np.column_stack(moves) * slopes[:, None] / (2 * steps)


@attrs.frozen(kw_only=True)
class _LogisticLoss(Divergence):
    """The summed logistic loss of samples of these sizes, as Newton's method takes it."""

    sizes: tuple[float, float]

    def _loss(self, score: FloatArray, side: int) -> Loss:
        log_odds = score + np.log(self.sizes[0] / self.sizes[1])
        halves = newton.row_loss(JensenShannon(), log_odds, side == 0)
        return Loss(*(2 * self.sizes[side] * part for part in halves))

    def numerator_loss(self, score: FloatArray) -> Loss:
        return self._loss(score, 0)

    def denominator_loss(self, score: FloatArray) -> Loss:
        return self._loss(score, 1)


@attrs.frozen(kw_only=True)
class AdaptiveModel(WeightedModel, DifferentiableModel, StreamingModel, StorableModel):
    """Polynomial, step and kernel terms under a log link, weighed by the evidence.

    It is fitted by the logistic loss whatever the divergence, which sets only how it is reported.

    An optimizer that climbs it climbs the `kernel` model under `relative-pearson` instead, which is
    smooth and bounded.
    """

    _linear_only: ClassVar[bool] = False

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        rows, labels = np.asfortranarray(np.concatenate(samples)), Labels(samples.sizes, weights)
        features, groups = design(rows, seed, linear_only=self._linear_only)
        terms = features(rows, np.float32)
        posterior = fit_logistic(terms, groups, labels)
        for _ in range(0 if self._linear_only else 3):  # both edges of a band, and one more
            if not (extended := with_jumps(features, groups, rows, terms, posterior, labels)):
                break
            features, groups = extended
            terms = features(rows, np.float32)
            posterior = fit_logistic(terms, groups, labels)
        # Rounded, since a row's exact log ratio would lead back to the row.
        ordered = np.ceil(np.sort(posterior.log_ratio) * 16) / 16
        ceilings = quantiles(ordered, 1 - np.array([0.0, 0.004, 0.01, 0.02, 0.04, 0.08]))
        prior = np.array([5.0, 1.0, 1.0, 1.0, 1.0, 1.0])
        ceilings[0] += 0.2  # less room than the floor leaves, since errors cost most here
        high = np.flatnonzero(posterior.log_ratio > ceilings[-1])
        capped = labels.probability(np.minimum(posterior.log_ratio[high], ceilings[:, None]))
        loss = labels.row_losses(capped, high).sum(axis=1)
        return AdaptiveFit(
            divergence=divergence,
            features=features,
            coefficients=posterior.coefficients,
            ridges=posterior.ridges,
            floor=ordered[:1] - 0.5,
            ceilings=ceilings,
            ceiling_weights=softmax(np.log(prior) - loss),
            n_denominator=np.array([float(samples.sizes[1])]),
        )

    def optimum(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> DifferentiableFit:
        fit = self.fit(divergence, samples, params, seed, weights)
        assert isinstance(fit, AdaptiveFit)
        return FixedFitBound(divergence, fit, fit.pull, samples, weights)

    def for_search(self) -> DifferentiableModel:
        """Stiff kernels: terms that the evidence switches on and off leave no smooth surface."""
        return KernelModel().for_search()

    def divergence_for_search(self, divergence: Divergence) -> Divergence:
        """It is bounded, as this model's own loss is, so a few rows cannot lead a search astray."""
        return RelativePearson()

    def refit(self, divergence: Divergence, stream: Stream, pilot: RatioFit) -> RatioFit:
        assert isinstance(pilot, AdaptiveFit)
        likelihood = _LogisticLoss(sizes=newton.stream_totals(stream))
        coefficients, _ = newton.minimize(
            partial(newton.stream_expansion, likelihood, stream, pilot.features),
            # Terms that a subsample could not justify get another chance on all the rows.
            np.minimum(pilot.ridges, 1e3),
            pilot.coefficients,
            tolerance=1e-4,
        )
        # More rows reach further and pin the top down, so the pilot's ceilings count for less.
        share = min(1.0, float(pilot.n_denominator[0]) / stream.sizes[1])
        top = np.eye(len(pilot.ceilings))[0]
        return attrs.evolve(
            pilot,
            coefficients=coefficients,
            ceilings=pilot.ceilings - top * np.log(share) / 2,
            ceiling_weights=share * pilot.ceiling_weights + (1 - share) * top,
            n_denominator=np.array([float(stream.sizes[1])]),
        )

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, AdaptiveFit)
        state = attrs.asdict(fit, recurse=False)
        del state["divergence"], state["features"]
        return state | attrs.asdict(fit.features)

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        rest: dict[str, Any] = dict(state)
        features = Terms(**{name: rest.pop(name) for name in attrs.fields_dict(Terms)})
        return AdaptiveFit(divergence=divergence, features=features, **rest)


@attrs.frozen(kw_only=True)
class LinearModel(AdaptiveModel):
    """Only the linear terms: logistic regression, which pays nothing for a link that may bend.

    It takes up to 300 features.
    """

    _linear_only: ClassVar[bool] = True

    def candidate_complexity(self) -> float:
        """Above any subspace's, since a straight link errs in the tails beyond its loss."""
        return 15.0
