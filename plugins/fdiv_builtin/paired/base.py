"""What the paired models share: saving a tree of records, and the search for a subspace."""

import json
from typing import Any, ClassVar, cast

import attrs
import numpy as np

import fdiv
from fdiv.contracts import PairedFit, State, StorablePairedModel, SubspaceOptimizer, settings
from fdiv.numerics.dependence.reduction import SHORT_SEARCH
from fdiv.numerics.ranks import NormalScores
from fdiv.numerics.scales import Scaler


@attrs.frozen(kw_only=True)
class RecordsModel(StorablePairedModel):
    """Its fits are made of `records`: attrs classes and named tuples.

    Saved files hold the names of those classes, and their fields in order.
    """

    records: ClassVar[tuple[type, ...]]

    def dump_paired(self, fit: PairedFit) -> State:
        arrays: dict[str, Any] = {}

        def node(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                arrays[key := f"array{len(arrays)}"] = value
                return key
            if isinstance(value, dict):
                return ["dict", *map(node, value.items())]
            if attrs.has(type(value)):
                return [type(value).__name__, *map(node, attrs.astuple(value, recurse=False))]
            if isinstance(value, list | tuple):
                return [type(value).__name__, *map(node, value)]
            return value.item() if isinstance(value, np.generic) else value

        tree = np.frombuffer(json.dumps(node(fit)).encode(), np.int8)
        return {"tree": tree, **arrays}

    def restore_paired(self, state: State) -> PairedFit:
        containers = {cls.__name__: cls for cls in (dict, list, tuple)}
        records = {cls.__name__: cls for cls in (Scaler, NormalScores, *self.records)}

        def build(node: Any) -> Any:
            if not isinstance(node, list):
                return state[node] if isinstance(node, str) else node
            name, parts = node[0], map(build, node[1:])
            return containers[name](parts) if name in containers else records[name](*parts)

        return cast(PairedFit, build(json.loads(state["tree"].tobytes())))


@attrs.frozen(kw_only=True)
class ReducingModel(RecordsModel):
    """It first reduces x to what informs on y. `max_steps` bounds each climb to a subspace."""

    max_steps: int = settings.integer(40)

    @property
    def optimizer(self) -> SubspaceOptimizer:
        config = SHORT_SEARCH | {"max_steps": self.max_steps}
        return cast(SubspaceOptimizer, fdiv.component("optimizer", config))
