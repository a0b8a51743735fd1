"""The rule of each column, decided from all the samples together, and what to say of it."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.reading import versions
from fdiv.reading.cells import Cells
from fdiv.reading.dates import holds_dates
from fdiv.reading.durations import clock_hours, is_duration
from fdiv.reading.numerals import is_number
from fdiv.support.errors import InputError
from fdiv.support.limits import MAX_TEXT_LENGTH
from fdiv.support.wording import Note, Topic, counted, listed, quoted
from fdiv.tables import doubts, precision
from fdiv.tables.columns import MAX_INDICATORS, Column, RawColumn, n_indicated
from fdiv.tables.prose import Prose
from fdiv.tables.prose_rules import (
    Corpus,
    TextOptions,
    are_lists,
    are_sentences,
    has_words,
    names_people,
)
from fdiv.tables.screening import (
    DATED,
    SENTINELS,
    SERIALS,
    Parts,
    all_whole,
    is_nearly_sorted,
    is_time_of_day,
    looks_like_serials,
    name_suggests,
    sentinel,
    why_no_category,
    why_no_measurement,
)


def _median(ordered: NDArray[Any]) -> NDArray[np.float64]:
    """The median along the first axis of sorted values, without overflow.

    Of an odd number it is the mean of the middle three, since a saved fit must hold no row.
    """
    start = max(len(ordered) // 2 - 1, 0)
    middle = np.asarray(ordered[start : len(ordered) - start], float)
    mean = (middle / len(middle)).sum(axis=0)
    return np.asarray(np.where(middle[0] == middle[-1], middle[0], mean))


@attrs.define
class RuleLearner:
    """Decides the rule of each column in turn, and collects what there is to say."""

    forced: bool
    bare: bool
    left_out: dict[str, str]
    text: TextOptions | None = None
    useless: dict[str, str] = attrs.Factory(dict)  # left out too, and not to be forced in
    notes: list[str] = attrs.Factory(list)
    sentinels: dict[float, list[str]] = attrs.Factory(dict)

    def drops(self, name: str, reason: str | None) -> bool:
        if reason is None or self.forced:
            return False
        self.left_out[name] = reason
        return True

    def doubt(self, text: str | None) -> None:
        self.notes += [Note(text, Topic.DOUBT)] if text else []

    def keeps_numbers(self, name: str, parts: Parts, sources: Sequence[RawColumn]) -> bool:
        if not self.bare and not self.forced:
            if self.drops(name, why := why_no_measurement(name, _in_full(name, parts, sources))):
                if why == DATED and not is_nearly_sorted(parts):
                    self.doubt(doubts.dropped_times(name, parts))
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

    def learn_block(
        self, names: Sequence[str], blocks: Parts, sources: Callable[[int], list[RawColumn]]
    ) -> list[Column | None]:
        """The rules for columns of finite numbers. A subsample shows that most need no check."""
        probe = np.concatenate([b[:: len(b) // 512 + 1] for b in blocks]).T.copy()
        probe.sort()
        whole = (probe == np.round(probe)).all(axis=1) & (not self.bare)
        ends, has_twins = probe[:, [0, -1]].tolist(), precision.may_have_twins(probe)
        rules: list[Column | None] = []
        for at, (name, fill) in enumerate(zip(names, _median(probe.T).tolist(), strict=True)):
            serials = SERIALS[0] <= ends[at][0] <= SERIALS[1]
            suspect = whole[at] or (not self.bare and (serials or name_suggests(name)))
            suspect = suspect or any(round(end, 2) in SENTINELS for end in ends[at])
            parts = [block[:, at] for block in blocks] if suspect else []
            keep = not suspect or self.keeps_numbers(name, parts, [] if self.bare else sources(at))
            coarse = precision.of_values(probe[at]) if has_twins[at] else ""
            rules.append(Column(name, fill=fill, precision=coarse) if keep else None)
        return rules

    def learn(self, name: str, sources: Sequence[RawColumn]) -> Column | None:
        """The rule for any column, or None to leave it out."""
        texts = [source for source in sources if source.kind not in "biufmM"]
        if self.text and (encoder := (self.text.encoders or {}).get(name)) is not None:
            if not any(source.cells.texts for source in texts):
                raise InputError(f"column {quoted(name)} has an encoder, but holds no text")
            prose = Corpus(sources, self.text.units).encoded_by(encoder, name)
            return self._prose(name, sources, prose)
        if self.text and name in (self.text.columns or ()):
            return self._prose(name, sources, Corpus(sources, self.text.units).analysed())
        if self._holds_durations(name, sources):
            self.notes.append(
                f"column {quoted(name)} holds durations, used as seconds: 3:25 is 205"
            )
            return self._number(name, sources, [s.numbers() for s in sources], dated=False)
        if any(s.kind == "M" for s in sources) or any(holds_dates(s.cells) for s in texts):
            if self.drops(name, DATED):
                return None
            self.notes.append(f"column {quoted(name)} holds dates, used as days since 1970")
            return self._number(name, sources, [source.days() for source in sources], dated=True)
        if self._holds_versions(name, sources):
            return self._text(name, sources, keep_zeros=True)
        if not _are_declared_labels(sources) and not _holds_only_words(sources):
            if all(source.numeric for source in sources):
                return self._numerals(name, sources)
            if name_suggests(name) not in ("id", "numbering"):
                _refuse_units(texts)
                _refuse_typos(sources)
        return self._text(name, sources)

    def _holds_versions(self, name: str, sources: Sequence[RawColumn]) -> bool:
        # A float that was never text cannot say whether it is 1.1 or 1.10.
        if any(s.kind == "f" and s.table.origin.typed and s.series.notna().any() for s in sources):
            return False
        is_named = versions.is_named(name)
        if not (is_named or any(s.kind not in "biufm" or s.lost().get("texts") for s in sources)):
            return False
        written = [set(source.numerals.cells.texts) for source in sources]
        texts = set[str]().union(*written)
        if not all(source.numeric for source in sources):
            # Among labels such as "1.2.3" or "beta", what looks like a number is a label too.
            return is_named or versions.are_versions(name, list(map(versions.dotted, written)))
        if not versions.are_versions(name, written):
            if versions.have_form(texts) and versions.twins(texts) and versions.could_count(texts):
                self.doubt(versions.merged(name, texts))
            return False
        if not is_named and not any(source.categorical for source in sources):
            self.doubt(
                f"column {quoted(name)} has {listed(versions.twins(texts) or ())}, so it is taken "
                "as versions; if those are one number, pass --decimal . (decimal= in "
                "fdiv.read_table)"
            )
        return True

    def _numerals(self, name: str, sources: Sequence[RawColumn]) -> Column | None:
        """The rule for a column whose cells are all numbers, which floats may not tell apart."""
        values = [source.numbers() for source in sources]
        exact = {
            x for s, own in zip(sources, values, strict=True) for x in s.long_integers(own) or ()
        }
        if not exact or (not self.forced and name_suggests(name) == "date"):
            return self._number(name, sources, values, dated=False)
        # A sample of small integers, or of floats, leaves no digits for all to share.
        ends = [
            int(f(own)) for own in values if not np.isnan(own).all() for f in (np.nanmin, np.nanmax)
        ]
        offset = precision.offset_of(exact) if precision.offset_of(ends) else 0
        if not offset and len(set(map(float, exact))) < 0.99 * len(exact):
            return self._text(name, sources)
        rule = self._number(name, sources, [s.less(offset) for s in sources], dated=False)
        if rule and offset:
            self.notes.append(
                f"column {quoted(name)} holds integers too long for a float, so it is used and "
                f"shown with {offset} taken away"
            )
        return rule and attrs.evolve(rule, offset=offset)

    def _holds_durations(self, name: str, sources: Sequence[RawColumn]) -> bool:
        lengths = [None if s.categorical else s.seconds() for s in sources]
        written = [own for own in lengths if own is not None]
        rest = [s for s, own in zip(sources, lengths, strict=True) if own is None]
        if not written or any(s.kind == "M" or not s.numeric for s in rest):
            return False
        hours = [
            own for s in sources if s not in rest and (own := clock_hours(s.cells)) is not None
        ]
        if len(hours) < len(written) or any(s.kind == "m" for s in rest):
            return True
        if is_clock := is_time_of_day(name, hours, written):
            self.doubt(None if self.forced else doubts.dropped_times(name, written))
        return not is_clock

    def _number(
        self, name: str, sources: Sequence[RawColumn], values: Parts, dated: bool
    ) -> Column | None:
        parts = [part[~np.isnan(part)] for part in values]
        if not any(map(len, parts)):
            self.useless[name] = "it is empty"
            return None
        if not dated and not self.keeps_numbers(name, parts, sources):
            return None
        fill = float(_median(np.sort(np.concatenate(parts))))
        missing = [len(full) - len(part) for full, part in zip(values, parts, strict=True)]
        self._note_missing(
            name, sources, missing, f"filled with the median, {fill:.6g}, and marked"
        )
        if dated:
            return Column(name, "date", fill, any(missing))
        lost = [source.lost() for source in sources]
        units = {s.table.name: own.get("unit") for s, own in zip(sources, lost, strict=True)}
        self.doubt(doubts.converted_numbers(name, sources, lost, parts))
        coarse = precision.of_values(np.concatenate([x[:: len(x) // 2048 + 1] for x in parts]))
        fill = float(precision.rounded(np.array([fill]), coarse or "float64")[0])
        unit = doubts.shared_unit(name, units)
        return Column(name, "number", fill, any(missing), unit=unit, precision=coarse)

    def _text(
        self, name: str, sources: Sequence[RawColumn], *, keep_zeros: bool = False
    ) -> Column | None:
        distinct, given = sum(len(source.cells.texts) for source in sources), sources
        # If nearly all of these rows differ, the others cannot make a category of the column.
        if MAX_INDICATORS < distinct < 0.95 * sum(len(s.series) for s in sources):
            sources = [source.in_full() for source in sources]
        parts = [source.cells for source in sources]
        # "Aa" and "aa" in one sample are two genotypes; "Red" and "red" are one colour.
        codes = [{text for text in part.texts if len(text) <= 2} for part in parts]
        keep_case = any(len({code.casefold() for code in own}) < len(own) for own in codes)
        keep_case = keep_case or any(source.spelling.keep_spellings for source in sources)
        by_sample = [_text_counts(part) for part in parts]
        counts = sum(by_sample[1:], by_sample[0])
        if not counts:
            self.useless[name] = "it is empty"
            return None
        spellings: dict[str, list[str]] = {}
        rule = Column(name, "text", keep_case=keep_case, keep_zeros=keep_zeros)
        for text, _ in counts.most_common():
            spellings.setdefault(rule.key(text), []).append(text)
        size = len(spellings)
        why = why_no_category(name, parts, size)
        options = self.text if self.text and self.text.columns is None else None
        if options and self._may_be_prose(name, parts, size, is_category=not why):
            corpus = Corpus(given, options.units)
            if corpus.shares_words or self.forced:
                return self._prose(name, given, corpus.analysed())
        if self.drops(name, why):
            if name_suggests(name) != "id":
                self.doubt(doubts.dropped_text(name, sources, by_sample))
            return None
        merged = [own for own in spellings.values() if len(own) > 1]
        worded = [own for key, own in spellings.items() if len(own) > 1 and not is_number(key)]
        self.doubt(respelt := doubts.merged_spellings(name, sources, by_sample, worded))
        rule = attrs.evolve(rule, is_respelt=bool(respelt))
        self.doubt(doubts.garbled_levels(name, sources, by_sample))
        keys, indicated = sorted(spellings), n_indicated(size)
        if indicated:
            keys.sort(key=lambda key: -sum(counts[text] for text in spellings[key]))
        levels = tuple(spellings[key][0] for key in keys)
        missing = [int((part.codes < 0).sum()) for part in parts]
        if size == 1 and not any(missing):
            self.useless[name] = "it holds the same value in every row"
            return None
        note = f"column {quoted(name)} is encoded as {counted(size, 'level')}: {listed(levels, 6)}"
        if merged:
            others = (text for own in merged for text in own[1:])
            note += f"; {listed(others, 3)} counted as another spelling of one of them"
        if indicated:
            note += f"; the {indicated} commonest have indicators, and every level has its rank"
        self.notes.append(note)
        self._note_missing(name, sources, missing, "marked")
        return attrs.evolve(rule, flagged=any(missing), levels=levels, indicated=indicated)

    def _may_be_prose(
        self, name: str, parts: Sequence[Cells], n_levels: int, *, is_category: bool
    ) -> bool:
        if is_category:
            return are_lists(parts, n_levels) or are_sentences(parts, n_levels)
        return has_words(parts) and (self.forced or not names_people(name, parts))

    def _prose(self, name: str, sources: Sequence[RawColumn], prose: Prose) -> Column:
        how = f"the encoder {prose.encoder!r}" if prose.encoder else "its common words"
        note = f"column {quoted(name)} is free text, encoded by {how} as {prose.width} numbers"
        if n_cut := sum(source.n_cut for source in sources):
            note += f", with {counted(n_cut, 'text')} cut at {MAX_TEXT_LENGTH:,} characters"
        self.notes.append(note)
        missing = [int((source.cells.codes < 0).sum()) for source in sources]
        self._note_missing(name, sources, missing, "marked")
        return Column(name, "prose", flagged=any(missing), prose=prose)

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
        notes: list[str] = [
            Note(f"column {quoted(name)} is left out: {why}", column=name)
            for name, why in reasons.items()
        ]
        markers = [
            f"{value:.12g} looks like a marker of missing cells in {listed(names, 6)}, but is used "
            f"as a number; if it is a marker, pass --missing={value:.12g} (missing= in "
            "fdiv.read_table)"
            for value, names in self.sentinels.items()
        ]
        return notes + self.notes + markers


def _text_counts(cells: Cells) -> Counter[str]:
    """Two cells that differ only in their padding have one text."""
    counts: Counter[str] = Counter()
    for text, count in zip(cells.texts, cells.counts.tolist(), strict=True):
        counts[text] += count
    return counts


def _in_full(name: str, parts: Parts, sources: Sequence[RawColumn]) -> Parts:
    """All the rows of a column that may label them, since a subsample of a counter has gaps."""
    if not any(source.table.in_full for source in sources):
        return parts
    is_varied = any(2 * len(np.unique(part)) > len(part) for part in parts)
    if not ((is_varied or name_suggests(name)) and all(map(all_whole, parts))):
        return parts
    return [full[~np.isnan(full)] for full in (source.in_full().numbers() for source in sources)]


def _are_declared_labels(sources: Sequence[RawColumn]) -> bool:
    """A categorical is labels, unless it holds another sample's booleans or measurements."""
    if not any(source.categorical for source in sources):
        return False
    plain = [source.series for source in sources if source.kind in "biuf"]
    if not plain or not all(source.numeric for source in sources):
        return True
    words = (x.isalpha() for s in sources if s.categorical for x in s.numerals.cells.texts)
    is_measured = any(
        own.nunique() > MAX_INDICATORS and (own % 1).any() for own in plain if own.dtype.kind == "f"
    )
    return not (is_measured or any(words))


