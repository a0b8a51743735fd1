"""What the checks of every kind share: samples, comparisons and finite differences."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fdiv.contracts import FloatArray, Samples

SEED = 7  # not 0, which a component that ignores its seed might use


class ContractError(Exception):
    """A broken promise, in words that follow the component's name."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise ContractError(otherwise)


def expect_close(found: Any, wanted: Any, otherwise: str, tolerance: float = 1e-6) -> None:
    """The gap may be `tolerance` of each wanted value, or of 1 if that is larger."""
    found, wanted = np.asarray(found, dtype=float), np.asarray(wanted, dtype=float)
    expect(found.shape == wanted.shape, f"{otherwise}: shape {found.shape}, not {wanted.shape}")
    expect(np.isfinite(found).all(), f"{otherwise}: not finite")
    gap = np.max(np.abs(found - wanted) / np.maximum(np.abs(wanted), 1.0), initial=0.0)
    expect(gap <= tolerance, f"{otherwise}: off by {gap:.2g}, where {tolerance:g} is allowed")


def expect_all_close(
    found: Iterable[Any], wanted: Iterable[Any], otherwise: str, tolerance: float = 1e-6
) -> None:
    for one, other in zip(found, wanted, strict=True):
        expect_close(one, other, otherwise, tolerance)


def expect_unwritten(given: Iterable[FloatArray], originals: Iterable[FloatArray]) -> None:
    same = all(map(np.array_equal, given, originals))
    expect(same, "wrote to an array that it was given; work on a copy")


def draw(
    sizes: tuple[int, int] = (90, 70), n_features: int = 2, seed: int = 0, shift: float = 0.8
) -> Samples:
    """Normal rows, but the numerator is narrower and shifted along `true_basis`."""
    rng = np.random.default_rng([seed, *sizes])
    numerator, denominator = (rng.standard_normal((size, n_features)) for size in sizes)
    basis = true_basis(n_features)
    return Samples(numerator + (shift - 0.5 * numerator @ basis.T) @ basis, denominator)


def true_basis(n_features: int) -> FloatArray:
    """Close to the last feature, so that picking single columns can find it too."""
    direction = np.append(np.full(n_features - 1, 0.15), 1.0)
    return np.asarray(direction[None] / np.linalg.norm(direction))


def slope_at_zero(function: Callable[[float], Any], step: float = 1e-5) -> FloatArray:
    """By central differences, whose best step is about the cube root of the machine epsilon."""
    return np.asarray(np.subtract(function(step), function(-step)) / (2 * step))
