"""A large ratio as a product of small ones, after Rhodes, Xu and Gutmann (2020).

One classifier learns nothing more once it tells two samples apart. So distributions are put between
them, and the log ratios of neighbours are added. The middle two are Gaussian, with a ratio in
closed form. Each sample reaches its own Gaussian by steps of added noise, with a network for each.
"""

from collections.abc import Iterator
from itertools import count, takewhile
from typing import Any

import attrs
import numpy as np

from fdiv.contracts import (
    LOG_RATIO_CEILING,
    LOG_RATIO_FLOOR,
    Divergence,
    FloatArray,
    Fold,
    RatioFit,
    Samples,
    State,
    StoppedModel,
    StorableModel,
    settings,
)
from fdiv.numerics.stopping import validation_gain
from fdiv_builtin.neural.model import NeuralFit, NeuralModel
from fdiv_builtin.neural.normal_bridge import NormalBridge

_LINK = NeuralModel()
_PARTS = ("direct", "first", "second")


@attrs.frozen(eq=False)
class TelescopeFit(RatioFit):
    """Either one `direct` link, or the `bridge` and the links from each sample to its end of it."""

    divergence: Divergence
    bridge: NormalBridge
    direct: tuple[NeuralFit, ...] = ()
    first: tuple[NeuralFit, ...] = ()
    second: tuple[NeuralFit, ...] = ()

    def log_ratio(self, rows: FloatArray) -> FloatArray:
        if self.direct:
            return self.direct[0].output(rows)
        latent = self.bridge.latent(rows)
        total = self.bridge.log_ratio(latent)
        for side, links in enumerate((self.first, self.second)):
            total += (-1) ** side * sum(
                link.output(self.bridge.white(side, latent)) for link in links
            )
        return total

    def score(self, rows: FloatArray) -> FloatArray:
        log_ratio = self.log_ratio(rows).clip(LOG_RATIO_FLOOR, LOG_RATIO_CEILING)
        return self.divergence.to_score(log_ratio)


@attrs.frozen(eq=False)
class _Noising:
    """One whitened sample, on its way to the standard normal as its noise goes from 0 to 1."""

    divergence: Divergence
    train: FloatArray
    validation: FloatArray
    rng: np.random.Generator

    def _at(self, rows: FloatArray, noise: float) -> FloatArray:
        return np.asarray(
            np.sqrt(1 - noise**2) * rows + noise * self.rng.standard_normal(rows.shape)
        )

    def links(self, low: float, high: float, cuts: int) -> Iterator[NeuralFit]:
        train, validation = (
            Samples(self._at(rows, low), self._at(rows, high))
            for rows in (self.train, self.validation)
        )
        fold = Fold(train=train, watched=validation)
        link = _LINK.fit_fold(self.divergence, fold, int(self.rng.integers(2**31)))
        gain = validation_gain(fold)(link.output(np.concatenate(validation)))
        # The gain is in nats a row, of the ln 2 that there are.
        if gain > 0.25 and cuts:  # about 1.3 nats of KL
            middle = np.sqrt(low * high) if low else high / 3
            yield from self.links(low, middle, cuts - 1)
            yield from self.links(middle, high, cuts - 1)
        elif gain > 0.01:  # a weaker link is mostly noise, which grows away from its own rows
            yield link


@attrs.frozen(kw_only=True)
class Telescoping(StoppedModel, StorableModel):
    """A chain of networks, for samples that hardly overlap (Rhodes, Xu and Gutmann, 2020).

    A step that is too easy to tell apart is cut in two, up to `cuts` times over.

    Validation rows decide which links to keep, and whether one network does better than them all.
    """

    cuts: int = settings.integer(3, minimum=0, maximum=8)

    def fit_fold(self, divergence: Divergence, fold: Fold, seed: int) -> RatioFit:
        rng, drawn = np.random.default_rng(seed), fold.representative()
        bridge, ends = NormalBridge.of(drawn.train), []
        for side, own in enumerate(zip(drawn.train, drawn.watched, strict=True)):
            first, second = (bridge.white(side, bridge.latent(rows)) for rows in own)
            ends.append(tuple(_Noising(divergence, first, second, rng).links(0.0, 1.0, self.cuts)))
        chain = TelescopeFit(divergence, bridge, (), *ends)
        direct = TelescopeFit(divergence, bridge, (_LINK.fit_fold(divergence, fold, seed),))
        gain, rows = validation_gain(fold), np.concatenate(fold.watched)
        # Validation rows cannot show how much better a telescope is, only that it is wrong.
        is_trusted = gain(chain.log_ratio(rows)) > 0.95 * gain(direct.log_ratio(rows))
        return chain if is_trusted else direct

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, TelescopeFit)
        return attrs.asdict(fit.bridge) | {
            f"{part}{k}_{name}": values
            for part in _PARTS
            for k, link in enumerate(getattr(fit, part))
            for name, values in _LINK.dump(link).items()
        }

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        def under(prefix: str) -> State:
            return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

        def links(part: str) -> tuple[NeuralFit, ...]:
            states = takewhile(bool, (under(f"{part}{k}_") for k in count()))
            return tuple(_LINK.restore(divergence, own) for own in states)

        fields: dict[str, Any] = {name: state[name] for name in attrs.fields_dict(NormalBridge)}
        return TelescopeFit(divergence, NormalBridge(**fields), *map(links, _PARTS))
