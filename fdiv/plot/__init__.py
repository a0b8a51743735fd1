"""Pictures of fits and results, with matplotlib (the `plot` extra).

Each function draws on the `ax` it is given and returns it. Only without one does it use pyplot,
to open a new figure.
"""

import lazy_loader

from fdiv.support.extras import require

require("matplotlib", "plot")
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
