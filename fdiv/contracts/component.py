"""What the four kinds of component have in common."""

from abc import ABC

import attrs


@attrs.frozen(kw_only=True)
class Component(ABC):  # noqa: B024 - each of the four kinds adds its own abstract methods
    """A frozen, keyword-only attrs class that holds settings and no run state.

    Its fields are its config keys, so their values should be numbers, strings, booleans,
    sequences of those, or other components.
    """
