"""What happened to one column, in words, from its values in both samples.

The simplest repair that makes the samples alike names the change. Figures for the first sample
come first, "against" those of the second.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings import evidence
from fdiv.findings.bins import ColumnCells
from fdiv.findings.finding import Condition, Mask, shown_value
from fdiv.findings.refining import rounded_ends
from fdiv.support.wording import digits_to_show, joined, number, percent, quoted
from fdiv.tables.columns import Column

_LEVELS = np.linspace(0.025, 0.975, 39)  # of the quantiles that a repair must match
_LOPSIDED = 5.0  # times as common in one sample; most such rows are then the change itself
_MOST_OF = 0.6  # of the evidence, for one account to stand for the whole
# Of it too. Values that move give half of it where they go, and half where they were.
_NEARLY_ALL, _ONE_END = 0.8, 0.4
_CLEAR = 10.0  # in χ²: chance gives it once in 600
_EXACT, _NOISE = 0.1, 3.0  # a repair may miss by this share of the spread, and this over √rows
_ONE_SIGN = 0.8  # a factor says little of a column that often changes its sign
_LARGE = 1.5  # a factor from which "times" reads better than a percentage
_FARTHEST = 10.0  # deviations; further is no worse, since no model copes with either


class Change(NamedTuple):
    """`words` follow the column's name. Rows with the `mark` carry the change, if only some do."""

    kind: str
    words: str
    mark: Condition | None = None
    partner: int | None = None


def _shares(rule: Column, mark: Condition, sides: tuple[FloatArray, FloatArray]) -> list[float]:
    return [float(mark.holds(rule, side).mean()) for side in sides]


def _share_change(
    kind: str, rule: Column, mark: Condition, sides: tuple[FloatArray, FloatArray], more: str = ""
) -> Change:
    first, second = map(percent, _shares(rule, mark, sides))
    words = f"is {mark.predicate(rule)} in {first} of rows, against {second}{more}"
    return Change(kind, words, mark)


def is_telling(rule: Column, mark: Condition, sides: tuple[FloatArray, FloatArray]) -> bool:
    """Whether most of the first sample's rows with the mark would not otherwise have it."""
    first, second = _shares(rule, mark, sides)
    return first > _LOPSIDED * second


def distance(first: FloatArray, second: FloatArray) -> float:
    """How far numbers moved: the root mean square between quantiles, in the second's deviations."""
    levels = np.linspace(0.0025, 0.9975, 200)
    if not all(len(x) for x in (first[~np.isnan(first)], second[~np.isnan(second)])):
        return 0.0
    moved, usual = (np.nanquantile(x, levels, method="nearest") for x in (first, second))
    size = max(np.abs(moved).max(), np.abs(usual).max()) or 1.0
    # The narrower sample's, so that it is the same whichever comes first.
    spread = min(filter(None, [(usual / size).std(), (moved / size).std()]), default=0.0)
    steps = np.minimum(np.abs(moved / size - usual / size), _FARTHEST * spread) / (spread or 1.0)
    return float(np.sqrt(np.square(steps).mean()))


def factor_words(factor: float) -> str:
    if 1 / _LARGE < factor < _LARGE:
        return f"about {percent(abs(factor - 1))} {'higher' if factor > 1 else 'lower'}"
    return (
        f"about {number(max(factor, 1 / factor), 2)} times {'larger' if factor > 1 else 'smaller'}"
    )


def offset_words(rule: Column, offset: float) -> str:
    size = float(f"{abs(offset):.2g}")
    if rule.kind == "date":
        return f"about {number(size)} days {'later' if offset > 0 else 'earlier'}"
    return f"{'higher' if offset > 0 else 'lower'} by about {number(size)}"


def _typical(rule: Column, first: FloatArray, second: FloatArray) -> str:
    name, ends = "median", [float(np.median(x)) for x in (first, second)]
    if ends[0] == ends[1]:
        name, ends = "mean", [float(x.mean()) for x in (first, second)]
    digits = digits_to_show(min(map(abs, ends)), abs(ends[0] - ends[1]))
    return f"({name} {' against '.join(shown_value(rule, x, digits) for x in ends)})"


def _spread(quantiles: FloatArray) -> float:
    return float(np.abs(quantiles - np.median(quantiles)).mean())


