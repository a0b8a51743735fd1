"""The share of a row's nearest pooled neighbours that come from the numerator."""

from typing import Any

import fdiv
from fdiv_builtin.neighbours.model import NeighbourModel


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"neighbours": NeighbourModel}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {"neighbours": {"divergence": "pearson", "model": "neighbours:neighbours"}}
