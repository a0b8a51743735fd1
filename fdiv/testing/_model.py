"""Checks of a ratio model: what every fit promises, then each capability against plain `fit`."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fdiv.contracts import SegmentingModel, SlidingModel
from fdiv.contracts.divergence import Divergence
from fdiv.contracts.features import FeatureModel
from fdiv.contracts.grid import Grid, Params
from fdiv.contracts.model import (
    DifferentiableFit,
    DifferentiableModel,
    LeaveOneOutModel,
    RatioModel,
    StorableModel,
    StreamingModel,
    WeightedModel,
)
from fdiv.contracts.one_class import OneClassModel
from fdiv.contracts.paired import PairedModel
from fdiv.contracts.samples import FloatArray, Samples, Scores
from fdiv.inference.features import FeatureSet
from fdiv.registry.checks import checked_scores
from fdiv.testing import _paired_model, _series_model, _weighted_model
from fdiv.testing._fixtures import (
    Blocks,
    accepted_divergences,
    fits,
    fresh_rows,
    middle_params,
    thinned_grid,
)
from fdiv.testing._one_class_model import one_class
from fdiv.testing._tools import (
    SEED,
    draw,
    expect,
    expect_all_close,
    expect_close,
    expect_unwritten,
    slope_at_zero,
)


def scores(model: RatioModel) -> None:
    fresh = fresh_rows()
    for _, fit in fits(model, draw()):
        together = checked_scores(model, fit.scores(fresh), fresh.sizes).numerator
        apart = np.concatenate([fit.score(part) for part in np.split(fresh.numerator, [1, 4])])
        expect_close(apart, together, "scores a row differently depending on the other rows")
        far = fit.score(np.array([[1e6, -1e6], [0.0, 1e12]]))
        expect(np.isfinite(far).all(), "gives a score that is not finite far from the samples")


def learning(model: RatioModel) -> None:
    """At its best grid point the model beats the constant ratio, on the divergence's own scale."""
    train, test = draw((150, 110)), draw((600, 600), seed=1)
    grid = thinned_grid(model, train, 3)
    for divergence in accepted_divergences(model):
        held_out = model.holdout_scores(divergence, train, test, grid, SEED)
        # The true ratio is at most 3.1. Clipping keeps a few rows from deciding the outcome.
        limits = divergence.to_score(np.log([0.02, 3.1]))
        clipped = Scores(*(np.clip(side, *limits) for side in held_out))
        gain = -float(divergence.row_losses(clipped).mean().min())
        expect(
            gain > 0.01,
            f"does no better than the constant ratio under {divergence!r}; is the numerator on "
            "top, and does a plain log ratio go through divergence.to_score?",
        )


def determinism(model: RatioModel) -> None:
    first, second = ([fit.scores(fresh_rows()) for _, fit in fits(model, draw())] for _ in range(2))
    for one, other in zip(first, second, strict=True):
        expect_all_close(one, other, "gives two different fits for the same seed", 1e-12)


def inputs_untouched(model: RatioModel) -> None:
    train, test = draw(), fresh_rows()
    divergence, fit = next(fits(model, train))
    fit.scores(test)
    grid = thinned_grid(model, train, 1)
    model.holdout_scores(divergence, train, test, grid, SEED)
    if isinstance(model, LeaveOneOutModel):
        model.leave_one_out_scores(divergence, train, grid, SEED)
    if isinstance(model, DifferentiableModel):
        model.optimum(divergence, train, grid.points()[0], SEED).gradient()
    if isinstance(model, StreamingModel):
        model.refit(divergence, Blocks(train, 40), fit)
    expect_unwritten([*train, *test], [*draw(), *fresh_rows()])


def fit_pickling(model: RatioModel) -> None:
    for _, fit in fits(model, draw()):
        copied = pickle.loads(pickle.dumps(fit)).scores(fresh_rows())
        expect_all_close(copied, fit.scores(fresh_rows()), "scores differently once pickled", 1e-12)


def holdout(model: RatioModel) -> None:
    train, test = draw((130, 70)), fresh_rows()
    grid = thinned_grid(model, train, 2)
    for divergence in accepted_divergences(model):
        fast = model.holdout_scores(divergence, train, test, grid, SEED)
        looped = RatioModel.holdout_scores(model, divergence, train, test, grid, SEED)
        expect_all_close(fast, looped, "has holdout_scores unlike a loop over fit", 1e-4)


