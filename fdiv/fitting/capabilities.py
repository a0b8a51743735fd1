"""Whether a recipe's components support weights and groups, and what is then done with copies."""

import numpy as np

from fdiv.contracts import PairSampling, Rows, Samples, Sampling
from fdiv.registry.recipe import Recipe, parts_lacking
from fdiv.rows.copies import collapsed
from fdiv.support.errors import CombinationError


def check_capabilities(recipe: Recipe, sampling: PairSampling, is_weighted: bool) -> None:
    """Refuse, by name, each part that would ignore what was declared."""
    is_declared = any(side.units is not None and not side.inferred for side in sampling)
    asked = {"takes_weights": is_weighted, "takes_groups": is_declared}
    options = {"takes_weights": "sample_weight", "takes_groups": "groups or time"}
    reasons = [
        f"{part} cannot follow {options[capability]}"
        for capability, is_asked in asked.items()
        for part in (parts_lacking(recipe, capability) if is_asked else ())
    ]
    if reasons:
        raise CombinationError("; ".join(reasons) + "; choose another")


def merge_copies(
    recipe: Recipe, pilot: Samples, sampling: PairSampling
) -> tuple[Rows, PairSampling, list[str]]:
    """The rows to fit, their sampling, and any parts that cannot keep copies together.

    Copies become one row with their summed weight, which lets leave-one-out work and makes them
    equal to whole weights. Failing that, they stay in one fold.
    """
    kept = Rows(*map(np.arange, pilot.sizes))
    if not any(side.inferred for side in sampling):
        return kept, sampling, []
    if not parts_lacking(recipe, "takes_weights"):
        rows, sides = zip(*map(collapsed, sampling, pilot), strict=True)
        kept, sampling = Rows(*rows), PairSampling(*sides)
    if sampling.is_grouped and (parts := parts_lacking(recipe, "takes_groups")):
        apart = PairSampling(*(Sampling(side.n_rows, side.weights) for side in sampling))
        return kept, apart, parts
    return kept, sampling, []
