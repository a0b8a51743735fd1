from ._changes import change_scores as change_scores
from ._columns import balance as balance
from ._columns import feature_importance as feature_importance
from ._comparison import comparison as comparison
from ._selection import search_trace as search_trace
from ._selection import selection as selection
from ._subspace import subspace as subspace
from ._timeline import timeline as timeline
