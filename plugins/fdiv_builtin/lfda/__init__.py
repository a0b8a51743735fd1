"""Local Fisher discriminant analysis as a subspace optimizer, and the preset D³-LFDA."""

from typing import Any

import fdiv
from fdiv_builtin.lfda.optimizer import LocalFisher


@fdiv.hookimpl
def fdiv_subspace_optimizers() -> dict[str, type]:
    return {"lfda": LocalFisher}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {"d3-lfda": {"divergence": "pearson", "model": "kernel", "optimizer": "lfda"}}
