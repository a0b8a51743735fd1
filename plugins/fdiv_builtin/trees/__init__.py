"""Boosted trees, on the columns as they are or with the directions in which samples differ."""

from typing import Any

import fdiv
from fdiv_builtin.trees.model import ObliqueTrees, Trees


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"trees": Trees, "oblique-trees": ObliqueTrees}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {"trees": {"divergence": "pearson", "model": "trees"}}
