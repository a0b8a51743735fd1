"""The mean products of features within batches of rows."""

import numpy as np

from fdiv.contracts import FloatArray, IntArray


def mean_products(left: FloatArray, right: FloatArray, entries: IntArray) -> FloatArray:
    """Each batch's mean of left[i] · right[j], for the columns (i, j) of `entries`.

    `left` and `right` have shape (batches, rows, features).
    """
    first, second = entries
    if left.shape[1] == 1:  # a matrix product for each single row is several times slower
        return np.asarray(np.take(left[:, 0], first, 1) * np.take(right[:, 0], second, 1))
    gram = (left / left.shape[1]).transpose(0, 2, 1) @ right
    return np.asarray(np.take(gram.reshape(len(gram), -1), first * right.shape[2] + second, 1))
