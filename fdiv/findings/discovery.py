"""One lead after another, each in what the earlier ones leave unexplained.

A column can change in two ways. Its cells may be *spoilt*, as by a wrong unit: the other columns
stay, but their relations to it break. Or rows may be *selected* by it: related columns then move
too. Whichever account leaves less is taken, so that neither kind of echo becomes a finding.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings.evidence import plain_log_ratios
from fdiv.findings.finding import Mask
from fdiv.findings.relations import Relations
from fdiv.findings.sheet import Sheet
from fdiv.findings.subgroups import Lead, Standing, SubgroupSearch

MOST_LEADS = 6  # a few findings are read; more are skimmed
_LEAST_KEPT = 0.3  # of a subgroup; weights that keep less would hide any other change in it
_MILD = 0.75  # and weights that keep this much cost later leads little


class Discovery(NamedTuple):
    """A lead, the weights' factors before and after it, and how many columns only followed it."""

    lead: Lead
    before: FloatArray
    after: FloatArray
    followers: int


def _left(sheet: Sheet, standing: Standing, lead: Lead, kept: float = 1.0) -> FloatArray:
    """Each column's evidence beyond chance in the lead's rows, as if they were all `kept`."""
    search = SubgroupSearch(sheet, standing)
    found = [
        0.0 if told.all() else search.evidence_in(column, lead.rows)[0]
        for column, told in enumerate(standing.told.T)
    ]
    return np.asarray(np.maximum(np.array(found) - search.least, 0.0) / kept)


def _levelled(sheet: Sheet, standing: Standing, lead: Lead) -> tuple[FloatArray, float]:
    """Factors under which the lead's column is alike in both samples, and the share they keep."""
    aspect, weights = sheet.alone[lead.column], sheet.weights * standing.factors * lead.rows
    log_ratio = plain_log_ratios(sheet.counts(aspect, weights * sheet.seen))[aspect.cells]
    factors = np.exp(np.minimum(np.where(sheet.side, log_ratio, -log_ratio), 0.0) * lead.rows)
    return standing.factors * factors, float(np.average(factors, weights=weights))


def _after(
    sheet: Sheet, relations: Relations, standing: Standing, lead: Lead
) -> tuple[Standing, int]:
    """What the lead leaves, and how many columns only followed it."""
    cells = lead.rows[:, None] & (np.arange(len(sheet.rules)) == lead.column)
    told, masked = standing._replace(told=standing.told | cells), standing.spoilt | cells
    spoilt = told._replace(spoilt=masked, aspects=relations.aspects(masked))
    factors, kept = _levelled(sheet, standing, lead)
    if lead.aspect.side is not None or kept < _LEAST_KEPT:
        return spoilt, 0
    selected = told._replace(factors=factors)
    if_spoilt, if_selected = _left(sheet, spoilt, lead), _left(sheet, selected, lead, kept)
    followers = int(np.count_nonzero(if_selected < if_spoilt / 4))
    # Labels whose shares drift a little must still mark the subgroups of later leads.
    is_mild = sheet.rules[lead.column].kind == "text" and kept > _MILD
    if (followers or is_mild) and if_selected.sum() * _MILD <= if_spoilt.sum():
        return selected, followers
    return spoilt, 0


def discover(sheet: Sheet, relations: Relations, only: Mask | None = None) -> Iterator[Discovery]:
    """If `only` some columns are known to have changed, each gets one lead at most."""
    none = np.zeros(sheet.values.shape, bool)
    told = none if only is None else none | ~only
    standing = Standing(np.ones(len(none)), told, none, relations.aspects(none))
    for _ in range(MOST_LEADS):
        if (lead := SubgroupSearch(sheet, standing).best()) is None:
            return
        after, followers = _after(sheet, relations, standing, lead)
        yield Discovery(lead, standing.factors, after.factors, followers)
        standing = after
        if only is not None:
            standing.told[:, lead.column] = True