def _without_each_row(
    model: RatioModel, divergence: Divergence, samples: Samples, grid: Grid, side: int
) -> FloatArray:
    """Scores of one sample's rows, shape (grid points, row left out, row scored)."""
    each = []
    for row in range(samples.sizes[side]):
        rest = samples._replace(**{Samples._fields[side]: np.delete(samples[side], row, axis=0)})
        each.append(RatioModel.holdout_scores(model, divergence, rest, samples, grid, SEED)[side])
    return np.stack(each, axis=1)


def leave_one_out(model: LeaveOneOutModel) -> None:
    """A shortcut may keep the centres and the 1/n weights, or take one Newton step.

    So it is judged by each row's influence on its own score. By refitting, that is the row's score
    when some other row is left out, less its score when it is left out itself.
    """
    samples = draw((26, 22))
    grid = thinned_grid(model, samples, 2)
    for divergence in accepted_divergences(model)[:2]:
        fast = model.leave_one_out_scores(divergence, samples, grid, SEED)
        checked_scores(model, fast, samples.sizes, (grid.size,))
        seen = RatioModel.holdout_scores(model, divergence, samples, samples, grid, SEED)
        for side, n in enumerate(samples.sizes):
            refits = _without_each_row(model, divergence, samples, grid, side)
            others = np.ma.array(refits, mask=np.broadcast_to(np.eye(n, dtype=bool), refits.shape))
            influence = others.mean(axis=1).data - np.diagonal(refits, axis1=1, axis2=2)
            gap, size = seen[side] - fast[side] - influence, np.abs(influence)
            # Refits also differ by chance, as when they draw other centres, and by their weights.
            noise = others.std(axis=1).data.mean(axis=1)
            slack = 1.5 * np.maximum(np.abs(seen[side]).mean(axis=1), 1.0) / n
            holds = np.median(np.abs(gap) - 0.3 * size, axis=1) <= 1.5 * noise + slack
            if divergence.quadratic:  # otherwise a Newton step may be far off on a few rows
                allowed = 0.2 * size.mean(axis=1) + 2 * noise / np.sqrt(n) + slack
                holds &= np.abs(gap.mean(axis=1)) <= allowed
            expect(
                holds.all(),
                f"has leave-one-out scores of {Samples._fields[side]} rows unlike refitting under "
                f"{divergence!r}; does a row still help to score itself, say as a centre?",
            )


def gradient(model: DifferentiableModel) -> None:
    samples, rng = draw((130, 70)), np.random.default_rng(SEED)
    for each in (model, model.for_search()):
        params = middle_params(each, samples)
        for divergence in accepted_divergences(model):
            solve = partial(_optimum, each, divergence, params)
            optimum = solve(samples)
            fit = each.fit(divergence, samples, params, SEED)
            attained = divergence.bound(fit.scores(samples)) - fit.penalty
            expect_close(optimum.value, attained, "has an optimum unlike its fit's penalised bound")
            for name, by_row in zip(Samples._fields, optimum.gradient(), strict=True):
                rows = getattr(samples, name)
                expect(np.shape(by_row) == rows.shape, f"has a gradient not shaped as the {name}")
                # One direction is random, and the other would show a wrong length most clearly.
                noise = rng.standard_normal(rows.shape)
                for direction in (noise, by_row / max(np.abs(by_row).max(), 1e-300)):
                    value = partial(_moved, optimum, solve, samples, name, direction)
                    size = max(float(np.linalg.norm(by_row)), 1e-6)
                    expect_close(
                        np.vdot(by_row, direction) / size,
                        slope_at_zero(value) / size,
                        f"has a gradient by the {name} rows unlike finite differences",
                        1e-3,
                    )


def _optimum(
    model: DifferentiableModel, divergence: Divergence, params: Params, samples: Samples
) -> DifferentiableFit:
    return model.optimum(divergence, samples, params, SEED)


def _moved(
    optimum: DifferentiableFit,
    solve: Callable[[Samples], DifferentiableFit],
    samples: Samples,
    name: str,
    direction: FloatArray,
    step: float,
) -> float:
    moved = samples._replace(**{name: getattr(samples, name) + step * direction})
    return optimum.value_at(moved) or solve(moved).value


