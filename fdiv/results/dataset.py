"""The one builder of a fit's Dataset, and the stamp that every result carries."""

import functools
import json
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fdiv.contracts import FloatArray, Scores
from fdiv.findings.finding import Finding
from fdiv.fitting import diagnostics
from fdiv.fitting.importance import column_measures
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.predictor import Predictor
from fdiv.fitting.tuning import Tuned, scored
from fdiv.fitting.verdict import Verdict
from fdiv.parallel import thread_map
from fdiv.registry.catalog import registry
from fdiv.registry.checks import checked_scores
from fdiv.registry.config import parts_of
from fdiv.registry.recipe import Recipe
from fdiv.results.judgements import is_bound
from fdiv.results.zoned import label_variable, writable
from fdiv.rows.dependence import SampleSizes
from fdiv.rows.sources import ArraySource
from fdiv.support.wording import Topic
from fdiv.tables import Encoding

Variables = dict[str, Any]
DIVERGENCE_VARIABLES = "divergence", "divergence_se", "divergence_is_bound"  # in a task's result


@functools.cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("fdiv", "numpy", "scipy", "pandas", "xarray")}


def stamp(
    recipe: Recipe, seed: int, notes: Iterable[str] = (), warnings: Iterable[str] = ()
) -> dict[str, Any]:
    """A result's attributes. Lists and mappings are JSON strings, which netCDF can hold."""
    notes = list(notes)
    doubts = [note for note in notes if getattr(note, "topic", None) is Topic.DOUBT]
    entries = (registry().entry_of(type(part)) for part in parts_of(recipe))
    plugins = {entry.plugin: entry.origin for entry in entries if entry is not None}
    return {
        "config": json.dumps(recipe.to_config(), default=repr),
        "seed": seed if seed < 2**31 else str(seed),
        "versions": json.dumps(_library_versions()),
        "plugins": json.dumps(plugins),
        "notes": json.dumps([note for note in notes if note not in doubts]),
        "warnings": json.dumps([*doubts, *warnings]),
    }


def own_stamp(
    recipe: Recipe | None, own: str, seed: int, notes: Iterable[str], warnings: Iterable[str] = ()
) -> dict[str, Any]:
    """The stamp of a task that without a `recipe` has its `own` method."""
    attributes = stamp(recipe or Recipe(), seed, notes, warnings)
    return attributes if recipe else attributes | {"method": own, "config": "{}", "plugins": "{}"}


def row_coordinate(index: "pd.Index[Any]", name: str = "row") -> dict[str, Any]:
    """A table's index as the coordinate of one dimension, for a result that is made `writable`."""
    return {name: label_variable(index, name)}


def _extended(result: xr.Dataset, variables: Variables, **attributes: str) -> xr.Dataset:
    """Unlike `assign`, it keeps the coordinates last, as a saved and reopened result has them."""
    coordinates = {name: result[name].variable for name in result.coords}
    known = {name: result[name].variable for name in result.data_vars}
    return writable(xr.Dataset(known | variables, coordinates, result.attrs | attributes))


def with_sample_sizes(result: xr.Dataset, sample_sizes: SampleSizes) -> xr.Dataset:
    """`result` with what it rests on, by sample if it has several."""
    values = {
        "n_groups": np.array(sample_sizes.n_units),
        "effective_rows": np.array(sample_sizes.effective_rows, float),
    }
    count = result.sizes.get("sample")
    variables = {name: ("sample", own[:count]) if count else own[0] for name, own in values.items()}
    doubts = json.dumps(list(sample_sizes.doubts))
    return _extended(result, variables, sampling_unit=sample_sizes.units, doubts=doubts)


def tested_result(outcome: Outcome, verdict: Verdict) -> xr.Dataset:
    variables = {"p_value": verdict.p_value, "differ": verdict.differ}
    return _extended(build_result(outcome), variables, tested_rows="all")


