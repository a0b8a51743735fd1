"""A change in one column, in words, and what the changes of numbers and of labels share.

Figures for the first sample come first, "against" those of the second.
"""

from typing import NamedTuple

from fdiv.contracts import FloatArray
from fdiv.findings.finding import Condition
from fdiv.support.wording import percent
from fdiv.tables.columns import Column

ENRICHMENT = 5.0  # times as common in one sample; most such rows are then the change itself
NEW = 6.0  # times as common in one sample, for a kind of row to be its alone: no edge is sharp
MOST_OF = 0.6  # of the evidence, for one account to stand for the whole
SIGNIFICANT_G = 10.0  # in χ²: chance gives it once in 600


class Change(NamedTuple):
    """`words` follow the column's name. Rows with the `mark` carry the change, if only some do."""

    kind: str
    words: str
    mark: Condition | None = None
    partner: int | None = None


def marked_shares(
    rule: Column, mark: Condition, sides: tuple[FloatArray, FloatArray]
) -> list[float]:
    return [float(mark.holds(rule, side).mean()) for side in sides]


def share_change(
    kind: str, rule: Column, mark: Condition, sides: tuple[FloatArray, FloatArray], more: str = ""
) -> Change:
    first, second = map(percent, marked_shares(rule, mark, sides))
    words = f"is {mark.predicate(rule)} in {first} of rows, against {second}{more}"
    return Change(kind, words, mark)


def is_enriched(rule: Column, mark: Condition, sides: tuple[FloatArray, FloatArray]) -> bool:
    """Whether most of the first sample's rows with the mark would not otherwise have it."""
    first, second = marked_shares(rule, mark, sides)
    return first > ENRICHMENT * second
