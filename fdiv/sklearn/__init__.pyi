from ._aic import weighted_aic as weighted_aic
from ._classifier import LeastSquaresClassifier as LeastSquaresClassifier
from ._components import IndependentComponents as IndependentComponents
from ._information import InformationProjection as InformationProjection
from ._information import InformationSelector as InformationSelector
from ._outliers import OutlierDetector as OutlierDetector
from ._weighting import ImportanceWeighted as ImportanceWeighted
from ._weighting import ImportanceWeightedCV as ImportanceWeightedCV
