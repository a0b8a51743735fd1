"""The maths behind the outlier score and the two-sample test."""

from collections.abc import Callable
from typing import Any

from fdiv_builtin.tasks.detection.isolation import Isolation
from fdiv_builtin.tasks.detection.statistics import Statistics

ENGINES: dict[str, Callable[..., Any]] = {
    "isolation": Isolation,
    "two-sample-statistics": Statistics,
}
