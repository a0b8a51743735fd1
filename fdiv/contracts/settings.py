"""Checked fields for components, so that a bad setting is refused by name when it is given.

Use them as defaults in an attrs class: `folds: int = settings.integer(5, minimum=2)`.
"""

import math
import numbers
from typing import Any

import attrs
import numpy as np

from fdiv.support.errors import ConfigError
from fdiv.support.limits import is_whole, whole_numbers

__all__ = ["choice", "flag", "integer", "number", "positive_values"]


def __dir__() -> list[str]:
    return __all__


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _field(default: Any, wanted: str, accepts: Any, converter: Any = _plain) -> Any:
    def check(_: object, attribute: "attrs.Attribute[Any]", value: Any) -> None:
        if not (value is None and default is None) and not accepts(value):
            raise ConfigError(f"{attribute.name} must be {wanted}, not {value!r}")

    return attrs.field(default=default, converter=converter, validator=check)


def integer(default: int | None, *, minimum: int = 1, maximum: float = math.inf) -> Any:
    """A whole number within the bounds. None is allowed only as the default."""
    return _field(default, whole_numbers(minimum, maximum), lambda n: is_whole(n, minimum, maximum))


def number(default: float | None, *, minimum: float = 0.0, below: float = math.inf) -> Any:
    """A finite number in [minimum, below). None is allowed only as the default."""
    return _field(
        default,
        f"a number in [{minimum:g}, {below:g})",
        lambda value: _is_number(value) and minimum <= value < below,
    )


def flag(default: bool | None) -> Any:
    """True or false. None is allowed only as the default."""
    return _field(default, "true or false", lambda value: isinstance(value, bool))


def choice(default: str, *others: str) -> Any:
    """One of a few words."""
    options = (default, *others)
    return _field(default, "one of " + ", ".join(options), lambda value: value in options)


def _as_tuple(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, list | tuple | range):
        return tuple(_plain(item) for item in value)
    return value if value is None else (value,)


def positive_values(default: tuple[float, ...] | None = None) -> Any:
    """The values of a grid axis: one positive number or a sequence of them, held as a tuple."""
    return _field(
        default,
        "a positive number or a list of different positive numbers",
        lambda values: (
            bool(values)
            and all(_is_number(value) and value > 0 for value in values)
            and len(set(values)) == len(values)
        ),
        _as_tuple,
    )
