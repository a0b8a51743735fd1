"""A call's tables and settings, checked and read: to start a monitor, or to resume one."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import attrs
import pandas as pd

from fdiv._estimator import Estimator
from fdiv.reading.frames import Table, as_table
from fdiv.reading.names import match
from fdiv.reading.spelling import Spelling
from fdiv.reading.vectors import fitted_lengths
from fdiv.registry.encoders import Encoders, encoder_name
from fdiv.rows.clues import Clues
from fdiv.rows.subjects import find_subjects, named_columns
from fdiv.support.errors import ConfigError, FdivWarning, InputError, warn_of
from fdiv.support.wording import Note, Topic, brief, listed
from fdiv.tables import Encoding
from fdiv.tables.alignment import align
from fdiv.tables.declarations import Declared, Lookup, RowOptions
from fdiv.tables.learning import by_column, reading_notes
from fdiv.tasks.monitor.log import Log, monitored_columns
from fdiv.tasks.monitor.periods import EPOCH_UNITS, Periods, epoch_unit, shown
from fdiv.tasks.monitor.reference import prepared
from fdiv.tasks.monitor.state import DEFAULT_METHOD, State
from fdiv.tasks.monitor.strays import without_undated

_STATED = ("separator", "sheets")


class EmptyBatchError(InputError):
    """For a monitor that has started, it is an alarm."""


class Settings(NamedTuple):
    recipe: Estimator
    seed: int
    every: int | str | None
    columns: list[str] | None
    ignore: list[str]
    options: RowOptions


def _stream_table(
    stream: object,
    usual: Spelling,
    options: dict[str, str | None],
    lengths: Mapping[str, int] | None = None,
) -> tuple[Table, list[Note]]:
    """A day's file may not show its order of day and month, and then the reference's holds."""
    table = as_table(stream, "stream", usual, lengths)
    stated = {name: getattr(table.spelling, name) or getattr(usual, name) for name in _STATED}
    if not len(table.index):
        raise EmptyBatchError("stream has no rows; a monitor starts with its first rows")
    markers = tuple(dict.fromkeys([*usual.missing, *table.spelling.missing]))
    spelling = attrs.evolve(table.spelling.completed(usual), missing=markers, **stated)
    notes = reading_notes([table])
    table = attrs.evolve(table, origin=attrs.evolve(table.origin, spelling=spelling))
    if options["time"] and "" not in options.values():  # an array needs every row
        table, undated = without_undated(table, options["time"])
        notes += undated
    warn_of({note: FdivWarning for note in notes if note.topic is Topic.DOUBT})
    return table, notes


def _remembered(usual: Spelling, latest: Spelling) -> Spelling:
    """How to read the next batch: as the latest, whose spelling the usual one has completed."""
    stated = {name: getattr(latest, name) for name in (*_STATED, "missing")}
    return attrs.evolve(
        usual,
        decimal=latest.decimal,
        day_first=latest.day_first,
        **stated,
    )


def _names(options: RowOptions) -> dict[str, str | None]:
    given = {k: None if x is False else x for k, x in options.sampling.items()}
    return {k: x if isinstance(x, str | None) else "" for k, x in given.items()}


def _check_alike(own: Declared, *, has_time: bool, is_dated: bool, has_groups: bool) -> None:
    if (has_time, is_dated) != (own.time is not None, own.is_dated):
        raise InputError("the time must be dates in both the reference and the stream, or numbers")
    if has_groups != (own.groups is not None):
        raise InputError("groups must be given for both the reference and the stream, or neither")


def _from_epoch(own: Declared, unit: str) -> Declared:
    """In its own unit if it shows one, since a feed may change that."""
    if not unit or own.time is None or own.is_dated:
        return own
    days = own.time / EPOCH_UNITS[epoch_unit(own.time[own.counted]) or unit]
    return attrs.evolve(own, time=days, local_time=days, is_dated=True)


def _with_subjects(
    tables: Sequence[Table], options: RowOptions, settings: Settings
) -> tuple[RowOptions, Clues]:
    """With a column that names subjects as the groups, if every row has one."""
    forced, names = settings.columns or [], tables[0].names
    features = forced or [name for name in names if name not in settings.ignore]
    if options.groups is None and (found := find_subjects(tables, 2, features, forced)):
        columns = named_columns(tables, found.name)
        is_whole = all(own and (own.cells.codes >= 0).all() for own in columns)
        if found.name in found.ids and is_whole:
            return options._replace(groups=found.name), Clues(ids=[found.name])
    return options, Clues()


def start(reference: object, stream: object, settings: Settings) -> tuple[State, Log, list[Note]]:
    """A state that has seen nothing yet, its first batch, and the notes on that batch."""
    first, options, every = as_table(reference, "reference"), settings.options, settings.every
    assert every is not None
    second, notes = _stream_table(stream, first.spelling, _names(options))
    tables = first, second
    if options.time is None and all(isinstance(own.index, pd.DatetimeIndex) for own in tables):
        options = options._replace(time=tuple(own.index.to_series() for own in tables))
    options, clues = _with_subjects(tables, options, settings)
    lookups = list(map(Lookup.of, tables))
    (own, other), ignore = options.read(lookups, settings.columns, settings.ignore, 1, (1, 1))
    has_time, has_groups, unit = own.time is not None, own.groups is not None, ""
    if isinstance(every, str) and own.time is not None and not own.is_dated:
        if not (unit := epoch_unit(own.time[own.counted])):
            raise ConfigError(
                f"every={every!r} needs dates, but the time holds numbers that are not seconds or "
                "their fractions since 1970; convert them, or give every as a number of rows"
            )
        own, other = _from_epoch(own, unit), _from_epoch(other, unit)
    _check_alike(other, has_time=has_time, is_dated=own.is_dated, has_groups=has_groups)
    if isinstance(every, str) and not own.is_dated:
        raise ConfigError(
            f"every={every!r} needs dates: name their column in --time (time=), or give every as a "
            "number of rows"
        )
    align(tables, settings.columns, ignore)  # which refuses columns that only one of them has
    present = [name for name in ignore if match([name], first.names)[0] is not None]
    encoding = monitored_columns(
        first.keeping_spellings(), settings.columns, present, options.for_text([own])
    )
    encoding = clues.noted_in(encoding)
    whole, batch = Log.read(first, encoding, own, 0.0), Log.read(second, encoding, other, 0.0)
    kept = prepared(
        whole, every, settings.seed, partial(shown, is_dated=own.is_dated), is_dated=own.is_dated
    )
    read_as = [Note(f"the time is read as {unit} since 1970, in UTC")] * bool(unit)
    # A later batch is written as the first was, or else as the reference was.
    spelling = _remembered(encoding.spelling, second.spelling)
    encoding = attrs.evolve(
        encoding, spelling=spelling, notes=(*encoding.notes, *read_as, *kept.notes)
    )
    nothing = batch.take(slice(0))
    state = State(
        recipe=settings.recipe,
        seed=settings.seed,
        encoding=encoding,
        options=_names(options),
        is_dated=own.is_dated,
        is_weighted=other.sample_weight is not None,
        periods=Periods(every, float(batch.period_times[0])),
        time_unit=unit,
        reference=kept.rows,
        reference_periods=kept.periods,
        reference_digest=whole.digest(is_timed=has_time),
        volume=kept.volume,
        pending=nothing,
        retained=nothing,
        strays=nothing,
    )
    warn_of({note: FdivWarning for note in kept.notes if note.topic is Topic.DOUBT})
    return state, batch, notes


def check_same(state: State, settings: Settings) -> None:
    """A setting that is left at its default stands for the state's own."""
    columns = sorted(state.encoding.columns)
    is_default = settings.recipe.to_config() == Estimator.from_config(DEFAULT_METHOD).to_config()
    given: dict[str, Any] = _names(settings.options) | {
        "every": settings.every,
        "seed": settings.seed or None,
    }
    given["method"] = None if is_default or state.is_upgraded else settings.recipe.to_config()
    given["columns"] = sorted(set(settings.columns or columns) - set(settings.ignore))
    stored: dict[str, Any] = state.options | {"every": state.periods.every, "seed": state.seed}
    stored |= {"method": state.recipe.to_config(), "columns": columns}
    refused = {name for name, value in settings.options.sampling.items() if value is False}
    for name, value in given.items():
        if (value is not None or name in refused) and value != stored[name]:
            was = f" ({brief(stored[name])})" * (name != "method")
            raise ConfigError(
                f"{name} is not what the state was started with{was}; leave it out, or start a new "
                "state"
            )


