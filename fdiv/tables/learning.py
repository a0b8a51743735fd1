"""Learn one encoding from all the samples together, so that it favours none of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.reading.dates import holds_dates
from fdiv.reading.frames import Table, as_table
from fdiv.reading.spelling import Spelling
from fdiv.support.errors import InputError
from fdiv.support.limits import MAX_FEATURES, MAX_LEVELS, MIN_ROWS
from fdiv.support.wording import Note, Topic, counted, listed, quoted
from fdiv.tables.alignment import align
from fdiv.tables.columns import Column, RawColumn, level_key
from fdiv.tables.encoding import Encoded, Encoding
from fdiv.tables.screening import (
    DATED,
    SENTINELS,
    SERIALS,
    Parts,
    looks_like_serials,
    name_suggests,
    number_label,
    sentinel,
    text_label,
)

# Indicators multiply the size of a table, so they have a bound of their own: 8 GB.
MAX_INDICATOR_CELLS = 10**9
_PROBE_ROWS = 512  # enough for a median to fill rare gaps with, and quick to sort


def _median(ordered: NDArray[Any]) -> NDArray[np.float64]:
    """The median along the first axis of sorted values, without overflow."""
    low, high = (
        np.asarray(ordered[i], float) for i in ((len(ordered) - 1) // 2, len(ordered) // 2)
    )
    return np.where(low == high, low, low / 2 + high / 2)


@attrs.define
class _RuleLearner:
    """Decides the rule of each column in turn, and collects what there is to say."""

    forced: bool
    bare: bool
    left_out: dict[str, str]
    useless: dict[str, str] = attrs.Factory(dict)  # left out too, and not to be forced in
    notes: list[str] = attrs.Factory(list)
    sentinels: dict[float, list[str]] = attrs.Factory(dict)

    def drops(self, name: str, reason: str | None) -> bool:
        if reason is None or self.forced:
            return False
        self.left_out[name] = reason
        return True

    def keeps_numbers(self, name: str, parts: Parts) -> bool:
        if not self.bare and not self.forced:
            if self.drops(name, number_label(name, parts)):
                return False
            if name_suggests(name) == "id" or name.endswith("#"):
                self.notes.append(
                    f"column {quoted(name)} is named like an id but its values are not one to a "
                    "row, so it is used as a number; leave it out with --ignore (ignore=)"
                )
            if looks_like_serials(parts):
                self.notes.append(
                    f"column {quoted(name)} is used as a number, but could be a spreadsheet's "
                    "dates; if it is, leave it out with --ignore (ignore=)"
                )
        if (value := sentinel(parts)) is not None:
            self.sentinels.setdefault(value, []).append(name)
        return True

    def learn_block(self, names: Sequence[str], blocks: Parts) -> list[Column | None]:
        """The rules for columns of finite numbers. A few rows clear most of all suspicion."""
        probe = np.concatenate([b[:: len(b) // _PROBE_ROWS + 1] for b in blocks]).T.copy()
        probe.sort()
        whole = (probe == np.round(probe)).all(axis=1) & (not self.bare)
        ends = probe[:, [0, -1]].tolist()
        rules: list[Column | None] = []
        for at, (name, fill) in enumerate(zip(names, _median(probe.T).tolist(), strict=True)):
            serials = SERIALS[0] <= ends[at][0] <= SERIALS[1]
            suspect = whole[at] or (not self.bare and (serials or name_suggests(name)))
            suspect = suspect or any(round(end, 2) in SENTINELS for end in ends[at])
            keep = not suspect or self.keeps_numbers(name, [block[:, at] for block in blocks])
            rules.append(Column(name, fill=fill) if keep else None)
        return rules

    def learn(self, name: str, sources: Sequence[RawColumn]) -> Column | None:
        """The rule for any column, or None to leave it out."""
        texts = [source for source in sources if source.kind not in "biufmM"]
        if any(s.kind == "M" for s in sources) or any(holds_dates(s.cells) for s in texts):
            if self.drops(name, DATED):
                return None
            self.notes.append(f"column {quoted(name)} holds dates, used as days since 1970")
            return self._measured(name, sources, [source.days() for source in sources], dated=True)
        if not any(s.categorical for s in sources):
            if all(source.numeric for source in sources):
                return self._measured(name, sources, [s.numbers() for s in sources], dated=False)
            if name_suggests(name) not in ("id", "numbering"):
                _refuse_strays(sources)
        return self._text(name, sources)

    def _measured(
        self, name: str, sources: Sequence[RawColumn], values: Parts, dated: bool
    ) -> Column | None:
        parts = [part[~np.isnan(part)] for part in values]
        if not any(map(len, parts)):
            self.useless[name] = "it is empty"
            return None
        if not dated and not self.keeps_numbers(name, parts):
            return None
        fill = float(_median(np.sort(np.concatenate(parts))))
        missing = [len(full) - len(part) for full, part in zip(values, parts, strict=True)]
        self._note_missing(
            name, sources, missing, f"filled with the median, {fill:.6g}, and marked"
        )
        return Column(name, "date" if dated else "number", fill, any(missing))

    def _text(self, name: str, sources: Sequence[RawColumn]) -> Column | None:
        parts = [source.cells for source in sources]
        # "Aa" and "aa" in one sample are two genotypes; "Red" and "red" are one colour.
        codes = [{text for text in part.texts if len(text) <= 2} for part in parts]
        keep_case = any(len({code.casefold() for code in own}) < len(own) for own in codes)
        counts: Counter[str] = Counter()
        for part in parts:
            for text, count in zip(part.texts, part.counts.tolist(), strict=True):
                counts[text] += count
        if not counts:
            self.useless[name] = "it is empty"
            return None
        keys = {text: level_key(text, keep_case) for text in counts}
        size = len(set(keys.values()))
        if self.drops(name, text_label(name, parts, size)):
            return None
        if size > MAX_LEVELS:
            raise InputError(
                f"column {quoted(name)} has {size} levels, and the limit is {MAX_LEVELS}; group "
                "them, or leave the column out with --ignore (ignore=)"
            )
        shown: dict[str, str] = {}
        for text, _ in counts.most_common():
            shown.setdefault(keys[text], text)
        levels = tuple(shown[key] for key in sorted(shown))
        missing = [int((part.codes < 0).sum()) for part in parts]
        if size == 1 and not any(missing):
            self.useless[name] = "it holds the same value in every row"
            return None
        note = f"column {quoted(name)} is encoded as {counted(size, 'level')}: {listed(levels, 6)}"
        if merged := [text for text in counts if shown[keys[text]] != text]:
            note += f"; {listed(merged, 3)} counted as another spelling of one of them"
        self.notes.append(note)
        self._note_missing(name, sources, missing, "marked")
        return Column(name, "text", 0.0, any(missing), levels, keep_case)

    def _note_missing(
        self, name: str, sources: Sequence[RawColumn], counts: Sequence[int], action: str
    ) -> None:
        if any(counts):
            each = ", ".join(f"{n} in {s.table.name}" for n, s in zip(counts, sources, strict=True))
            found = f"column {quoted(name)} has {counted(sum(counts), 'missing cell')} ({each})"
            self.notes.append(
                Note(f"{found}, {action} by a feature of their own", Topic.GAPS_FILLED)
            )

    def report(self) -> list[str]:
        """The notes on what was left out, then the rest."""
        fix = "; name it in --columns (columns=) to use it"
        reasons = {name: why + fix for name, why in self.left_out.items()} | self.useless
        notes = [f"column {quoted(name)} is left out: {why}" for name, why in reasons.items()]
        markers = [
            f"{value:.12g} looks like a marker of missing cells in {listed(names, 6)}, but is used "
            f"as a number; if it is a marker, pass --missing={value:.12g} (missing= in "
            "fdiv.read_table)"
            for value, names in self.sentinels.items()
        ]
        return notes + self.notes + markers


def _refuse_strays(sources: Sequence[RawColumn]) -> None:
    """Refuse numbers with a few mistyped cells, which would otherwise pass for categories."""
    spoilt = [source for source in sources if not source.numeric]
    strays = [source.numerals.cells.counts[source.numerals.strays] for source in spoilt]
    sizes = [len(source.numerals.cells.texts) for source in sources]
    cells = sum(int(source.numerals.cells.counts.sum()) for source in sources)
    kinds, count = sum(map(len, strays)), sum(int(part.sum()) for part in strays)
    measured = sum(sizes) - kinds > 10 * len(sources)
    few = count <= 0.05 * cells or (count <= 0.5 * cells and kinds <= 5 * len(spoilt))
    lone = all(part.sum() == 1 for part in strays) and count <= 0.2 * cells
    lopsided = any(s.numeric and size > 10 for s, size in zip(sources, sizes, strict=True))
    if (measured and few) or lone or lopsided:
        raise spoilt[0].stray_error()


def _check_size(rules: Sequence[Column], tables: Sequence[Table]) -> None:
    features = sum(len(rule.features) for rule in rules)
    added = (features - len(rules)) * sum(len(table.index) for table in tables)
    if features > MAX_FEATURES or added > MAX_INDICATOR_CELLS:
        widest = max(rules, key=lambda rule: len(rule.levels))
        problem = f"{features} features, and the limit is {MAX_FEATURES}"
        if features <= MAX_FEATURES:
            problem = f"{added} indicator cells, and the limit is {MAX_INDICATOR_CELLS}"
        raise InputError(
            f"the columns encode to {problem}; leave some out with --ignore (ignore=), such as "
            f"{quoted(widest.name)}"
        )


def _reading_notes(tables: Sequence[Table]) -> list[str]:
    owners: dict[str, list[str]] = {}
    for table in tables:
        for note in table.notes:
            owners.setdefault(note, []).append(table.name)
    return [f"reading {' and '.join(names)}: {note}" for note, names in owners.items()]


def encode_samples(
    samples: Mapping[str, object],
    *,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    min_rows: int = MIN_ROWS,
) -> tuple[Encoding, list[Encoded]]:
    """Learn an encoding from `samples`, whose keys name them in messages, and apply it to each.

    `columns` selects columns, and forces in any that would be left out; `ignore` drops some.
    """
    tables = [as_table(table, name) for name, table in samples.items()]
    for table in tables:
        if len(table.index) < max(min_rows, 1):
            raise InputError(
                f"{table.name} has {counted(len(table.index), 'row')}, and the minimum is "
                f"{max(min_rows, 1)}; give it more rows"
            )
    aligned = align(tables, columns, ignore)
    names, places = aligned.names, list(zip(tables, aligned.positions, strict=True))
    forced = columns is not None or len(aligned.inputs) == 1
    learner = _RuleLearner(forced, any(table.bare for table in tables), dict(aligned.left_out))
    spelling = Spelling.shared([table.spelling for table in tables])

    blocks = [block for t, at in places if names and (block := t.numbers(at)) is not None]
    sources: list[list[RawColumn]] = []
    if len(blocks) == len(tables):
        found = learner.learn_block(names, blocks)
    else:
        hints = attrs.evolve(spelling, missing=())  # a file's markers are its own
        for k in range(len(names)):
            sources.append([RawColumn(t, at[k], t.spelling.completed(hints)) for t, at in places])
        found = [learner.learn(name, column) for name, column in zip(names, sources, strict=True)]
    used = {k: rule for k, rule in enumerate(found) if rule is not None}
    if not used:
        why = "".join(f"; {note}" for note in learner.report()[:12])
        raise InputError(f"no column is left to use{why}")
    _check_size(list(used.values()), tables)

    encoding = Encoding(
        rules=tuple(used.values()),
        inputs=tuple(aligned.inputs),
        named=any(table.named for table in tables),
        spelling=spelling,
        notes=tuple(map(Note, [*_reading_notes(tables), *learner.report()])),
    )
    if sources:
        blocks = [np.zeros((len(t.index), len(encoding.features))) for t in tables]
        for side, block in enumerate(blocks):
            for (k, rule), out in zip(used.items(), encoding.split(block), strict=True):
                rule.write(sources[k][side], out)
    elif len(used) < len(names):
        blocks = [block[:, list(used)] for block in blocks]
    return encoding, [Encoded(block, t.index) for block, t in zip(blocks, tables, strict=True)]
