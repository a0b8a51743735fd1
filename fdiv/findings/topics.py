"""A cluster of texts or of vectors that is new, has grown, has shrunk or is gone, as a finding."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from fdiv.contracts import FloatArray
from fdiv.findings.bins import ColumnCells
from fdiv.findings.changes import NEW
from fdiv.findings.clusters import Cluster, Counts, clusters_of
from fdiv.findings.discovery import MAX_FINDINGS
from fdiv.findings.evidence import evidence, g_statistic
from fdiv.findings.explanation import Explanation
from fdiv.findings.finding import Condition, Finding, Mask, Subgroup, in_order, rows_in
from fdiv.findings.multivariate import new_kind_words
from fdiv.findings.regions import PooledRows, Regions, Space, scan_regions, spaces_of
from fdiv.rows.sources import ArraySource
from fdiv.support.limits import MIN_WORD_ROWS
from fdiv.support.wording import joined, percent
from fdiv.tables import Encoding
from fdiv.tables.columns import Column
from fdiv.tables.words import spliced

_PHRASES = {
    "grown topic": "is more often about",
    "new topic": "is about something new",
    "shrunk topic": "is less often about",
    "lost topic": "is no longer about",
}


class Topic(NamedTuple):
    """Its `members` in the first sample, its `rows` among the pooled ones, and which further
    rows it `holds`.
    """

    finding: Finding
    members: Mask
    rows: Mask
    novel_share: float
    holds: Callable[[NDArray[Any]], Mask]


def _telling_words(regions: Regions, cluster: Cluster) -> list[str]:
    """Common words that its rows have far more often than all the others, each in one form."""
    view, counts = (
        regions.views[cluster.stratum.space],
        Counts(regions.pooled, cluster.stratum.rows),
    )
    own = cluster.rows & (counts.sides == cluster.side)
    parts = np.array([own, counts.among & ~cluster.rows], float)
    inside, totals = parts @ view.has_word, np.maximum(parts.sum(axis=1, keepdims=True), 1)
    shares = inside / totals
    scores = (
        g_statistic(inside, totals) * (shares[0] > 2 * shares[1]) * (inside[0] >= MIN_WORD_ROWS)
    )
    forms: dict[str, str] = {}
    best = np.argsort(-scores, kind="stable")[: np.sum(scores > scores.max(initial=0) / 8)][:100]
    for word in spliced([view.words[k] for k in best], view.has_word[np.flatnonzero(own)][:, best]):
        forms.setdefault(word[:4], word)
    return list(forms.values())[:4]


def _subgroups(regions: Regions) -> Iterator[tuple[Condition, Mask]]:
    pooled = regions.pooled
    yield from pooled.levels()
    for rule, values in zip(pooled.encoding.rules[:50], pooled.decoded.T, strict=False):
        if (
            rule.kind in ("number", "date")
            and len(known := np.unique(values[values == values])) > 24
        ):
            for cut in known[np.arange(1, 8) * len(known) // 8].tolist():
                yield Condition(rule.name, high=cut), values <= cut
                yield Condition(rule.name, low=cut), values >= cut


def _confined(regions: Regions, cluster: Cluster) -> Cluster:
    """To the subgroup that has nearly all of its excess, if chance would not put it there."""
    stratum, side, least, best = cluster.stratum, cluster.side, 1e-5, cluster
    counts = Counts(regions.pooled, stratum.rows)
    whole = cluster.shares[side] - cluster.shares[1 - side]
    for condition, rows in () if stratum.where else _subgroups(regions):
        inside, sizes = counts.shares(rows & cluster.rows), counts.shares(rows)
        if not sizes.all() or (shares := inside / sizes)[side] <= shares[1 - side]:
            continue
        n_inside, n = (round(own[side] * counts.totals[side]) for own in (inside, cluster.shares))
        chance = float(bdtrc(n_inside - 1, n, min(sizes[side], 1.0)))
        if inside[side] - inside[1 - side] >= 0.85 * whole and chance < least:
            part = stratum._replace(rows=stratum.rows & rows, where=(condition,))
            best = attrs.evolve(cluster, stratum=part, rows=cluster.rows & rows, shares=shares)
            least = chance
    return best


def _in_stratum(encoding: Encoding, space: Space, where: Subgroup, rows: NDArray[Any]) -> Mask:
    values = encoding.decode(np.asarray(rows))
    has_text = ~np.isnan(values[:, space.columns[0]]) | (space.text is None)
    return np.asarray(rows_in(where, encoding.rules, values) & has_text)


def _ball(pooled: PooledRows, cluster: Cluster) -> Callable[[NDArray[Any]], Mask]:
    """Which rows lie as near its centre as its own do."""
    encoding, (space, among, where) = pooled.encoding, cluster.stratum
    center = space.points(pooled.values[cluster.rows]).mean(axis=0)

    def distances(rows: NDArray[Any]) -> FloatArray:
        return np.asarray(np.square(space.points(rows) - center).sum(axis=1))

    radius = np.sort(distances(pooled.values[among]))[cluster.rows.sum() - 1]
    return lambda rows: (distances(rows) <= radius) & _in_stratum(encoding, space, where, rows)


def _members(regions: Regions, cluster: Cluster, side: int, rows: NDArray[Any]) -> Mask:
    """Among all one sample's `rows`. Any that were not scanned join by the word, or by a ball."""
    pooled, (space, _, where) = regions.pooled, cluster.stratum
    found = np.zeros(len(rows), bool)
    if len(pooled.at[side]) < len(rows):
        if cluster.word is None:
            ball: Any = _ball(pooled, cluster)
            found = ArraySource(rows).apply(ball) > 0
        else:
            found[pooled.all_words(space).samples[side][:, [cluster.word]].nonzero()[0]] = True
            found[found] = _in_stratum(pooled.encoding, space, where, rows[np.flatnonzero(found)])
    found[pooled.at[side]] = np.split(cluster.rows, [len(pooled.at[0])])[side]
    return found


