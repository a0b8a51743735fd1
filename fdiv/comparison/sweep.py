"""`fdiv.compare`: plan the trials, run those that no checkpoint holds, and rank the results."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.comparison.cases import CaseBuilder, Cases
from fdiv.comparison.checkpoint import Checkpoint
from fdiv.comparison.dataset import Cell, build_dataset
from fdiv.comparison.draws import GivenPair, ReadOptions
from fdiv.comparison.keys import trial_keys
from fdiv.comparison.layout import RESERVED
from fdiv.comparison.methods import Variant, method_variants
from fdiv.comparison.running import run_trials
from fdiv.comparison.tasks import Task, task_named
from fdiv.comparison.trial import Metrics, Record, Trial
from fdiv.contracts import Divergence
from fdiv.parallel import threads
from fdiv.registry.config import component, name_of, plain_settings
from fdiv.registry.encoders import Encoders
from fdiv.results.dataset import stamp
from fdiv.support.errors import ConfigError
from fdiv.support.limits import whole_number
from fdiv.support.progress import progress_bar
from fdiv.tables.declarations import RowOptions

MAX_TRIALS = 1_000_000  # their records and keys are all held in memory
_DEFAULT_LOSS = "divergences:relative-pearson"


def compare(
    methods: "Method | Iterable[Method] | Mapping[str, Method] | None" = None,
    problems: object = None,
    *,
    task: str = "ratio",
    divergence: object = None,
    model: object = None,
    optimizer: object = None,
    selector: object = None,
    outer_selector: object = None,
    n_features: int | Iterable[int] | None = None,
    n_rows: int | tuple[int, int] | None = None,
    sizes: Iterable[int] | None = None,
    metrics: Metrics | None = None,
    samples: object = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    loss: object = _DEFAULT_LOSS,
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
        problems: A list, or a mapping from labels. Each is a name, perhaps with its dimension, as
            in "bumps:20"; an object like `fdiv.problems.Problem`, which needs only its samples; a
            pair of tables; or a function of `n_features`, `n_rows` and `seed` that returns either;
            or one table, whose rows each repeat deals into two samples with a known ratio. By
            default "separate", "overlapped" and "dependent".
        task: What is ranked: the "ratio" itself, the `power` of the "test", the `auc` of
            "outliers", the `error` of "information" or of "weights", or the `cover` of "changes".
        divergence: A list of components to try, or a mapping from labels to them. A single one
            applies to every method.
        model: The same.
        optimizer: The same. In a list, "none" fits on all the features.
        selector, outer_selector: The same.
        n_features: The generated problems' dimension, or a list of them; by default 10.
        n_rows: Their rows a sample, or a size for each; by default 1000, or 100 for the test.
        sizes: Several numbers of rows a sample, in place of `n_rows`; the dimension "size".
        metrics: Functions of a fit and its problem, by name. Each gives a number for each run.
            For another task than the ratio, its Dataset stands for the fit.
        samples: (numerator, denominator) in place of problems. Each repeat holds out a fifth.
            Or one frame or file, as in `problems`.
        columns: Use only these columns of the samples.
        ignore: Leave these columns of the samples out.
        encoders: For the samples' columns of text, as in `fdiv.fit`.
        groups, time, sample_weight: As in `fdiv.fit`. The held-out fifth and its loss follow them.
        loss: The divergence whose loss scores every method on held-out rows.
        repeats: How many seeds to run.
        seed: The first seed; the others count up from it.
        n_jobs: The number of processes, of one thread each; by default, every core.
        client: A `dask.distributed.Client`, or a scheduler's address, to run on instead.
        checkpoint: A file that keeps finished fits, so that a repeated call runs only the rest.
            Fits with `metrics`, or with code that is not installed, run every time.
        progress: Whether to show a bar; by default, only on a terminal.

    Returns:
        A Dataset over "problem", "estimator" (the methods) or the varied components or both, and
        "repeat". It holds the task's measures and `cpu_seconds` for each run, the marks
        `best` and `comparable`, and a table to print in `attrs["table"]`.
    """
    row_options = RowOptions(groups, time, sample_weight, encoders)
    first = whole_number("seed", seed, 0, 2**31 - 1 - MAX_TRIALS)
    seeds = range(first, first + whole_number("repeats", repeats, 1, MAX_TRIALS))
    scoring, chosen = component("divergence", loss), task_named(task)
    if task != "ratio" and loss != _DEFAULT_LOSS:
        raise ConfigError(f"loss scores a ratio, and the task {task!r} has a measure of its own")
    if task == "changes" and any(
        x is not None and x is not False for x in row_options.sampling.values()
    ):
        raise ConfigError(
            "the task 'changes' makes its series of shuffled rows, so it takes no groups, time or "
            "sample_weight; leave those columns out with ignore"
        )
    varied = {
        "divergence": divergence,
        "model": model,
        "optimizer": optimizer,
        "selector": selector,
        "outer_selector": outer_selector,
    }
    defaults = chosen.default_method, "auto", "ulsif", "d3-lfda", "d3-lhss"
    axes, variants = method_variants(methods, varied, defaults)
    metrics = _checked_metrics({} if metrics is None else metrics, chosen)
    if problems is None and isinstance(samples, str | os.PathLike | pd.DataFrame):
        problems, samples = {"table": Path(samples) if isinstance(samples, str) else samples}, None
    if samples is not None:
        if any(option is not None for option in (problems, n_features, n_rows)):
            raise ConfigError(
                "problems and their numbers of features and rows are for generated data; give "
                "those or your own samples, not both"
            )
        if not isinstance(samples, tuple | list) or len(samples) != 2:
            raise ConfigError(
                "samples must be a pair of tables, (numerator, denominator), or a frame"
            )
        problems = {"samples": GivenPair(*samples)}
    no_truth = "gain" if samples is None and loss == _DEFAULT_LOSS else "loss"
    read_options = ReadOptions(columns, ignore, row_options)
    builder = CaseBuilder(n_features, n_rows, sizes, read_options, no_truth, task)
    cases = builder.cases(("separate", "overlapped", "dependent") if problems is None else problems)
    if (total := len(cases) * len(variants) * len(seeds)) > MAX_TRIALS:
        raise ConfigError(f"the sweep has {total} fits, and the most is {MAX_TRIALS}; split it up")
    with threads(n_jobs) as workers:
        saved = Checkpoint(checkpoint)

    keys, unkept = (
        ({}, []) if checkpoint is None else trial_keys(variants, cases, seeds, scoring, metrics)
    )
    kept = {cell: saved.records[key] for cell, key in keys.items() if key in saved.records}
    records, todo = _plan(variants, cases, seeds, scoring, metrics, kept)
    finished = run_trials([trial for _, trial in todo], cases, workers, client)
    with progress_bar("Comparing", len(todo), show=progress) as bar, contextlib.closing(finished):
        for position, record in finished:
            cell, _ = todo[position]
            records[cell] = record
            saved.add(keys.get(cell), record)
            bar.update()

    descriptions = {label: case.description for label, case in cases.items()}
    configs = [variant.config for variant in variants]
    notes = dict.fromkeys(note for case in cases.values() for note in case.notes)
    attributes = _attributes(variants, scoring, [*notes, *unkept])
    measures = [name for name in (*chosen.measures, *metrics) if name not in RESERVED]
    return build_dataset(descriptions, axes, seeds, records, configs, attributes, measures)


