"""The Gaussian kernel model, and the presets that use it on all the features."""

from typing import Any

import fdiv
from fdiv_builtin.kernel.model import KernelModel


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"kernel": KernelModel}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {
        "ulsif": {"divergence": "pearson", "model": "kernel"},
        "rulsif": {"divergence": "relative-pearson", "model": "kernel"},
    }
