"""A log ratio from the table of counts, for x and y that both take few values."""

import itertools

import numpy as np

from fdiv.contracts import FloatArray, IntArray


def cells_of(rows: FloatArray) -> IntArray:
    """A number for each distinct row."""
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


def table_log_ratio(x: IntArray, y: IntArray, train: IntArray, validation: IntArray) -> FloatArray:
    """That of each pair of cells, under the smoothing that suits the `validation` rows best."""
    pairs = np.unique(x * (y.max() + 1) + y, return_inverse=True)[1]
    of_x, of_y, of_pair = (np.bincount(k[train], minlength=k.max() + 1)[k] for k in (x, y, pairs))
    firsts = train[np.unique(pairs[train], return_index=True)[1]]
    partners = np.bincount(x[firsts], minlength=x.max() + 1)[x]
    share = np.maximum(of_y, 1) / len(train)

    def smoothed(discount: float, prior: float) -> FloatArray:
        kept = np.maximum(of_pair - discount, 0.0) / share
        return np.asarray(np.log((kept + discount * partners + prior) / (of_x + prior)))

    # Rows taken off each count, since a pair that was seen once is mostly chance; and rows added to
    # each value of x. Both go to the values of y by their shares.
    discounts, prior_rows = (0.0, 0.5, 0.75, 1.0), (0.1, 1.0, 10.0, 100.0)
    trials = itertools.starmap(smoothed, itertools.product(discounts, prior_rows))
    return max(trials, key=lambda logs: logs[validation].mean())
