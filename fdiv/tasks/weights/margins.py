"""A target's totals as means over a table's rows, and the weights that meet them.

Of all such weights, those nearest to the sampling weights in KL divergence are log-linear in the
totals' columns (raking; Hainmueller 2012). That is KLIEP with a linear model, whose numerator
enters only through its means.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.special import logsumexp

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics import newton
from fdiv.numerics.scales import mean_and_deviation
from fdiv.reading.cells import spell
from fdiv.reading.frames import Table
from fdiv.reading.names import match
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.wording import counted, listed, quoted
from fdiv.tables.columns import RawColumn, value_key
from fdiv.tables.totals import Totals


class Margins(NamedTuple):
    """The totals as means of `terms`, of shape (rows, totals), in units of their deviations.

    `sources` gives each total's place among the `columns`, and `labels` its name in a message.
    A mean is that of the rows with a value, and `is_known` has those for each that lacks some.
    """

    terms: Any
    goal: FloatArray
    columns: list[str]
    sources: IntArray
    labels: list[str]
    is_excluded: Any
    is_known: dict[int, Any]

    @classmethod
    def of(cls, totals: Totals, table: Table, base: FloatArray) -> "Margins":
        """`base` has the rows' sampling weights. A row `is_excluded` if its level counts 0."""
        blocks, goals, labels, columns = [], [], [], []
        is_excluded, is_known = np.zeros(len(base), bool), {}
        places = match(list(totals.columns), table.names)
        for at, (name, total) in zip(places, totals.columns.items(), strict=True):
            if at is None:
                raise InputError(
                    f"the totals name the column {quoted(name)}, which {table.name} lacks; it has "
                    f"{listed(table.names, 30)}"
                )
            column = RawColumn(table, at, table.spelling)
            columns.append(table.names[at])
            if isinstance(total, Mapping):
                block, goal, is_empty = _indicators(column, total, base)
                labels += [f"the count of {level!r} in {quoted(name)}" for level in total]
                is_excluded |= is_empty
            else:
                block, goal, has_value = _standardised(column, total, base)
                if not has_value[base > 0].all():
                    is_known[len(labels)] = has_value
                labels.append(f"the mean of {quoted(name)}")
            blocks.append(scipy.sparse.csr_array(block))
            goals.append(goal)
        sources = np.repeat(np.arange(len(goals)), list(map(len, goals)))
        terms = scipy.sparse.hstack(blocks, format="csr")
        return cls(terms, np.concatenate(goals), columns, sources, labels, is_excluded, is_known)

    def gaps(self, weights: FloatArray) -> FloatArray:
        gaps = np.asarray(weights @ self.terms / weights.sum() - self.goal)
        for k, is_known in self.is_known.items():
            share = weights @ is_known / weights.sum()
            gaps[k] = gaps[k] / share if share > 1e-6 else np.inf
        return gaps

    def notes(self, base: FloatArray) -> list[str]:
        return [
            f"{self.labels[k]} is met by the rows that have a value, without the gaps in "
            f"{counted(int(np.sum(~is_known & (base > 0))), 'row')}"
            for k, is_known in self.is_known.items()
        ]

    def raked(self, base: FloatArray) -> FloatArray:
        """The weights that meet the totals, on no particular scale."""
        rows = np.flatnonzero((base > 0) & ~self.is_excluded)
        terms, weights, log_base = self.terms[rows], np.zeros(len(base)), np.log(base[rows])

        def shares(tilt: FloatArray) -> tuple[FloatArray, float]:
            logs = log_base + terms @ tilt
            return np.exp(logs - (total := logsumexp(logs))), float(total)

        def dual(tilt: FloatArray) -> FloatArray:
            own, total = shares(tilt)
            mean, second = own @ terms, (terms.T @ terms.multiply(own[:, None])).toarray()
            return newton.pack(
                total - float(tilt @ self.goal), mean - self.goal, second - np.outer(mean, mean)
            )

        if not len(rows):
            raise InputError("the totals cannot be met: every row has a level whose count is 0")
        # The ridge keeps the tilt finite. Where totals conflict, its gaps show which they are.
        start = np.zeros(len(self.goal))
        rough, _ = newton.minimize(dual, 1e-4, start, advice=None)
        weights[rows] = shares(rough)[0]
        worst = int(np.abs(self.gaps(weights)).argmax())
        # A gap's term is 0, as if it held the very mean that is wanted, so it would gain weight.
        # It gets the mean factor of the rows with a value instead.
        for k, is_known in self.is_known.items():
            if (own := is_known[rows]).any():
                tilted, shares_before = rough[k] * terms[:, [k]].toarray()[own, 0], base[rows][own]
                log_base[~own] += logsumexp(tilted, b=shares_before / shares_before.sum())
        weights[rows] = shares(
            newton.minimize(dual, 1e-12, rough, tolerance=1e-12, advice=None)[0]
        )[0]
        if not np.abs(self.gaps(weights)).max() < 1e-7:
            raise InputError(
                f"{self.labels[worst]} cannot be met together with the other totals, by any "
                "weights on these rows; merge levels, or leave a column out of the totals"
            )
        return weights


