"""The stamp of a task whose default is an engine of its own, and no method of `fdiv.fit`."""

from collections.abc import Iterable
from typing import Any

from fdiv._estimator import Estimator
from fdiv.results.dataset import stamp


def own_stamp(
    name: str, estimator: Estimator | None, seed: int, notes: Iterable[str]
) -> dict[str, Any]:
    """That of the `estimator` if one was given, or else of the method with this `name`."""
    own = {} if estimator else {"method": name, "config": "{}", "plugins": "{}"}
    return stamp(estimator or Estimator(), seed, notes) | own
