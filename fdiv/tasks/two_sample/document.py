"""A two-sample test in words: whether chance can explain the difference, and where it lies."""

from functools import partial

import numpy as np
import xarray as xr

from fdiv._estimator import fit
from fdiv.documents import words
from fdiv.documents.shown import ShownTables
from fdiv.documents.values import Chart, Document, Fact, Ranking, Report, Section, Sources
from fdiv.fitting.verdict import LEVEL
from fdiv.inference.resampling import tail_share
from fdiv.results.judgements import differs, is_modelled
from fdiv.support.wording import counted, number
from fdiv.tasks import fit_report


def document(result: xr.Dataset) -> Document:
    parts = result["part_p_value"].to_series().dropna()
    facts: list[Fact | Ranking] = [
        *words.data_facts(result),
        words.p_value_fact(result, f"{result.sizes['permutation']} permutations"),
        Fact("each part alone", ", ".join(f"{part} {p:.2g}" for part, p in parts.items())),
    ]
    headline = "No difference is shown at the 5% level."
    if differs(result):
        headline = f"{words.difference_found(result, ' at the 5% level')}."
        alone = result["marginal_difference"].where(result["feature_p_value"] <= LEVEL, 0.0)
        facts += [
            words.importance_ranking("behind it", result),
            words.column_ranking("differ alone", alone, "distance {:.2f}"),
        ]
    return Document(result, headline, facts, report=partial(_report, result))


def _report(result: xr.Dataset, sources: Sources) -> Report:
    from fdiv.tasks.two_sample.plot import null_distribution

    pair = ShownTables.of(result, sources, keeping_spellings=True)
    facts, lead = pair.sizes(result), [_shuffles(result)]
    if np.isfinite(result["divergence"]):
        facts.append(words.divergence_fact(result))
    p_values = {"p-value alone": [number(p, 2) for p in result["feature_p_value"].values]}
    sections = [fit_report.columns_section(result, pair, differs(result), p_values)]
    if differs(result):
        title = ""
        lead.append(fit_report.where(result))
        # The test keeps no ratio, so its method is fitted again to show which rows are affected.
        refit = pair.again(fit, result)
        if is_modelled(refit.result):
            facts.append(fit_report.auc_fact(refit.result))
            sections += [
                fit_report.subspace_section(refit, pair),
                fit_report.rows_section(refit, pair),
            ]
    else:
        title = fit_report.NO_DIFFERENCE
        lead.append(f"So chance alone can explain it. {words.NOT_PROOF}")
    caption = "The further right the real difference lies, the less chance can explain it."
    chart = Chart(caption, partial(null_distribution, result), 2.6)
    sections.append(Section("The test", charts=[chart]))
    return Report(pair.subject, title, lead, facts, sections)


def _shuffles(result: xr.Dataset) -> str:
    shuffles = result.sizes["permutation"]
    share = tail_share(result["statistic"].values, result["null_statistic"].values)
    as_large = round(float(share) * shuffles)
    text = (
        f"The {result.attrs['sampling_unit']} were shuffled between the samples "
        f"{counted(shuffles, 'time')}, and {as_large or 'none'} of the shuffles gave a difference "
        "as large as the real one."
    )
    if result["p_value"] < as_large / shuffles:
        text += " A fit to half the rows, which is tested apart, gives the smaller p-value."
    return text
