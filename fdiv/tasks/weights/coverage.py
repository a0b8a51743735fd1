"""The parts of a target that no training row is like, for which no weight can stand."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from fdiv.contracts import FloatArray
from fdiv.fitting.diagnostics import share_beyond
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.tuning import scored
from fdiv.support.wording import listed, quoted
from fdiv.tables.columns import Column
from fdiv.tasks.two_tables import TwoTables


def _outside(
    rule: Column, train: FloatArray, target: FloatArray
) -> tuple[NDArray[np.bool_], str, int]:
    """Those target rows, what they have, and how many training rows are as alone as they are."""
    known = train[~np.isnan(train)]
    gaps = np.isnan(target) & (len(known) == len(train))
    if rule.kind == "text":
        levels, counts = np.unique(known, return_counts=True)
        new = ~np.isin(target, levels) & ~np.isnan(target)
        codes, times = np.unique(target[new], return_counts=True)
        names = (rule.levels[int(code)] for code in codes[np.argsort(-times, kind="stable")])
        found = new, f"a level ({listed(names, 3)})", int((counts == 1).sum())
    else:
        beyond = (target < known.min(initial=np.inf)) | (target > known.max(initial=-np.inf))
        is_far = beyond.mean() >= 0.1  # the nearest rows still stand for a smaller share
        found = beyond & is_far, "a value in a range", 2
    return found if found[0].sum() >= gaps.sum() else (gaps, "a missing cell", 0)


class Coverage(NamedTuple):
    """The `share` of the target that is not covered, and a warning for each column at fault."""

    share: float
    warnings: list[str]


def coverage(pair: TwoTables, fit: Outcome) -> Coverage:
    """By the columns that lack more than a small sample would, or by the ratio if it shows more."""
    found, sampling = [], pair.dependence.pair
    sizes, is_outside = [side.n_units for side in sampling], np.zeros(sampling[1].n_rows, bool)
    each = zip(pair.encoding.rules, *map(pair.encoding.split, pair.counted), strict=True)
    for rule, train, target in each:
        rows, what, alone = _outside(rule, rule.read(train), rule.read(target))
        share = float(sampling[1].mean(rows.astype(float)))
        # With no shift, such rows are as common as those that are alone among the training rows.
        chance = betainc(share * sizes[1] + 1e-9, alone + 1, sizes[1] / sum(sizes))
        if share >= 0.02 and chance < 0.001:  # strict, since every column is tried
            text = (
                f"in column {quoted(rule.name)}, {share:.0%} of the target has {what} that the "
                "training rows lack; no weight makes up for that lack of overlap"
            )
            found.append((share, text))
            is_outside |= rows
    selection = fit.choice.selection
    beyond = share_beyond(selection.scores, scored(selection, fit.sampling))
    share = max(beyond, float(sampling[1].mean(is_outside.astype(float))))
    return Coverage(share, [text for _, text in sorted(found, reverse=True)[:5]])
