"""Both kinds of mutual information: reduce x to what informs on y, then fit the ratio there.

1. Least-squares mutual information (LSMI) reduces x to what informs on y: up to six columns, a
   subspace of up to four dimensions, or all of x. The choice is made on held-out rows.
2. A log-linear model of the ratio p(x, y) / p(x) p(y) is fitted there. Both kinds of information
   are means of that ratio, less an allowance for the parameters that were fitted.
3. For several columns of y, the SMI is LSMI's own. With at most 5,000 rows, Shannon's follows the
   chain rule over the two to five most telling columns of y.
4. Other models of the ratio are fitted to four fifths of the rows, and the best on the other fifth
   is compared with the log-linear one. It gives Shannon's value if it is two standard errors
   higher, and if held-out rows alone show that there is information.
"""

import numpy as np
from scipy.special import entr

from fdiv.contracts import FloatArray, Information, IntArray, Paired, SubspaceOptimizer
from fdiv.numerics.dependence.bases import (
    one_hot,
    pilot,
    target_features,
    with_rare,
)
from fdiv.numerics.dependence.lsmi import squared_loss
from fdiv.numerics.dependence.reduction import SEARCH_ROWS, View, select_subspace
from fdiv.numerics.dependence.starts import screen
from fdiv.numerics.scales import Scaler
from fdiv_builtin.paired.lsmi.candidates import best_gain, critics, joint_distributions
from fdiv_builtin.paired.lsmi.counts import cells_of
from fdiv_builtin.paired.lsmi.log_linear import Reader, chain_rule, log_linear


def _several_columns(
    read: Reader, view: View, data: Paired, rows: IntArray, optimizer: SubspaceOptimizer, seed: int
) -> tuple[FloatArray, float]:
    """As `log_linear`, for several columns of y. The squared loss takes them all at once."""
    subsample = data.take(rows)._replace(x=read(rows) @ view.basis.T)
    waves = int(np.clip(len(rows) // 40, 2, 16))
    targets = target_features(subsample.y, subsample.labels, waves, classes=200, seed=seed)
    squared = squared_loss(subsample.x, targets, subsample.sampling, seed, centers=100)
    # Each column in the chain costs two searches, and with many rows other models do as well.
    if (count := min(5, 10_000 // len(rows))) < 2:
        return np.zeros(len(data.y)), squared
    of_x = target_features(subsample.x, [False] * len(view.basis), waves, classes=0, seed=seed)
    scores = screen(subsample.y, of_x)
    kept = np.sort(np.argsort(-scores, kind="stable")[:count])
    informative = data._replace(y=data.y[:, kept], labels=tuple(data.labels[k] for k in kept))
    return chain_rule(read, informative, rows, optimizer, seed), squared


def _simplest(data: Paired) -> Paired:
    """The same information, with one column or one label as y wherever either side is so."""
    x, y, labels, sources, sampling, _ = data
    # Distinct rows of y that are so few need no order among them.
    most = int(np.clip(len(y) // 100, 2, 30)) if len(labels) > 1 else 2
    if labels == (True,):
        return data
    # The first rows are enough to see that y has many values.
    if cells_of(y[:SEARCH_ROWS]).max() < most and (cells := cells_of(y)).max() < most:
        return data._replace(y=cells[:, None].astype(float), labels=(True,))
    if sources.any():
        return data
    is_high = x == x.max(axis=0)
    is_label = bool((is_high | (x == x.min(axis=0))).all())
    if not (is_label or x.shape[1] == 1 < y.shape[1]):
        return data
    column = is_high @ np.arange(1, x.shape[1] + 1) if is_label else x[:, 0]
    features, origins = one_hot(y, labels)
    return Paired(features, column[:, None].astype(float), (is_label,), origins, sampling)


def reduced(
    data: Paired, rows: IntArray, optimizer: SubspaceOptimizer, seed: int
) -> tuple[IntArray, Scaler, View]:
    """The rows to fit, with more of any rare label; x's scaler; and the part of x that informs."""
    searched = rows[:SEARCH_ROWS]
    if data.labels == (True,):
        rows, searched = (with_rare(each, data.y[:, 0], seed) for each in (rows, searched))
    scaler, few = Scaler.learn(data.x[rows]), data.take(searched)
    return rows, scaler, select_subspace(few._replace(x=scaler(few.x)), optimizer, seed)


def estimate_information(
    data: Paired, optimizer: SubspaceOptimizer, max_rows: int, seed: int
) -> Information:
    x, y, labels, _, sampling, _ = data = _simplest(data)
    rows = pilot(data, seed, max_rows)
    fitted, scaler, view = reduced(data, rows, optimizer, seed)

    def read(at: IntArray | slice) -> FloatArray:
        return scaler(x[at])

    if len(view.basis) == 0 or y.shape[1] == 1:
        logs, squared = log_linear(read, view, y[:, 0], labels[0], fitted, sampling.take(fitted))
    else:
        logs, squared = _several_columns(read, view, data, rows, optimizer, seed)
    subsample, scaled = data.take(rows), read(rows)
    candidates = [
        *critics(subsample._replace(x=scaled), seed),
        *joint_distributions(subsample.x, subsample.y, seed),
    ]
    if 0 < len(view.basis) < x.shape[1]:
        candidates += joint_distributions(scaled @ view.basis.T, subsample.y, seed)
    shannon = float(logs.mean()) + best_gain(candidates, logs[rows], subsample.sampling)
    if labels == (True,):  # nothing says more about a label than the label itself
        shannon = min(shannon, float(entr(np.unique(y, return_counts=True)[1] / len(y)).sum()))
    return Information(shannon, squared, len(fitted))
