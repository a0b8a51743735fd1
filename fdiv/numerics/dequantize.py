"""Noise that gives a column with ties a density."""

import numpy as np

from fdiv.contracts import FloatArray


def dequantize(rows: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Each repeated value spread halfway to its neighbours, which keeps the information."""
    spread = np.array(rows, dtype=float)
    for column in spread.T:
        values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(values) < len(column):
            gaps = np.pad(np.diff(values / 2), 1, "edge") if len(values) > 1 else np.ones(2)
            column += (counts > 1)[codes] * rng.uniform(-gaps[codes], gaps[codes + 1])
    return spread
