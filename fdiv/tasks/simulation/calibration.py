"""Whether a ratio's posteriors hold the true parameters as often as they claim.

Each held-out simulation's own parameters are set among other draws from the prior. If the ratio
is right, its softmax over them is the chance that each is the true one. So the mass that it puts
ahead of the true one is uniform, however few the draws are.
"""

import numpy as np
import xarray as xr
from scipy.special import log_softmax
from scipy.stats import binom

from fdiv.contracts import FloatArray, Paired
from fdiv.parallel import thread_map
from fdiv.support.wording import percent
from fdiv.tasks.simulation.scorers import Scorer

LEVELS = np.array([0.5, 0.8, 0.9, 0.95, 0.99])
_CHECKED, _RIVALS = 1000, 2000  # coverage to 1%, and posteriors as narrow as 1/2000 of the prior
_TIED = 1e-4  # nats; equal parameters differ by that much in single precision
_PIECE = 125  # simulations for each thread at a time
_WARNED_LEVEL, _SHORT_BY, _CHANCE = 0.9, 0.05, 0.001  # a shortfall that matters, and is no accident


def credibility(logs: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The level of the smallest region that holds each row's first candidate; ties are split."""
    chances, lead = np.exp(log_softmax(logs, axis=1)), logs - logs[:, :1]
    ahead, level = ((chances * mask).sum(axis=1) for mask in (lead > _TIED, abs(lead) <= _TIED))
    return np.asarray(ahead + rng.random(len(logs)) * level)


def check_coverage(
    scorer: Scorer, held: Paired, draws: FloatArray, seed: int
) -> tuple[xr.Dataset, list[str]]:
    """The coverage of each level and the information, and a warning if it falls short."""
    parameters, data, rivals = held.y[:_CHECKED], held.x[:_CHECKED], draws[:_RIVALS]
    pieces = np.array_split(data, -(-len(data) // _PIECE))
    others = np.hstack(thread_map(lambda rows: scorer.crossed(rivals, rows), pieces))
    logs = np.column_stack([scorer.paired(parameters, data), others.T])
    covered = credibility(logs, np.random.default_rng([seed, 15])) <= LEVELS[:, None]
    sampling = held.sampling.take(np.arange(len(data)))
    information = log_softmax(logs, axis=1)[:, 0].mean() + np.log(logs.shape[1])
    variables = {
        "coverage": ("level", covered.mean(axis=1)),
        "coverage_se": ("level", sampling.standard_error(covered.astype(float))),
        "information": ((), max(float(information), 0.0), {"units": "nats"}),
    }
    result = xr.Dataset(variables, {"level": LEVELS})
    share, n = float(result["coverage"].sel(level=_WARNED_LEVEL)), sampling.n_units
    if binom.cdf(round(share * n), n, _WARNED_LEVEL - _SHORT_BY) > _CHANCE:
        return result, []
    return result, [
        f"the posteriors are too narrow: their {percent(_WARNED_LEVEL)} regions hold the true "
        f"parameters in {percent(share)} of held-out simulations; simulate more, or try another "
        "method"
    ]
