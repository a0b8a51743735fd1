"""The neural ratio estimator, and the lighter network that a subspace search climbs."""

from functools import partial
from typing import Any, cast

import attrs
import numpy as np

import fdiv
from fdiv.contracts import (
    LOG_RATIO_CEILING,
    LOG_RATIO_FLOOR,
    Axis,
    DifferentiableFit,
    DifferentiableModel,
    Divergence,
    FloatArray,
    Fold,
    Grid,
    Params,
    RatioFit,
    Samples,
    State,
    StoppedModel,
    StorableModel,
    WeightedModel,
    Weights,
    settings,
)
from fdiv.numerics import newton
from fdiv.numerics.bound import FixedFitBound
from fdiv.numerics.network import Network
from fdiv.numerics.scales import location_and_scale, squash, squash_slope
from fdiv_builtin.neural.training import link_slope, train_network

_DEFAULT_LOSS: Any = "divergences:jensen-shannon"


def _loss(spec: Any) -> Divergence:
    return cast(Divergence, fdiv.component("divergence", spec))


def _prepared(center: FloatArray, scale: FloatArray, rows: FloatArray) -> FloatArray:
    return squash((rows - center) / scale)


@attrs.frozen(eq=False)
class NeuralFit(RatioFit):
    """The network's output is the log ratio, or with no `divergence` the score itself."""

    divergence: Divergence | None
    center: FloatArray
    scale: FloatArray
    network: Network
    ridge_paid: float = 0.0

    @property
    def penalty(self) -> float:
        return self.ridge_paid

    def output(self, rows: FloatArray) -> FloatArray:
        return self.network(_prepared(self.center, self.scale, rows))

    def score(self, rows: FloatArray) -> FloatArray:
        if self.divergence is None:
            return self.output(rows)
        return self.divergence.to_score(self.output(rows).clip(LOG_RATIO_FLOOR, LOG_RATIO_CEILING))

    def pull(self, rows: FloatArray, slopes: FloatArray) -> FloatArray:
        """The gradient of Σ slopes × scores by the rows."""
        values, gates = self.network.forward(_prepared(self.center, self.scale, rows))
        slopes = slopes * link_slope(self.divergence, values[-1]) if self.divergence else slopes
        by_input = self.network.backward(values, gates, slopes)[1]
        return by_input * squash_slope((rows - self.center) / self.scale) / self.scale


@attrs.frozen(kw_only=True)
class _Differentiable(WeightedModel, DifferentiableModel):
    def optimum(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> DifferentiableFit:
        fit = self.fit(divergence, samples, params, seed, weights)
        assert isinstance(fit, NeuralFit)
        return FixedFitBound(divergence, fit, fit.pull, samples, weights, fit.divergence is None)


@attrs.frozen(kw_only=True)
class _LastLayer(_Differentiable):
    """One random hidden layer, and an output that is solved for: quick, and smooth in the rows."""

    def grid(self, samples: Samples) -> Grid:
        spread = float(np.sqrt(np.concatenate(samples).var(axis=0).mean())) or 1.0
        # The ridges are stiff, since a search exploits whatever a model can overfit.
        return Grid({"scale": Axis([0.5, 1.0], spread), "regularization": Axis([0.03, 0.3])})

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        d, units, ridge = samples.n_features, 30, params["regularization"]
        net = Network.random([d, units], np.random.default_rng(seed))
        center, scale = np.zeros(d), np.full(d, params["scale"])
        hidden = (net.forward(_prepared(center, scale, side))[0][-2] for side in samples)
        first, second = (np.column_stack([own, np.ones(len(own))]) for own in hidden)
        expand = partial(newton.mean_expansion, divergence, (first, second), weights=weights)
        ridges = np.append(np.full(units, ridge), 1e-6)
        last = net.weights[-len(ridges) :]
        last[:] = newton.minimize(expand, ridges, last.copy(), quadratic=divergence.quadratic)[0]
        return NeuralFit(None, center, scale, net, float(ridges @ last**2 / 2))


@attrs.frozen(kw_only=True)
class NeuralModel(StoppedModel, _Differentiable, StorableModel):
    """A network of `depth` layers of `width` units, trained on the bound of the divergence `loss`.

    The default is a GAN's discriminator. `kl` gives the estimator behind MINE, and `pearson` a
    least-squares one; their unbounded losses make them noisier.

    Adam takes up to `max_steps` steps, each on 128 rows of each sample. The network is no candidate
    of `auto`, where it adds much time and little accuracy.
    """

    loss: Divergence = attrs.field(default=_DEFAULT_LOSS, converter=_loss)
    width: int = settings.integer(64, maximum=4096)
    depth: int = settings.integer(2, maximum=16)
    learning_rate: float = settings.number(0.005, minimum=1e-6, below=1.0)
    max_steps: int = settings.integer(10_000)

    def for_search(self) -> DifferentiableModel:
        return _LastLayer()

    def fit_fold(self, divergence: Divergence, fold: Fold, seed: int) -> NeuralFit:
        rng = np.random.default_rng(seed)
        center, scale = location_and_scale(np.sort(np.concatenate(fold.train), axis=0))
        # Indicators go back to 0 and 1, or a rare level would outweigh every other input.
        for own in map(list, fold.indicators.categories):
            scale[own] = np.maximum(np.ptp(np.vstack([x[:, own] for x in fold.train]), axis=0), 1.0)
        start = Network.random([len(center), *[self.width] * self.depth], rng)
        prepare = partial(_prepared, center, scale)
        network = train_network(
            start, self.loss, fold, prepare, self.learning_rate, self.max_steps, rng
        )
        return NeuralFit(divergence, center, scale, network)

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, NeuralFit)
        return {"center": fit.center, "scale": fit.scale} | attrs.asdict(fit.network)

    def restore(self, divergence: Divergence, state: State) -> NeuralFit:
        network = Network(state["widths"], state["weights"])
        return NeuralFit(divergence, state["center"], state["scale"], network)
