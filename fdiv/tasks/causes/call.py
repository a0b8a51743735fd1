"""Causal direction: which of two variables is better explained as the other's effect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from fdiv._estimator import Method
from fdiv.contracts import FloatArray, Paired
from fdiv.fitting.verdict import LEVEL
from fdiv.parallel import threads
from fdiv.reading.frames import Table, as_table
from fdiv.reading.names import match
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import stamp, with_sample_sizes
from fdiv.rows.clues import with_clues
from fdiv.rows.dependence import find_dependence
from fdiv.rows.opening import counted_rows
from fdiv.rows.scaling import winsorized
from fdiv.support.errors import DependenceWarning, FdivWarning, InputError, warn_of
from fdiv.support.limits import MIN_GROUPS, whole_number
from fdiv.support.wording import Note, Topic, counted, listed
from fdiv.tables import encode_samples
from fdiv.tables.declarations import Lookup, RowOptions, check_counts
from fdiv.tasks.causes.direction import weigh_directions
from fdiv.tasks.joint_ratio import check_pairs, paired_method
from fdiv.tasks.paired_rows import check_paired, check_same_order, wanted_columns

_MIN_ROWS = 30  # with fewer, a curve and a spread fit anything
_MAX_ROWS = 5000  # by then the models' flaws outweigh the sampling error
_MIN_VARIED = 5  # rows apart from the commonest value


def _quantity(table: Table, ignore: Sequence[str]) -> tuple[FloatArray, list[str]]:
    """The one column of `table`, with NaN in its gaps, and the notes on reading it."""
    name, (wanted, spare) = table.name, wanted_columns(table)
    ignored = match(ignore, wanted)
    names = [each for at, each in enumerate(wanted) if at not in ignored]
    if len(names) != 1:
        raise InputError(
            f"{name} has {counted(len(names), 'column')} ({listed(names)}), but a direction is "
            "found between two single variables; pass one column"
        )
    encoding, (encoded,) = encode_samples({name: table}, columns=names, min_rows=_MIN_ROWS)
    if encoding.rules[0].kind == "text":
        raise InputError(
            f"{name} holds labels, which have no order or distance; pass a quantity, or use "
            "mutual_information to measure the dependence"
        )
    notes = [note for note in encoding.notes if note.topic is not Topic.GAPS_FILLED]
    values = np.asarray(encoding.decode(encoded.values)[:, 0], dtype=float)
    return values, [*spare, *(Note(f"{name}: {note}", note.topic) for note in notes)]


def _two_valued(x: FloatArray, y: FloatArray) -> str | None:
    """The variable that has only two values, if any. Pairs that can show nothing are refused."""
    binary = []
    for name, column in (("x", x), ("y", y)):
        counts = np.unique(column, return_counts=True)[1]
        if len(column) - counts.max() < _MIN_VARIED:
            raise InputError(
                f"{name} is constant in {counts.max()} of the {len(column)} rows used; a direction "
                f"shows only in how both vary, so give at least {_MIN_VARIED} rows that differ"
            )
        binary += [name] * (len(counts) == 2)
    if len(binary) == 2:
        raise InputError(
            "x and y have only two values each, and every such table fits both directions; use "
            "mutual_information to measure the dependence"
        )
    if 1 - abs(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1]) < 1e-12:
        raise InputError(
            "x and y are one variable in two units, with no noise to show a direction; check that "
            "they are different columns"
        )
    return binary[0] if binary else None


def _tie_probability(column: FloatArray) -> float:
    return float(np.square(np.unique(column, return_counts=True)[1] / len(column)).sum())


def _verdict(score: float, p_values: FloatArray, independence: float, is_coarse: bool) -> str:
    if independence > LEVEL:
        return "independent"
    if np.isnan(p_values).any():
        return "unclear"
    forward, backward = p_values > LEVEL
    if forward == backward:
        return "both directions fit" if forward else "neither direction fits"
    if is_coarse or forward != (score > 0):
        return "unclear"
    return "x causes y" if forward else "y causes x"


def _in_words(verdict: str) -> str:
    """A hidden common cause that one variable follows closely looks the same as that variable."""
    return {
        "x causes y": "x drives y, or stands close to something that does",
        "y causes x": "y drives x, or stands close to something that does",
        "both directions fit": "x and y are dependent, and either direction fits",
        "neither direction fits": "x and y are dependent, but neither direction fits",
        "independent": "no dependence between x and y shows",
        "unclear": "x and y are dependent, but the direction is unclear",
    }[verdict]


def causal_direction(
    x: object,
    y: object,
    *,
    method: Method = "lsmi",
    seed: int = 0,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Judge which of x and y drives the other, or stands close to something that does.

    A direction holds if effect = f(cause) + g(cause) × noise, with noise that is independent of
    the cause. Observed pairs cannot tell a cause from a close sign of a hidden common cause, so
    the answer is no substitute for an experiment.

    Args:
        x, y: One column of numbers each, in any form that `fdiv.fit` takes, paired row by row.
        groups, time, sample_weight: As in `fdiv.fit`: one array, or a further column of x.
        method: As in `fdiv.mutual_information`. It decides `independence_p_value` and `dependence`.
        seed, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with these variables.

        - `score`: From −1 to 1, and positive if it favours x as the cause. Swapping them negates
          it, and their units do not matter. It is no probability.
        - `p_value(direction)`: Of the model for `"x->y"` or `"y->x"`. A low one refutes it.
        - `dependence(direction)`: The squared-loss information left between that model's noise and
          its cause.
        - `independence_p_value`: Of x and y themselves.
        - `verdict`: One of the labels above, from tests at the 5% level.
        - `text`: The verdict as a sentence.

    Notes:
        - It needs 30 pairs, and fits on at most 5000. Rows with a gap are left out, with a warning.
        - Labels, a nearly constant variable, two variables with two values each, and one variable
          in two units are refused.
        - A count, a rating or an amount that is often zero looks like a cause even when it is the
          effect. So if the score favours the coarser variable, and two of its rows tie one time in
          ten, fdiv warns, and the verdict names no direction.

        The verdict is one of these:

        - `x causes y`, `y causes x`: Only that model holds, and the score agrees: the first drives
          the second, or stands close to something that does.
        - `both directions fit`: Neither is refuted, as with a straight line and normal noise, or
          with few rows.
        - `neither direction fits`: Both are refuted: there may be a common cause, or noise of
          another form. This is usual with thousands of real rows. The score still leans one way.
        - `independent`: No dependence shows.
        - `unclear`: The tests and the score disagree, one variable has only two values, or the
          seeming cause has few.
    """
    estimator = paired_method(method)
    seed, tables = whole_number("seed", seed), (as_table(x, "x"), as_table(y, "y"))
    check_paired(len(tables[0].index), len(tables[1].index))
    check_same_order((x, y), [table.index for table in tables])
    options = RowOptions(groups, time, sample_weight)
    (declared,), named = options.read([Lookup.of(tables[0])], None, (), _MIN_ROWS)
    outcome, (table, declared) = (
        counted_rows(tables[1], declared)[0],
        counted_rows(tables[0], declared),
    )
    (declared,), clues = with_clues([table], [declared], options, None, named)
    (left, notes), (right, more) = _quantity(table, [*named, *clues.ids]), _quantity(outcome, ())
    known = ~(np.isnan(left) | np.isnan(right))
    remarks = []
    if known.sum() < _MIN_ROWS:
        raise InputError(
            f"x and y are both known in {counted(known.sum(), 'row')}; the minimum is {_MIN_ROWS}"
        )
    if gaps := int((~known).sum()):
        remarks.append(f"x or y is missing in {counted(gaps, 'row')}, which are left out")
    kept = np.flatnonzero(known)
    declared, columns = declared.take(kept), [left[kept, None], right[kept, None]]
    check_counts("x, where both are known,", declared, _MIN_ROWS, MIN_GROUPS)
    dependence = find_dependence(["x and y"], [declared], [columns], clues, min_units=10)
    notes += [*more, *dependence.notes]

    # Rows are drawn by position and never by value, so that swapping x and y draws the same ones.
    (given,) = dependence.sampling
    rows, sampling = given.representative([seed, 7], min(len(kept), _MAX_ROWS))
    some = sampling.subsample(_MAX_ROWS, [seed, 20])
    if len(some) < len(kept):
        notes.append(f"the models were fitted on {len(some)} random rows")
    first, second = (winsorized(column[rows[some]]) for column in columns)
    data = Paired(
        first,
        second,
        (False,),
        np.zeros(1, np.intp),
        sampling.take(some),
        given.weights is not None,
    )
    if binary := _two_valued(first[:, 0], second[:, 0]):
        remarks.append(
            f"{binary} has only two values, so it can be tested only as the cause, and the verdict "
            "names no direction; the score is weak evidence"
        )
    if data.sampling.n_units < 10:
        remarks.append(
            f"only {data.sampling.n_units} sets of rows are independent, so the tests can hardly "
            "reject anything, and the verdict says little"
        )
    check_pairs(estimator, data)
    with threads(jobs(estimator, n_jobs)):
        score, remaining, p_values, independence = weigh_directions(data, estimator, seed)
    name, *pair = ("x", first, second) if score > 0 else ("y", second, first)
    of_cause, of_effect = map(_tie_probability, pair)
    # With ten values or fewer, the steps alone refute a model.
    is_coarse = of_cause > max(0.1, of_effect)
    if is_coarse and not binary and independence <= LEVEL:
        remarks.append(
            f"the score favours {name}, but most of its rows share a few values, and a count or a "
            "rating looks like a cause even when it is the effect; the verdict names no direction"
        )
    doubts = list(dependence.doubts.values())
    warn_of(dict.fromkeys(remarks, FdivWarning) | dict.fromkeys(doubts, DependenceWarning))
    verdict = _verdict(score, p_values, independence, is_coarse)
    text = _in_words(verdict)
    variables: dict[str, Any] = {
        "score": score,
        "verdict": ((), verdict, {"long_name": text}),
        "text": text,
        "dependence": ("direction", remaining),
        "p_value": ("direction", p_values),
        "independence_p_value": independence,
        "n_rows": int(known.sum()),
    }
    attributes = stamp(estimator, seed, notes, [*remarks, *doubts]) | {"method": "location-scale"}
    result = xr.Dataset(
        variables, {"direction": ["x->y", "y->x"]}, {"task": "causes", **attributes}
    )
    return with_sample_sizes(result, dependence.sample_sizes([np.hstack(columns)]))
