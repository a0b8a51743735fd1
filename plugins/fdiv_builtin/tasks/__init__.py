"""The kernel maths of the tasks that need their own, offered through a provisional hook."""

from collections.abc import Callable
from typing import Any

import fdiv
from fdiv_builtin.tasks import changes, dependence, detection


@fdiv.hookimpl
def fdiv_task_engines() -> dict[str, Callable[..., Any]]:
    return {**changes.ENGINES, **dependence.ENGINES, **detection.ENGINES}
