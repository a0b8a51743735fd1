"""What happened to a column of numbers or dates.

The simplest repair that makes the samples alike names the change.
"""

from collections.abc import Iterator

import attrs
import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings import evidence
from fdiv.findings.bins import ColumnCells
from fdiv.findings.changes import (
    ENRICHMENT,
    MOST_OF,
    SIGNIFICANT_G,
    Change,
    is_enriched,
    marked_shares,
    share_change,
)
from fdiv.findings.finding import Condition, Mask, shown_value
from fdiv.findings.level_changes import code_change
from fdiv.findings.refining import rounded_ends
from fdiv.support.wording import digits_to_show, number, percent
from fdiv.tables.columns import Column

# Of the evidence. Values that move give half of it where they go, and half where they were.
_NEARLY_ALL, _ONE_END = 0.8, 0.4
_ONE_SIGN = 0.8  # a factor says little of a column that often changes its sign
_LARGE = 1.5  # a factor from which "times" reads better than a percentage


def distance(first: FloatArray, second: FloatArray) -> float:
    """How far numbers moved: the root mean square between quantiles, in deviations."""
    levels = np.linspace(0.0025, 0.9975, 200)
    if not all(len(x) for x in (first[~np.isnan(first)], second[~np.isnan(second)])):
        return 0.0
    moved, usual = (np.nanquantile(x, levels, method="nearest") for x in (first, second))
    size = max(np.abs(moved).max(), np.abs(usual).max()) or 1.0
    # The narrower sample's, so that it is the same whichever comes first.
    unit = min(filter(None, [(usual / size).std(), (moved / size).std()]), default=0.0)
    # Past ten deviations further is no worse, since no model copes with either.
    steps = np.minimum(np.abs(moved / size - usual / size), 10.0 * unit) / (unit or 1.0)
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


def typical(rule: Column, first: FloatArray, second: FloatArray, name: str = "median") -> str:
    ends = [float(np.median(x)) for x in (first, second)]
    if name == "mean" or ends[0] == ends[1]:
        name, ends = "mean", [float(x.mean()) for x in (first, second)]
    digits = digits_to_show(min(map(abs, ends)), abs(ends[0] - ends[1]))
    return f"({name} {' against '.join(shown_value(rule, x, digits) for x in ends)})"


def spread(quantiles: FloatArray) -> float:
    """The mean distance from the median."""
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
    if (factor := spread(moved) / spread(usual)) > 0:
        change = Change("spread", f"is spread about {number(factor, 2)} times as widely")
        if abs(np.median(moved) - np.median(usual)) > max(spread(moved), spread(usual)) / 2:
            change = Change("shift", f"is {offset_words(rule, offset)}, and{change.words[2:]}")
        yield (moved - np.median(moved)) / factor + np.median(usual), 1.7, change


def _repair(rule: Column, first: FloatArray, second: FloatArray) -> tuple[Change, bool] | None:
    """The best one that helps, and whether it leaves no more than noise."""
    zeros = np.array([[np.sum(x == 0), np.sum(x != 0)] for x in (first, second)], float)
    if (
        zeros[:, 1].all()
        and evidence.evidence(zeros) < SIGNIFICANT_G
        and zeros[:, 0].sum() > zeros.sum() / 4
    ):
        first, second = first[first != 0], second[second != 0]  # such as sums that most do not pay
    moved, usual = (np.quantile(x, np.linspace(0.025, 0.975, 39)) for x in (first, second))
    if not (spread(usual) and spread(moved)):
        return None
    errors = [
        (float(np.abs(repaired - usual).mean()) / spread(usual), handicap, change, repaired)
        for repaired, handicap, change in _repairs(rule, moved, usual)
    ]
    noise = 3.0 / np.sqrt(min(len(first), len(second)))
    error, _, change, repaired = min(errors, key=lambda own: (own[0] + noise / 10) * own[1])
    before = np.abs(moved - usual).mean() / spread(usual)
    if error >= MOST_OF * before:  # also if only the far tails differ, and both are 0
        return None
    if change.kind != "spread":
        # A median between two modes can move far more than the values did.
        has_jumped = abs(np.median(repaired) - np.median(usual)) > spread(usual) / 2
        name = "mean" if has_jumped else "median"
        change = change._replace(words=f"{change.words} {typical(rule, first, second, name)}")
    return change, bool(error < min(0.1 + noise, before / 3))


def _best_range(
    rule: Column, first: FloatArray, second: FloatArray
) -> tuple[Condition, float, float]:
    """The range whose share differs most, its evidence, and that of the whole column."""
    bins = ColumnCells.of(rule, first, second)
    cells = (bins.view(x).cells for x in (first, second))
    counts = np.array([np.bincount(own, minlength=bins.size)[:-1] for own in cells], float)
    before, totals = np.cumsum(np.insert(counts, 0, 0, axis=1), axis=1), counts.sum(axis=1)[:, None]
    starts, ends = np.triu_indices(bins.size, 1)
    inside = before[:, ends] - before[:, starts]
    found = evidence.g_statistic(inside, totals)
    # Of a range and its complement, name a single value, or the rarer, or the first sample's.
    is_single, shares = bins.lows[starts] == bins.highs[ends - 1], inside / totals
    merit = found * (1 + 1e-6 * (3 * is_single - shares[0] - 1.5 * shares[1]))
    # Stray values say more than the range that they left.
    is_stray = (shares[0] > ENRICHMENT * shares[1]) & (shares[0] < 0.5)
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


