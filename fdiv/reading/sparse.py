"""A sparse matrix, which is made dense only so many rows at a time."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.support.errors import InputError
from fdiv.support.limits import MAX_DENSE_CELLS, MAX_SPARSE_WIDTH


def too_dense(name: str, shape: tuple[int, ...], why: str) -> InputError:
    return InputError(
        f"{name} is a sparse matrix of {shape[0]} × {shape[1]}, which would take "
        f"{8e-9 * shape[0] * shape[1]:.1f} GB as dense rows; the limit is {MAX_DENSE_CELLS} cells, "
        f"{why}. Give fewer rows, or fewer columns, as from a truncated SVD"
    )


@attrs.frozen(eq=False)
class SparseRows:
    """Indexing gives dense cells."""

    name: str
    matrix: Any
    dtype = np.dtype(float)

    @classmethod
    def of(cls, matrix: Any, name: str) -> "SparseRows | NDArray[Any]":
        """A small one is simply made dense."""
        if matrix.ndim == 1 or matrix.shape[0] * matrix.shape[1] <= MAX_DENSE_CELLS:
            return np.asarray(matrix.toarray())
        if matrix.shape[1] > MAX_SPARSE_WIDTH:
            raise too_dense(name, matrix.shape, f"past {MAX_SPARSE_WIDTH} columns")
        if not np.isfinite((matrix := matrix.tocsr()).data).all():
            raise too_dense(name, matrix.shape, "unless every cell is finite")
        return cls(name, matrix)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], self.matrix.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and isinstance(key[1], list):
            return SparseRows.of(self.matrix[key], self.name)
        if isinstance(key, tuple):  # one column
            return self.matrix[key[0], [key[1]]].toarray().ravel()
        return self.matrix[key].toarray().astype(float, copy=False)

    def __array__(self, *_: object, **__: object) -> NDArray[Any]:
        raise too_dense(self.name, self.shape, "except for fit and its ratio")
