"""Independent components as a transformer, which can be saved as numbers and text."""

import os
from typing import Any, Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fdiv.contracts import FloatArray, Sampling
from fdiv.parallel import threads
from fdiv.storage.files import Stored, opened, write_file
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import whole_number
from fdiv.support.wording import counted
from fdiv.tasks.components.call import LEAST_ROWS, separate

_KIND = "components"
# Each variable of the task and of a saved file, and the attribute that holds it.
_ATTRIBUTES = {
    "unmixing": ("components_", ("component", "feature")),
    "mixing": ("mixing_", ("feature", "component")),
    "mean": ("mean_", ("feature",)),
    "negentropy": ("negentropy_", ("component",)),
    "looks_gaussian": ("looks_gaussian_", ("component",)),
}


class IndependentComponents(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Unmix the columns into the sources that share the least information.

    It refuses gaps, and gives a constant column no weight.

    Args:
        n_components, seed, n_jobs: As in `fdiv.independent_components`.

    Attributes:
        components_: The unmixing in X's own units, shape (components, features).
        mixing_: The way back, shape (features, components).
        mean_: The columns' means, shape (features,).
        negentropy_, looks_gaussian_: For each component, as in `fdiv.independent_components`.
        n_components_: The number of components.
        notes_: What the fit did with the rows, such as setting far ones aside.
    """

    components_: FloatArray
    mixing_: FloatArray
    mean_: FloatArray

    def __init__(
        self, n_components: int | None = None, *, seed: int = 0, n_jobs: int | None = None
    ) -> None:
        self.n_components = n_components
        self.seed = seed
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the unmixing. `y` is not used."""
        seed = whole_number("seed", self.seed)
        X = validate_data(self, X, dtype=np.float64, ensure_min_samples=LEAST_ROWS)
        names = list(getattr(self, "feature_names_in_", (f"x{j}" for j in range(X.shape[1]))))
        with threads(self.n_jobs):
            found = separate(X, Sampling(len(X)), names, self.n_components, seed)
        variables, self.notes_, warnings = found
        warn_of(dict.fromkeys(warnings, FdivWarning))
        return self._set_fitted(xr.Dataset(variables))

    def _set_fitted(self, found: xr.Dataset) -> Self:
        for name, (attribute, _) in _ATTRIBUTES.items():
            setattr(self, attribute, found[name].values)
        self.n_components_, self.n_features_in_ = self.components_.shape
        self._n_features_out = self.n_components_
        return self

    def transform(self, X: Any) -> FloatArray:
        """Each row's sources, shape (rows, components)."""
        check_is_fitted(self)
        return np.asarray((validate_data(self, X, reset=False) - self.mean_) @ self.components_.T)

    def inverse_transform(self, X: Any) -> FloatArray:
        """The rows that these sources mix to, shape (rows, features)."""
        check_is_fitted(self)
        if (sources := check_array(X)).shape[1] != self.n_components_:
            raise InputError(
                f"X has {counted(sources.shape[1], 'column')}; give one for each of the "
                f"{self.n_components_} components, with zeros for any to remove"
            )
        return np.asarray(sources @ self.mixing_.T + self.mean_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted transformer as one netCDF file, which `load` opens."""
        check_is_fitted(self)
        arrays = {
            name: xr.Variable(dims, getattr(self, attribute))
            for name, (attribute, dims) in _ATTRIBUTES.items()
        }
        header = {
            "settings": self.get_params(),
            "notes": self.notes_,
            "features": list(getattr(self, "feature_names_in_", ())),
        }
        write_file(path, Stored(_KIND, header, {}, xr.Dataset(arrays)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The transformer that `save` wrote. No code in the file is run."""
        with opened(path, _KIND) as stored:
            loaded = cls(**stored.header["settings"])._set_fitted(stored.result)
        loaded.notes_ = stored.header.get("notes", [])
        if features := stored.header["features"]:
            loaded.feature_names_in_ = np.array(features, dtype=object)
        return loaded
