"""Projection pursuit as a subspace optimizer. It finds even directions that differ in shape."""

import fdiv
from fdiv_builtin.pursuit.optimizer import Pursuit


@fdiv.hookimpl
def fdiv_subspace_optimizers() -> dict[str, type]:
    return {"pursuit": Pursuit}
