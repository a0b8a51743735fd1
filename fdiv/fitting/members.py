"""The final fits of the chosen candidates, on all the rows that each can read, as one predictor."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from fdiv.contracts import (
    Blend,
    PairSampling,
    Params,
    RatioFit,
    Rows,
    Samples,
    Sampling,
    StoppedModel,
    StreamingModel,
)
from fdiv.fitting.candidates import Candidate, Choice
from fdiv.fitting.ensemble import Ensemble
from fdiv.fitting.predictor import Member, Predictor
from fdiv.fitting.tuning import Learner
from fdiv.numerics.scales import Scaler
from fdiv.parallel import thread_map
from fdiv.registry.checks import checked_fit
from fdiv.rows.inputs import Inputs
from fdiv.rows.pool import Pool
from fdiv.rows.sources import SourceStream


@attrs.frozen(eq=False)
class FitRows:
    """The rows of a fit: all the `inputs`, the scaled `pilot` with its `sampling`, and the pool.

    That pilot is the rows `kept` of the inputs' own, which may have copies.
    """

    inputs: Inputs
    scaling: Scaler
    pilot: Samples
    sampling: PairSampling
    pool: Callable[[], Pool]
    kept: Rows

    def searched_share(self) -> float:
        """The pilot's share of the rows. The smaller sample limits a fit, so it is harmonic."""
        inputs = self.inputs
        if not inputs.is_subsampled:
            return 1.0
        sizes = inputs.effective_rows(), inputs.dependence.pair.effective_rows(inputs.pilot)
        return sum(1 / n for n in sizes[0]) / sum(1 / n for n in sizes[1])


def predictor_of(
    learner: Learner, data: FitRows, choice: Choice, params: Params | None
) -> Predictor:
    """`params` are the winner's, if it is tuned already."""
    best, blend = choice.selection.best, choice.selection.blend
    used = [best, *(k for k in choice.used if k != best)]
    used = [k for k in used if not choice.used[k].is_empty]
    chosen = [(choice.used[k], params if k == best else None) for k in used]

    def on_pilot(job: tuple[Candidate, Params | None]) -> RatioFit | None:
        own = learner.of(job[0].model)
        if isinstance(own.model, StoppedModel):
            return None
        return own.fit(job[0].project(data.pilot), job[1], data.sampling)

    groups = [
        [
            Member(candidate.basis, fit, candidate.model or learner.model)
            for fit in _final_fits(learner.of(candidate.model), data, candidate, own, first)
        ]
        for (candidate, own), first in zip(chosen, thread_map(on_pilot, chosen), strict=True)
    ]
    counts = np.array([len(group) for group in groups], np.intp)
    if blend is not None:
        blend = blend.diluted(data.searched_share())
        blend = Blend(np.repeat(blend.weights[used] / counts, counts), blend.offset)
    elif counts.sum() > 1:
        blend = Blend(np.repeat(1 / counts, counts))
    members = tuple(member for group in groups for member in group)
    return Predictor(learner.divergence, data.scaling, members, blend)


def _final_fits(
    learner: Learner,
    data: FitRows,
    candidate: Candidate,
    params: Params | None,
    on_pilot: RatioFit | None,
) -> list[RatioFit]:
    if candidate.ensemble is not None:
        return candidate.ensemble.fits
    if isinstance(learner.model, StoppedModel):
        pool = data.pool().project(candidate.basis)
        return Ensemble(learner.divergence, learner.model, pool, learner.seed).fits
    assert on_pilot is not None
    if data.inputs.is_subsampled:
        return [_refit(learner, data, candidate, params, on_pilot)]
    return [on_pilot]


def _refit(
    learner: Learner, data: FitRows, candidate: Candidate, params: Params | None, fit: RatioFit
) -> RatioFit:
    """Carry a fit on the pilot over to all the rows."""
    model, inputs = learner.model, data.inputs
    prepare = partial(data.scaling.project, candidate.basis)
    is_plain = all(side.is_plain for side in inputs.dependence.pair) and not inputs.is_weighted
    weights = inputs.weights() if model.takes_weights and not is_plain else None
    if isinstance(model, StreamingModel):
        stream = SourceStream(inputs.sources, prepare, weights)
        return checked_fit(model, model.refit(learner.divergence, stream, fit))
    if inputs.is_lazy:
        return fit
    projected = candidate.project(data.pilot)
    params = learner.tune(projected, data.sampling).params if params is None else params
    whole = inputs.whole(prepare, projected.n_features)
    if weights is None:
        return learner.fit(whole, params)
    rows = Rows(*map(np.flatnonzero, weights))
    weighted = (Sampling(len(at), own[at]) for at, own in zip(rows, weights, strict=True))
    return learner.fit(whole.take(rows), params, PairSampling(*weighted))
