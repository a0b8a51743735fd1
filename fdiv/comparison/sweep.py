"""`fdiv.compare`: plan the trials, run those that no checkpoint holds, and rank the results."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.comparison.cases import DEFAULT_PROBLEMS, Cases, generated_cases, given_case
from fdiv.comparison.checkpoint import Checkpoint
from fdiv.comparison.dataset import Cell, build_dataset
from fdiv.comparison.identity import digest, method_digest
from fdiv.comparison.methods import Contender, contenders
from fdiv.comparison.running import run_trials
from fdiv.comparison.trial import Record, Trial
from fdiv.contracts import Divergence
from fdiv.parallel import threads
from fdiv.registry.config import component, name_of, plain_settings
from fdiv.results.dataset import stamp
from fdiv.support.errors import ConfigError
from fdiv.support.limits import whole_number
from fdiv.support.progress import progress_bar
from fdiv.tables.declarations import RowOptions

MAX_TRIALS = 1_000_000  # their records and keys are all held in memory


def compare(
    methods: "Method | Iterable[Method] | Mapping[str, Method] | None" = None,
    problems: str | Iterable[str] | None = None,
    *,
    divergence: object = None,
    model: object = None,
    optimizer: object = None,
    selector: object = None,
    n_features: int | Iterable[int] | None = None,
    n_rows: int | tuple[int, int] | None = None,
    samples: tuple[object, object] | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    loss: object = "divergences:relative-pearson",
    repeats: int = 10,
    seed: int = 0,
    n_jobs: int | None = None,
    client: object = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Fit several methods on the same problems and seeds, and rank them.

    Args:
        methods: A list of anything that `fdiv.fit` takes as `method`, or a mapping from labels to
            those. A single one is the base on which components vary.
        problems: Names from `fdiv.problems`, each perhaps with its dimension: "bumps:20". By
            default "separate", "overlapped" and "dependent".
        divergence: A list of components to try, or a mapping from labels to them. A single one
            applies to every method.
        model: The same.
        optimizer: The same. In a list, "none" fits on all the features.
        selector: The same.
        n_features: The generated problems' dimension, or a list of them; by default 10.
        n_rows: Their rows a sample, or a size for each; by default 1000.
        samples: (numerator, denominator) in place of problems. Each repeat holds out a fifth.
        columns: Use only these columns of the samples.
        ignore: Leave these columns of the samples out.
        groups, time, sample_weight: As in `fdiv.fit`. The held-out fifth and its loss follow them.
        loss: The divergence whose loss scores every method on held-out rows.
        repeats: How many seeds to run.
        seed: The first seed; the others count up from it.
        n_jobs: The number of processes, of one thread each; by default, every core.
        client: A `dask.distributed.Client`, or a scheduler's address, to run on instead.
        checkpoint: A file that keeps finished fits, so that a repeated call runs only the rest.
        progress: Whether to show a bar; by default, only on a terminal.

    Returns:
        A Dataset over "problem", "estimator" (the methods) or the varied components or both, and
        "repeat". It holds `error`, `loss`, `angle`, `n_components`, `time`, `status` and `reason`
        for each fit, the marks `best` and `comparable`, and a table to print in `attrs["table"]`.
    """
    first = whole_number("seed", seed, 0, 2**31 - 1 - MAX_TRIALS)
    seeds = range(first, first + whole_number("repeats", repeats, 1, MAX_TRIALS))
    judge = component("divergence", loss)
    varied = {
        "divergence": divergence,
        "model": model,
        "optimizer": optimizer,
        "selector": selector,
    }
    axes, field = contenders(methods, varied)
    notes: Sequence[str] = ()
    options = RowOptions(groups, time, sample_weight)
    if samples is None:
        if any(option is not None for option in options):
            raise ConfigError(
                "groups, time and sample_weight describe the rows of samples; give those"
            )
        if columns is not None or ignore:
            raise ConfigError("columns and ignore choose among the columns of samples; give those")
        cases = generated_cases(
            DEFAULT_PROBLEMS if problems is None else problems,
            10 if n_features is None else n_features,
            1000 if n_rows is None else n_rows,
        )
    elif any(option is not None for option in (problems, n_features, n_rows)):
        raise ConfigError(
            "problems and their numbers of features and rows are for generated data; give those "
            "or your own samples, not both"
        )
    else:
        cases, notes = given_case(samples, columns, ignore, options)
    if (total := len(cases) * len(field) * len(seeds)) > MAX_TRIALS:
        raise ConfigError(f"the sweep has {total} fits, and the most is {MAX_TRIALS}; split it up")
    with threads(n_jobs) as workers:
        kept = Checkpoint(checkpoint)

    records, todo = _plan(field, cases, seeds, judge, kept)
    finished = run_trials([trial for _, _, trial in todo], cases, workers, client)
    with progress_bar("Comparing", len(todo), show=progress) as bar, contextlib.closing(finished):
        for position, record in finished:
            cell, key, _ = todo[position]
            records[cell] = record
            kept.add(key, record)
            bar.update()

    descriptions = {label: case.description for label, case in cases.items()}
    configs = [contender.config for contender in field]
    attributes = _attributes(field, judge, notes)
    return build_dataset(descriptions, axes, seeds, records, configs, attributes)


def _plan(
    field: list[Contender], cases: Cases, seeds: range, judge: Divergence, kept: Checkpoint
) -> tuple[dict[Cell, Record], list[tuple[Cell, str, Trial]]]:
    """The records already known, and the trials still to run with their cells and keys."""
    digests = {c.labels: method_digest(c.estimator, judge) for c in field if c.estimator}
    records, todo = {}, []
    # Seed by seed, so that an interrupted sweep has whole repeats to show.
    for seed, problem, contender in itertools.product(seeds, cases, field):
        cell = (problem, contender.labels, seed)
        if contender.estimator is None:
            records[cell] = Record(status="refused", reason=contender.refusal)
            continue
        key = digest(digests[contender.labels], attrs.astuple(cases[problem].description), seed)
        if key in kept.records:
            records[cell] = kept.records[key]
        else:
            todo.append((cell, key, Trial(contender.estimator, problem, seed, judge)))
    return records, todo


def _attributes(field: list[Contender], judge: Divergence, notes: Sequence[str]) -> dict[str, Any]:
    estimators = [contender.estimator for contender in field if contender.estimator]
    stamps = [stamp(estimator, 0, notes) for estimator in estimators or [Estimator()]]
    plugins = {name: by for each in stamps for name, by in json.loads(each["plugins"]).items()}
    return {
        "loss": json.dumps({"name": name_of(judge), **plain_settings(judge)}, default=repr),
        "versions": stamps[0]["versions"],
        "plugins": json.dumps(plugins),
        "notes": stamps[0]["notes"],
    }
