"""Versions such as 1.1 and 1.10, which are two labels, and prices, which would be one number."""

import re
from collections.abc import Collection, Sequence

from fdiv.reading.names import words
from fdiv.support.wording import listed, quoted

_FORM = re.compile(r"(?:0|[1-9][0-9]{0,2}|20[0-9]{2})(?:\.(?:0|[1-9][0-9]{0,2}))?")


def have_form(texts: Collection[str]) -> bool:
    """Whether each is one counter or two. A counter has no leading zero, as 1.05 and 2.00 do."""
    return all(map(_FORM.fullmatch, texts)) and any("." in text for text in texts)


def dotted(texts: Collection[str]) -> set[str]:
    """Those that are two counters."""
    return {text for text in texts if "." in text and _FORM.fullmatch(text)}


def is_padded(text: str) -> bool:
    """Whether it ends in a zero that a number would lose and a version needs."""
    return text.endswith("0") and "." in text[:-2] and _FORM.fullmatch(text) is not None


def is_uneven(texts: Collection[str]) -> bool:
    """Whether 1.10 stands beside such as 1.2. A program that pads its numbers pads them all."""
    widths = {len(text.partition(".")[2]) for text in texts} - {0}
    return len(widths) > 1 and any(map(is_padded, texts))


def is_named(name: str) -> bool:
    return (words(name) or [""])[-1] in ("version", "ver", "firmware")


def twins(texts: Collection[str]) -> tuple[str, str] | None:
    """Two that are one number, such as 1.1 and 1.10, if there are any."""
    return next(((x.rstrip("0"), x) for x in sorted(texts) if _has_twin(x, texts)), None)


def _has_twin(text: str, texts: Collection[str]) -> bool:
    return is_padded(text) and text.rstrip("0") in texts


def could_count(texts: Collection[str]) -> bool:
    """Whether a counter could have reached each padded one: 2.50 needs a 49 somewhere."""
    minors = {int(text.partition(".")[2] or 0) for text in texts}
    return all(n <= 20 or n - 1 in minors for n in minors if n % 10 == 0)


def are_versions(name: str, samples: Sequence[Collection[str]]) -> bool:
    """From the distinct texts of each sample's column.

    Unless the name says so, some sample must be uneven, and numbers must merge two of them.
    """
    texts = {text for own in samples for text in own}
    if not have_form(texts):
        return False
    is_typed_so = any(map(is_uneven, samples))
    return is_named(name) or bool(is_typed_so and twins(texts) and could_count(texts))


def merged(name: str, texts: Collection[str]) -> str:
    """What to say of twins that are taken as numbers."""
    return (
        f"column {quoted(name)} has {listed(twins(texts) or ())}, which count as one number; if "
        "they are versions, end the column's name in 'version'"
    )
