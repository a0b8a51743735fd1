"""`fdiv.load`, for the saved objects that need no extra."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from fdiv._estimator import Estimator, restore_fit
from fdiv.storage.files import Stored, opened
from fdiv.storage.records import read_records
from fdiv.tasks.conditional import model as conditional
from fdiv.tasks.outliers import model as outliers
from fdiv.tasks.simulation.ratio import KIND, restore_ratio

_READERS: dict[str, Callable[[Stored], Any]] = {
    "fit": restore_fit,
    KIND: restore_ratio,
    "outliers": partial(read_records, classes=outliers.RECORDS, estimator=Estimator),
    "conditional": partial(read_records, classes=conditional.RECORDS, estimator=Estimator),
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved fit, outlier model, conditional density or likelihood ratio.

    It predicts exactly as it did. No code in the file is run.

    Raises:
        StorageError: The file is damaged, is none of those, comes from a newer release, or needs a
            divergence or a model that is not installed.
    """
    with opened(path, *_READERS) as stored:
        return _READERS[stored.kind](stored)
