"""The model that cuts a series into segments, and the preset that change points use by default."""

from typing import Any

import attrs

import fdiv
from fdiv.contracts import Segmentation, SegmentationProblem, SegmentingModel
from fdiv_builtin.kernel.model import KernelModel


@attrs.frozen(kw_only=True)
class SegmentModel(KernelModel, SegmentingModel):
    """Cuts a series by penalised likelihood and by its shapes. On two samples it is `kernel`."""

    def segment(self, problem: SegmentationProblem) -> Segmentation:
        # Every command loads this plugin, and only one needs the search's libraries.
        from fdiv_builtin.segments.detector import find_changes

        return find_changes(problem)


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"segments": SegmentModel}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {"segments": {"divergence": "relative-pearson", "model": "segments"}}
