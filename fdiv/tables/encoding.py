"""A learnt encoding: applied to new rows, undone, and stored as plain JSON."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import Indicators
from fdiv.reading.cells import Floats
from fdiv.reading.frames import as_table
from fdiv.reading.names import distinct_names
from fdiv.reading.sparse import SparseRows
from fdiv.reading.spelling import Spelling
from fdiv.reading.vectors import fitted_lengths
from fdiv.support.errors import FdivWarning, InputError, StorageError
from fdiv.support.limits import MAX_TEXT_LENGTH
from fdiv.support.wording import Note, counted, listed
from fdiv.tables.alignment import locate
from fdiv.tables.columns import Column, RawColumn
from fdiv.tables.doubts import lacks_percent_signs, shared_unit
from fdiv.tables.precision import rounded
from fdiv.tables.prose import Prose

FORMAT = 2  # 1 has no free text, and is still written where there is none


@attrs.frozen(eq=False)
class Encoded:
    """Finite `values` (rows, features), which may share the input's memory, and the row labels."""

    values: NDArray[Any]
    index: "pd.Index[Any]"


def _is_stored(field: "attrs.Attribute[Any]", value: object) -> bool:
    return bool(field.eq) and value != field.default


def _restored(stored: dict[str, Any], encoders: dict[str, Any]) -> Column:
    fields: dict[str, Any] = {key: tuple(stored.get(key, ())) for key in ("levels", "codes")}
    if "prose" in stored:
        prose = Prose(**stored["prose"], function=None, words=None)
        given = encoders.pop(stored["name"], None) if prose.encoder else None
        fields["prose"] = prose if given is None else prose.encoded_by(given)
    return Column(**stored | fields)


