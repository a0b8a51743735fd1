"""The default method: a portfolio of subspaces, an adaptive log-link model, and a blend of them."""

from typing import Any

import fdiv
from fdiv_builtin.auto.blending import Blending
from fdiv_builtin.auto.model import AdaptiveModel, LinearModel
from fdiv_builtin.auto.portfolio import Portfolio


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"adaptive": AdaptiveModel, "linear": LinearModel}


@fdiv.hookimpl
def fdiv_subspace_optimizers() -> dict[str, type]:
    return {"portfolio": Portfolio}


@fdiv.hookimpl
def fdiv_model_selectors() -> dict[str, type]:
    return {"blend": Blending}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {
        "auto": {
            "divergence": "pearson",
            "model": "adaptive",
            "outlier_model": "isolation:isolation",
            "optimizer": "portfolio",
            "outer_selector": "blend",
            "other_models": [
                "auto:linear",
                "trees:trees",
                "trees:oblique-trees",
                {"name": "neighbours:neighbours", "reach": [4]},
            ],
            "test_models": [
                "features:moments",
                "features:columns",
                "features:local",
                "neighbours:neighbours",
            ],
            "test_subgroups": True,
        }
    }