def build_result(outcome: Outcome) -> xr.Dataset:
    encoding, predictor, choice = outcome.encoding, outcome.predictor, outcome.choice
    selection = choice.selection
    winner = choice.used[selection.best]
    importance, marginal = column_measures(outcome)
    weights = np.eye(len(choice.names))[selection.best]
    variables: Variables = {
        **estimates(outcome),
        "n_rows": ("sample", np.array(outcome.sizes)),
        "n_components": predictor.n_components,
        **_subspace(encoding, predictor),
        "feature_importance": ("feature", importance),
        "marginal_difference": ("feature", marginal),
        "candidate_loss": ("candidate", np.asarray(selection.loss, dtype=float)),
        "candidate_weight": ("candidate", selection.blend.weights if selection.blend else weights),
        "search_trace": ("step", np.array(winner.trace, dtype=float)),
    }
    coordinates: Variables = {
        "sample": ["numerator", "denominator"],
        "feature": list(encoding.columns),
        "component": np.arange(predictor.n_components),
        "candidate": list(choice.names),
    }
    if "encoded_basis" in variables:
        coordinates["encoded"] = list(encoding.features)
    _add_selection(outcome.tuned, variables, coordinates)

    attributes = {
        "winner": choice.names[selection.best],
        "status": str(winner.status),
        **stamp(outcome.recipe, outcome.seed, outcome.notes, outcome.warnings),
    }
    return with_sample_sizes(xr.Dataset(variables, coordinates, attributes), outcome.sample_sizes)


def estimates(outcome: Outcome) -> dict[str, float]:
    recipe, predictor, held_out = outcome.recipe, outcome.predictor, outcome.choice.selection.scores
    sampling = scored(outcome.choice.selection, outcome.sampling)
    losses = diagnostics.clipped_losses(recipe.divergence, held_out, sampling)
    seen = Scores(
        *thread_map(lambda x: ArraySource(x).apply(predictor.score_scaled), outcome.pilot)
    )
    seen = checked_scores(recipe.model, seen, outcome.pilot.sizes)
    own = recipe.divergence.numerator_loss(seen[0]), recipe.divergence.denominator_loss(seen[1])
    bound = 0.0 - float(outcome.sampling.mean(Scores(own[0].value, own[1].value)))
    penalty = sum(member.fit.penalty for member in predictor.members)
    sizes, n_features = outcome.sampling.effective_rows(outcome.pilot), outcome.pilot.n_features
    error = diagnostics.divergence_error(recipe.divergence, losses, sampling, sizes, n_features)
    found = {
        "divergence": 0.0 - float(sampling.mean(losses)),
        "divergence_se": error,
        "divergence_ceiling": diagnostics.ceiling(recipe.divergence, held_out),
        "divergence_uncapped": diagnostics.uncapped(recipe.divergence, held_out, sampling),
        "divergence_a": bound,
        "divergence_b": bound - penalty,
        "auc": diagnostics.held_out_auc(held_out, sampling),
    }
    return found | {"divergence_is_bound": is_bound(found)}


def _subspace(encoding: Encoding, predictor: Predictor) -> Variables:
    """The basis and scaling by column and, where a column became several features, by feature."""
    basis, scaling = predictor.basis(), predictor.scaling

    def over(dimension: str, prefix: str, loadings: FloatArray, features: Any) -> Variables:
        return {
            f"{prefix}basis": (("component", dimension), loadings),
            f"{prefix}center": (dimension, scaling.center[features].copy()),
            f"{prefix}scale": (dimension, scaling.scale[features].copy()),
        }

    if encoding.features == encoding.columns:
        return over("feature", "", basis, slice(None))
    sources = np.array(encoding.sources)
    first = np.unique(sources, return_index=True)[1]
    lengths = np.zeros((len(encoding.columns), len(basis)))
    np.add.at(lengths, sources, np.square(basis.T))
    by_column = np.copysign(np.sqrt(lengths.T), basis[:, first])
    return over("feature", "", by_column, first) | over("encoded", "encoded_", basis, slice(None))


def finding_variables(findings: Sequence[Finding]) -> Variables:
    """What any result says of its findings."""
    kinds = {"text": str, "kind": str, "column": str, "severity": float, "p_value": float}
    variables: Variables = {
        name: ("finding", np.array([getattr(own, name) for own in findings], kind))
        for name, kind in kinds.items()
    }
    counts = np.array([own.n_members for own in findings], int).reshape(-1, 2)
    return variables | {"n_members": (("finding", "sample"), counts)}


def _add_selection(tuned: Tuned | None, variables: Variables, coordinates: Variables) -> None:
    if tuned is None or not tuned.grid.axes:
        # With nothing else to tune, the only selection was among the candidates.
        variables["selection_loss"] = variables["candidate_loss"]
        return
    loss = np.asarray(tuned.selection.loss, dtype=float).reshape(tuned.grid.shape)
    variables["selection_loss"] = (tuple(tuned.grid.axes), loss)
    params = tuned.params
    for name, axis in tuned.grid.axes.items():
        coordinates[name] = list(axis.labels)
        variables[f"selected_{name}"] = params[name]
        if axis.unit is not None:
            variables[f"{name}_unit"] = axis.unit