def _holds_only_words(sources: Sequence[RawColumn]) -> bool:
    """Whether "none" or "unknown" stands among other words, such as "yes", and so is an answer."""
    if any(source.kind in "iuf" and source.series.notna().any() for source in sources):
        return False
    cells = [source.cells for source in sources if source.kind not in "biufm"]
    return any(own.answers() for own in cells) and not any(
        is_number(text) or is_duration(text) for own in cells for text in own.texts
    )


def _refuse_units(sources: Sequence[RawColumn]) -> None:
    """Refuse measurements in two or three units, which would otherwise pass for labels."""
    for source in sources:
        texts, units = source.numerals.cells.texts, source.numerals.units
        # A few values such as "500 g" and "1 kg" are labels.
        if 1 < len(units) <= 3 and len(texts) > 20 and all(map(is_number, texts)):
            raise InputError(
                f"{source.where} mixes the units {listed(units)}; convert them to one, or leave "
                "the column out with --ignore (ignore=)"
            )


def _refuse_typos(sources: Sequence[RawColumn]) -> None:
    """Refuse numbers with a few mistyped cells, which would otherwise pass for categories."""
    invalid = [source for source in sources if not source.numeric]
    unparsed = [source.numerals.cells.counts[source.numerals.unparsed] for source in invalid]
    sizes = [len(source.numerals.cells.texts) for source in sources]
    cells = sum(int(source.numerals.cells.counts.sum()) for source in sources)
    kinds, count = sum(map(len, unparsed)), sum(int(part.sum()) for part in unparsed)
    measured = sum(sizes) - kinds > 10 * len(sources)
    few = count <= 0.05 * cells or (count <= 0.5 * cells and kinds <= 5 * len(invalid))
    lone = all(part.sum() == 1 for part in unparsed) and count <= 0.2 * cells
    lopsided = any(s.numeric and size > 10 for s, size in zip(sources, sizes, strict=True))
    if (measured and few) or lone or lopsided:
        raise invalid[0].unparsed_error()
