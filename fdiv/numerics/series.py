"""Arrays whose rows are steps in time."""

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray


def interpolated(series: FloatArray) -> FloatArray:
    """With straight lines across its gaps. An empty channel is 0."""
    return pd.DataFrame(series).interpolate(limit_direction="both").fillna(0).to_numpy()


def running_sums(rows: FloatArray) -> FloatArray:
    """Entry k is the sum of the first k rows."""
    sums = np.zeros((len(rows) + 1, *rows.shape[1:]))
    np.cumsum(rows, axis=0, out=sums[1:])
    return sums
