"""Generated problems whose true ratio and subspace are known.

The samples differ only in the first coordinates; the others are standard normal, and the whole is
rotated at random. `separate`, `overlapped` and `dependent` are section 4.1's cases in Sugiyama and
others (2011). For each coordinate u that differs, the numerator is given first:

- "separate": N(0, 0.5²) against ½N(−1, 1) + ½N(1, 1).
- "overlapped": N(0, 0.6²) against N(0, 1.2²).
- "dependent": as "separate", with u added to the second coordinate.
- "bumps": ½N(−0.9, 0.19) + ½N(0.9, 0.19) against N(0, 1), so means and covariances are equal.
- "one-column": as "overlapped", but not rotated.
- "many-sided": N(0.5, 0.9²), N(0, 0.65²) and as "bumps", each against N(0, 1).
- "diffuse": eight of N(0.15, s²), with s from 0.75 to 0.89, each against N(0, 1).

`NAMES` lists the first five, which differ in one coordinate. The other two differ in fewer than
stated if there are fewer features.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import attrs
import numpy as np
from scipy.special import logsumexp

from fdiv._estimator import Fitted, parts
from fdiv.contracts import Divergence, FloatArray, Samples
from fdiv.registry.catalog import registry
from fdiv.registry.config import component
from fdiv.search import random_basis, subspace_angle
from fdiv.support.errors import ConfigError
from fdiv.support.wording import listing

__all__ = ["NAMES", "Problem", "make"]


def __dir__() -> list[str]:
    return __all__


@attrs.frozen
class _Mixture:
    """An equal mixture of normal distributions that share a standard deviation."""

    means: Sequence[float]
    sd: float

    def draw(self, n_rows: int, rng: np.random.Generator) -> FloatArray:
        return np.asarray(rng.choice(self.means, n_rows) + self.sd * rng.standard_normal(n_rows))

    def log_density(self, u: FloatArray) -> FloatArray:
        exponents = -0.5 * ((u[:, None] - np.array(self.means)) / self.sd) ** 2
        volume = len(self.means) * self.sd * np.sqrt(2 * np.pi)
        return np.asarray(logsumexp(exponents, axis=1) - np.log(volume))


@attrs.frozen
class _Case:
    """The numerator's and the denominator's distribution of each coordinate that differs."""

    pairs: Sequence[tuple[_Mixture, _Mixture]]
    dependent: bool = False
    rotated: bool = True


_NORMAL = _Mixture((0,), 1.0)
_BUMPS = _Mixture((-0.9, 0.9), 0.19**0.5), _NORMAL
_SEPARATE = _Case([(_Mixture((0,), 0.5), _Mixture((-1, 1), 1.0))])
_OVERLAPPED = _Case([(_Mixture((0,), 0.6), _Mixture((0,), 1.2))])
_CASES = {
    "separate": _SEPARATE,
    "overlapped": _OVERLAPPED,
    "dependent": attrs.evolve(_SEPARATE, dependent=True),
    "bumps": _Case([_BUMPS]),
    "one-column": attrs.evolve(_OVERLAPPED, rotated=False),
}
NAMES = tuple(_CASES)  # those that differ along one direction
_CASES |= {
    "many-sided": _Case(
        [(_Mixture((0.5,), 0.9), _NORMAL), (_Mixture((0,), 0.65), _NORMAL), _BUMPS]
    ),
    "diffuse": _Case([(_Mixture((0.15,), 0.75 + 0.02 * k), _NORMAL) for k in range(8)]),
}


def _draw(
    case: _Case, side: int, rotation: FloatArray, n_rows: int, rng: np.random.Generator
) -> FloatArray:
    rows = rng.standard_normal((n_rows, len(rotation)))
    for column, pair in zip(rows.T, case.pairs, strict=False):
        column[:] = pair[side].draw(n_rows, rng)
    if case.dependent:
        rows[:, 1] += rows[:, 0]
    return rows @ rotation if case.rotated else rows


def _pooled(log_ratio: FloatArray, masses: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Points of nearly one ratio as one point, which hardly changes any f-divergence."""
    # Pooling loses about the square of the bins' width over 24.
    bins = np.rint(np.arcsinh(log_ratio) / 0.05).astype(int)
    pooled: FloatArray = np.array([np.bincount(bins - bins.min(), side) for side in masses])
    pooled = pooled[:, pooled.min(axis=0) > 1e-100]
    return np.log(pooled[0] / pooled[1]), pooled


