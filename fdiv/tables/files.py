"""Files to frames."""

import pandas as pd


def read_table(
    path,
    *,
    separator=None,
    decimal=None,
    header=None,
    encoding=None,
    day_first=None,
    missing=(),
    sheet=None,
):
    return pd.read_csv(path, sep=separator, engine="python", na_values=list(missing))