def _of_text(regions: Regions, cluster: Cluster, name: str) -> Finding:
    encoding, where = regions.pooled.encoding, cluster.stratum.where
    rules = dict(zip(encoding.columns, encoding.rules, strict=True))
    place = "".join(f"where {x.column} is {x.predicate(rules[x.column])}, " for x in where)
    kind = list(_PHRASES)[2 * cluster.side + (cluster.ratio >= NEW)]
    words = f"{place}{name} {_PHRASES[kind]}" + " one topic" * (kind != "new topic")
    if telling := _telling_words(regions, cluster):
        words += f" ({', '.join(telling)})"
    words += ", in {} of the rows against {}".format(*map(percent, cluster.shares))
    return Finding(kind=kind, words=words, column=name, where=where, severity=0.0)


def _of_vectors(regions: Regions, cluster: Cluster) -> Finding:
    importance = regions.column_shares(cluster.stratum.space, cluster.rows)
    leading = np.argsort(-importance, kind="stable")[:3]
    partners = [regions.pooled.encoding.columns[k] for k in leading if importance[k] > 0]
    named = "many columns, led by " * int(importance[leading].sum() < 0.5) + joined(partners)
    kind = list(_PHRASES)[2 * cluster.side]
    words = "a cluster has {} of the rows against {}".format(*map(percent, cluster.shares))
    if cluster.ratio >= NEW:
        kind = ("new rows", "lost rows")[cluster.side]
        words = new_kind_words(cluster.side, cluster.excess)
    return Finding(
        kind=kind,
        words=f"{words}, standing out in {named}",
        partners=partners,
        cut=float(np.log(2.0)) * (1 - 2 * cluster.side),
        severity=0.0,
    )


def _topic(regions: Regions, cluster: Cluster, samples: Sequence[NDArray[Any]]) -> Topic:
    if text := cluster.stratum.space.text:
        cluster = _confined(regions, cluster)
    finding = _of_text(regions, cluster, text.name) if text else _of_vectors(regions, cluster)
    members = [_members(regions, cluster, *own) for own in enumerate(samples)]
    sizes: Any = [int(own.sum()) for own in members]
    every = Counts(regions.pooled, np.ones(len(cluster.rows), bool))
    excess = cluster.excess * every.shares(cluster.stratum.rows)[cluster.side]
    finding = attrs.evolve(
        finding,
        # Normal rows that lie d deviations away have a mean log ratio of d²/2.
        severity=float(np.sqrt(2 * excess * np.log(min(cluster.ratio, 100.0)))),
        p_value=cluster.p_value,
        n_members=sizes,
    )
    novel = excess * (cluster.ratio >= NEW and not cluster.side)
    return Topic(finding, members[0], cluster.rows, novel, _ball(regions.pooled, cluster))


def _overlap(first: Mask, second: Mask) -> float:
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)


def _local_excess(regions: Regions, space: Space, least: float) -> Mask:
    """The rows of the sets that one sample has so many times as often, if the rest are alike.

    A shift shows in most sets, and gives none. This takes no permutation, so it costs little.
    """
    sets = regions.sets[np.flatnonzero(regions.is_in(space) & (regions.sets.sum(axis=1) <= 100))]
    every = Counts(regions.pooled, np.ones(sets.shape[1], bool))
    inside = (sets @ every.weights.T).T
    shares = inside / every.totals[:, None]
    is_uneven = g_statistic(inside, every.totals[:, None]) > 16.0  # what a scan needs, at least
    rows = (is_uneven & (shares.max(axis=0) >= least * shares.min(axis=0))) @ sets > 0
    rest = Counts(regions.pooled, ~rows)
    apart = (sets @ rest.weights.T)[sets @ rows < sets.sum(axis=1) / 10].T
    is_off = g_statistic(apart, rest.totals[:, None]) > 5.0  # by chance, one in forty
    return np.asarray(rows & (rows.mean() < 0.4 and is_off.sum() < 0.1 * len(is_off)))


