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
from fdiv.tasks.joint_ratio import JointRatio

LEVELS = np.array([0.5, 0.8, 0.9, 0.95, 0.99])


def credibility(logs: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The level of the smallest region that holds each row's first candidate; ties are split."""
    chances, lead = np.exp(log_softmax(logs, axis=1)), logs - logs[:, :1]
    rounding = 1e-4  # equal parameters differ by that much in single precision
    ahead = np.sum(chances * (lead > rounding), axis=1)
    tied = np.sum(chances * (abs(lead) <= rounding), axis=1)
    return np.asarray(ahead + rng.random(len(logs)) * tied)


def check_coverage(
    ratio: JointRatio, held: Paired, draws: FloatArray, seed: int
) -> tuple[xr.Dataset, list[str]]:
    """The coverage of each level and the information, and a warning if it falls short."""
    # Coverage to 1%, and posteriors as narrow as 1/2000 of the prior.
    parameters, data, contrasts = held.y[:1000], held.x[:1000], draws[:2000]
    pieces = np.array_split(data, -(-len(data) // 125))
    others = np.vstack(thread_map(lambda rows: ratio.crossed(rows, contrasts), pieces))
    logs = np.column_stack([ratio.paired(data, parameters), others])
    covered = credibility(logs, np.random.default_rng([seed, 15])) <= LEVELS[:, None]
    sampling = held.sampling.take(np.arange(len(data)))
    information = log_softmax(logs, axis=1)[:, 0].mean() + np.log(logs.shape[1])
    # Where every region held, the next might not have.
    error = np.maximum(sampling.standard_error(covered.astype(float)), 1 / (1 + sampling.n_units))
    variables = {
        "coverage": ("level", covered.mean(axis=1)),
        "coverage_se": ("level", error),
        "information": ((), max(float(information), 0.0), {"units": "nats"}),
    }
    result = xr.Dataset(variables, {"level": LEVELS})
    share, n = float(result["coverage"].sel(level=0.9)), sampling.n_units
    # A shortfall must matter, and be no accident.
    if binom.cdf(round(share * n), n, 0.85) > 0.001:
        return result, []
    return result, [
        f"the posteriors are too narrow: their 90% regions hold the true "
        f"parameters in {percent(share)} of held-out simulations; simulate more, or try another "
        "method"
    ]
