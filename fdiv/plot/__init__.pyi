from fdiv.comparison.plot import comparison as comparison
from fdiv.plot._importance import feature_importance as feature_importance
from fdiv.plot._selection import search_trace as search_trace
from fdiv.plot._selection import selection as selection
from fdiv.plot._subspace import subspace as subspace
from fdiv.tasks.changes.plot import change_scores as change_scores
from fdiv.tasks.monitor.plot import timeline as timeline
from fdiv.tasks.weights.plot import balance as balance