def _repairs(
    rule: Column, moved: FloatArray, usual: FloatArray
) -> Iterator[tuple[FloatArray, float, Change]]:
    """Quantiles as each repair leaves them, a handicap for its free numbers, and its words."""
    offset = float(np.mean(moved - usual))
    yield moved - offset, 1.0, Change("shift", f"is {offset_words(rule, offset)}")
    signs = np.sign(moved).mean() * np.sign(usual).mean() * (rule.kind == "number")
    if signs < -_ONE_SIGN:
        yield -moved[::-1], 0.7, Change("units", "has its sign reversed")
    if signs > _ONE_SIGN:
        factor = float(np.median(moved[usual != 0] / usual[usual != 0]))
        is_large = not 1 / _LARGE < factor < _LARGE
        change = Change("units" if is_large else "shift", f"is {factor_words(factor)}")
        yield moved / factor, 0.8 if is_large else 1.1, change
    if (factor := _spread(moved) / _spread(usual)) > 0:
        change = Change("spread", f"is spread about {number(factor, 2)} times as widely")
        if abs(np.median(moved) - np.median(usual)) > max(_spread(moved), _spread(usual)) / 2:
            change = Change("shift", f"is {offset_words(rule, offset)}, and{change.words[2:]}")
        yield (moved - np.median(moved)) / factor + np.median(usual), 1.7, change


def _repair(rule: Column, first: FloatArray, second: FloatArray) -> tuple[Change, bool] | None:
    """The best one that helps, and whether it leaves no more than noise."""
    zeros = np.array([[np.sum(x == 0), np.sum(x != 0)] for x in (first, second)], float)
    if (
        zeros[:, 1].all()
        and evidence.evidence(zeros) < _CLEAR
        and zeros[:, 0].sum() > zeros.sum() / 4
    ):
        first, second = first[first != 0], second[second != 0]  # such as sums that most do not pay
    moved, usual = (np.quantile(x, _LEVELS) for x in (first, second))
    if not (_spread(usual) and _spread(moved)):
        return None
    errors = [
        (float(np.abs(repaired - usual).mean()) / _spread(usual), handicap, change)
        for repaired, handicap, change in _repairs(rule, moved, usual)
    ]
    noise = _NOISE / np.sqrt(min(len(first), len(second)))
    error, _, change = min(errors, key=lambda own: (own[0] + noise / 10) * own[1])
    before = np.abs(moved - usual).mean() / _spread(usual)
    if error > _MOST_OF * before:
        return None
    if change.kind != "spread":
        change = change._replace(words=f"{change.words} {_typical(rule, first, second)}")
    return change, bool(error < min(_EXACT + noise, before / 3))


def _best_range(
    rule: Column, first: FloatArray, second: FloatArray
) -> tuple[Condition, float, float]:
    """The range whose share differs most, its evidence, and that of the whole column."""
    bins = ColumnCells.of(rule, first, second)
    cells = (bins.aspect(x).cells for x in (first, second))
    counts = np.array([np.bincount(own, minlength=bins.size)[:-1] for own in cells], float)
    before, totals = np.cumsum(np.insert(counts, 0, 0, axis=1), axis=1), counts.sum(axis=1)[:, None]
    starts, ends = np.triu_indices(bins.size, 1)
    inside = before[:, ends] - before[:, starts]
    found = evidence.split_evidence(inside, totals)
    # Of a range and its complement, name a single value, or the rarer, or the first sample's.
    is_single, shares = bins.lows[starts] == bins.highs[ends - 1], inside / totals
    merit = found * (1 + 1e-6 * (3 * is_single - shares[0] - 1.5 * shares[1]))
    # Stray values say more than the range that they left.
    is_stray = (shares[0] > _LOPSIDED * shares[1]) & (shares[0] < 0.5)
    best = (
        merit * np.where(is_stray, np.where(is_single, 1 / _ONE_END, 1 / _NEARLY_ALL), 1)
    ).argmax()
    mark = bins.condition(
        (starts[best] <= np.arange(bins.size)) & (np.arange(bins.size) < ends[best])
    )
    mark = rounded_ends(mark, np.concatenate([first, second]), inside[:, best].sum() / 100)
    values, times = np.unique(first[mark.holds(rule, first)], return_counts=True)
    if is_stray[best] and times.max(initial=0) > _NEARLY_ALL * times.sum():
        mark = Condition(rule.name, low=(value := float(values[times.argmax()])), high=value)
    return mark, float(found[best]), float(evidence.evidence(counts))


def _strays(rule: Column, mark: Condition, sides: tuple[FloatArray, FloatArray]) -> Change:
    """The marked rows' share, and their factor if one makes them like all the others."""
    marked, usual = sides[0][mark.holds(rule, sides[0])], sides[1][~np.isnan(sides[1])]
    repair = _repair(rule, marked, usual) if is_telling(rule, mark, sides) else None
    if repair and repair[1] and repair[0].kind == "units":
        return _share_change("units", rule, mark, sides, f", and there it {repair[0].words}")
    return _share_change("values", rule, mark, sides)


