"""What reading did to a table. It travels in the frame's `attrs`, as plain data."""

import copy
from typing import Any

import attrs
import pandas as pd

from fdiv.reading.cells import Series
from fdiv.reading.spelling import ATTRS_KEY, Spelling


def _seal(column: Series) -> list[Any]:
    is_ordered = column.dtype.kind in "iufM"
    return [len(column), str(column.min()), str(column.max())] if is_ordered else []


@attrs.define(kw_only=True)
class Origin:
    """`doubts` are to be warned of. `lost` has, by column, what its numbers no longer show."""

    notes: list[str] = attrs.Factory(list)
    doubts: list[str] = attrs.Factory(list)
    spelling: Spelling = attrs.Factory(Spelling)
    typed: bool = True
    by_position: bool = False
    guessed_encoding: str | None = None
    lost: dict[str, dict[str, Any]] = attrs.Factory(dict)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Origin | None":
        if not isinstance(stored := frame.attrs.get(ATTRS_KEY), dict):
            return None
        fields = copy.deepcopy(stored)
        return cls(spelling=Spelling.from_dict(fields.pop("spelling")), **fields)

    def attached_to(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.attrs = frame.attrs | {ATTRS_KEY: attrs.asdict(self)}
        return frame

    def sealed(self, frame: pd.DataFrame) -> "Origin":
        """With a mark of each column's values, which shows if someone converts them later."""
        kept = (name for name in self.lost if name in frame)
        lost = {name: {"seal": _seal(frame[name])} | self.lost[name] for name in kept}
        return attrs.evolve(self, lost=lost)

    def lost_from(self, name: str, column: Series) -> dict[str, Any]:
        """Nothing if the column has all its rows still, but other values."""
        if not (lost := self.lost.get(name)):
            return {}
        is_edited = lost["seal"][:1] == [len(column)] and list(lost["seal"]) != _seal(column)
        return {} if is_edited else lost