@attrs.frozen(eq=False, repr=False)
class Problem:
    """Two samples of shape (rows, features), with the truth behind them. `make` builds one."""

    name: str
    numerator: FloatArray
    denominator: FloatArray
    _rotation: FloatArray
    _seed: int

    def __repr__(self) -> str:
        return f"Problem({self.name!r}, n_features={len(self._rotation)}, seed={self._seed})"

    @property
    def basis(self) -> FloatArray:
        """The true subspace, shape (directions, features), in the samples' own units."""
        return self._rotation[: len(_CASES[self.name].pairs)].copy()

    def log_ratio(self, x: FloatArray) -> FloatArray:
        """The true log ratio at each row."""
        along = zip(_CASES[self.name].pairs, self.basis @ np.asarray(x).T, strict=False)
        return np.asarray(sum(p.log_density(u) - q.log_density(u) for (p, q), u in along))

    def ratio(self, x: FloatArray) -> FloatArray:
        """The true ratio at each row."""
        return np.exp(self.log_ratio(x))

    def divergence(self, divergence: object = "pearson") -> float:
        """The true value of a divergence, given as in a config, by quadrature."""
        chosen: Divergence = component("divergence", divergence)
        u, spacing = np.linspace(-12, 12, 4801, retstep=True)
        log_ratio, masses = np.zeros(1), np.ones((2, 1))
        for pair in _CASES[self.name].pairs[: len(self._rotation)]:
            log_p, log_q = logs = np.array([mixture.log_density(u) for mixture in pair])
            log_ratio, masses = _pooled(log_ratio, masses)
            log_ratio = np.add.outer(log_ratio, log_p - log_q).ravel()
            masses = (masses[:, :, None] * np.exp(logs)[:, None] * spacing).reshape(2, -1)
        score = chosen.to_score(log_ratio)
        losses = chosen.numerator_loss(score).value, chosen.denominator_loss(score).value
        return float(-np.vdot(masses, losses))

    def fresh(self, n_rows: int = 10_000) -> Samples:
        """New rows from both distributions, the same on each call."""
        case, rng = _CASES[self.name], np.random.default_rng([self._seed, 1])
        return Samples(*(_draw(case, side, self._rotation, n_rows, rng) for side in (0, 1)))

    def error(self, fit: Fitted) -> float:
        """½ E_de (r̂ - r)² (Eq. 15) on 10,000 fresh denominator rows.

        A relative fit is judged against the true relative ratio.
        """
        rows, divergence = self.fresh().denominator, fit.estimator.divergence
        truth = divergence.ratio(divergence.to_score(self.log_ratio(rows)))
        return float(np.mean((fit.ratio(rows).values - truth) ** 2) / 2)

    def angle(self, fit: Fitted) -> float:
        """The largest angle in radians from the true subspace to the fit's, in original units."""
        return angle_to(self.basis, fit)


def angle_to(basis: FloatArray, fit: Fitted) -> float:
    predictor = parts(fit)[1]
    return subspace_angle(predictor.basis() / predictor.scaling.scale, basis)


def maker(name: str) -> Callable[..., Any]:
    """The function that draws a problem: fdiv's own of that name, or else a plugin's."""
    if name in _CASES:
        return partial(make, name)
    offered = [entry for entry in registry().entries if entry.kind == "problem"]
    if not any(name in (entry.name, entry.qualified_name) for entry in offered):
        valid = [*_CASES, *registry().names("problem")]
        raise ConfigError(f"unknown problem {name!r}; {listing(name, valid)}")
    return cast(Callable[..., Any], registry().find("problem", name).value)


def is_own(name: str) -> bool:
    return name in _CASES


def make(
    name: str, n_features: int = 10, n_rows: int | tuple[int, int] = 1000, *, seed: int = 0
) -> Problem:
    """Draw the problem `name`, with `n_rows` rows a sample or a size for each.

    A plugin's problem is whatever its function returns.
    """
    if name not in _CASES:
        return cast(Problem, maker(name)(n_features=n_features, n_rows=n_rows, seed=seed))
    case = _CASES[name]
    sizes = n_rows if isinstance(n_rows, tuple | list) else (n_rows, n_rows)
    if n_features < 1 + case.dependent or min(sizes) < 1 or seed < 0:
        raise ConfigError(
            f"problem {name!r} needs at least {1 + case.dependent} feature(s), at least one row "
            f"and a seed of at least 0, not {n_features}, {n_rows} and {seed}"
        )
    rng = np.random.default_rng([seed, 0])
    rotation = random_basis(n_features, n_features, rng) if case.rotated else np.eye(n_features)
    numerator = _draw(case, 0, rotation, sizes[0], rng)
    denominator = _draw(case, 1, rotation, sizes[1], rng)
    return Problem(name, numerator, denominator, rotation, seed)
