"""Checks of a paired model, on labels and on numbers, unless it refuses one of them."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.integrate import trapezoid
from scipy.special import logsumexp

from fdiv.contracts import (
    ConditionalModel,
    InformationModel,
    Paired,
    PairedFit,
    PairedModel,
    Sampling,
    StorablePairedModel,
)
from fdiv.contracts.paired import all_pairs
from fdiv.registry.checks import checked_array
from fdiv.testing._tools import SEED, expect, expect_close, expect_unwritten

_MAX_ROWS = 10_000


def _draw(is_label: bool, n_rows: int = 120, seed: int = 0) -> Paired:
    """y follows the first of two features."""
    rng = np.random.default_rng([seed, n_rows])
    x = rng.standard_normal((n_rows, 2))
    y = x[:, :1] + 0.5 * rng.standard_normal((n_rows, 1))
    y = np.digitize(y, [-0.5, 0.5]).astype(float) if is_label else y
    return Paired(x, y, (is_label,), np.arange(2), Sampling(n_rows))


def _accepted(model: PairedModel) -> list[bool]:
    kinds = [is_label for is_label in (True, False) if not model.paired_refusals(_draw(is_label))]
    expect(kinds, "refuses both labels and numbers")
    return kinds


def _expect_kept(model: PairedModel, fit: PairedFit, fresh: Paired) -> None:
    """Rows are scored alike together, apart, crossed, and by a pickled or restored fit."""
    expect(isinstance(fit, PairedFit), f"returned a {type(fit).__name__}, not a PairedFit")
    x, y = fresh.x[:7], fresh.y[:7]
    logs = checked_array(model, fit.log_ratio(x, y), (7,))
    # A network may work in single precision.
    expect_close(fit.log_ratio(x[:1], y[:1]), logs[:1], "scores a pair by the others", 1e-3)
    looped = all_pairs(fit.log_ratio, x, y[:3])
    expect_close(fit.crossed(x, y[:3]), looped, "has crossed unlike a loop over log_ratio", 1e-3)
    far = fit.log_ratio(np.array([[1e6, -1e6], [0.0, 1e12]]), y[:2])
    expect(np.isfinite(far).all(), "gives a log ratio that is not finite far from the rows")
    copied = pickle.loads(pickle.dumps(fit))
    expect_close(copied.log_ratio(x, y), logs, "scores differently once pickled", 1e-12)
    if isinstance(model, StorablePairedModel):
        state = model.dump_paired(fit)
        for name, array in state.items():
            is_numeric = isinstance(array, np.ndarray) and array.dtype.kind in "biuf"
            is_word = name.isascii() and name.isidentifier()
            expect(is_word and is_numeric, f"dumps {name!r}, not a numeric array by an identifier")
        restored = model.restore_paired({name: array.copy() for name, array in state.items()})
        expect_close(restored.log_ratio(x, y), logs, "scores differently once restored", 1e-12)


def paired_ratio(model: PairedModel) -> None:
    for is_label in _accepted(model):
        pairs, fresh = _draw(is_label), _draw(is_label, 200, seed=1)
        fit = model.fit_paired(pairs, _MAX_ROWS, SEED)
        _expect_kept(model, fit, fresh)
        expect_unwritten(pairs[:2], _draw(is_label)[:2])
        logs = fit.crossed(fresh.x, fresh.y).clip(-4.0, 4.0)
        log_mean = logsumexp(logs) - np.log(logs.size)
        expect(logs.diagonal().mean() - log_mean > 0.05, "does no better than the constant ratio")
        expect(abs(log_mean) < 0.5, "has a mean ratio far from 1 on shuffled pairs")


def paired_determinism(model: PairedModel) -> None:
    pairs = _draw(_accepted(model)[0], 60)
    first, second = (model.fit_paired(pairs, _MAX_ROWS, SEED).log_ratio(*pairs[:2]) for _ in "ab")
    expect_close(first, second, "gives two different fits for the same seed", 1e-12)


def conditional(model: ConditionalModel) -> None:
    pairs = _draw(False)
    fit = model.fit_conditional(pairs, False, _MAX_ROWS, SEED)
    _expect_kept(model, fit, pairs)
    grid = np.linspace(-10, 10, 2001)
    total = trapezoid(np.exp(fit.crossed(pairs.x[:2], grid[:, None])), grid)
    expect_close(total, np.ones(2), "has a density that does not integrate to 1", 0.02)
    fit = model.fit_conditional(pairs._replace(y=pairs.y.round()), True, _MAX_ROWS, SEED)
    total = np.exp(fit.crossed(pairs.x[:2], np.arange(-20.0, 21)[:, None])).sum(axis=1)
    expect_close(total, np.ones(2), "has probabilities of counts that do not sum to 1", 0.02)


def information(model: InformationModel) -> None:
    for is_label in _accepted(model):
        pairs = _draw(is_label)
        found = checked_array(model, model.information(pairs, _MAX_ROWS, SEED), (3,), "estimates")
        expect((found > 0.05).all(), "finds no information where there is much")
        first, second = model.column_information(pairs, _MAX_ROWS, SEED)
        expect(first > second >= 0, "does not rank the informative column first")


def product_features(model: InformationModel) -> None:
    for is_label in _accepted(model):
        pairs = _draw(is_label)
        own, other = (
            model.product_features(pairs._replace(y=y), SEED) for y in (pairs.y, pairs.y[::-1])
        )
        expect_close(other.x, own.x, "has features of x that depend on the pairing", 1e-4)
        moved = model.product_features(pairs._replace(x=pairs.x[::-1]), SEED)
        expect_close(moved.y, own.y, "has features of y that depend on the pairing", 1e-4)
        for side in own[:2]:
            expect_close(side.mean(axis=0), 0 * side[0], "has features that are not centred", 1e-3)
        true, shuffled = (own.statistics(own.x.T @ y) for y in (own.y, own.y[::-1]))
        expect(true.max() > shuffled.max(), "has statistics that do not grow with dependence")


def checks(model: PairedModel) -> list[Callable[[Any], None]]:
    found: list[Callable[[Any], None]] = [paired_ratio, paired_determinism]
    if isinstance(model, ConditionalModel):
        found.append(conditional)
    if isinstance(model, InformationModel):
        found += [information, product_features]
    return found
