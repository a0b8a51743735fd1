"""Least-squares hetero-distributional subspace search, and the preset D³-LHSS."""

from typing import Any

import fdiv
from fdiv_builtin.lhss.optimizers import Givens, NaturalGradient, PlainGradient, Rotation


@fdiv.hookimpl
def fdiv_subspace_optimizers() -> dict[str, type]:
    return {
        "gradient": PlainGradient,
        "natural-gradient": NaturalGradient,
        "givens": Givens,
        "rotation": Rotation,
    }


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {"d3-lhss": {"divergence": "pearson", "model": "kernel", "optimizer": "rotation"}}
