"""Cross-validation: score every row by a fit that did not see it, and take the smallest loss."""

import attrs
import numpy as np

import fdiv
from fdiv.contracts import ModelSelector, Rows, Scores, Selection, Tuning, settings
from fdiv.parallel import thread_map


def out_of_fold_scores(tuning: Tuning, folds: int, rng: np.random.Generator) -> Scores:
    """Scores of shape (grid points, rows)."""
    scores = Scores(*(np.empty((tuning.grid.size, size)) for size in tuning.sizes))

    def run(split: tuple[Rows, Rows]) -> None:
        train, test = split
        for out, rows, values in zip(scores, test, tuning.holdout(train, test), strict=True):
            out[:, rows] = values

    thread_map(run, tuning.sampling.splits(folds, rng))
    return scores


def _pick(tuning: Tuning, scores: Scores, tolerance: float) -> Selection:
    losses = tuning.divergence.row_losses(scores)
    loss = tuning.sampling.mean(losses)
    best = int(loss.argmin())
    if tolerance > 0:
        excess = Scores(*(side - side[best] for side in losses))
        allowed = tolerance * tuning.sampling.standard_error(excess)
        best = int(np.argmax(tuning.sampling.mean(excess) <= allowed))
    return Selection(loss=loss, best=best, scores=scores.at(best))


@attrs.frozen(kw_only=True)
class FoldSelector(ModelSelector):
    """A selector whose folds, means and standard errors all come from the tuning's sampling."""

    @property
    def takes_groups(self) -> bool:
        return True

    @property
    def takes_weights(self) -> bool:
        return True


@attrs.frozen(kw_only=True)
class KFold(FoldSelector):
    """K-fold cross-validation.

    With a `tolerance` it takes the first grid point within that many standard errors of the best,
    which among dimensions is the smallest.
    """

    folds: int = settings.integer(5, minimum=2)
    tolerance: float = settings.number(0.0)

    def select(self, tuning: Tuning, rng: np.random.Generator) -> Selection:
        return _pick(tuning, out_of_fold_scores(tuning, self.folds, rng), self.tolerance)


@attrs.frozen(kw_only=True)
class LeaveOneOut(ModelSelector):
    """Leave-one-out cross-validation, for models that can do it without refitting.

    With `kernel`, a row leaves with its own kernel, and the others keep their weights of 1/n. That
    is exact for Pearson losses, and one Newton step otherwise.
    """

    @property
    def takes_weights(self) -> bool:
        return True

    @property
    def needs_leave_one_out(self) -> bool:
        return True

    def select(self, tuning: Tuning, rng: np.random.Generator) -> Selection:
        if tuning.leave_one_out is None:
            raise fdiv.ConfigError("selector 'loo' needs leave-one-out scores; use 'kfold' here")
        return _pick(tuning, tuning.leave_one_out(), 0.0)
