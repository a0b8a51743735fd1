"""Pictures of fits and results, with matplotlib (the `plot` extra).

Each function draws on the `ax` it is given and returns it. Only without one does it use pyplot,
to open a new figure.
"""

from fdiv.support.extras import require

require("matplotlib", "plot")

from fdiv.plot._changes import change_scores  # noqa: E402
from fdiv.plot._columns import balance, feature_importance  # noqa: E402
from fdiv.plot._comparison import comparison  # noqa: E402
from fdiv.plot._selection import search_trace, selection  # noqa: E402
from fdiv.plot._subspace import subspace  # noqa: E402

__all__ = [
    "balance",
    "change_scores",
    "comparison",
    "feature_importance",
    "search_trace",
    "selection",
    "subspace",
]