def _is_apart(points: NDArray[Any], rows: Mask) -> bool:
    """Whether they lie away from the others, as the tail of a shift in many columns does not."""
    center = points[rows].mean(axis=0)
    return bool(
        np.square(center - points[~rows].mean(axis=0)).sum() > points[rows].var(axis=0).sum() / 4
    )


def _kinds_of_row(regions: Regions, space: Space, others: Sequence[Finding]) -> Iterator[Cluster]:
    """The clusters of ordinary columns that are neither part of a shift, nor a column's finding."""
    pooled, least = regions.pooled, 2.0 if space.is_wide else NEW
    if changed := [own.column for own in others if own.column]:
        rest = [own for own in spaces_of(pooled.encoding, pooled.values, changed) if not own.text]
        if not (again := scan_regions(regions.models, pooled, rest, 0)):
            return
        local = _local_excess(again, rest[0], 2 * least / 3)
    else:
        local = _local_excess(regions, space, 2 * least / 3)
    if not local.any():
        return
    said = [own.members(pooled.encoding.rules, pooled.decoded) for own in others if own.mark]
    for own in clusters_of(regions, space, MAX_FINDINGS):
        is_kind = own.ratio >= least and _is_apart(regions.views[space].points, own.rows)
        is_said = any(_overlap(rows, own.rows) > 0.7 for rows in said)
        if is_kind and own.excess < 0.5 and local[own.rows].mean() > 0.3 and not is_said:
            yield own


def topics_of(
    regions: Regions, samples: Sequence[NDArray[Any]], others: Sequence[Finding] = ()
) -> list[Topic]:
    """Those that the `others`, which are findings of single columns, do not account for."""
    each = (
        clusters_of(regions, x, MAX_FINDINGS) if x.text else _kinds_of_row(regions, x, others)
        for x in regions.views
    )
    return [_topic(regions, cluster, samples) for own in each for cluster in own]


def _is_sign(pooled: PooledRows, clusters: Mask, finding: Finding) -> bool:
    """Whether most of the evidence for a column's change lies in the rows of the `clusters`."""
    rules, columns = pooled.encoding.rules, pooled.encoding.columns
    rule, values = rules[at := columns.index(finding.column)], pooled.decoded[:, at]
    if finding.partners:  # a relation shows in the two columns' product
        both = np.nan_to_num(pooled.decoded[:, [at, columns.index(finding.partners[0])]])
        rule, values = Column(rule.name), (both - both.mean(axis=0)).prod(axis=1)
    view = ColumnCells.of(rule, *np.split(values, [len(pooled.at[0])])).view(values)

    def evidence_in(rows: Mask) -> float:
        counts = [np.bincount(view.cells, own, view.size) for own in Counts(pooled, rows).weights]
        return float(evidence(np.array(counts), view.positions))

    subgroup = finding.subgroup(rules, pooled.decoded)
    whole = evidence_in(subgroup)
    return whole > 4.0 and evidence_in(subgroup & ~clusters) < min(whole / 2, 25.0)


def _is_said_by(
    pooled: PooledRows, topics: Sequence[Topic], finding: Finding, members: Mask
) -> bool:
    """Whether a finding is a vaguer form of the `topics`, or a sign of them in one column."""
    if finding.column:
        if not (clusters := [own for own in topics if not own.finding.column]):
            return False
        inside = np.any([own.members for own in clusters], axis=0)
        is_inside = bool(np.sum(members & inside) > members.sum() / 2)
        return is_inside or _is_sign(pooled, np.any([own.rows for own in clusters], 0), finding)
    # The whole ratio sees the topics, unless it is led by other columns than their text.
    return any(
        own.finding.column in finding.partners[:1]
        or (not own.finding.column and finding.kind in ("combination", own.finding.kind))
        for own in topics
    )


def with_topics(
    found: Explanation, regions: Regions, samples: Sequence[NDArray[Any]]
) -> Explanation:
    return joined_with(found, regions, topics_of(regions, samples, found.findings))


def joined_with(found: Explanation, regions: Regions, topics: list[Topic]) -> Explanation:
    # The ratio also finds new rows that lie scattered, of which a cluster is only a part.
    for finding in found.findings:
        side = int(finding.kind == "lost rows")
        same = [own for own in topics if own.finding.kind == finding.kind]
        if finding.n_members[side] > 1.5 * sum(own.finding.n_members[side] for own in same):
            topics = [own for own in topics if own.finding.kind != finding.kind]
    if not topics:
        return found
    pairs = [
        x
        for x in zip(found.findings, found.members, strict=True)
        if not _is_said_by(regions.pooled, topics, *x)
    ]
    pairs += [own[:2] for own in topics]
    pairs = [pairs[k] for k in in_order([finding for finding, _ in pairs])]
    novel = min(sum(own.novel_share for own in topics), 1.0)
    return found._replace(
        findings=[finding for finding, _ in pairs],
        members=np.array([members for _, members in pairs]),
        novel_share=float(np.fmax(found.novel_share, novel)),
    )
