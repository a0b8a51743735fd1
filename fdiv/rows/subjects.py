"""The column, or level of the index, that names the subject whom several rows come from.

A category's levels are the same in both samples, and a change in their shares is a finding.
Subjects are drawn anew for each sample, and a subject's rows are alike. The more a name says, the
less of that the values must show.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import compress
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, IntArray
from fdiv.reading.frames import Table
from fdiv.reading.names import match, words
from fdiv.rows.copies import most_copies, row_keys
from fdiv.rows.serial import are_alike_within
from fdiv.support.errors import InputError
from fdiv.support.limits import MIN_GROUPS
from fdiv.support.wording import quoted
from fdiv.tables.columns import RawColumn, level_key
from fdiv.tables.declarations import group_codes
from fdiv.tables.prose_rules import are_sentences, has_words, names_people
from fdiv.tables.screening import all_whole, name_suggests, why_no_category, why_no_measurement

_INDIVIDUALS = frozenset(
    {"subject", "subj", "patient", "participant", "respondent", "person", "user", "customer"}
    | {"id", "pid", "uid", "sid", "uuid", "guid", "individual"}
)
# Alone, these also name categories: a kind of device, or the size of a household.
_HOLDERS = frozenset({"client", "household", "account", "device", "session", "student"})
_KINDS = frozenset({"category", "type", "kind", "status", "label", "code", "country", "state"})
_QUANTITIES = frozenset(
    {"year", "month", "week", "day", "hour", "minute", "time", "age", "count", "price", "amount"}
    | {"size", "score", "total", "quantity", "dose", "weight", "height", "version"}
    | {"distance", "length", "width", "duration", "cost", "speed"}
)


class _Name(IntEnum):
    """What a name says of its column."""

    NOTHING = 0
    ID = 1
    SUBJECT = 2


class Subjects(NamedTuple):
    """`where` they are named, for a message, and each table's `groups`, numbered alike.

    Without `groups` they are only suspected. The `ids` are columns that must be no features, and
    `name` is that of the column or level, if it has one.
    """

    where: str
    groups: list[IntArray | None] | None = None
    ids: Sequence[str] = ()
    name: str = ""


def _name_says(name: str) -> _Name:
    parts = words(name) or [""]
    nouns = {*parts, *(part.removesuffix("id") for part in parts)} - {"id"} or {"id"}
    is_id = name_suggests(name) == "id"
    if nouns & _KINDS:
        return _Name.NOTHING
    if len(parts) > 1 and not (is_id or name_suggests(name) == "numbering"):
        return _Name.NOTHING
    if nouns & _INDIVIDUALS or (nouns & _HOLDERS and parts[-1] not in _HOLDERS):
        return _Name.SUBJECT
    return _Name.ID if is_id or nouns & _HOLDERS else _Name.NOTHING


@attrs.frozen(eq=False)
class _Candidate:
    """A column in each table that has it. One that is `in_index` was never a feature."""

    name: str
    columns: list[RawColumn | None]
    in_index: bool = False

    @property
    def where(self) -> str:
        if not self.in_index:
            return f"column {quoted(self.name)}"
        return f"the index {quoted(self.name)}" if self.name else "the index"


def index_levels(tables: Sequence[Table]) -> Iterator[tuple[str, list[RawColumn | None]]]:
    """Each level of the first table's index, with its like in every table that has one."""
    names = list(tables[0].index.names)

    def level(table: Table, at: int) -> RawColumn | None:
        if list(table.index.names) != names or isinstance(table.index, pd.RangeIndex):
            return None
        if table.in_full and names[at] is None:  # only a name can fetch the other rows' labels
            return None
        values = table.index.get_level_values(at).to_frame(index=False)
        return RawColumn(
            attrs.evolve(table, data=values, names=[str(names[at])]), 0, table.spelling
        )

    for at, name in enumerate(names):
        yield "" if name is None else str(name), [level(table, at) for table in tables]


