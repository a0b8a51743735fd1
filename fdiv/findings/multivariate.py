"""The finding of the whole ratio: what no one column accounts for."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy.special import expit

from fdiv.contracts import FloatArray, PairSampling
from fdiv.findings.changes import NEW
from fdiv.findings.discovery import Step
from fdiv.findings.finding import Finding, Mask
from fdiv.findings.novelty import Novelty, novelty
from fdiv.findings.pooled import PooledSample
from fdiv.findings.subgroups import Candidate
from fdiv.support.wording import joined, percent


class RatioCandidate(NamedTuple):
    """A finding, with the scores and the weights' factors that are to confirm it."""

    finding: Finding
    score: FloatArray
    factors: FloatArray


class MultivariateSearch:
    """`rescore(candidates)` gives the log ratios with those candidates' cells shuffled."""

    def __init__(
        self,
        pooled: PooledSample,
        rescore: Callable[[tuple[Candidate, ...]], FloatArray],
        importance: FloatArray,
    ) -> None:
        self._pooled, self._rescore, self._score = pooled, rescore, rescore(())
        self._columns = _leading(pooled.names, importance)
        is_spread = importance[np.isin(pooled.names, self._columns)].sum() < 0.5
        self._named = "many columns, led by " * int(is_spread) + joined(self._columns)

    def novelty(self, side: int, steps: Sequence[Step] = ()) -> Novelty:
        """That of either sample, apart from what the `steps` explain."""
        pooled, order = self._pooled, slice(None, None, -1 if side else 1)
        score = self._rescore(tuple(own.candidate for own in steps))
        scores = pooled.sides(-score if side else score, ~pooled.is_train)[order]
        sampling = pooled.sampling_of(~pooled.is_train)
        return novelty(scores[0], scores[1], PairSampling(sampling[side], sampling[1 - side]))

    def novel_rows(self, side: int) -> Mask:
        return np.asarray((-self._score if side else self._score) >= self.novelty(side).cut)

    def new_kind(self, side: int, steps: Sequence[Step]) -> RatioCandidate | None:
        """A minority that only one `side` has, unless the `steps` say what half of it is."""
        pooled, found = self._pooled, self.novelty(side)
        if not 0 < found.share < 0.5 or self.novelty(side, steps).share < found.share / 2:
            return None
        rows = self.novel_rows(side) & ~pooled.is_train & (pooled.side == side)
        log_ratio = abs(np.average(self._score[rows], weights=pooled.weights[rows]))
        finding = Finding(
            kind=("new rows", "lost rows")[side],
            words=f"{new_kind_words(side, found.share)}, standing out in {self._named}",
            partners=self._columns,
            cut=-found.cut if side else found.cut,
            # Normal rows that lie d deviations away have a mean log ratio of d²/2.
            severity=float(np.sqrt(2 * found.share * log_ratio)),
        )
        return RatioCandidate(finding, expit(self._score), np.ones(len(rows)))

    def combination(self, steps: Sequence[Step]) -> RatioCandidate | None:
        """Whatever else the ratio sees, if the `steps` leave much of it."""
        pooled, left = self._pooled, self._rescore(tuple(own.candidate for own in steps))
        factors = steps[-1].after if steps else np.ones(len(left))
        whole = pooled.gap(expit(self._score), ~pooled.is_train)
        # Findings in round numbers always leave a little of the ratio's separation.
        if pooled.gap(expit(left), ~pooled.is_train, factors) <= max(0.25 * whole, 1e-9):
            return None
        held_out = pooled.sides(self._score, ~pooled.is_train)
        finding = _combination(self._columns, len(pooled.names), held_out[0])
        severity = float(np.sqrt(max(pooled.gap(left, ~pooled.is_train, factors), 0.0)))
        return RatioCandidate(attrs.evolve(finding, severity=severity), expit(left), factors)


def marked_novelty(pooled: PooledSample, findings: Sequence[Finding]) -> float:
    """The first sample's excess of the marked rows that the second hardly has."""

    def shares(rows: Mask) -> FloatArray:
        inside, totals = (np.bincount(pooled.side, pooled.weights * own) for own in (rows, 1))
        return np.asarray(inside / totals)

    novel = np.zeros(len(pooled.side), bool)
    for rows in (own.members(pooled.rules, pooled.values) for own in findings if own.mark):
        first, second = shares(rows)
        novel |= rows & (first >= NEW * second)
    first, second = shares(novel)
    return float(max(first - second, 0.0) / (1 - second))


def new_kind_words(side: int, share: float) -> str:
    """For a kind of row that only this `side` has."""
    if side:
        return f"a kind of row that is about {percent(share)} of the other sample is absent"
    return f"about {percent(share)} of the rows are new in kind"


def _leading(names: Sequence[str], importance: FloatArray) -> list[str]:
    order = np.argsort(-importance, kind="stable")[:3]
    return [names[k] for k in order if importance[k] >= importance.max() / 10]


def _combination(leading: Sequence[str], n_columns: int, log_ratio: FloatArray) -> Finding:
    how = "a combination of columns, led by {}" if n_columns > 1 else "{}, in no simple way"
    return Finding(
        kind="combination",
        words=f"the rows differ in {how.format(joined(leading))}",
        partners=leading,
        # Members are twice as common in the first sample, or a weak ratio's highest tenth.
        cut=float(np.clip(np.quantile(log_ratio, 0.9), 0.0, np.log(2.0))),
        severity=0.0,
    )


def combination_finding(
    names: Sequence[str],
    importance: FloatArray,
    scores: Sequence[FloatArray],
    sampling: PairSampling,
) -> tuple[Finding, Mask]:
    """A difference that is known to be there, and its members in the first sample: one at least."""
    means = [float(side.mean(own)) for side, own in zip(sampling, scores, strict=True)]
    gap, variance = max(means[0] - means[1], 0.0), np.mean([own.var() for own in scores]) + 1e-12
    # The scores have any scale. These would be the log ratios if they were normal in each sample.
    first, second = ((own - np.mean(means)) * (gap / variance or 1.0) for own in scores)
    finding = _combination(_leading(names, importance), len(names), first)
    cut = min(finding.cut, first.max())
    # Where most rows tie at the cut, the few above it are the difference.
    cut += 1e-9 * (np.mean(first <= cut + 1e-9) > 0.9 and first.max() > cut + 1e-9)
    counts: Any = [int(np.sum(own >= cut)) for own in (first, second)]
    severity = min(gap / float(np.sqrt(variance)), 10.0)
    return attrs.evolve(finding, severity=severity, n_members=counts), first >= cut
