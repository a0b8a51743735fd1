"""Distances to the nearest rows. With `auto`'s ratio, they are the default for outliers."""

from typing import Any

import fdiv
from fdiv_builtin import auto
from fdiv_builtin.isolation.model import IsolationModel


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"isolation": IsolationModel}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    # `extra_models` stays free for the user's own.
    others = [*auto.fdiv_presets()["auto"]["other_models"], "isolation:isolation"]
    return {"isolation": {"preset": "auto", "other_models": others}}
