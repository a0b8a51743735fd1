"""The key under which a checkpoint keeps each trial. One without a key runs every time."""

import itertools
from collections.abc import Collection, Sequence

import attrs
import joblib

from fdiv.comparison.cases import Case, Cases
from fdiv.comparison.dataset import Cell
from fdiv.comparison.identity import CodeDigests, digest
from fdiv.comparison.methods import Variant
from fdiv.comparison.trial import Metrics, true_divergence
from fdiv.comparison.trial_warnings import record_warnings
from fdiv.contracts import Divergence
from fdiv.parallel import threads


def trial_keys(
    variants: Sequence[Variant], cases: Cases, seeds: range, scoring: Divergence, metrics: Metrics
) -> tuple[dict[Cell, str], list[str]]:
    """The keys, and a note of any methods that can have none."""
    if metrics:  # they are given the problem itself, with whatever it holds
        return {}, ["the checkpoint keeps no fit, since fdiv cannot tell if a metric has changed"]
    code, known, unknown = CodeDigests(), {}, []
    for variant in variants:
        if variant.estimator is None:
            continue
        if method := code.of((variant.estimator, scoring)):
            known[variant.labels, method] = variant.estimator.divergence
        else:
            unknown.append(repr(" ".join(variant.labels)))
    keys = {}
    for (place, case), seed in itertools.product(cases.items(), seeds):
        about, drawn = attrs.astuple(case.description), _draw_digests(case, seed, known.values())
        for (labels, method), rows in zip(known, drawn, strict=False):
            keys[place, labels, seed] = digest(method, about, seed, rows)
    note = (
        f"the checkpoint keeps no fit of {', '.join(unknown)}, since fdiv can tell only that "
        "installed code is unchanged; to resume, install yours as a package, without -e"
    )
    return keys, [note] if unknown else []


def _draw_digests(case: Case, seed: int, divergences: Collection[Divergence]) -> list[str]:
    """All that a trial with each divergence takes from its problem, or nothing if the draw fails.

    A user's problem is known by what it gives, so its code does not matter.
    """
    if case.is_built_in or not divergences:
        return [""] * len(divergences)
    try:
        with record_warnings(), threads(1):  # the trial reports any warning or error
            draw = case.draw(seed)
            pair, basis = draw.pair, getattr(draw.problem, "basis", None)
            fitted = pair.counted, pair.encoding, pair.dependence.pair, draw.train
            rows = joblib.hash((fitted, draw.test, draw.scored, draw.truth, basis))
            return [digest(rows, true_divergence(each, draw)) for each in divergences]
    except (Exception, SystemExit):
        return []
