"""`save` and `load` for the steps whose whole fit is fdiv's own."""

import os
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from fdiv._estimator import Estimator
from fdiv.storage.files import opened
from fdiv.storage.records import read_records, write_records
from fdiv.support.errors import StorageError
from fdiv.tasks.conditional import model as conditional
from fdiv.tasks.outliers import model as outliers

_RECORDS = conditional.RECORDS | outliers.RECORDS


class SavesMixin:
    """The step's attributes are keys of its file, so renaming one takes a migration."""

    def save(self: Any, path: str | os.PathLike[str]) -> None:
        """Write the fitted step as one netCDF file, which its class's `load` opens."""
        check_is_fitted(self)
        result = self.model_.result if hasattr(self, "model_") else None
        # A request for metadata or for pandas output belongs to a pipeline, and not to the fit.
        routing = ("_metadata_request", "_sklearn_output_config")
        state = {name: value for name, value in vars(self).items() if name not in routing}
        write_records(path, "step", (type(self).__name__, state), _RECORDS, result)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The step that `save` wrote. No code in the file is run."""
        with opened(path, "step") as stored:
            name, state = read_records(stored, _RECORDS, Estimator)
            if name != cls.__name__:
                raise StorageError(f"it is a saved {name}; open it with `{name}.load`")
        step = cls()
        vars(step).update(state)
        return step
