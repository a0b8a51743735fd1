"""Pickles of a class that has since gained fields."""

from typing import Any


class Grown:
    """For an attrs class with `getstate_setstate=False`: a field that a pickle lacks is None."""

    __slots__ = ()

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in self.__attrs_attrs__}

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        for field in self.__attrs_attrs__:
            object.__setattr__(self, field.name, state.get(field.name))
