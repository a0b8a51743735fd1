"""The rival estimators of the paper's introduction, and a wrapper for classifiers."""

from typing import Any

import fdiv
from fdiv_builtin.baselines.classifier import ClassifierModel
from fdiv_builtin.baselines.kde import DensityRatio
from fdiv_builtin.baselines.nonnegative import Kliep, Lsif
from fdiv_builtin.baselines.nystrom import KernelLogistic, MeanMatching


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {
        "kliep": Kliep,
        "lsif": Lsif,
        "kmm": MeanMatching,
        "kde": DensityRatio,
        "logistic": KernelLogistic,
        "classifier": ClassifierModel,
    }


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    # The divergence is the held-out loss that tunes the model, and the one that is reported.
    return {
        "kliep": {"divergence": "kl", "model": "kliep"},
        "lsif": {"divergence": "pearson", "model": "lsif"},
        "kmm": {"divergence": "pearson", "model": "kmm"},
        "kde": {"divergence": "kl", "model": "kde"},
        "logistic": {"divergence": "jensen-shannon", "model": "logistic"},
    }