def streaming(model: StreamingModel) -> None:
    samples, fresh = draw(), fresh_rows()
    for divergence, pilot in fits(model, samples):
        again = model.refit(divergence, Blocks(samples, 1000), pilot).scores(fresh)
        # A refit may ease a penalty that suited the subsample, so it need not be exact.
        before = np.concatenate(pilot.scores(fresh))
        gap = np.sqrt(np.mean((np.concatenate(again) - before) ** 2))
        expect(gap <= 0.1 * before.std() + 1e-6, "refits its own rows to another answer")
        in_blocks = model.refit(divergence, Blocks(samples, 17), pilot).scores(fresh)
        expect_all_close(in_blocks, again, "refits differently when the blocks are smaller", 1e-5)
        for name, rows, more in zip(Samples._fields, samples, fresh[::-1], strict=True):
            longer = samples._replace(**{name: np.concatenate([rows, more])})
            moved = np.concatenate(model.refit(divergence, Blocks(longer, 50), pilot).scores(fresh))
            is_read = np.abs(moved - np.concatenate(again)).max() > 1e-3
            expect(is_read, f"ignores further {name} rows in refit")


def storage(model: StorableModel) -> None:
    for divergence, fit in fits(model, draw()):
        state = model.dump(fit)
        for name, array in state.items():
            is_word = isinstance(name, str) and name.isascii() and name.isidentifier()
            expect(is_word, f"dumps under the name {name!r}, which is not an ASCII identifier")
            is_numeric = isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
            expect(is_numeric, f"dumps {name!r}, which is not a numeric array")
        restored = model.restore(divergence, {name: x.copy() for name, x in state.items()})
        found: Scores = restored.scores(fresh_rows())
        expect_all_close(found, fit.scores(fresh_rows()), "scores differently once restored", 1e-12)


def features(model: FeatureModel) -> None:
    """What permutations, periods and splits take for granted."""
    rows, rng = np.concatenate(draw((100, 80), 3)), np.random.default_rng(SEED)
    learnt, prepared = FeatureSet([model], rows, SEED), model.preparation(rows)(rows)
    each = model.features(prepared, SEED).transform(prepared)
    means = each.reshape(len(rows) // 4, 4, -1).mean(axis=1)
    batches = rows.reshape(-1, 4, 3)
    expect_close(learnt.means(batches), means, "has means unlike those of transform", 1e-4)
    for moved, reads in zip(np.eye(3), learnt.columns().T, strict=True):
        others = learnt.transform(rows + moved)[:, ~reads]
        expect_close(others, each[:, ~reads], "has a feature of a column that it omits", 1e-4)
    contrasts = rng.standard_normal((5, learnt.width))
    together = learnt.statistics(contrasts)
    apart = np.vstack([learnt.statistics(own[None]) for own in contrasts])
    expect_close(apart, together, "has statistics that depend on the other labellings", 1e-4)
    if by_column := learnt.by_column(contrasts):
        largest = by_column[1].max(axis=1)
        expect_close(largest, together[:, 0], "has a statistic unlike the largest of by_column")
    expect((learnt.loadings(contrasts[0], rows, rng) >= 0).all(), "has negative loadings")


def checks(model: RatioModel) -> list[Callable[[Any], None]]:
    # Its two-sample fit is the contract's own, unless it overrides that.
    if isinstance(model, PairedModel) and type(model).fit is PairedModel.fit:
        return _paired_model.checks(model)
    found: list[Callable[[Any], None]] = [scores, learning, determinism, inputs_untouched]
    found.append(fit_pickling)
    if type(model).holdout_scores not in (RatioModel.holdout_scores, WeightedModel.holdout_scores):
        found.append(holdout)
    capabilities: dict[type, Callable[[Any], None]] = {
        LeaveOneOutModel: leave_one_out,
        DifferentiableModel: gradient,
        StreamingModel: streaming,
        StorableModel: storage,
        FeatureModel: features,
        OneClassModel: one_class,
        SegmentingModel: _series_model.segmentation,
        SlidingModel: _series_model.sliding,
    }
    found += [check for cls, check in capabilities.items() if isinstance(model, cls)]
    found += _paired_model.checks(model) if isinstance(model, PairedModel) else []
    return found + (_weighted_model.checks(model) if model.takes_weights else [])