def named_columns(tables: Sequence[Table], name: str) -> list[RawColumn | None]:
    """That column of each table, if it has one that may hold labels or dates."""
    places = ((t, match([name], t.names)[0] if t.named else None) for t in tables)
    return [
        None if at is None or t.column(at).dtype.kind == "c" else RawColumn(t, at, t.spelling)
        for t, at in places
    ]


def _may_be_apart(first: "pd.Series[Any]", second: "pd.Series[Any]") -> bool:
    """A quick look, which spares most columns a pass over their rows."""
    a, b = (own.iloc[:: len(own) // 2000 + 1].dropna().to_numpy() for own in (first, second))
    if first.dtype.kind in "iuf" and second.dtype.kind in "iuf":
        a, b = a.astype(float), b.astype(float)
        return all_whole(a) and np.isin(a, b).sum() < 0.6 * len(a)
    seen = {level_key(str(value), False) for value in b}
    return sum(level_key(str(value), False) in seen for value in a) < 0.6 * len(a)


def _candidates(tables: Sequence[Table], n_checked: int) -> Iterator[_Candidate]:
    if not tables[0].index.is_unique or tables[0].index.nlevels > 1:
        yield from (_Candidate(*level, in_index=True) for level in index_levels(tables))
    if not all(table.named for table in tables[:n_checked]):
        return
    first, last = tables[0], tables[n_checked - 1]
    each = zip(first.names, first.dtypes(), match(first.names, last.names), strict=True)
    for at, (name, dtype, other) in enumerate(each):
        if other is None or dtype.kind in "bcmM":
            continue
        if _name_says(name) or (
            _may_be_apart(first.column(at), last.column(other))
            if n_checked > 1
            else dtype.kind not in "iuf"
        ):
            yield _Candidate(name, named_columns(tables, name))


def _exclusiveness(groups: Sequence[IntArray]) -> float:
    """The share of rows whose level is in one sample only, beyond chance: 0 for a random split."""
    a, b = (np.bincount(own, minlength=max(map(np.max, groups)) + 1) for own in groups)
    sizes, share = a + b, a.sum() / (a.sum() + b.sum())
    chance = share**sizes + (1 - share) ** sizes
    return float(sizes @ ((a * b == 0) - chance) / max(sizes @ (1 - chance), 1e-9))


def _is_numbering(columns: Sequence[RawColumn]) -> bool:
    """Whether numbers look assigned, being close together or long, and not measured."""
    each = [np.unique(values[~np.isnan(values)]) for values in map(RawColumn.numbers, columns)]
    is_dense = all(np.ptp(own) < 3 * len(own) for own in each)
    pooled = np.concatenate(each)
    is_long = pooled.min() >= 1e5 and len(f"{pooled.min():.0f}") == len(f"{pooled.max():.0f}")
    return is_dense or (is_long and bool((pooled % 10).any()))


def _is_left_out(name: str, columns: Sequence[RawColumn]) -> bool:
    """Whether the encoding leaves it out anyway."""
    if all(own.numeric and not own.categorical for own in columns):
        values = [own[~np.isnan(own)] for own in map(RawColumn.numbers, columns)]
        return not any(map(len, values)) or why_no_measurement(name, values) is not None
    cells = [own.cells for own in columns]
    n_levels = len({text for own in cells for text in own.texts})
    return not n_levels or why_no_category(name, cells, n_levels) is not None


def _are_phrases(name: str, columns: Sequence[RawColumn]) -> bool:
    """Whether the cells say something, as a ticket's subject does and "subject 12" does not."""
    if _name_says(name) and words(name) != ["subject"]:
        return False
    cells = [own.cells for own in columns]
    texts = {text for own in cells for text in own.texts[:1000]}
    is_worded = 2 * len({re.sub(r"\d+", "", text) for text in texts}) > len(texts) > 0
    return is_worded and has_words(cells) and not names_people(name, cells)


def _has_feature(table: Table, names: Sequence[str]) -> bool:
    """Whether any of those columns is neither an id nor a date."""
    columns = ((name, named_columns([table], name)[0]) for name in names if not _name_says(name))
    return any(own and not own.dated and not _is_left_out(name, [own]) for name, own in columns)


def _are_alike(
    tables: Sequence[Table],
    features: Sequence[str],
    groups: Sequence[IntArray],
    trends: Sequence[FloatArray] | None,
) -> bool:
    """Whether the rows of a group are alike in some of the `features`. Copies show nothing."""
    for table in tables:  # a column that one of them lacks is the encoding's to refuse
        features = list(compress(features, (at is not None for at in match(features, table.names))))
    some = features[:: len(features) // 32 + 1]
    samples, kept = [], []
    for table, own in zip(tables, groups, strict=True):
        rows = np.flatnonzero(own % (len(own) // 20_000 + 1) == 0)  # of whole groups
        found = [table.column(at).iloc[rows] for at in match(some, table.names) if at is not None]
        if not (found and len(rows)):
            return False
        values = np.column_stack(
            [
                np.nan_to_num(each.to_numpy(float, na_value=np.nan))
                if each.dtype.kind in "biuf"
                else pd.factorize(each.astype(str))[0]
                for each in found
            ]
        )
        first = np.unique(row_keys(np.column_stack([values, own[rows]])), return_index=True)[1]
        samples.append(values[first])
        kept.append(rows[first])
    trends = trends and list(map(np.take, trends, kept))
    return are_alike_within(list(map(np.take, groups, kept)), samples, 0.01, trends)


class _Verdict(NamedTuple):
    """Verdicts compare by their fields in order, and the greatest gives the groups."""

    is_used: bool
    is_id: bool
    are_alike: bool
    name: _Name
    coarseness: float
    is_message: bool = False


def _are_messages(columns: Sequence[RawColumn], is_free: bool) -> bool:
    """Whether phrases are free text, and many have several rows each, as after a join."""
    cells = [own.cells for own in columns]
    if min(np.count_nonzero(own.counts > 1) for own in cells) < 10:
        return False
    return is_free or are_sentences(cells, len({x for own in cells for x in own.texts}))


def _judge(
    candidate: _Candidate, tables: Sequence[Table], features: Sequence[str]
) -> _Verdict | None:
    """None if it does not seem to name subjects. `tables` are those that are searched."""
    columns = [own for own in candidate.columns[: len(tables)] if own is not None]
    if len(columns) < len(tables) or any(own.kind in "bmM" or own.dated for own in columns):
        return None
    says, is_numeric = _name_says(candidate.name), all(own.numeric for own in columns)
    is_text = not (is_numeric or candidate.in_index) and _are_phrases(candidate.name, columns)
    says = _Name.NOTHING if is_text else says
    trends = [np.nan_to_num(own.numbers()) for own in columns] if is_numeric and not says else None
    is_quantity = bool(_QUANTITIES.intersection(words(candidate.name)))
    if trends and (is_quantity or not all(map(all_whole, trends))):
        return None
    groups = [own for own in group_codes(columns)[0] if own is not None]
    if any(2 * np.count_nonzero(own < 0) > len(own) for own in groups):
        return None
    groups = _lone_where_missing(groups)
    sizes = [np.bincount(own) for own in groups]
    fewest, n_levels = int(min(map(np.count_nonzero, sizes))), 1 + int(max(map(np.max, groups)))
    rows, repeats = sum(map(len, groups)), sum(int(own @ (own - 1)) for own in sizes)
    # Repeats that add under 2% to the variance of a mean change no answer.
    if fewest < 2 or repeats < 0.02 * rows:
        return None
    apart = _exclusiveness(groups) if len(groups) > 1 else None
    if fewest < 10 and not _are_few_subjects(candidate.name, fewest, apart):
        return None
    is_free = candidate.in_index or _is_left_out(candidate.name, columns)
    if is_text and (apart or 0) > 0.8 and _are_messages(columns, is_free):
        # The rows of one message are alike in that message, which stays a feature.
        return _Verdict(True, False, True, says, rows / n_levels, is_message=True)
    if not (says or is_free or (apart is not None and apart > 0.4 and repeats >= rows)):
        return None
    others = [name for name in features if name != candidate.name]
    alike = _are_alike(tables, others, groups, trends)
    if says == _Name.SUBJECT:
        # A bare word, such as 'subject', may head a category that both samples have.
        is_bare = not (is_free or name_suggests(candidate.name) or (is_numeric and fewest > 100))
        is_used = not is_bare or alike or apart is None or apart > 0.25
        if not is_used and fewest > 100 and _has_feature(tables[0], others):
            return None  # so many would have shown a dependence
    elif apart is None or candidate.in_index:
        is_used = alike and is_free  # a few levels that tell of the rows are a category
    elif says or is_free:
        is_used = (alike and apart > 0.25) or (bool(says) and apart > 0.8)
    else:
        is_used = alike and apart > 0.8 and fewest >= 15  # fewer may be a renamed category
    is_used = is_used and fewest >= MIN_GROUPS and _has_feature(tables[0], others)
    is_suspect = says == _Name.SUBJECT or not (says or is_free or is_numeric)
    if not (is_used or is_suspect):
        return None
    # Numbers that are a subject's own, such as an income, make groups and stay a feature. So does
    # the text that the rows of a thread repeat.
    is_id = bool(says) or is_free or not is_numeric or _is_numbering(columns)
    is_id = is_id and not (is_text and is_free)
    return _Verdict(is_used, is_used and is_id, alike, says, rows / n_levels)


def _are_few_subjects(name: str, fewest: int, apart: float | None) -> bool:
    """A few levels are a category, unless both the name and the values say otherwise."""
    says = _name_says(name)
    if apart is None:
        return says == _Name.SUBJECT and name_suggests(name) is not None
    return apart > 0.8 and says >= (_Name.SUBJECT if fewest < MIN_GROUPS else _Name.ID)


def _without_bursts(codes: IntArray) -> IntArray:
    """A message that is far commoner than other repeats is a finding, so it makes no group."""
    counts = np.bincount(codes + 1)
    return np.where(counts[codes + 1] > most_copies(counts[1:]), -1, codes)


def _lone_where_missing(groups: Sequence[IntArray]) -> list[IntArray]:
    """A row without a subject is a group of its own."""
    pooled = np.concatenate(groups)
    pooled = np.where(pooled < 0, pooled.max() + np.cumsum(pooled < 0), pooled)
    return np.split(pooled, np.cumsum(list(map(len, groups)))[:-1])


def find_subjects(
    tables: Sequence[Table], n_checked: int, features: Sequence[str], forced: Sequence[str]
) -> Subjects | None:
    """The first `n_checked` tables are searched. A `forced` column is no id."""
    found = []
    for candidate in _candidates(tables, n_checked):
        # A column that cannot be read is the encoding's to refuse, if it is used at all.
        with suppress(InputError):
            if verdict := _judge(candidate, tables[:n_checked], features):
                is_forced = (
                    not candidate.in_index and match([candidate.name], forced)[0] is not None
                )
                if not is_forced or (verdict.is_used and not verdict.is_id):
                    found.append((verdict, candidate))
    if not found:
        return None
    verdict, best = max(found, key=lambda each: each[0])
    if not verdict.is_used:
        return Subjects(best.where)
    codes = group_codes([own and own.in_full() for own in best.columns])[0]
    if verdict.is_message:
        codes = [None if own is None else _without_bursts(own) for own in codes]
    whole = iter(_lone_where_missing([own for own in codes if own is not None]))
    ids = [each.name for own, each in found if own.is_id and not each.in_index]
    return Subjects(
        best.where, [None if own is None else next(whole) for own in codes], ids, best.name
    )
