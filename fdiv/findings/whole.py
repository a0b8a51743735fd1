"""The finding of the whole ratio: what no one column accounts for."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fdiv.contracts import FloatArray, PairSampling
from fdiv.findings.discovery import Discovery
from fdiv.findings.finding import Finding, Mask
from fdiv.findings.novelty import Novelty, novelty
from fdiv.findings.sheet import Sheet
from fdiv.findings.subgroups import Lead
from fdiv.support.wording import joined, percent

_NAMED = 3  # columns; the importance has the rest
_FEW = 0.5  # of the importance; if the named columns have less, the change is spread out
_TYPICAL = 2.0  # times as common in the first sample, for a row to be a member
_LEFT = 0.25  # of the ratio's separation; less is what findings in round numbers always leave
_MINORITY = 0.5  # of a sample; if more is new, the columns' own findings say how


class Claim(NamedTuple):
    """A finding, with the scores and the weights' factors that are to confirm it."""

    finding: Finding
    score: FloatArray
    factors: FloatArray


class WholeRatio:
    """`rescore(leads)` gives the sheet's log ratios, with those leads' cells shuffled away."""

    def __init__(
        self,
        sheet: Sheet,
        rescore: Callable[[tuple[Lead, ...]], FloatArray],
        importance: FloatArray,
    ) -> None:
        self._sheet, self._rescore, self._score = sheet, rescore, rescore(())
        order = np.argsort(-importance, kind="stable")[:_NAMED]
        order = order[importance[order] >= importance.max() / 10]
        self._columns = [sheet.names[k] for k in order]
        is_spread = importance[order].sum() < _FEW
        self._named = "many columns, led by " * int(is_spread) + joined(self._columns)

    def novelty(self, side: int, steps: Sequence[Discovery] = ()) -> Novelty:
        """That of either sample, apart from what the `steps` explain."""
        sheet, order = self._sheet, slice(None, None, -1 if side else 1)
        score = self._rescore(tuple(own.lead for own in steps))
        scores = sheet.sides(-score if side else score, ~sheet.seen)[order]
        sampling = sheet.sampling_of(~sheet.seen)
        return novelty(scores[0], scores[1], PairSampling(sampling[side], sampling[1 - side]))

    def novel_rows(self, side: int) -> Mask:
        return np.asarray((-self._score if side else self._score) >= self.novelty(side).cut)

    def new_kind(self, side: int, steps: Sequence[Discovery]) -> Claim | None:
        """A minority that only one `side` has, unless the `steps` say what half of it is."""
        sheet, found = self._sheet, self.novelty(side)
        if not 0 < found.share < _MINORITY or self.novelty(side, steps).share < found.share / 2:
            return None
        share = f"about {percent(found.share)}"
        words = (
            f"{share} of the rows are new in kind",
            f"a kind of row that is {share} of the other sample is absent",
        )
        rows = self.novel_rows(side) & ~sheet.seen & (sheet.side == side)
        log_ratio = abs(np.average(self._score[rows], weights=sheet.weights[rows]))
        finding = Finding(
            kind=("new rows", "lost rows")[side],
            words=f"{words[side]}, standing out in {self._named}",
            partners=self._columns,
            cut=-found.cut if side else found.cut,
            # Rows of a normal law that lies d deviations away have a mean log ratio of d²/2.
            severity=float(np.sqrt(2 * found.share * log_ratio)),
        )
        return Claim(finding, expit(self._score), np.ones(len(rows)))

    def combination(self, steps: Sequence[Discovery]) -> Claim | None:
        """Whatever else the ratio sees, if the `steps` leave much of it."""
        sheet, left = self._sheet, self._rescore(tuple(own.lead for own in steps))
        factors = steps[-1].after if steps else np.ones(len(left))
        whole = sheet.gap(expit(self._score), ~sheet.seen)
        if sheet.gap(expit(left), ~sheet.seen, factors) <= max(_LEFT * whole, 1e-9):
            return None
        first = sheet.sides(self._score, ~sheet.seen)[0]
        how = "a combination of {}" if len(self._columns) > 1 else "{}, in no simple way"
        finding = Finding(
            kind="combination",
            words=f"the samples differ in {how.format(self._named)}",
            partners=self._columns,
            # A weak ratio has few such rows, and then its highest tenth stands for it.
            cut=float(np.clip(np.quantile(first, 0.9), 0.0, np.log(_TYPICAL))),
            severity=float(np.sqrt(max(sheet.gap(left, ~sheet.seen, factors), 0.0))),
        )
        return Claim(finding, expit(left), factors)
