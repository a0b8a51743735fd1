"""The encoding."""

import json

import attrs
import numpy as np
import pandas as pd

from fdiv._errors import InputError
from fdiv.tables.frames import as_frame


@attrs.frozen(eq=False)
class Encoded:
    values: np.ndarray
    index: pd.Index


@attrs.frozen
class Encoding:
    columns: tuple[str, ...]
    features: tuple[str, ...]
    sources: tuple[int, ...]
    notes: tuple[str, ...]

    def encode(self, table, *, name="query"):
        frame = as_frame(table)
        if set(self.columns) <= set(frame.columns) and not isinstance(table, np.ndarray):
            frame = frame[list(self.columns)]
        if frame.shape[1] != len(self.columns):
            raise InputError(f"{name} has {frame.shape[1]} columns, not {len(self.columns)}")
        values = frame.to_numpy()
        if not np.isfinite(values).all():
            raise InputError(f"{name} is not finite")
        return Encoded(values, frame.index)

    def to_json(self):
        return json.dumps(attrs.asdict(self))

    @classmethod
    def from_json(cls, text):
        return cls(**{key: tuple(value) for key, value in json.loads(text).items()})
