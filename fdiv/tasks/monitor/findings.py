"""The findings of one alarm: its period against the usual rows, in the columns that set it off."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import attrs
import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings.explanation import Explainer
from fdiv.findings.finding import Condition, Finding
from fdiv.findings.topics import with_topics
from fdiv.registry.recipe import Recipe
from fdiv.support.wording import number
from fdiv.tables.codes import with_sample_codes
from fdiv.tables.columns import Column
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.pairs import Pair, comparable
from fdiv.tasks.monitor.state import State
from fdiv.tasks.monitor.topics import text_regions


def _explained(
    state: State, rows: Log, usual: Log, changed: FloatArray, recipe: Recipe | None
) -> list[Finding]:
    # 2500 rows a side are searched, and as many again confirm: a year may have fifty alarms.
    # The columns that have not changed only mark subgroups and relations, so some are enough.
    favour = np.where(changed > 0, 1 + changed, [x.kind == "text" for x in state.encoding.rules])
    is_used = ~state.is_muted & (np.argsort(-favour, kind="stable").argsort() < 50)
    pair = Pair.of(rows, usual, state.encoding, is_used, state.seed, 2500)
    if pair is None:
        return []
    changed = changed[np.isin(state.encoding.columns, pair.encoding.columns)]
    if not changed.any():
        return []
    encoding = with_sample_codes(pair.encoding, pair.samples, pair.sampling, pair.halves.train)
    pair = pair._replace(encoding=encoding, samples=list(map(encoding.coded, pair.samples)))
    fit = pair.fit(recipe, state.seed) if recipe else None
    explanation = Explainer(*pair, fit, state.seed, changed).explanation()
    if regions := text_regions(state, pair, list(compress(encoding.columns, changed))):
        explanation = with_topics(explanation, regions, pair.samples)
    found = explanation.findings
    # The ratio also sees the ordinary variation of the other columns.
    names = {name for name, own in zip(encoding.columns, changed, strict=True) if own}
    return [own for own in found if names.intersection(own.columns)] or found


def _plain(rule: Column, rows: Log, usual: Log) -> Finding:
    """For a column that alarms, though half of the rows confirm nothing more exact."""
    words = f"{rule.name} has changed"
    if rule.kind == "number" and not rule.offset:
        means = [side.frame[rule.name].mean() for side in (rows, usual)]
        if np.isfinite(means).all():
            words += f" (mean {number(means[0])} against {number(means[1])})"
    sizes: Any = len(rows), len(usual)
    return Finding(kind="other", words=words, column=rule.name, severity=0.0, n_members=sizes)


def _inside(rows: Log, where: Condition) -> Log:
    column = rows.frame[where.column]
    return rows.take(np.flatnonzero(column.isin(where.levels or [where.low])))


def _in_subgroup(
    state: State, rows: Log, usual: Log, changed: FloatArray, where: Condition
) -> list[Finding]:
    """The alarm has found the subgroup, so it is named even if half its rows confirm nothing."""
    rules, rows, usual = state.encoding.rules, _inside(rows, where), _inside(usual, where)
    found = _explained(state, rows, usual, changed, None) if len(rows) and len(usual) else []
    named = {own.column for own in found}
    found += [_plain(x, rows, usual) for x in compress(rules, changed) if x.name not in named]
    rule = rules[state.encoding.columns.index(where.column)]
    place = f"where {rule.name} is {where.predicate(rule)}"
    texts = (f" and {x.words.removeprefix('where ')}" if x.where else f", {x.words}" for x in found)
    return [
        attrs.evolve(own, words=place + text, where=(where, *own.where))
        for own, text in zip(found, texts, strict=True)
    ]


def alarm_findings(
    state: State,
    rows: Log,
    usual: Log,
    score: FloatArray,
    subgroups: Mapping[int, Condition],
    recipe: Recipe | None = None,
) -> list[Finding]:
    """With a `recipe`, its ratio also looks for new kinds of row and for combinations."""
    usual = comparable(usual, rows) if state.is_dated else usual
    changed = np.where((score > 1) & ~state.is_muted, score, 0.0)
    places = [subgroups.get(at) if own else None for at, own in enumerate(changed)]
    found = []
    for where in dict.fromkeys(places[at] for at in np.argsort(-changed) if changed[at]):
        own = changed * [place == where for place in places]
        if where is None:
            found += _explained(state, rows, usual, own, recipe)
        else:
            found += _in_subgroup(state, rows, usual, own, where)
    return found or [_plain(rule, rows, usual) for rule in compress(state.encoding.rules, changed)]
