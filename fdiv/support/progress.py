"""Progress bars, which appear only on a terminal and only once work has taken a while."""

import multiprocessing
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, total: int | None, *, show: bool | None = None) -> "tqdm[Any]":
    """A bar on standard error, to use as a context manager. `show` overrides the terminal test."""
    if show is None and multiprocessing.parent_process() is not None:
        show = False  # a worker would garble the bar of the process that started it
    return tqdm(
        desc=description,
        total=total,
        disable=None if show is None else not show,
        delay=0 if show else 1,
        leave=False,
    )
