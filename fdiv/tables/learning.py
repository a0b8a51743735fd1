"""Learn one encoding from all the samples together, so that it favours none of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.reading import versions
from fdiv.reading.frames import Table, as_table
from fdiv.reading.integers import any_long
from fdiv.reading.names import match
from fdiv.reading.spelling import Spelling
from fdiv.registry.encoders import Encoders, checked_encoders
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import MAX_FEATURES, MIN_ROWS
from fdiv.support.wording import Note, Topic, counted, listed, quoted
from fdiv.tables import precision
from fdiv.tables.alignment import align
from fdiv.tables.columns import Column, RawColumn
from fdiv.tables.doubts import dropped_gaps
from fdiv.tables.encoding import Encoded, Encoding
from fdiv.tables.prose_rules import TextOptions
from fdiv.tables.rules import RuleLearner

# Indicators multiply the size of a table, so they have a bound of their own: 8 GB.
MAX_INDICATOR_CELLS = 10**9


def _check_size(rules: Sequence[Column], tables: Sequence[Table]) -> None:
    features = sum(len(rule.features) for rule in rules)
    added = (features - len(rules)) * sum(len(table.index) for table in tables)
    if features > MAX_FEATURES or added > MAX_INDICATOR_CELLS:
        widest = max(rules, key=lambda rule: rule.prose.width if rule.prose else len(rule.levels))
        problem = f"{features} features, and the limit is {MAX_FEATURES}"
        if features <= MAX_FEATURES:
            problem = f"{added} indicator cells, and the limit is {MAX_INDICATOR_CELLS}"
        raise InputError(
            f"the columns encode to {problem}; leave some out with --ignore (ignore=), such as "
            f"{quoted(widest.name)}"
        )


def reading_notes(tables: Sequence[Table], used: Sequence[str] = ()) -> list[Note]:
    """Those that quote a column's cells are given only if it is `used`."""
    owners: dict[tuple[str, Topic], list[str]] = {}
    for table in tables:
        places = match(used, table.names) if table.origin.lost else []
        shown = {table.names[at] for at in places if at is not None}
        unused = (own for name, own in table.origin.lost.items() if name not in shown)
        hidden = {note for own in unused for note in own.get("notes", ())}
        for topic, notes in ((Topic.OTHER, table.origin.notes), (Topic.DOUBT, table.origin.doubts)):
            for note in (own for own in notes if own not in hidden):
                owners.setdefault((note, topic), []).append(table.name)
    return [
        Note(f"reading {' and '.join(names)}: {note}", topic)
        for (note, topic), names in owners.items()
    ]


def _shows_all(table: Table, block: NDArray[Any]) -> bool:
    """Whether its numbers, as floats, are all that there is to know of a table's columns."""
    if table.origin.lost or (table.named and any(map(versions.is_named, table.names))):
        return False
    has_wide = any(own.kind in "iu" and own.itemsize == 8 for own in table.dtypes())
    return not (has_wide and any_long(block))


def by_column(encoders: Encoders, names: Sequence[str]) -> dict[str, Any]:
    """The `encoders`, each under its column's own spelling among the `names`."""
    given, found = checked_encoders(encoders), {}
    for name, at in zip(given, match(list(given), names), strict=True):
        if at is None:
            raise InputError(
                f"there is an encoder for column {quoted(name)}, which is not among those in use: "
                f"{listed(names, 30)}"
            )
        found[names[at]] = given[name]
    return found


def encode_samples(
    samples: Mapping[str, object],
    *,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    min_rows: int = MIN_ROWS,
    streamed: bool = False,
    text: TextOptions | None = None,
) -> tuple[Encoding, list[Encoded]]:
    """Learn an encoding from `samples`, whose keys name them in messages, and apply it to each.

    `columns` selects columns, and forces in any that would be left out; `ignore` drops some.
    If the rows will be `streamed`, a large sparse matrix stays sparse. Free text is known as such
    only with the options for `text`.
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
    text = text and text._replace(encoders=by_column(text.encoders, names))
    learner = RuleLearner(forced, any(own.bare for own in tables), dict(aligned.left_out), text)
    spelling = Spelling.shared([table.spelling for table in tables])

    blocks = [block for t, at in places if names and (block := t.numbers(at)) is not None]
    hints = attrs.evolve(spelling, missing=())  # a file's markers are its own

    def columns_at(k: int) -> list[RawColumn]:
        return [RawColumn(t, at[k], t.spelling.completed(hints)) for t, at in places]

    sources: list[list[RawColumn]] = []
    is_numeric = len(blocks) == len(tables) and not (text and text.encoders)
    if is_numeric and all(map(_shows_all, tables, blocks)):
        found = learner.learn_block(names, blocks, columns_at)
    else:
        sources = list(map(columns_at, range(len(names))))
        found = [learner.learn(name, column) for name, column in zip(names, sources, strict=True)]
        for name, column in zip(names, sources, strict=True):
            learner.doubt(dropped_gaps(name, column) if name in learner.left_out else None)
    used = {k: rule for k, rule in enumerate(found) if rule is not None}
    if not used:
        why = "".join(f"; {note}" for note in [*reading_notes(tables), *learner.report()][:12])
        raise InputError(f"no column is left to use{why}")
    _check_size(list(used.values()), tables)
    dtypes = [[own[k] for k in at] for own, at in ((t.dtypes(), at) for t, at in places)]
    for k, rule in used.items():
        if (
            rule.kind == "number"
            and len({own[k] for own in dtypes}) > 1
            and rule.precision != precision.SINGLE_DIGITS
        ):
            coarsest = precision.of_types([own[k] for own in dtypes])
            used[k] = attrs.evolve(rule, precision=coarsest or rule.precision)
    if coarse := [rule.name for rule in used.values() if rule.precision]:
        learner.notes.append(
            f"{listed(coarse, 6)}: rounded, since some values differ only by a float's precision"
        )

    kept = [rule.name for rule in used.values()]
    encoding = Encoding(
        rules=tuple(used.values()),
        inputs=tuple(aligned.inputs),
        named=any(table.named for table in tables),
        spelling=spelling,
        notes=tuple(map(Note, [*reading_notes(tables, kept), *learner.report()])),
    )
    doubts = (note for note in encoding.notes if note.topic is Topic.DOUBT)
    warn_of(dict.fromkeys(doubts, FdivWarning))
    if sources:
        blocks = [np.zeros((len(t.index), len(encoding.features))) for t in tables]
        for side, block in enumerate(blocks):
            for (k, rule), out in zip(used.items(), encoding.split(block), strict=True):
                rule.write(sources[k][side], out)
    else:
        blocks = [block[:, list(used)] if len(used) < len(names) else block for block in blocks]
        blocks = [encoding.of_numbers(block, streamed) for block in blocks]
    return encoding, [Encoded(block, t.index) for block, t in zip(blocks, tables, strict=True)]
