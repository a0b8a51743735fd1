"""p(y | x) for numbers: reduce x, start from LSCDE, refine by likelihood, and average the folds.

1. x is reduced to the columns or the subspace that inform on y, as for mutual information. A
   heavy-tailed y passes through asinh.
2. Least-squares conditional density estimation (LSCDE) fits Gaussian kernels in x and y, with the
   two widths and the ridge chosen by held-out likelihood.
3. Gradient steps on the likelihood then adjust each kernel's weight, place in y, width and slope,
   for as long as held-out rows improve. They draw on all the rows, in batches.
4. The fits from five folds are averaged: from two at 3,000 rows, and past 30,000 one is enough. The
   number of kernels is chosen on held-out rows too. All tuning uses at most 10,000 rows.

A count stands for the interval that rounds to it, and the fit maximises that interval's
probability.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, Paired, SubspaceOptimizer
from fdiv.numerics.dependence.bases import pilot
from fdiv.numerics.dependence.experts import Average, Experts, refine
from fdiv.numerics.dependence.reduction import Reduction
from fdiv.numerics.dependence.response import Counts, InUnits, Response, best_background
from fdiv.parallel import thread_map
from fdiv_builtin.paired.lscde.start import fit_lscde


class _FoldFit(NamedTuple):
    """One fold's fit, with its log density at the held-out values `z`."""

    experts: Experts
    log_density: FloatArray
    z: FloatArray


def _pooled(members: list[_FoldFit]) -> tuple[float, float]:
    _, logs, targets = zip(*members, strict=True)
    return best_background(np.concatenate(logs), np.concatenate(targets))


def fit_average(
    data: Paired, counts: bool, optimizer: SubspaceOptimizer, n_folds: int, max_rows: int, seed: int
) -> InUnits:
    """The average of LSCDE fits, each tuned and stopped early on its own held-out fold."""
    x, y, rows = data.x, data.y, pilot(data, seed, max_rows)
    response, reduce = Response.learn(y[rows]), Reduction.learn(data.take(rows), optimizer, seed)
    observed = Counts.learn(y, response) if counts else response
    splits = (sampling := data.sampling.take(rows)).splits(n_folds)
    seen, points, z = reduce(x[rows]), response(y[rows])[0], observed(y[rows])[0]
    ends = z.reshape(-1, y.shape[1])
    reach = np.stack([ends.min(axis=0) - 0.5, ends.max(axis=0) + 0.5])

    def member(fold: int, size: int, *, all_rows: bool = False) -> _FoldFit:
        fitted, held = splits[fold % len(splits)]
        test, rng = (seen[held], z[held]), np.random.default_rng([seed, 4, fold])
        others = data.sampling.apart_from(rows[held]) if all_rows else None
        train = seen[fitted], z[fitted]

        def draw(count: int) -> tuple[FloatArray, FloatArray]:
            if others is not None:
                at = others[rng.integers(len(others), size=count)]
                return reduce(x[at]), observed(y[at])[0]
            at = sampling.take(fitted).batch(count, rng)
            return train[0][at], train[1][at]

        def judge(experts: Experts) -> float:
            return best_background(experts.log_density(*test, reach), test[1])[0]

        few = train[0][:2000], points[fitted[:2000]]  # for the start only
        start = fit_lscde(few, (seen[held], points[held]), size, response.floor, seed + fold)
        n_rows = len(train[0] if others is None else others)
        experts = refine(start, draw, judge, n_rows, observed.floor)
        return _FoldFit(experts, experts.log_density(*test, reach), test[1])

    # Averaging makes up for scarce rows, so many rows need fewer folds.
    trial_folds, folds = (2, n_folds) if len(x) < 3000 else (1, 2)
    sizes = sorted({min(int(k * np.sqrt(len(rows))) + 2, 200) for k in (0.5, 1.2, 3.2)})
    trials = thread_map(lambda size: [member(fold, size) for fold in range(trial_folds)], sizes)
    size, members = max(zip(sizes, trials, strict=True), key=lambda pair: _pooled(pair[1])[0])
    if len(x) > 3 * len(rows):
        members = [member(trial_folds, size, all_rows=True)]
    else:
        rest = partial(member, size=size, all_rows=len(x) > len(rows))
        members += thread_map(rest, range(trial_folds, folds))
    scaled = Average(reduce, [each.experts for each in members], reach)
    return InUnits(observed, scaled, _pooled(members)[1])