def number_change(rule: Column, sides: tuple[FloatArray, FloatArray]) -> Change:
    first, second = (side[~np.isnan(side)] for side in sides)
    gaps = _share_change("gaps", rule, Condition(rule.name, missing=True), sides)
    if not (len(first) and len(second)) or np.ptp(np.concatenate([first, second])) == 0:
        return gaps
    mark, found, whole = _best_range(rule, first, second)
    known, totals = (np.array([len(x) for x in own], float) for own in ((first, second), sides))
    if evidence.split_evidence(known, totals) > max(found, whole):
        return gaps
    low, high = sorted(_shares(rule, mark, sides))
    is_single = mark.low == mark.high
    is_lopsided = high > _LOPSIDED * low and found > (_ONE_END if is_single else _MOST_OF) * whole
    is_stuck = is_single and (
        high - low > (1 - low) / 2 or (is_lopsided and found > _NEARLY_ALL * whole)
    )
    repair = None if is_stuck and found > _MOST_OF * whole else _repair(rule, first, second)
    is_rescaled = repair and repair[0].kind == "units" and high > _NEARLY_ALL
    if repair and (repair[1] or is_rescaled or not is_lopsided):
        return repair[0]
    return _strays(rule, mark, sides) if is_lopsided else _share_change("shares", rule, mark, sides)


def _bare(text: str) -> str:
    """A label without its case, accents, spaces and marks between words."""
    return re.sub(
        r"[\s_\u0300-\u036f]|(?<=[^\W\d])[-.'’/]",
        "",
        unicodedata.normalize("NFKD", text).casefold(),
    )


def _respelling(rule: Column, excess: FloatArray, found: FloatArray) -> Change | None:
    """`excess` is each level's share in the first sample less that in the second."""
    spellings: dict[str, list[int]] = {}
    for code in np.flatnonzero(excess).tolist():
        spellings.setdefault(_bare(rule.levels[code]), []).append(code)
    sets = [own for own in spellings.values() if excess[own].max() > 0 > excess[own].min()]
    if sum(found[own].sum() for own in sets) <= _MOST_OF * found.sum():
        return None
    sets.sort(key=lambda own: -found[own].sum())
    pairs = [[rule.levels[own[f(excess[own])]] for f in (np.argmax, np.argmin)] for own in sets]
    examples = [f"{quoted(new)} for {quoted(old)}" for new, old in pairs[:2]]
    examples += [f"{len(pairs) - 2} more"] * (len(pairs) > 2)
    mark = Condition(rule.name, [new for new, _ in pairs])
    return Change("spelling", f"is spelled differently ({joined(examples)})", mark)


def level_counts(rule: Column, sides: tuple[FloatArray, FloatArray]) -> FloatArray:
    """Shape (2, levels + 1), with the gaps last."""
    n = len(rule.levels)
    codes = (np.nan_to_num(side[~(side < 0)], nan=n).astype(np.intp) for side in sides)
    return np.array([np.bincount(own, minlength=n + 1) for own in codes], float)


def level_change(rule: Column, sides: tuple[FloatArray, FloatArray], overall: FloatArray) -> Change:
    """`overall` has the `level_counts` of the whole samples."""
    counts = level_counts(rule, sides)
    found, shares = evidence.cell_evidence(counts), counts / counts.sum(axis=1, keepdims=True)
    excess = shares[0] - shares[1]
    if change := _respelling(rule, excess[:-1], found[:-1]):
        return change
    is_gap, order = np.arange(len(found)) == len(rule.levels), np.argsort(-found, kind="stable")
    strong = found >= min(found.max(), max(found.max() / 5, _CLEAR / 2))
    rising, falling = strong & (excess > 0), strong & (excess < 0)

    def mark_of(chosen: Mask) -> Condition:
        levels = [rule.levels[code] for code in order if chosen[code] and not is_gap[code]]
        return Condition(rule.name, levels, missing=bool(chosen[-1]))

    kinds = {"gaps": strong & is_gap, "new level": rising & (overall[1] == 0)}
    kinds |= {"lost level": falling & (overall[0] == 0)}
    usual = max(rising, falling, key=lambda own: found[own].sum() * (1.2 if own is rising else 1))
    kind = next(
        (k for k, own in kinds.items() if found[own].sum() > found[strong].sum() / 4), "shares"
    )
    chosen = kinds.get(kind, usual)
    other = falling if (chosen & rising).any() else rising
    more = {"new level": " (new)", "lost level": " (lost)"}.get(kind, "")
    if kind in ("new level", "lost level") and other.sum() == 1:
        replaced = "in place of" if other is falling else "replaced by"
        more = f"{more[:-1]}, {replaced} {mark_of(other).predicate(rule)})"
    change = _share_change(kind, rule, mark_of(chosen), sides, more)
    is_replaced = other is rising and rising.any() and is_telling(rule, mark_of(rising), sides)
    return change._replace(mark=mark_of(rising)) if is_replaced and kind != "gaps" else change
