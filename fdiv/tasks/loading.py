"""`fdiv.load`, for the saved objects that need no extra."""

import os
from typing import Any

from fdiv._estimator import restore_fit
from fdiv.storage.files import opened
from fdiv.tasks.simulation.ratio import KIND, restore_ratio


def load(path: str | os.PathLike[str]) -> Any:
    """Open what a fit's or a likelihood ratio's `save` wrote. It predicts exactly as it did.

    Raises:
        StorageError: The file is damaged, is no saved fit, comes from a newer release, or needs a
            divergence or a model that is not installed.
    """
    with opened(path, "fit", KIND) as stored:
        return restore_ratio(stored) if stored.kind == KIND else restore_fit(stored)
