"""Distances to the nearest rows. With `auto`'s ratio, they are the default for outliers."""

from typing import Any

import fdiv
from fdiv_builtin.isolation.model import IsolationModel


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"isolation": IsolationModel}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {"isolation": {"divergence": "pearson", "model": "isolation"}}