def _stray_values(rule: Column, mark: Condition, sides: tuple[FloatArray, FloatArray]) -> Change:
    """The marked rows' share, and their factor if one makes them like all the others."""
    marked, usual = sides[0][mark.holds(rule, sides[0])], sides[1][~np.isnan(sides[1])]
    repair = _repair(rule, marked, usual) if is_enriched(rule, mark, sides) else None
    if repair and repair[1] and repair[0].kind == "units":
        return share_change("units", rule, mark, sides, f", and there it {repair[0].words}")
    return share_change("values", rule, mark, sides)


def strays(values: FloatArray, own: FloatArray, other: FloatArray) -> Mask:
    """Which `values` no shift of the `other` sample could give to one like `own`: stuck or far."""
    (distinct, counts), usual = (np.unique(x, return_counts=True) for x in (own, other))
    most = ENRICHMENT * max(usual[1].max() / len(other) * len(own), 2)
    middles, others = (np.quantile(x, [0.25, 0.5, 0.75]) for x in (own, other))
    scale = np.ptp(middles) / np.ptp(others) if np.ptp(middles) and np.ptp(others) else 1.0
    # Twice as far from the median as any of the other sample's, since extremes vary much.
    reach = 2 * max(scale, 1.0) * np.abs(other - others[1]).max()
    return np.asarray(np.isin(values, distinct[counts > most]) | (abs(values - middles[1]) > reach))


def _shift_change(rule: Column, first: FloatArray, second: FloatArray) -> Change:
    """A change of all the values, in the column's own units unless it is one of units or spread."""
    change, is_exact = _repair(rule, first, second) or (Change("shift", ""), False)
    is_level = abs(first.mean() - second.mean()) < max(spread(first), spread(second)) / 8
    if (change.kind == "spread" and (is_level or not _is_one_way(first, second))) or (
        is_exact and (change.kind == "units" or rule.kind == "date")
    ):
        return change
    words = offset_words(rule, float(first.mean() - second.mean()))
    if min(first.min(), second.min()) >= 0 < min(first.mean(), second.mean()):
        factor = float(first.mean() / second.mean())
        is_factor = abs(np.log(spread(first) / spread(second) / factor)) < abs(np.log(factor)) / 3
        words += f", or {_size_of(factor)}" * bool(is_factor)
    return Change("shift", f"is {words} {typical(rule, first, second, 'mean')}")


def _size_of(factor: float) -> str:
    is_small = 1 / _LARGE < factor < _LARGE
    return percent(abs(factor - 1)) if is_small else factor_words(factor).removeprefix("about ")


def _is_one_way(first: FloatArray, second: FloatArray) -> bool:
    """Whether the quantiles nearly all move up, or down."""
    moves = np.subtract(*(np.quantile(x, np.linspace(0.025, 0.975, 39)) for x in (first, second)))
    return bool(abs(moves.mean()) > _NEARLY_ALL * np.abs(moves).mean())


def plain_shift(rule: Column, first: FloatArray, second: FloatArray) -> Change | None:
    """The change in known values, if they moved together and kept their order."""
    if min(len(np.unique(x)) for x in (first, second)) < 8:  # so few are levels, with shares
        return None
    mark, found, whole = _best_range(rule, first, second)
    low, high = sorted(marked_shares(rule, mark, (first, second)))
    low, high = (low, high) if low + high < 1 else (1 - high, 1 - low)
    is_local = mark.low == mark.high or ENRICHMENT * low < high < 0.5
    repair = _repair(rule, first, second)
    is_reversed = np.sign(first).mean() * np.sign(second).mean() < -_ONE_SIGN
    if (is_local and found > _NEARLY_ALL * whole) or (
        is_reversed and repair and repair[0].kind == "units"
    ):
        return None
    if rule.codes:  # their mean moves with any change of shares, so a repair must be exact
        is_plain = bool(repair and (repair[1] or repair[0].kind == "units"))
    else:
        is_plain = bool(repair) or _is_one_way(first, second)
    return _shift_change(rule, first, second) if is_plain else None


def number_change(rule: Column, sides: tuple[FloatArray, FloatArray]) -> Change:
    first, second = (side[~np.isnan(side)] for side in sides)
    gaps = share_change("gaps", rule, Condition(rule.name, missing=True), sides)
    if not (len(first) and len(second)) or np.ptp(np.concatenate([first, second])) == 0:
        return gaps
    mark, found, whole = _best_range(rule, first, second)
    known, totals = (np.array([len(x) for x in own], float) for own in ((first, second), sides))
    if evidence.g_statistic(known, totals) > max(found, whole):
        return gaps
    low, high = sorted(marked_shares(rule, mark, sides))
    is_single = mark.low == mark.high
    is_one_sided = high > ENRICHMENT * low and found > (_ONE_END if is_single else MOST_OF) * whole
    is_stuck = is_single and (
        high - low > (1 - low) / 2 or (is_one_sided and found > _NEARLY_ALL * whole)
    )
    repair = None if is_stuck and found > MOST_OF * whole else _repair(rule, first, second)
    is_rescaled = repair and repair[0].kind == "units" and high > _NEARLY_ALL
    if rule.codes and found < MOST_OF * whole and not (repair and (repair[1] or is_rescaled)):
        return code_change(rule, sides)
    if repair and (repair[1] or is_rescaled or not is_one_sided):
        return repair[0]
    if is_one_sided:
        return _stray_values(rule, mark, sides)
    if low > 0.9 and (known == totals).all():  # the change is the few rows outside it
        mark = attrs.evolve(mark, negated=True)
    return share_change("shares", rule, mark, sides)
