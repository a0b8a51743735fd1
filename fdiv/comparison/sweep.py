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
            those. A single one is the base on which components vary. By default "auto", "ulsif",
            "d3-lfda" and "d3-lhss"; for another task the list starts with that task's own.
        problems: A list, or a mapping from labels. Each is a name, perhaps with its dimension, as
            in "bumps:20"; an object like `fdiv.problems.Problem`, which needs only its samples; a
            pair of tables; or a function of `n_features`, `n_rows` and `seed` that returns either;
            or one table, whose rows each repeat deals into two samples with a known ratio. By
            default "separate", "overlapped" and "dependent".
        task: What is ranked: the "ratio" itself, the `power` of the "test", the `auc` of
            "outliers", the `error` of "information" or of "weights", or the `cover` of "changes".
        divergence: A list of components to try, or a mapping from labels to them. A single one
            applies to every method. Components override the method's own; with no method, they
            override Pearson and the kernel model.
        model: The same.
        optimizer: The same. In a list, "none" fits on all the features.
        selector, outer_selector: The same.
        n_features: The generated problems' dimension, or a list of them; by default 10.
        n_rows: Their rows a sample, or a size for each; by default 1000, or 100 for the test.
        sizes: Several numbers of rows a sample, in place of `n_rows`; the dimension "size".
        metrics: Functions of a fit and its problem, by name. Each gives a number for each run.
            One that raises gives NaN and a warning. For another task than the ratio, its Dataset
            stands for the fit.
        samples: (numerator, denominator) in place of problems. Each repeat holds out a fifth.
            Or one frame or file, as in `problems`.
        columns: Use only these columns of the samples.
        ignore: Leave these columns of the samples out.
        encoders: For the samples' columns of text, as in `fdiv.fit`.
        groups, time, sample_weight: As in `fdiv.fit`. The held-out fifth and its loss follow them.
        loss: The divergence whose loss scores every method on held-out rows. The default is
            the Brier score of telling the samples apart by the ratio. It is bounded, so a few rows
            cannot decide the ranking. "pearson" estimates `error` up to a constant, but is noisy.
        repeats: How many seeds to run.
        seed: The first seed; the others count up from it.
        n_jobs: The number of processes, of one thread each; by default, every core.
        client: A `dask.distributed.Client`, or a scheduler's address, to run on instead.
            Workers need the same fdiv and plugins. Give each one thread, since a fit holds the
            interpreter's lock for much of its time.
        checkpoint: A file that keeps finished fits, so that a repeated call runs only the rest.
            A fit is reused only if its line of JSON passes its checksum, and the settings, rows,
            seed, Python, installed packages and components' source are unchanged. Fits with
            `metrics`, or with a component from a script, a notebook or an editable install, run
            every time, with a note. Lines that no longer apply stay in the file.
        progress: Whether to show a bar; by default, only on a terminal.

    Returns:
        A Dataset over "problem", any "size", "estimator" (the methods) or the varied components or
        both, and "repeat", with a table to print in `attrs["table"]`. Along "problem" lie `task`,
        `case`, `n_features`, `numerator_rows`, `denominator_rows`, `criterion` (what is ranked),
        `folded` (whether a fifth is held out) and `data`, a digest. Another task has its own
        measures in place of the first five entries.

        - `error`: ½ E_de (r̂ - r)², or NaN with no truth. A relative fit is converted to the plain
          ratio first, so where it reaches its ceiling of 1/α the error is huge.
        - `loss`, `gain`: on held-out rows. The constant ratio has a loss of 0; lower is better.
        - `divergence`, `true_divergence`: the fit's estimate, and the truth. Where "divergence" is
          a dimension, the estimate is `estimated_divergence`.
        - `angle`: the largest, in radians, from the true subspace to the one found; 0 if either
          contains the other, and NaN with no optimizer or no truth.
        - `n_components`: the chosen dimension.
        - `time`, `cpu_seconds`: wall-clock and processor seconds of one run, on one thread.
        - `status`: "ok", "refused" or "failed"; "missing" where merged sweeps leave a gap.
        - `reason`, `warning`: why there is no result, and what the fit warned of.
        - `best`, `comparable`: the best mean, and that or a tie with it; not over "repeat".
        - `same_as`: the first method that gave the same ratio in every run, if any.
        - `config`: each method's full config as JSON.

    .. rubric:: What a problem may have

    - `ratio(x)` or `log_ratio(x)`: methods are ranked by `error`. Otherwise they are ranked by
      `gain`, or by `loss` if one is named or the pair is given as `samples`.
    - `fresh()`, giving two more samples: those are scored. With only a true ratio, the
      denominator's fitted rows are scored, and stand for the numerator's when weighted by it.
    - Neither: a repeat fits on four fifths of the rows and scores the rest, and five consecutive
      repeats are the folds of one shuffle. Each sample needs 10 rows.
    - `basis`: `angle` is measured.
    - `divergence(divergence)`: the truth. Otherwise that comes from the true ratio.

    A function is also called once in the planning, so that a mistake is raised at once.

    One table needs 50 rows. Each sample has at most two fifths of them, and the rest are scored.
    The log ratio is a random bounded function of two random features' normal scores: a slope, a
    curve and an interaction. Its deviation is about 1; for "information" 2, for "outliers" 10, and
    for "test" 10 over the root of the rows. `groups`, `time` and `sample_weight` must name columns.

    .. rubric:: The other tasks

    - "test": `power` is 1 if it rejects at 5%. Beside it are `p_value`, and `false_alarms`, which
      is the same once the rows or groups are dealt out afresh. A test whose false alarms exceed 5%,
      by a binomial test at 1%, gets no mark.
    - "outliers": half the numerator is the reference. The candidates are the other half, and 5% as
      many rows of the denominator.
    - "information": both samples are x, and each row's sample is y. `error` is the gap in nats
      between `information` and `true_information`. It needs a true ratio.
    - "weights": the denominator is weighted towards the numerator, with `alpha=0`. `error` is half
      the mean squared gap to the true weights, which have mean 1. It needs a true ratio.
    - "changes": four segments of shuffled rows, from the samples in turn. `cover` is the mean over
      rows of their true segment's best Jaccard index with a found one. It takes no `groups`, `time`
      or `sample_weight`.

    .. rubric:: Ties

    One wild run blunts a t-test, so a tie with the best passes three checks. A two-sided paired
    t-test at 1% cannot separate them, with Nadeau and Bengio's corrected variance where folds share
    rows. Nor can a signed-rank test, where the repeats are fresh draws. And the mean is behind by
    at most half of the best, or two deviations of the best one's runs. A method that was refused or
    failed in any repeat gets no mark.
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
