"""Rows in an order of their own values, so that no fold or subsample depends on how they came."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import PairSampling, Rows
from fdiv.rows.copies import row_keys
from fdiv.tables import Encoding


def sorted_rows(
    samples: Sequence[NDArray[Any]], sampling: PairSampling, encoding: Encoding
) -> tuple[Rows, PairSampling] | None:
    """Each sample's positions in that order, and their sampling. None if they are too many to copy.

    The first columns decide, so that other units or last digits change nothing. A hash breaks ties.
    """
    if not all(isinstance(x, np.ndarray) and x.size <= 2e7 for x in samples):
        return None
    hashes, order = list(map(row_keys, samples)), []
    units = np.concatenate(sampling.units()[0])
    by_unit = np.zeros(units.max() + 1, np.uint64)
    np.add.at(by_unit, units, np.concatenate(hashes))
    each = zip(samples, sampling, hashes, np.split(by_unit[units], [len(samples[0])]), strict=True)
    for rows, side, own, of_unit in each:
        columns = [
            x.read(at) for x, at in zip(encoding.rules[:8], encoding.split(rows), strict=False)
        ]
        times = [] if side.steps is None else [side.steps]
        order.append(np.lexsort([of_unit, side.row_weights, own, *columns[::-1], *times]))
    sampling = sampling.take(Rows(*order))
    if sampling.is_grouped and all(side.steps is None for side in sampling):
        # Units are numbered as they now first appear.
        _, first, numbers = np.unique(np.concatenate(sampling.units()[0]), True, True)
        labels = zip(sampling, np.split(first[numbers], [len(order[0])]), strict=True)
        sampling = PairSampling(
            *(side if side.units is None else attrs.evolve(side, units=at) for side, at in labels)
        )
    return Rows(*order), sampling
