"""`fdiv.load`, for the saved objects that need no extra."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from fdiv._estimator import Estimator, restore_fit
from fdiv.registry.encoders import Encoders, checked_encoders
from fdiv.storage.files import Stored, opened
from fdiv.storage.records import read_records
from fdiv.support.errors import ConfigError
from fdiv.support.wording import listed
from fdiv.tasks.conditional import model as conditional
from fdiv.tasks.outliers import model as outliers
from fdiv.tasks.simulation.ratio import KIND, restore_ratio

_READERS: dict[str, Callable[[Stored], Any]] = {
    "fit": restore_fit,
    KIND: restore_ratio,
    "outliers": partial(read_records, classes=outliers.RECORDS, estimator=Estimator),
    "conditional": partial(read_records, classes=conditional.RECORDS, estimator=Estimator),
}


def load(path: str | os.PathLike[str], *, encoders: Encoders = None) -> Any:
    """Open a saved fit, outlier model, conditional density or likelihood ratio.

    It predicts exactly as it did. No code in the file is run. So if a function encoded a
    column of text, give it again in `encoders`, as in `fdiv.fit`.

    Scoring does not need the optimizer or the selectors. If their plugin is missing, the fit loads
    and scores, and only `loaded.estimator.fit` raises an error.

    Raises:
        StorageError: The file is damaged, is none of those, comes from a newer release, or needs a
            divergence or a model that is not installed.
    """
    return read_saved(path, _READERS, encoders)


def read_saved(
    path: str | os.PathLike[str], readers: Mapping[str, Callable[[Stored], Any]], encoders: Encoders
) -> Any:
    unused = checked_encoders(encoders)
    with opened(path, *readers) as stored:
        found = readers[stored.kind](stored._replace(encoders=unused))
    if unused:
        raise ConfigError(f"{path} has no column {listed(unused)} that an encoder was used for")
    return found
