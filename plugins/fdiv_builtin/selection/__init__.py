"""The built-in selectors."""

import fdiv
from fdiv_builtin.selection.validation import KFold, LeaveOneOut


@fdiv.hookimpl
def fdiv_model_selectors() -> dict[str, type]:
    return {"kfold": KFold, "loo": LeaveOneOut}
