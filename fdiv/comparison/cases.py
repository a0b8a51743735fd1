"""The problems of a sweep: generated ones with a known truth, or the user's two samples."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from fdiv import problems
from fdiv.contracts import PairSampling, Samples
from fdiv.registry.recipe import Recipe
from fdiv.support.errors import ConfigError
from fdiv.support.limits import MAX_FEATURES, MIN_ROWS, whole_number
from fdiv.tables.declarations import Declared, RowOptions
from fdiv.tasks.two_tables import TwoTables

DEFAULT_PROBLEMS = ("separate", "overlapped", "dependent")
FOLDS = 5  # the usual compromise between rows to fit and rows to score
_MAX_ROWS = 2**31 - 1  # the largest integer that a netCDF file holds


@attrs.frozen(eq=False)
class Draw:
    """One repeat's rows to fit, its rows to score, and the truth if it is known."""

    train: Samples
    test: Samples
    truth: problems.Problem | None = None
    options: dict[str, Any] = attrs.Factory(dict)  # what the fit is told of its rows
    scored: PairSampling | None = None


@attrs.frozen
class Description:
    """All that identifies a problem. `data` is "generated", or a digest of the user's rows."""

    case: str
    n_features: int
    numerator_rows: int
    denominator_rows: int
    data: str = "generated"


@attrs.frozen(eq=False)
class Case:
    description: Description
    samples: Samples | None = None
    declared: Sequence[Declared] = ()
    sampling: PairSampling | None = None

    def draw(self, seed: int) -> Draw:
        about = self.description
        sizes = about.numerator_rows, about.denominator_rows
        if self.samples is None or self.sampling is None:
            truth = problems.make(about.case, about.n_features, sizes, seed=seed)
            return Draw(Samples(truth.numerator, truth.denominator), truth.fresh(), truth)
        # Consecutive seeds are the folds of one shuffle, so that every row gets scored.
        shuffle, fold = divmod(seed, FOLDS)
        train, test = self.sampling.splits(FOLDS, np.random.default_rng([shuffle, 5]))[fold]
        seen = list(map(Declared.take, self.declared, train))
        options = {key: [getattr(own, key) for own in seen] for key in RowOptions._fields}
        return Draw(
            self.samples.take(train),
            self.samples.take(test),
            None,
            options,
            self.sampling.take(test),
        )


Cases: TypeAlias = dict[str, Case]


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def generated_cases(names: Any, n_features: Any, n_rows: Any) -> Cases:
    """Each name at each of `n_features`. A name may carry its own, as in "bumps:20"."""
    sizes = list(n_rows) if _is_list(n_rows) else [n_rows, n_rows]
    if len(sizes) != 2:
        raise ConfigError(f"n_rows must be one number, or one for each sample, not {n_rows!r}")
    first, second = (whole_number("n_rows", size, MIN_ROWS, _MAX_ROWS) for size in sizes)
    dimensions = list(n_features) if _is_list(n_features) else [n_features]
    found = []
    for spec in names if _is_list(names) else [names]:
        if not isinstance(spec, str):
            raise ConfigError(
                f"a problem is a name such as 'overlapped' or 'overlapped:5', not a "
                f"{type(spec).__name__}; give data of your own as samples=(numerator, denominator)"
            )
        name, colon, own = spec.partition(":")
        for given in [int(own) if own.isdecimal() else own] if colon else dimensions:
            d = whole_number(f"n_features of {name!r}", given, 1, MAX_FEATURES)
            problems.make(name, min(d, 2), 1)  # refuses an unknown name, or too few features
            if (name, d) in found:
                raise ConfigError(f"the problem '{name}:{d}' is given twice; drop one")
            found.append((name, d))
    if not found:
        raise ConfigError("there is no problem to run; give at least one name and one n_features")
    is_plain = not _is_list(n_features) and len(dict(found)) == len(found)
    return {
        name if is_plain else f"{name}:{d}": Case(Description(name, d, first, second))
        for name, d in found
    }


def given_case(
    samples: Any, columns: Sequence[str] | None, ignore: Sequence[str], options: RowOptions
) -> tuple[Cases, tuple[str, ...]]:
    """The user's samples and the notes on them. They are encoded once, for every fold alike."""
    if not isinstance(samples, tuple | list) or len(samples) != 2:
        raise ConfigError("samples must be a pair of tables: (numerator, denominator)")
    tables = dict(zip(("numerator", "denominator"), samples, strict=True))
    pair = TwoTables.open(Recipe(), 0, tables, columns, ignore, options, 2 * FOLDS)
    rows = Samples(*(np.ascontiguousarray(side, dtype=float) for side in pair.counted))
    declared = [own.take(own.counted) for own in pair.declared]
    digest = hashlib.sha256()
    for side in rows:
        digest.update(side.data)
    for name, own in zip(tables, declared, strict=True):
        for key in RowOptions._fields:
            if (values := getattr(own, key)) is not None:
                digest.update(f"{name} {key}".encode() + values.tobytes())
    description = Description("samples", rows.n_features, *rows.sizes, digest.hexdigest()[:32])
    said = *pair.encoding.notes, *pair.dependence.notes, *pair.dependence.doubts.values()
    return {"samples": Case(description, rows, declared, pair.dependence.pair)}, said
