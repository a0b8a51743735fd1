"""The problems of a sweep, from names, functions, objects, pairs of tables or single tables."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd

from fdiv import problems
from fdiv.comparison.draws import FOLDS, Draw, EncodedProblem, ReadOptions, as_problem
from fdiv.comparison.planted import RealTable
from fdiv.comparison.tasks import TASKS
from fdiv.support.errors import ConfigError
from fdiv.support.limits import MAX_FEATURES, MIN_ROWS, whole_number
from fdiv.tables.declarations import RowOptions

_MAX_ROWS = 2**31 - 1  # the largest integer that a netCDF file holds

# A problem's label, and its size if sizes are varied.
Place: TypeAlias = tuple[str, int | None]


@attrs.frozen
class Description:
    """All that identifies a problem, and how methods are ranked on it.

    `data` is "generated" for a named one, or a digest of the user's rows, which a function
    draws with seed 0. If it is `folded`, its repeats may share rows.
    """

    case: str
    n_features: int
    numerator_rows: int
    denominator_rows: int
    data: str = "generated"
    criterion: str = attrs.Factory(
        lambda self: "error" if self.data == "generated" else "loss", True
    )
    folded: bool = attrs.Factory(lambda self: self.data != "generated", True)
    task: str = "ratio"


@attrs.frozen(eq=False)
class Case:
    """If it `is_built_in`, its description and a seed decide the draw."""

    description: Description
    draw: Callable[[int], Draw]
    is_built_in: bool = False
    notes: Sequence[str] = ()


Cases: TypeAlias = dict[Place, Case]


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _listed(value: Any) -> Any:
    return list(value) if _is_list(value) else value


def _drawn(
    make: Callable[..., Any], label: str, read_options: ReadOptions, seed: int
) -> EncodedProblem:
    return EncodedProblem.of(as_problem(make(seed=seed), label), read_options)


def _draw(make: Callable[..., Any], label: str, read_options: ReadOptions, seed: int) -> Draw:
    return _drawn(make, label, read_options, seed).draw(seed)


def _rows_digest(encoded: EncodedProblem) -> str:
    found, pair = hashlib.sha256(), encoded.pair
    for side in pair.counted:
        found.update(np.ascontiguousarray(side, dtype=float).data)
    for name, own in zip(pair.names, pair.declared, strict=True):
        for key in RowOptions().sampling:
            if (values := getattr(own.take(own.counted), key)) is not None:
                found.update(f"{name} {key}".encode() + values.tobytes())
    for sampling in pair.dependence.sampling:
        if sampling.inferred:
            found.update(sampling.labels.tobytes())
    return found.hexdigest()[:32]


@attrs.frozen
class CaseBuilder:
    """The arguments that shape a sweep's problems. `no_truth` ranks those that have none."""

    n_features: Any = attrs.field(converter=_listed)
    n_rows: Any = attrs.field(converter=_listed)
    sizes: Any = attrs.field(converter=_listed)
    read_options: ReadOptions
    no_truth: str
    task: str

    def cases(self, given: Any) -> Cases:
        if self.sizes is not None and self.n_rows is not None:
            raise ConfigError("sizes and n_rows both give the number of rows; give one of them")
        specs = list(_labelled(given))
        if not specs or not self._dimensions(None):
            raise ConfigError(
                "there is no problem to run; give at least one name and one n_features"
            )
        self._refuse_unused([spec for _, spec in specs])
        found: list[tuple[str, int | None, Any]] = []
        for label, spec in specs:
            name, own = _split(spec) if isinstance(spec, str) else (spec, None)
            label = name if isinstance(spec, str) and label == spec else label
            for d in self._dimensions(own, label) if _is_drawn(spec) else [None]:
                if any(each[:2] == (label, d) for each in found):
                    twice = label if d is None else f"{label}:{d}"
                    raise ConfigError(f"the problem {twice!r} is given twice; drop or label one")
                found.append((label, d, name))
        is_plain = not _is_list(self.n_features) and len({x[0] for x in found}) == len(found)
        return {
            (label if is_plain or d is None else f"{label}:{d}", size): case
            for label, d, spec in found
            for size, case in self._sized(label, spec, d)
        }

    def _sized(self, label: str, spec: Any, d: int | None) -> Iterator[tuple[int | None, Case]]:
        if d:
            return self._generated(label, spec, d)
        return self._planted(label, spec) if _is_table(spec) else self._fixed(label, spec)

    def _criterion(self, name: str, *, has_truth: bool) -> str:
        if not (measures := TASKS[self.task].measures):
            return "error" if has_truth else self.no_truth
        if measures[0] == "error" and not has_truth:
            raise ConfigError(
                f"the task {self.task!r} is scored against a true ratio, which {name!r} lacks; "
                "give one table, in which a ratio is then planted"
            )
        return measures[0]

    def _refuse_unused(self, specs: list[Any]) -> None:
        unused = self.n_features, None if any(map(_is_table, specs)) else self.n_rows
        if not any(map(_is_drawn, specs)) and unused != (None, None):
            raise ConfigError(
                "numbers of features and rows are for generated data, not for given samples; "
                "to fit fewer of their rows, give sizes"
            )
        if all(isinstance(spec, str) and problems.is_own(_split(spec)[0]) for spec in specs):
            if self.read_options.options.encoders:
                raise ConfigError("encoders are for the columns of samples; give those")
            if any(option is not None for option in self.read_options.options.sampling.values()):
                raise ConfigError(
                    "groups, time and sample_weight describe the rows of samples; give those"
                )
            if self.read_options.columns is not None or self.read_options.ignore:
                raise ConfigError(
                    "columns and ignore choose among the columns of samples; give those"
                )

    def _dimensions(self, own: Any, label: str = "a problem") -> list[int]:
        given = self.n_features if own is None else own
        each = given if _is_list(given) else [10 if given is None else given]
        return [whole_number(f"n_features of {label!r}", d, 1, MAX_FEATURES) for d in each]

    def _sizes(self) -> list[int]:
        given = self.sizes if _is_list(self.sizes) else [self.sizes]
        sizes = [whole_number("sizes", size, MIN_ROWS, _MAX_ROWS) for size in given]
        if not sizes or len(set(sizes)) < len(sizes):
            raise ConfigError(f"sizes must be one or more different numbers of rows, not {sizes}")
        return sizes

    def _rows(self, most: int = _MAX_ROWS) -> dict[int | None, Any]:
        """What a function is given as `n_rows`, by size."""
        if self.sizes is not None:
            return {size: size for size in self._sizes()}
        rows: Any = min(TASKS[self.task].n_rows, most) if self.n_rows is None else self.n_rows
        if not _is_list(rows):
            return {None: whole_number("n_rows", rows, MIN_ROWS, _MAX_ROWS)}
        if len(pair := tuple(rows)) != 2:
            raise ConfigError(f"n_rows must be one number, or one for each sample, not {rows!r}")
        return {None: tuple(whole_number("n_rows", size, MIN_ROWS, _MAX_ROWS) for size in pair)}

    def _generated(self, label: str, spec: Any, d: int) -> Iterator[tuple[int | None, Case]]:
        function = problems.maker(spec) if isinstance(spec, str) else spec
        for size, rows in self._rows().items():
            make = partial(function, n_features=d, n_rows=rows)
            if isinstance(spec, str) and problems.is_own(spec):
                problems.make(spec, min(d, 2), 1)  # refuses too few features
                first, second = np.broadcast_to(rows, 2).tolist()
                criterion = self._criterion(spec, has_truth=True)
                about = Description(spec, d, first, second, criterion=criterion, task=self.task)
                yield (
                    size,
                    Case(about, partial(_draw, make, label, ReadOptions()), is_built_in=True),
                )
                continue
            # One draw now shows a mistake at once, and whether there is a truth.
            encoded = _drawn(make, label, self.read_options, 0)
            is_named = isinstance(spec, str)
            name, data = (spec, "generated") if is_named else (label, _rows_digest(encoded))
            draw = partial(_draw, make, label, self.read_options)
            yield size, self._case(name, encoded, data, draw)

    def _planted(self, label: str, spec: Any) -> Iterator[tuple[int | None, Case]]:
        table = RealTable.open(spec, label, self.read_options)
        for size, rows in self._rows(table.most_rows).items():
            if max(sizes := np.broadcast_to(rows, 2).tolist()) > table.most_rows:
                raise ConfigError(
                    f"{label!r} has rows for samples of {table.most_rows} at most, not {max(sizes)}"
                )
            make = partial(table.plant, TASKS[self.task].strength, sizes)
            encoded = _drawn(make, label, self.read_options, 0)
            draw = partial(_draw, make, label, self.read_options)
            yield size, self._case(label, encoded, _rows_digest(encoded), draw)

    def _fixed(self, label: str, spec: Any) -> Iterator[tuple[int | None, Case]]:
        encoded = EncodedProblem.of(as_problem(spec, label), self.read_options)
        data, most = _rows_digest(encoded), min(map(len, encoded.pair.counted))
        most = most * (FOLDS - 1) // FOLDS if encoded.is_folded else most
        for size in [None] if self.sizes is None else self._sizes():
            case = self._case(label, encoded, data, partial(encoded.draw, size=size))
            if size is not None:
                if size > most:
                    raise ConfigError(
                        f"the size {size} is past the {most} rows that {label!r} can fit"
                    )
                about = attrs.evolve(case.description, numerator_rows=size, denominator_rows=size)
                case = attrs.evolve(case, description=about)
            elif not encoded.is_folded:
                alike = (
                    f"every repeat of {label!r} has the same rows, so its marks hold only for those"
                )
                case = attrs.evolve(case, notes=(*case.notes, alike))
            yield size, case

    def _case(
        self, name: str, encoded: EncodedProblem, data: str, draw: Callable[[int], Draw]
    ) -> Case:
        pair = encoded.pair
        shape = len(pair.encoding.features), len(pair.counted[0]), len(pair.counted[1])
        criterion = self._criterion(name, has_truth=encoded.has_truth)
        notes = *pair.encoding.notes, *pair.dependence.notes, *pair.dependence.doubts.values()
        about = Description(name, *shape, data, criterion, encoded.is_folded, self.task)
        return Case(about, draw, notes=notes)


