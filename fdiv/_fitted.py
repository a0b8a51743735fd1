"""What a fit returns: a function of new rows, and a labelled account of what was found."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from fdiv._lazy import apply_lazily, is_lazy
from fdiv._predictor import Predictor
from fdiv._results import row_coordinate
from fdiv._sources import ArraySource, BlockFunction
from fdiv._summary import summarize
from fdiv.parallel import threads
from fdiv.tables import Encoding

if TYPE_CHECKING:
    from fdiv._estimator import Estimator


class Fitted:
    """A fitted density ratio. `fdiv.fit` and `fdiv.load` make one; do not build it directly.

    Rows to score are given in any form that `fdiv.fit` takes, and are matched by column name.
    A Dask collection gets a lazy answer.
    """

    def __init__(
        self,
        estimator: "Estimator",
        encoding: Encoding,
        predictor: Predictor,
        result: xr.Dataset | Callable[[], xr.Dataset],
        n_jobs: int | None = None,
    ) -> None:
        self._n_jobs = estimator.n_jobs if n_jobs is None else n_jobs
        self._estimator = estimator
        self._encoding = encoding
        self._predictor = predictor
        self._result = result

    @property
    def estimator(self) -> "Estimator":
        """The estimator that made this fit."""
        return self._estimator

    @property
    def result(self) -> xr.Dataset:
        """The estimates, the subspace and the selection, as one flat Dataset.

        It is built when first asked for, so a caller who wants only the ratio does not wait for it.
        """
        result = self._result
        if not isinstance(result, xr.Dataset):
            with threads(self._n_jobs):
                result = self._result = result()
        return result

    def __getstate__(self) -> dict[str, Any]:
        # An unbuilt result still refers to the training rows, which a pickle should not carry.
        return self.__dict__ | {"_result": self.result}

    @property
    def n_components(self) -> int:
        """The subspace's dimension: 0 if no difference was found, all features if no reduction."""
        return self._predictor.n_components

    def ratio(self, x: object) -> xr.DataArray:
        """The non-negative ratio at each row. It is relative only if the divergence is."""
        return self._apply("ratio", self._predictor.ratio, x)

    def log_ratio(self, x: object) -> xr.DataArray:
        """The log of `ratio`, always finite: a ratio below 1e-12 counts as 1e-12."""
        return self._apply("log_ratio", self._predictor.log_ratio, x)

    def transform(self, x: object) -> xr.DataArray:
        """Each row's coordinates in the subspace, over ("row", "component")."""
        return self._apply("projection", self._predictor.transform, x, (self.n_components,))

    def _apply(
        self, name: str, function: BlockFunction, x: object, row_shape: tuple[int, ...] = ()
    ) -> xr.DataArray:
        if is_lazy(x):
            values, coordinates = apply_lazily(x, self._encoding, function, row_shape)
        else:
            encoded = self._encoding.encode(x)
            with threads(self._n_jobs):
                values = ArraySource(encoded.values).apply(function, row_shape)
            coordinates = row_coordinate(encoded.index)
        if row_shape:
            coordinates["component"] = np.arange(self.n_components)
        return xr.DataArray(values, coordinates, ("row", "component")[: values.ndim], name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file that `fdiv.load` and xarray can open."""
        from fdiv._storage import save  # it imports this module

        save(self, path)

    def summary(self) -> str:
        """A few lines for a person to read."""
        return summarize(self.result)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from fdiv._notebook import fit_html  # it imports this module

        return fit_html(self)
