"""A ratio that is linear in simple functions of one column, or of two."""

from typing import Any

import fdiv
from fdiv_builtin.pairwise.model import Pairwise


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"pairwise": Pairwise}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    scans = ["neighbours:neighbours"]  # for the topics of a text, which no fixed feature shows
    return {"pairwise": {"divergence": "pearson", "model": "pairwise", "test_models": scans}}