def _is_table(spec: object) -> bool:
    """Whether a labelled problem can only be one table."""
    is_other = _is_drawn(spec) or hasattr(spec, "numerator") or isinstance(spec, tuple | list)
    return isinstance(spec, pd.DataFrame) or not is_other


def _or_path(spec: Any) -> Any:
    """No problem's name has the suffix of a file."""
    return Path(spec) if isinstance(spec, str) and Path(spec).suffix[1:].isalpha() else spec


def _is_drawn(spec: object) -> bool:
    return isinstance(spec, str) or (callable(spec) and not hasattr(spec, "numerator"))


def _split(spec: str) -> tuple[str, int | str | None]:
    """A name, and the dimension that it carries, as "bumps:20" does. "plugin:name" has none."""
    name, colon, own = spec.rpartition(":")
    if colon and (own.isdecimal() or problems.is_own(name)):
        return name, int(own) if own.isdecimal() else own
    return spec, None


def _labelled(given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from ((str(label), _or_path(spec)) for label, spec in given.items())
        return
    is_one = not _is_list(given) or hasattr(given, "numerator") or isinstance(given, pd.DataFrame)
    specs = list(map(_or_path, [given] if is_one else given))
    for spec in specs:
        if isinstance(spec, os.PathLike):
            yield Path(spec).name, spec
            continue
        # Two frames are more likely meant as a pair of samples.
        if isinstance(spec, pd.DataFrame) and sum(map(_is_table, specs)) == 1:
            yield "table", spec
            continue
        if not (_is_drawn(spec) or hasattr(spec, "numerator") or isinstance(spec, tuple)):
            raise ConfigError(
                "a problem is a name such as 'overlapped', a function, an object like "
                f"fdiv.problems.Problem or a pair of tables, not a {type(spec).__name__}; give "
                "two tables of your own as samples=(numerator, denominator), or label single ones"
            )
        own = getattr(getattr(spec, "func", spec), "__name__", getattr(spec, "name", "samples"))
        yield (spec if isinstance(spec, str) else str(own)), spec
