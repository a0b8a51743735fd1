"""Generated problems whose true ratio and subspace are known.

The samples differ only in the law of one coordinate u; the others are standard normal, and the
whole is rotated at random. `separate`, `overlapped` and `dependent` are section 4.1's cases.
"""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy.special import logsumexp

from fdiv._estimator import Fitted, parts
from fdiv.contracts import Divergence, FloatArray, Samples
from fdiv.registry.config import component
from fdiv.search import random_basis, subspace_angle
from fdiv.support.errors import ConfigError
from fdiv.support.wording import listing

__all__ = ["NAMES", "Problem", "make"]

_ERROR_ROWS = 10_000  # enough that the error's own noise is a few percent


@attrs.frozen
class _Mixture:
    """An even mixture of normal laws that share a standard deviation."""

    means: Sequence[float]
    sd: float

    def draw(self, n_rows: int, rng: np.random.Generator) -> FloatArray:
        return np.asarray(rng.choice(self.means, n_rows) + self.sd * rng.standard_normal(n_rows))

    def log_density(self, u: FloatArray) -> FloatArray:
        exponents = -0.5 * ((u[:, None] - np.array(self.means)) / self.sd) ** 2
        volume = len(self.means) * self.sd * np.sqrt(2 * np.pi)
        return np.asarray(logsumexp(exponents, axis=1) - np.log(volume))


@attrs.frozen
class _Laws:
    numerator: _Mixture
    denominator: _Mixture
    dependent: bool = False
    rotated: bool = True


_SEPARATE = _Laws(_Mixture((0,), 0.5), _Mixture((-1, 1), 1.0))
_OVERLAPPED = _Laws(_Mixture((0,), 0.6), _Mixture((0,), 1.2))
_CASES = {
    "separate": _SEPARATE,
    "overlapped": _OVERLAPPED,
    "dependent": attrs.evolve(_SEPARATE, dependent=True),
    "bumps": _Laws(_Mixture((-0.9, 0.9), 0.19**0.5), _Mixture((0,), 1.0)),
    "one-column": attrs.evolve(_OVERLAPPED, rotated=False),
}

NAMES = tuple(_CASES)


def _draw(
    case: _Laws, law: _Mixture, rotation: FloatArray, n_rows: int, rng: np.random.Generator
) -> FloatArray:
    rows = rng.standard_normal((n_rows, len(rotation)))
    rows[:, 0] = law.draw(n_rows, rng)
    if case.dependent:
        rows[:, 1] += rows[:, 0]
    return rows @ rotation if case.rotated else rows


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
        """The true subspace, shape (1, features), in the samples' own units."""
        return self._rotation[:1].copy()

    def log_ratio(self, x: FloatArray) -> FloatArray:
        """The true log ratio at each row."""
        case, u = _CASES[self.name], np.asarray(x) @ self._rotation[0]
        return case.numerator.log_density(u) - case.denominator.log_density(u)

    def ratio(self, x: FloatArray) -> FloatArray:
        """The true ratio at each row."""
        return np.exp(self.log_ratio(x))

    def divergence(self, divergence: object = "pearson") -> float:
        """The true value of a divergence, given as in a config, by quadrature."""
        chosen: Divergence = component("divergence", divergence)
        case, (u, spacing) = _CASES[self.name], np.linspace(-12, 12, 4801, retstep=True)
        log_p, log_q = case.numerator.log_density(u), case.denominator.log_density(u)
        score = chosen.to_score(log_p - log_q)
        losses = np.exp(log_p) * chosen.numerator_loss(score).value
        losses += np.exp(log_q) * chosen.denominator_loss(score).value
        return float(-losses.sum() * spacing)

    def fresh(self, n_rows: int = _ERROR_ROWS) -> Samples:
        """New rows from both laws, the same on each call."""
        case, rng = _CASES[self.name], np.random.default_rng([self._seed, 1])
        laws = case.numerator, case.denominator
        return Samples(*(_draw(case, law, self._rotation, n_rows, rng) for law in laws))

    def error(self, fit: Fitted) -> float:
        """½ E_de (r̂ - r)² (Eq. 15) on 10,000 fresh denominator rows.

        A relative fit is judged against the true relative ratio.
        """
        rows, divergence = self.fresh().denominator, fit.estimator.divergence
        truth = divergence.ratio(divergence.to_score(self.log_ratio(rows)))
        return float(np.mean((fit.ratio(rows).values - truth) ** 2) / 2)

    def angle(self, fit: Fitted) -> float:
        """The angle in radians from the true direction to the fit's subspace, in original units."""
        predictor = parts(fit)[1]
        return subspace_angle(predictor.basis() / predictor.scaling.scale, self.basis)


def make(
    name: str, n_features: int = 10, n_rows: int | tuple[int, int] = 1000, *, seed: int = 0
) -> Problem:
    """Draw the problem `name`, with `n_rows` rows a sample or a size for each."""
    if name not in _CASES:
        raise ConfigError(f"unknown problem {name!r}; {listing(name, NAMES)}")
    case = _CASES[name]
    sizes = n_rows if isinstance(n_rows, tuple | list) else (n_rows, n_rows)
    if n_features < 1 + case.dependent or min(sizes) < 1 or seed < 0:
        raise ConfigError(
            f"problem {name!r} needs at least {1 + case.dependent} feature(s), at least one row "
            f"and a seed of at least 0, not {n_features}, {n_rows} and {seed}"
        )
    rng = np.random.default_rng([seed, 0])
    rotation = random_basis(n_features, n_features, rng) if case.rotated else np.eye(n_features)
    numerator = _draw(case, case.numerator, rotation, sizes[0], rng)
    denominator = _draw(case, case.denominator, rotation, sizes[1], rng)
    return Problem(name, numerator, denominator, rotation, seed)
