"""The pieces that messages are made of, and notes that code can tell apart."""

import difflib
import enum
import math
from collections.abc import Iterable, Sequence
from typing import Any, Self


class Topic(enum.Enum):
    """What a note is about, where some code needs to know."""

    OTHER = enum.auto()
    GAPS_FILLED = enum.auto()
    CONSTANT = enum.auto()
    WILD = enum.auto()
    DOUBT = enum.auto()  # a guess that may have changed the answer, so it is warned of


class Note(str):
    """A remark on the input. It is text to a reader; code asks for its `topic` and `column`."""

    topic = Topic.OTHER
    column: str | None = None

    def __new__(cls, text: str, topic: Topic | None = None, column: str | None = None) -> Self:
        note = text if isinstance(text, cls) else super().__new__(cls, text)
        note.topic, note.column = topic or note.topic, column or note.column
        return note


def quoted(text: str) -> str:
    """A user's text for a message: quoted, and cut if long."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def brief(value: object) -> str:
    """Any value for a message. A table that was passed by mistake is only named."""
    text = repr(value)
    return text if len(text) <= 80 and "\n" not in text else f"a {type(value).__name__}"


def listed(texts: Iterable[str], limit: int = 12) -> str:
    """Several of them."""
    items = list(texts)
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(map(quoted, items[:limit])) + rest


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2 rows"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listing(word: object, valid: Iterable[str]) -> str:
    """The end of an error about an unknown `word`: the nearest valid one, then all of them."""
    valid = sorted(set(valid))
    nearest = difflib.get_close_matches(str(word), valid, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    return f"{hint}valid: {', '.join(valid) or 'none'}"


def joined(parts: Sequence[str], word: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def number(value: Any, digits: int = 3) -> str:
    """A number to read at a glance: its whole part, or else its first `digits` digits."""
    value = float(value)
    if not math.isfinite(value):
        return "–"
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    whole = math.floor(math.log10(abs(value))) + 1
    if whole >= digits:
        return f"{value:,.0f}" if whole > 4 else f"{value:.0f}"
    return f"{value:.{digits - whole}f}".rstrip("0").removesuffix(".")


def digits_to_show(value: float, spread: float) -> int:
    """Enough digits of `value` to show its `spread`, however small that is beside it."""
    return int(min(max(math.log10(abs(value) / spread + 1) + 2, 3), 12)) if spread else 6


def percent(share: float) -> str:
    """It says 0% and 100% only where they are exact."""
    rest = min(share, abs(1 - share))
    return f"{share:.{0 if rest >= 0.0095 or rest < 1e-9 else math.ceil(-math.log10(rest)) - 2}%}"
