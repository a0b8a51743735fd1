"""fdiv's tasks as scikit-learn estimators. They need the `sklearn` extra."""

import lazy_loader

from fdiv.support.extras import require

require("sklearn", "sklearn")
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
