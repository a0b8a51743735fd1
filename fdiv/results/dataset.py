"""The one builder of a fit's Dataset, and the stamp that every result carries."""

import functools
import json
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fdiv.contracts import FloatArray, Scores
from fdiv.fitting import diagnostics
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.predictor import Predictor
from fdiv.fitting.tuning import Tuned
from fdiv.parallel import thread_map
from fdiv.registry.catalog import registry
from fdiv.registry.checks import checked_scores
from fdiv.registry.config import COMPONENT_KEYS
from fdiv.registry.recipe import Recipe
from fdiv.rows.sources import ArraySource
from fdiv.tables import Encoding

Variables = dict[str, Any]


@functools.cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("fdiv", "numpy", "scipy", "pandas", "xarray")}


def stamp(
    recipe: Recipe, seed: int, notes: Iterable[str] = (), warnings: Iterable[str] = ()
) -> dict[str, Any]:
    """A result's attributes. Lists and mappings are JSON strings, which netCDF can hold."""
    entries = (registry().entry_of(type(getattr(recipe, key))) for key in COMPONENT_KEYS)
    plugins = {entry.plugin: entry.origin for entry in entries if entry is not None}
    return {
        "config": json.dumps(recipe.to_config(), default=repr),
        "seed": seed if seed < 2**31 else str(seed),
        "versions": json.dumps(_library_versions()),
        "plugins": json.dumps(plugins),
        "notes": json.dumps(list(notes)),
        "warnings": json.dumps(list(warnings)),
    }


def row_coordinate(index: "pd.Index[Any]", name: str = "row") -> dict[str, Any]:
    """A table's index as the coordinate of one dimension."""
    return {name: index.to_flat_index().rename(name)}


def build_result(outcome: Outcome) -> xr.Dataset:
    encoding, predictor, choice = outcome.encoding, outcome.predictor, outcome.choice
    selection = choice.selection
    winner = choice.subspaces[selection.best]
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
    return xr.Dataset(variables, coordinates, attributes)


def estimates(outcome: Outcome) -> dict[str, float]:
    recipe, predictor, held_out = outcome.recipe, outcome.predictor, outcome.choice.selection.scores
    losses = diagnostics.resolvable_losses(recipe.divergence, held_out)
    seen = Scores(
        *thread_map(lambda x: ArraySource(x).apply(predictor.score_scaled), outcome.pilot)
    )
    seen = checked_scores(recipe.model, seen, outcome.pilot.sizes)
    bound = float(recipe.divergence.bound(seen))
    penalty = sum(member.fit.penalty for member in predictor.members)
    return {
        "divergence": 0.0 - float(losses.mean()),
        "divergence_se": float(losses.standard_error()),
        "divergence_a": bound,
        "divergence_b": bound - penalty,
        "auc": diagnostics.separation(held_out),
    }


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


def column_measures(outcome: Outcome) -> tuple[FloatArray, FloatArray]:
    """Each column's importance to the ratio, and its difference alone."""
    encoding, rng = outcome.encoding, np.random.default_rng([outcome.seed, 4])
    columns = np.array(encoding.sources)[outcome.predictor.scaling.active]
    marginal = np.zeros(len(encoding.columns))
    np.maximum.at(marginal, columns, diagnostics.marginal_differences(outcome.pilot, rng))
    importance = diagnostics.column_importance(
        outcome.predictor, outcome.pilot, columns, marginal, rng
    )
    return importance, marginal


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
