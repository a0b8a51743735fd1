"""Change points: the sliding relative Pearson score, and the cutting of a series into segments."""

from collections.abc import Callable
from typing import Any

from fdiv_builtin.tasks.changes.detector import find_changes
from fdiv_builtin.tasks.changes.sliding import sliding_score

ENGINES: dict[str, Callable[..., Any]] = {
    "sliding-score": sliding_score,
    "segmentation": find_changes,
}
