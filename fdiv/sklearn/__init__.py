"""fdiv's tasks as scikit-learn estimators. They need the `sklearn` extra."""

from fdiv.support.extras import require

require("sklearn", "sklearn")

from fdiv.sklearn._classifier import LeastSquaresClassifier  # noqa: E402
from fdiv.sklearn._information import InformationProjection, InformationSelector  # noqa: E402
from fdiv.sklearn._outliers import OutlierDetector  # noqa: E402
from fdiv.sklearn._weighting import ImportanceWeighted, ImportanceWeightedCV  # noqa: E402

__all__ = [
    "ImportanceWeighted",
    "ImportanceWeightedCV",
    "InformationProjection",
    "InformationSelector",
    "LeastSquaresClassifier",
    "OutlierDetector",
]
