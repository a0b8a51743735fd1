"""Column names: how they are made, and matched across tables."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from fdiv.support.errors import InputError
from fdiv.support.limits import MAX_FEATURES

_INVISIBLE = dict.fromkeys([0, 0x200B, 0xFEFF])


def tidy(text: str) -> str:
    """`text` without the differences nobody sees: Unicode forms, padding, runs of spaces."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def fold(text: str) -> str:
    """`text` tidied and without case."""
    return tidy(text).casefold()


def words(name: str) -> list[str]:
    """The lower-case words of a name such as "PassengerId" or "order_date"."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def default_names(width: int) -> list[str]:
    """The names of columns that have none."""
    return [f"x{position}" for position in range(width)]


def distinct_names(names: Iterable[str]) -> list[str]:
    """`names` with repeats numbered as pandas does: "a", "a.1"."""
    taken: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in taken:
            taken[name] += 1
            candidate = f"{name}.{taken[name]}"
        taken[candidate] = 0
    return list(taken)


def _bare(name: str) -> str:
    # A column labelled 3 is called "x3" in a frame without names, and "3" in one with some.
    return re.sub(r"[ _]|^x(?=\d+$)", "", fold(name))


def match(wanted: Sequence[str], present: Sequence[str]) -> list[int | None]:
    """For each wanted name its position in `present`, or None.

    Exact spellings pair off first, so a table may hold both "t" and "T".
    """
    found: list[int | None] = [None] * len(wanted)
    keys: tuple[Callable[[str], str], ...] = (str, tidy, fold, _bare)
    for key in keys:
        used = set(found)
        free: dict[str, list[int]] = {}
        for position, name in enumerate(present):
            if position not in used:
                free.setdefault(key(name), []).append(position)
        for slot, name in enumerate(wanted):
            if found[slot] is None and len(free.get(key(name), ())) == 1:
                found[slot] = free.pop(key(name))[0]
        if None not in found:
            break
    return found


def check_width(width: int, name: str) -> None:
    """Refuse a table with too many columns."""
    if width > MAX_FEATURES:
        raise InputError(
            f"{name} has {width} columns, and the limit is {MAX_FEATURES} features; "
            "keep fewer columns, or transpose it if its rows are the features"
        )