def _checked_metrics(metrics: object, task: Task) -> Metrics:
    if not isinstance(metrics, Mapping) or not all(map(callable, metrics.values())):
        raise ConfigError("metrics must be a mapping from names to functions of (fit, problem)")
    for name in metrics:
        if name in RESERVED or name in task.measures:
            raise ConfigError(
                f"the result has a {name!r} of its own; give that metric another name"
            )
        if not (isinstance(name, str) and re.fullmatch(r"\w([ -.0-~]*[!-.0-~])?", name, re.ASCII)):
            raise ConfigError(
                f"the metric {name!r} needs a name that netCDF can hold: ASCII, with no slash"
            )
    return dict(metrics)


def _plan(
    variants: list[Variant],
    cases: Cases,
    seeds: range,
    scoring: Divergence,
    metrics: Metrics,
    kept: Mapping[Cell, Record],
) -> tuple[dict[Cell, Record], list[tuple[Cell, Trial]]]:
    """The records already known, and the trials still to run with their cells."""
    records, todo = {}, []
    # Seed by seed, so that an interrupted sweep has whole repeats to show.
    for seed, problem, variant in itertools.product(seeds, cases, variants):
        cell = (problem, variant.labels, seed)
        if variant.estimator is None:
            records[cell] = Record(status="refused", reason=variant.refusal)
        elif cell in kept:
            records[cell] = kept[cell]
        else:
            todo.append((cell, Trial(variant.estimator, problem, seed, scoring, metrics)))
    return records, todo


def _attributes(
    variants: list[Variant], scoring: Divergence, notes: Sequence[str]
) -> dict[str, Any]:
    estimators = [variant.estimator for variant in variants if variant.estimator]
    stamps = [stamp(estimator, 0, notes) for estimator in estimators or [Estimator()]]
    plugins = {name: by for each in stamps for name, by in json.loads(each["plugins"]).items()}
    return {
        "loss": json.dumps({"name": name_of(scoring), **plain_settings(scoring)}, default=repr),
        "versions": stamps[0]["versions"],
        "plugins": json.dumps(plugins),
        "notes": stamps[0]["notes"],
    }
