"""What reading dropped, merged or converted on a guess, checked for a difference that it hides.

Each function gives the text of a warning, or None if the samples are alike in that part.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, kolmogorov

from fdiv.numerics.ranks import largest_gap
from fdiv.reading.numerals import unit_key
from fdiv.support.errors import InputError
from fdiv.support.wording import percent, quoted
from fdiv.tables.columns import RawColumn

_LEVEL = 0.001  # every column is tried, and a false warning teaches people to ignore them
_FIX = "name it in --columns (columns=) to use it"


def shared_unit(column: str, units: Mapping[str, str | None]) -> str:
    """The one unit of those who state any."""
    stated = {unit_key(unit): (unit, owner) for owner, unit in units.items() if unit}
    if len(stated) > 1:
        each = " but in ".join(f"{unit!r} in {owner}" for unit, owner in stated.values())
        raise InputError(f"column {quoted(column)} is in {each}; convert them to one unit")
    return next((unit for unit, _ in stated.values()), "")


def _most_different(counts: Sequence[Mapping[str, int]]) -> tuple[str, float]:
    """The text whose share differs most between the first sample and the last, and its p-value."""
    first, last = counts[0], counts[-1]
    texts, totals = list({**first, **last}), (sum(first.values()), sum(last.values()))
    if len(counts) < 2 or not all(totals):
        return "", 1.0
    a, b = np.array([[own.get(text, 0) for text in texts] for own in (first, last)])
    share = totals[0] / sum(totals)
    p_values = 2 * np.minimum(bdtr(a, a + b, share), bdtr(b, a + b, 1 - share))
    return texts[p_values.argmin()], float(p_values.min() * len(texts))


def _counts_text(
    text: str, sources: Sequence[RawColumn], counts: Sequence[Mapping[str, int]]
) -> str:
    each = (f"{own.get(text, 0)} in {s.table.name}" for s, own in zip(sources, counts, strict=True))
    return f"{quoted(text)} ({', '.join(each)})"


def merged_spellings(
    name: str, sources: Sequence[RawColumn], counts: Sequence[Counter[str]], groups: list[list[str]]
) -> str | None:
    """`groups` has the spellings of each level that has several."""
    for texts in groups if len(sources) > 1 else ():
        own = [{text: count[text] for text in texts} for count in counts]
        ends = [sorted(count[text] for count in own) for text in texts]
        # A spelling that one sample lacks is a typing slip if it is in only a few rows.
        is_one_sided = any(not each[0] and each[-1] >= 5 for each in ends)
        if (is_one_sided and all(any(x.values()) for x in own)) or _most_different(own)[1] < _LEVEL:
            both = " and ".join(_counts_text(text, sources, own) for text in texts[:3])
            return (
                f"column {quoted(name)} has the spellings {both}, which count as one level; to "
                "keep them apart, pass --keep-spellings (keep_spellings=True in fdiv.read_table)"
            )
    return None


def dropped_text(
    name: str, sources: Sequence[RawColumn], counts: Sequence[Counter[str]]
) -> str | None:
    text, p_value = _most_different(counts)
    if p_value >= _LEVEL:
        return None
    # The value itself may be private.
    each = (f"{own[text]} in {s.table.name}" for s, own in zip(sources, counts, strict=True))
    return (
        f"column {quoted(name)} is left out as an id or free text, but the samples differ in how "
        f"often they have one value ({', '.join(each)}); {_FIX}"
    )


def dropped_gaps(name: str, sources: Sequence[RawColumn]) -> str | None:
    """Ids and dates differ anyway, but how often they are missing does not."""
    gaps = [own.series.isna() if own.kind in "biufmM" else own.cells.codes < 0 for own in sources]
    shares = [float(own.mean()) for own in gaps]
    counts = [{"gap": int(own.sum()), "cell": int((~own).sum())} for own in gaps]
    if abs(shares[0] - shares[-1]) < 0.05 or _most_different(counts)[1] >= _LEVEL:
        return None
    each = (f"{percent(share)} of {s.table.name}" for s, share in zip(sources, shares, strict=True))
    return (
        f"column {quoted(name)} is left out, but the samples differ in how often it is missing "
        f"({', '.join(each)}); to count that, add a column that marks its gaps"
    )


def dropped_times(name: str, parts: Sequence[NDArray[Any]]) -> str | None:
    """For numbers that were taken for dates or times of day, though they may be measurements."""
    first, last = (np.sort(part[~np.isnan(part)]) for part in (parts[0], parts[-1]))
    if not (len(first) and len(last)):
        return None
    gap, size = largest_gap(first, last), 1 / (1 / len(first) + 1 / len(last))
    # Dates from before and after hardly overlap, so those are no measurements.
    if gap > 0.95 or kolmogorov(gap * np.sqrt(size)) >= _LEVEL:
        return None
    return (
        f"column {quoted(name)} is left out as dates or times, but the samples differ in it; {_FIX}"
    )


def lacks_percent_signs(values: NDArray[Any]) -> bool:
    """Whether bare numbers, beside a sample of percentages, are mostly too large for fractions."""
    return bool((np.abs(values) > 1).sum() > (np.abs(values) <= 1).sum())


def converted_numbers(
    name: str,
    sources: Sequence[RawColumn],
    lost: Sequence[Mapping[str, Any]],
    parts: Sequence[NDArray[Any]],
) -> str | None:
    """`lost` is what each sample's `parts` no longer show."""
    answers = [own.get("answers", {}) for own in lost]
    if _most_different(answers)[1] < _LEVEL:
        words = " and ".join(
            _counts_text(word, sources, answers) for word in {**answers[0], **answers[-1]}
        )
        return f"column {quoted(name)} has {words}, all taken as missing; recode any real value"
    for source, own in zip(sources, lost, strict=True):
        others = [k for k, other in enumerate(sources) if other is not source]
        if own.get("guess") and any(sources[k].table.spelling.decimal == "," for k in others):
            return f"another sample has decimal commas, but in {source.table.name} {own['guess']}"
        bare = [parts[k] for k in others if not lost[k].get("unit")]
        if own.get("unit") == "%" and any(map(lacks_percent_signs, bare)):
            return (
                f"{source.where} has % signs, so 12% is 0.12, but another sample has none and "
                "larger numbers; write them in one way"
            )
    return None


def garbled_levels(
    name: str, sources: Sequence[RawColumn], counts: Sequence[Counter[str]]
) -> str | None:
    pages = [source.table.origin.guessed_encoding for source in sources]
    for source, page, own in zip(sources, pages, counts, strict=True):
        if page and None in pages and (foreign := [text for text in own if not text.isascii()]):
            others = [text for other in counts if other is not own for text in other]
            if not set(foreign) & set(others) and not all(map(str.isascii, others)):
                return (
                    f"{source.where} was read as {page}, and its labels, such as "
                    f"{quoted(foreign[0])}, are in no other sample; if they are garbled, pass "
                    "--encoding (encoding= in fdiv.read_table)"
                )
    return None
