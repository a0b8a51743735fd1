"""Each fitted row's score from fits that did not see it.

A flexible fit has learnt its own rows, so whatever uses the ratio of one, such as a weight or a
rank, takes it from here. The pilot's scores are those of the validation. Any further row is scored
by the chosen candidates as the pilot alone fits them, and by the folds of an ensemble that left it
out. Where rows have groups or copies, the pilot holds some of those, so it too is fitted in folds.
"""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import Blend, FloatArray, Params, Rows, Scores
from fdiv.fitting.candidates import Candidate, Choice
from fdiv.fitting.ensemble import fold_rng
from fdiv.fitting.members import FitRows
from fdiv.fitting.predictor import Member, Predictor
from fdiv.fitting.tuning import Learner
from fdiv.rows.copies import row_keys
from fdiv.rows.sources import ArraySource, SpanFunction, with_known


@attrs.frozen(eq=False)
class HeldOut:
    """The `scores` of the `rows` that some fit saw, and a predictor for all the `others`."""

    rows: Rows
    scores: Scores
    others: Predictor

    def plain_log_ratio(self, side: int, values: NDArray[Any]) -> FloatArray:
        """For all the encoded `values` that were fitted as the numerator (0) or denominator (1)."""
        found = np.empty(len(values))
        if len(self.rows[side]) < len(values):
            found = ArraySource(values).apply(self.others.plain_log_ratio)
        found[self.rows[side]] = self.others.divergence.plain_log_ratio(self.scores[side])
        return found

    def at(self, side: int) -> SpanFunction:
        """The same for some of one sample's rows, from them and their increasing positions."""
        known = self.others.divergence.plain_log_ratio(self.scores[side])
        return with_known(self.others.plain_log_ratio, self.rows[side], known)


def held_out(
    learner: Learner, data: FitRows, choice: Choice, params: Params | None, predictor: Predictor
) -> HeldOut:
    """`params` are the winner's, and the selection has a score for every row of the pilot."""
    inputs, selection = data.inputs, choice.selection
    piloted = Scores(*map(_with_copies, selection.scores, data.kept, inputs.pilot))
    if not inputs.is_subsampled or not predictor.members:
        return HeldOut(inputs.rows, piloted, predictor)

    blend = selection.blend or Blend(np.eye(len(choice.names))[selection.best])
    used = {k: each for k, each in choice.used.items() if blend.weights[k] and not each.is_empty}
    fitted = [
        _members(learner, data, each, params if k == selection.best else None)
        for k, each in used.items()
    ]
    groups, helds = [own[0] for own in fitted], [own[1] for own in fitted]
    blend, counts = Blend(blend.weights[list(used)], blend.offset), list(map(len, groups))
    others = attrs.evolve(
        predictor,
        members=tuple(member for group in groups for member in group),
        blend=Blend(np.repeat(blend.weights / counts, counts), blend.offset),
    )
    if not any(helds) or data.pool().samples.sizes == data.pilot.sizes:
        return HeldOut(inputs.rows, piloted, others)

    pool, scores = data.pool(), []
    for side, rows in enumerate(pool.samples):
        each = np.empty((len(used), len(rows)))
        for own, group, held in zip(each, groups, helds, strict=True):
            folds = [at[side] for at in held] or [np.arange(len(rows))]
            for member, at in zip(group, folds, strict=True):
                own[at] = ArraySource(member.project(rows[at])).apply(member.score)
        scores.append(blend.score(learner.divergence, each))
        scores[side][pool.rows[side].searchsorted(inputs.rows[side])] = piloted[side]
    return HeldOut(pool.rows, Scores(*scores), others)


def _with_copies(scores: FloatArray, kept: NDArray[Any], pilot: FloatArray) -> FloatArray:
    """A copy that was merged into one of the `kept` rows has that row's score."""
    if len(kept) == len(pilot):
        return scores[np.argsort(kept)]
    keys = row_keys(pilot)
    order = keys[kept].argsort()
    return np.asarray(scores[order[keys[kept][order].searchsorted(keys)]])


def _members(
    learner: Learner, data: FitRows, candidate: Candidate, params: Params | None
) -> tuple[list[Member], list[Rows]]:
    """The fits, and the pool's rows that each leaves out if they are those of folds."""
    model, own = candidate.model or learner.model, learner.of(candidate.model)
    if (ensemble := candidate.ensemble) is not None:
        return [Member(None, fit, model) for fit in ensemble.fits], ensemble.held
    pilot = candidate.project(data.pilot)
    if not data.inputs.dependence.pair.is_grouped:
        return [Member(candidate.basis, own.fit(pilot, params, data.sampling), model)], []
    pool, members = data.pool(), []
    splits = pool.sampling.splits(4, fold_rng(learner.seed))
    for train, _ in splits:
        at = Rows(*map(np.flatnonzero, map(np.isin, pool.pilot, train)))
        fit = own.fit(pilot.take(at), params, data.sampling.take(at))
        members.append(Member(candidate.basis, fit, model))
    return members, [held for _, held in splits]
