"""Any accepted input as a frame."""

import os

import numpy as np
import pandas as pd

from fdiv.tables.files import read_table


def as_frame(table):
    if isinstance(table, str | os.PathLike):
        return read_table(table)
    if isinstance(table, pd.DataFrame | pd.Series):
        return pd.DataFrame(table).rename(columns=lambda c: c if isinstance(c, str) else f"x{c}")
    return pd.DataFrame(np.asarray(table), copy=False).add_prefix("x")