@attrs.frozen(kw_only=True)
class Encoding:
    """How the columns of a table become features.

    `columns` names the columns in use and `features` what they became; `sources` gives each
    feature's position in `columns`. `notes` says what was encoded, filled in or left out.
    """

    rules: tuple[Column, ...]
    inputs: tuple[str, ...]
    named: bool
    spelling: Spelling
    notes: tuple[Note, ...]
    columns: tuple[str, ...] = attrs.field(init=False)
    features: tuple[str, ...] = attrs.field(init=False)
    sources: tuple[int, ...] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        pairs = [(at, name) for at, rule in enumerate(self.rules) for name in rule.features]
        object.__setattr__(self, "columns", tuple(rule.name for rule in self.rules))
        object.__setattr__(self, "features", tuple(distinct_names(name for _, name in pairs)))
        object.__setattr__(self, "sources", tuple(at for at, _ in pairs))

    @classmethod
    def of_features(cls, names: Sequence[str]) -> "Encoding":
        """For rows that are encoded already: each feature is a column of its own."""
        rules = tuple(map(Column, names))
        return cls(rules=rules, inputs=tuple(names), named=True, spelling=Spelling(), notes=())

    def encode(
        self, table: object, *, name: str = "query", streamed: bool = False, strict: bool = False
    ) -> Encoded:
        """Encode new rows. Columns are matched by name if both sides have names.

        A level or a missing cell that the fit never saw gives an `FdivWarning`, or if `strict` an
        error. If the rows will be `streamed`, a large sparse matrix stays sparse.
        """
        view = as_table(table, name, self.spelling, fitted_lengths(self.inputs, self.columns))
        if not len(view.index) and not view.named and len(view.names) <= 1:
            return Encoded(np.zeros((0, len(self.features))), view.index)
        positions = locate(view, self.columns, self.inputs, self.named)
        spelling = view.spelling.completed(self.spelling)
        for rule, position in zip(self.rules, positions, strict=True):
            if rule.unit:
                source = RawColumn(view, position, spelling)
                unit = source.lost().get("unit")
                shared_unit(rule.name, {"the fit": rule.unit, name: unit})
                if rule.unit == "%" and not unit and lacks_percent_signs(source.numbers()):
                    message = f"{source.where} has no % signs, but the fit read 12% as 0.12"
                    warnings.warn(message, FdivWarning, stacklevel=3)
        plain = len(self.features) == len(self.rules) and not self.spelling.missing
        if plain and all(rule.kind == "number" and not rule.offset for rule in self.rules):
            values = view.numbers(positions)
            if values is not None:
                return Encoded(self.of_numbers(values, streamed), view.index)
        values = np.zeros((len(view.index), len(self.features)))
        for rule, position, out in zip(self.rules, positions, self.split(values), strict=True):
            source = RawColumn(view, position, spelling)
            missing, unseen = rule.write(source, out)
            news = []
            if unseen:
                news.append(f"levels that the fit never saw ({listed(unseen, 5)})")
            if missing and not rule.flagged:
                news.append(f"{counted(missing, 'missing cell')}, where the fit had none")
            if rule.prose and source.n_cut:
                cut = f"{counted(source.n_cut, 'text')} cut at {MAX_TEXT_LENGTH:,} characters"
                warnings.warn(f"{source.where} has {cut}", FdivWarning, stacklevel=3)
            if news and strict:
                raise InputError(f"{source.where} has {' and '.join(news)}; replace or remove them")
            if news:
                others = {"text": "none of the known levels", "prose": "a text without words"}
                taken = others.get(rule.kind, "the fitted median")
                message = f"{source.where} has {' and '.join(news)}; taken as {taken}"
                warnings.warn(message, FdivWarning, stacklevel=3)
        return Encoded(values, view.index)

    def of_numbers(self, block: NDArray[Any], streamed: bool) -> NDArray[Any]:
        """The features of columns that hold only finite numbers, which mostly are those."""
        if isinstance(block, SparseRows):
            return block if streamed else np.asarray(block)
        precisions = [rule.precision for rule in self.rules]
        if len(set(precisions)) == 1 and precisions[0] == "float32":
            return rounded(block, precisions[0])
        if any(precisions):
            block = block.astype(float)
            for column, precision in zip(block.T, precisions, strict=True):
                column[:] = rounded(column, precision or "float64")
        return block

    @property
    def indicators(self) -> Indicators:
        places, ranks = [], []
        for rule, at in zip(self.rules, self.split(np.arange(len(self.features))), strict=True):
            own = at.tolist()
            if rule.prose:
                continue
            if rule.codes:  # its gaps are the number's
                places.append((own.pop(0), own.pop()) if rule.flagged else (own.pop(0),))
            if rule.indicated:
                ranks.append(own.pop(rule.indicated))
            places.append(tuple(own))
        # Where there are several levels, a gap is one more.
        return Indicators(
            tuple(own for own in places if len(own) > 2),
            tuple((own[0], own[1]) for own in places if len(own) == 2),
            tuple(ranks),
        )

    def coded(self, rows: NDArray[Any], before: "Encoding | None" = None) -> NDArray[Any]:
        """Add the codes' features to rows that have none, or only those found `before`."""
        if not any(rule.codes for rule in self.rules):
            return rows
        plain = (
            attrs.evolve(own, codes=(), indicated=0) if own.codes else own for own in self.rules
        )
        given = (before or attrs.evolve(self, rules=tuple(plain))).split(np.asarray(rows))
        values = np.zeros((len(rows), len(self.features)))
        for rule, own, out in zip(self.rules, given, self.split(values), strict=True):
            if rule.codes:
                rule.write_numbers(rule.read(own), out)
            else:
                out[:] = own
        return values

    def at_rows(self, rows: Sequence[NDArray[np.intp]]) -> "Encoding":
        """With the words of only these rows of the samples that it was learnt from."""
        rules = list(self.rules)
        for k, rule in enumerate(rules):
            if rule.prose and (words := rule.prose.words):
                rules[k] = attrs.evolve(
                    rule, prose=attrs.evolve(rule.prose, words=words.take(rows))
                )
        return attrs.evolve(self, rules=tuple(rules))

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """A view of each column's features, along the last axis."""
        return np.split(values, np.flatnonzero(np.diff(self.sources)) + 1, axis=-1)

    def decode(self, values: NDArray[Any]) -> Floats:
        """Encoded rows by column, shape (rows, columns), as `Column.read` gives them."""
        return np.column_stack(list(map(Column.read, self.rules, self.split(values))))

    def largest(self, values: Floats) -> Floats:
        """For each column, the value of greatest magnitude among those of its features."""
        return np.array([max(own[::-1], key=abs) for own in self.split(values)])

    def shares(self, values: Floats) -> Floats:
        """Each column's share of non-negative values by feature; all 0 if they are."""
        sums = np.bincount(self.sources, values)
        return np.asarray(sums / (sums.sum() or 1.0))

    def to_json(self) -> str:
        """The encoding as ASCII JSON. A column's entry omits the fields left at their defaults."""
        return json.dumps(
            {
                "format": FORMAT if any(rule.prose for rule in self.rules) else 1,
                "columns": [attrs.asdict(rule, filter=_is_stored) for rule in self.rules],
                "inputs": self.inputs,
                "named": self.named,
                "spelling": attrs.asdict(self.spelling),
                "notes": self.notes,
            },
            allow_nan=False,
        )

    @classmethod
    def from_json(cls, text: str, encoders: dict[str, Any] | None = None) -> "Encoding":
        """The inverse of `to_json`. It takes out of `encoders` those that replace its own."""
        try:
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise ValueError(f"format {stored['format']} needs a newer fdiv")
            encoding = cls(
                rules=tuple(_restored(own, encoders or {}) for own in stored["columns"]),
                inputs=tuple(stored["inputs"]),
                named=stored["named"],
                spelling=Spelling.from_dict(stored["spelling"]),
                notes=tuple(map(Note, stored["notes"])),
            )
            if not set(encoding.columns) <= set(encoding.inputs):
                raise ValueError("its columns are not among its inputs")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StorageError(f"the stored column encoding cannot be read: {error}") from error
        return encoding
