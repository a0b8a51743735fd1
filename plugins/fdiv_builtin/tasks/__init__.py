"""The maths of the tasks that need their own, offered through a provisional hook."""

import sys
from collections.abc import Callable
from typing import Any

import fdiv
from fdiv_builtin.numerics import scales
from fdiv_builtin.tasks import conditional, loss, outliers, two_sample, weighted_aic
from fdiv_builtin.tasks.active import choice
from fdiv_builtin.tasks.causes import direction
from fdiv_builtin.tasks.changes import detector, sliding
from fdiv_builtin.tasks.components import unmixing
from fdiv_builtin.tasks.conditional import density, lspc, mixture
from fdiv_builtin.tasks.information import estimate, independence, reduction
from fdiv_builtin.tasks.multi_task import chain
from fdiv_builtin.tasks.simulation import refinement, stack

# The first release's pickles name these modules.
_MOVED = {
    "dependence": conditional,
    "dependence.conditional": density,
    "dependence.features": scales,
    "dependence.lspc": lspc,
    "dependence.mixture": mixture,
    "detection": outliers,
    "detection.isolation": outliers,
}
sys.modules.update({f"{__name__}.{old}": module for old, module in _MOVED.items()})


@fdiv.hookimpl
def fdiv_task_engines() -> dict[str, Callable[..., Any]]:
    return {
        "sliding-score": sliding.sliding_score,
        "segmentation": detector.find_changes,
        "information": estimate.estimate_information,
        "column-information": estimate.column_information,
        "independence-test": independence.independence_test,
        "supervised-subspace": reduction.supervised_subspace,
        "lscde": density.fit_conditional,
        "conditional-from-ratio": density.conditional_from_ratio,
        "lspc": lspc.fit_classifier,
        "fit-simulations": stack.fit_simulations,
        "simulated-log-ratio": stack.simulated_log_ratio,
        "refined-draws": refinement.refined_draws,
        "loss-regression": loss.LossRegression,
        "causal-direction": direction.weigh_directions,
        "isolation": outliers.Isolation,
        "two-sample-statistics": two_sample.Statistics,
        "unmixing": unmixing.unmix,
        "weighted-aic": weighted_aic.weighted_aic,
        "active-choice": choice.choose,
        "task-densities": chain.task_densities,
    }
