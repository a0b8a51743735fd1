"""What a fit says of itself. `fdiv.tasks.fit_report` adds the rest of its page."""

import json
from collections.abc import Sequence

import xarray as xr

from fdiv.documents import words
from fdiv.documents.values import Document, Fact, Ranking
from fdiv.findings.finding import Finding
from fdiv.results.judgements import (
    beyond_noise,
    differ_alone,
    differs,
    is_too_weak,
    leading,
    pilot_tested,
)


def document(result: xr.Dataset, findings: Sequence[Finding]) -> Document:
    first, second = result["n_rows"].values
    subspace = (
        f"{int(result['n_components'])} dimension(s), "
        f"candidate {result.attrs['winner']!r} of {result.sizes['candidate']}"
    )
    facts: list[Fact | Ranking] = [
        Fact("findings count", words.counted_rows(result) if findings else ""),
        *words.data_facts(result, f"{first} and {second} rows"),
        words.p_value_fact(result),
        words.divergence_fact(result),
        Fact("subspace", subspace),
        Ranking("blended with", [(name, f"{weight:.2f}") for name, weight in partners(result)]),
    ]
    if differs(result):
        alone = result["marginal_difference"] * differ_alone(result)
        facts += [
            words.importance_ranking("ratio relies on", result, beyond_noise(result, findings)),
            words.column_ranking("differ most alone", alone, "{:.2f}"),
        ]
    return Document(result, _verdict(result), facts, words.finding_list(findings))


def _verdict(result: xr.Dataset) -> str:
    if is_too_weak(result):
        return f"{words.difference_found(result, ', but the difference is too weak to model')}."
    if differs(result):
        return f"{words.difference_found(result)}."
    if most := pilot_tested(result):
        return (
            f"No clear difference in {most} random rows a sample; two_sample_test reads them all."
        )
    if result["divergence"] < 0:
        return (
            "No clear difference. A negative estimate means that the fitted ratio did worse on "
            "held-out rows than a constant would."
        )
    return "No difference found." if result["n_components"] == 0 else "No clear difference."


def partners(result: xr.Dataset) -> list[tuple[str, float]]:
    """The other models in a fit's blend, and their weights. They see more than its subspace."""
    config = json.loads(result.attrs["config"])
    others = *config.get("other_models", ()), *config.get("extra_models", ())
    names = {model["name"].rpartition(".")[2] for model in others}
    weights = leading(result["candidate_weight"], result.sizes["candidate"])
    return [each for each in weights if each[0] in names - {result.attrs["winner"]}]
