"""Whole numbers in y: a closed set of class codes, counts, or a measurement like any other."""

import math

import attrs
import numpy as np

from fdiv.contracts import FloatArray
from fdiv.reading.frames import as_table
from fdiv.support.wording import counted
from fdiv.tables import encode_samples
from fdiv.tables.screening import all_whole
from fdiv.tasks.paired_rows import PairedTables, Target, wanted_columns


def holds_numbers(y: object) -> bool:
    """Whether y is a single column that is not text."""
    table = as_table(y, "y")
    rules = encode_samples({"y": table}, columns=wanted_columns(table)[0], min_rows=1)[0].rules
    return len(rules) == 1 and rules[0].kind != "text"


def are_codes(values: FloatArray, sizes: FloatArray) -> bool:
    """Whether distinct whole numbers, in so many rows each, are all that y can be."""
    if not 2 < len(values) <= 20:
        return len(values) <= 2
    if np.diff(values).min() > 1:  # such as 200, 404 and 500
        return bool(np.count_nonzero(sizes == 1) <= 1)
    # A count thins out. At the rate of its last step, so many rows would lie just past each end.
    below, above = sizes[[0, -1]] * np.minimum(sizes[[0, -1]] / sizes[[1, -2]], 1)
    return bool(sizes.min() > 1 and above >= 7 and (below >= 7 or values[0] == 0))


def are_counts(y: FloatArray) -> bool:
    """Whether single whole numbers are likely enough to need probabilities of their own.

    Where none is, as with salaries, the density at a whole number is its probability already.
    """
    values, sizes = np.unique(y, return_counts=True)
    if sizes.max() < max(2, 0.02 * len(y)) or not all_whole(values) or abs(values).max() > 2**50:
        return False
    return math.gcd(*map(int, np.diff(values))) == 1  # or they are rounded, as to hundreds


def with_codes_as_labels(data: PairedTables) -> PairedTables:
    """The tables as they are, unless y's one column of numbers holds class codes."""
    values, codes, sizes = np.unique(data.rows.y[:, 0], return_inverse=True, return_counts=True)
    if not (all_whole(values) and are_codes(values, sizes.astype(float))):
        return data
    note = (
        f"y holds {counted(len(values), 'whole number')}, taken as class labels; pass "
        "categorical=False if it is a quantity"
    )
    return attrs.evolve(
        data,
        target=Target(data.target.encoding, (values,)),
        rows=data.rows._replace(y=codes[:, None].astype(float), labels=(True,)),
        notes=[*data.notes, note],
    )