def _standardised(
    column: RawColumn, mean: float, base: FloatArray
) -> tuple[FloatArray, FloatArray, Any]:
    """Its deviations from the `mean`, which are 0 in a gap; their goal; and where it has values."""
    values = column.numbers()
    if not (is_counted := (base > 0) & ~np.isnan(values)).any():
        raise InputError(f"{column.where} is empty, so it has no mean to meet")
    low, high = values[is_counted].min(), values[is_counted].max()
    if not low <= mean <= high:
        raise InputError(
            f"{column.where} runs from {low:g} to {high:g}, so no weights give it the mean {mean:g}"
        )
    weights = base[is_counted] / base[is_counted].mean()
    deviation = mean_and_deviation(values[is_counted, None], weights)[1][0] or 1.0
    return np.where(is_counted, values - mean, 0.0)[:, None] / deviation, np.zeros(1), is_counted


def _indicators(
    column: RawColumn, counts: Mapping[Hashable, float], base: FloatArray
) -> tuple[Any, FloatArray, Any]:
    """Each level's, with its share on that scale, and whether a row's level counts 0."""
    cells, names = column.cells, [None if pd.isna([k])[0] else spell(k) for k in counts]
    known = {name and value_key(name, False): k for k, name in enumerate(names)}
    known |= {name: k for k, name in enumerate(names)}
    places = [known.get(text, known.get(value_key(text, False), -1)) for text in cells.texts]
    codes = np.array([*places, known.get(None, -1)])[cells.codes]
    if (is_unknown := (codes < 0) & (base > 0)).any():
        found = [[*cells.texts, None][code] for code in pd.unique(cells.codes[is_unknown])]
        what = listed([text for text in found if text is not None], 5) or "missing cells (None)"
        raise InputError(
            f"{column.where} has {what} in {counted(int(is_unknown.sum()), 'row')}, but the totals "
            "give no count for that; add one, or 0 to leave those rows out"
        )
    wanted, rows = np.array(list(counts.values())), np.flatnonzero(codes >= 0)
    shares = np.bincount(codes[rows], base[rows], len(wanted)) / base.sum()
    if absent := [str(k) for k, own in zip(counts, shares, strict=True) if counts[k] and not own]:
        raise InputError(
            f"{column.where} has no row with {listed(absent, 5)}, so no weights can meet that "
            "count; merge the level with another, in both"
        )
    wanted /= wanted.sum()
    variances = (shares * (1 - shares) + wanted * (1 - wanted)) / 2
    heights = 1 / np.sqrt(np.where(variances > 1e-12, variances, 1.0))
    shape = len(codes), len(wanted)
    block = scipy.sparse.csr_array((heights[codes[rows]], (rows, codes[rows])), shape)
    return block, wanted * heights, wanted[codes] == 0


def doubts_of(totals: Totals) -> list[str]:
    """Counts of one population add up alike, unless they are shares or percentages."""
    sums = {k: sum(own.values()) for k, own in totals.columns.items() if isinstance(own, Mapping)}
    sums = {k: n for k, n in sums.items() if min(abs(n - 1), abs(n / 100 - 1)) > 0.02}
    if not sums or max(sums.values()) < 1.01 * min(sums.values()):
        return []
    each = ", ".join(f"{total:g} for {quoted(name)}" for name, total in sums.items())
    message = f"the counts add up to {each}; each column's shares are met, but check for a slip"
    warn_of({message: FdivWarning})
    return [message]
