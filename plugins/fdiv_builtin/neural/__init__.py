"""A network as the log ratio, alone or as the links of a telescope."""

from typing import Any

import fdiv
from fdiv_builtin.neural.model import NeuralModel
from fdiv_builtin.neural.telescoping import Telescoping


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"neural": NeuralModel, "telescoping": Telescoping}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {
        "neural": {"divergence": "pearson", "model": "neural"},
        "telescoping": {"divergence": "kl", "model": "telescoping"},
    }
