"""Models that are linear in fixed features of the columns' normal scores.

Weight the relative Pearson divergence by the samples' sizes, and its mixture is the pooled sample,
whatever the labels. For a model that is linear in features φ, the fitted divergence is then
δᵀ(H + λI)⁻¹δ up to a constant, where H is the pooled covariance of φ and δ the difference of its
means. So the features are whitened once, and each relabelling needs only its own δ.
"""

import fdiv
from fdiv_builtin.features.columns import ColumnModel
from fdiv_builtin.features.kernels import LocalModel
from fdiv_builtin.features.moments import MomentModel


@fdiv.hookimpl
def fdiv_ratio_models() -> dict[str, type]:
    return {"moments": MomentModel, "columns": ColumnModel, "local": LocalModel}