def _batch_option(state: State, table: Table, name: str, given: Any) -> Any:
    stored = state.options[name]
    if name == "sample_weight" and not state.is_weighted:  # only the reference had weights
        stored = stored if stored and Lookup.of(table).find(stored) else None
    if not isinstance(given, str | None):
        return given[1] if isinstance(given, tuple) and given[:1] and given[0] is None else given
    if stored == "" and name == "time" and isinstance(table.index, pd.DatetimeIndex):
        return table.index.to_series()
    if stored == "":
        raise ConfigError(f"the state was started with an array as {name}; give the batch's too")
    return stored


def _with_encoders(encoding: Encoding, given: Encoders) -> Encoding:
    """A state holds no function, so every call gives that again."""
    rules = dict(zip(encoding.columns, encoding.rules, strict=True))
    for name, encoder in by_column(given, encoding.columns).items():
        prose = rules[name].prose
        if not (prose and prose.encoder == encoder_name(encoder)):
            raise ConfigError(
                f"the state was not started with this encoder for column {name!r}; leave it out, "
                "or start a new state"
            )
        rules[name] = attrs.evolve(rules[name], prose=prose.encoded_by(encoder))
    return attrs.evolve(encoding, rules=tuple(rules.values()))


def resume(state: State, stream: object, settings: Settings) -> tuple[State, Log, list[Note]]:
    """That state, its next batch, and the notes on that batch."""
    known = _with_encoders(state.encoding, settings.options.encoders)
    table, notes = _stream_table(
        stream, known.spelling, state.options, fitted_lengths(known.inputs, known.columns)
    )
    given = (_batch_option(state, table, *each) for each in settings.options.sampling.items())
    (own,), named = RowOptions(*given).read([Lookup.of(table)], None, settings.ignore, 1, (1,))
    own, has_groups = _from_epoch(own, state.time_unit), state.reference.groups is not None
    _check_alike(own, has_time=state.is_timed, is_dated=state.is_dated, has_groups=has_groups)
    if state.reference.local is None:  # it was started in UTC, and its periods must stay put
        own = attrs.evolve(own, local_time=None)
    found = match(known.inputs, table.names) + match(named, table.names)
    if table.named and (extra := [x for at, x in enumerate(table.names) if at not in found]):
        notes.append(Note(f"not monitored, as the reference lacks it: {listed(extra)}"))
    batch = Log.read(table, known, own, state.pending.times[-1] + 1)
    encoding = attrs.evolve(known, spelling=_remembered(known.spelling, table.spelling))
    return attrs.evolve(state, encoding=encoding), batch, notes
