"""The histograms of many binned columns at once, as one sparse product."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from fdiv.contracts import IntArray


def histogram_matrix(
    cells: Sequence[IntArray], sizes: Sequence[int], entries: NDArray[Any] | None = None
) -> csc_array:
    """Its product with the rows' values has their sum in each cell of each column in turn.

    Any `entries`, of shape (rows, columns) or flat, are what each row counts for in each column.
    """
    places = np.column_stack(cells) + np.cumsum([0, *sizes[:-1]])
    starts = np.arange(len(places) + 1) * len(cells)
    entries = np.ones(places.size, np.float32) if entries is None else entries.ravel()
    return csc_array((entries, places.ravel(), starts), (sum(sizes), len(places)))
