"""Integers that are codes, such as a branch's number, found by validation against a target.

Such a column keeps its number, and gains the features that it would have as text. The target
decides only which columns do; the features depend on the values alone. Even so, a p-value must come
from rows that had no part in the decision, or from the encoding as it was before.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, PairSampling, Rows, Sampling
from fdiv.numerics.categories import category_evidence
from fdiv.numerics.scales import standardised
from fdiv.support.limits import MAX_FEATURES
from fdiv.support.wording import Note, listed
from fdiv.tables.columns import Column, n_indicated
from fdiv.tables.encoding import Encoding

_MAX_ROWS = 20_000  # of a sample; what they cannot show is not worth the features
_MAX_CELLS = 125_000_000  # that codes may add: 1 GB


def _as_codes(
    rule: Column, values: FloatArray, target: FloatArray, sampling: Sampling
) -> tuple[float, Column]:
    """The evidence that these values are codes, and their rule if so."""
    distinct, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    if sampling.units is not None:
        cells = np.unique(sampling.units * len(distinct) + levels)
        counts = np.bincount(cells % len(distinct))
    # A rarer value says little, and may be somebody's id, which a saved fit must not hold.
    common = np.flatnonzero(counts >= 5)
    # A model bends to fewer values without help.
    if len(common) < 5 or (distinct % 1).any():
        return 0.0, rule
    codes = distinct[common[np.argsort(-counts[common], kind="stable")]]
    coded = attrs.evolve(rule, codes=tuple(codes.tolist()), indicated=n_indicated(len(codes)))
    return category_evidence(levels, target, sampling), coded


def with_codes(
    encoding: Encoding, rows: NDArray[Any], target: FloatArray, sampling: Sampling, n_rows: int = 0
) -> Encoding:
    """The encoding, with each column of integers whose codes predict the `target` marked so.

    `rows` are as `encoding` gives them, and the answer's `coded` adds the new features to such.
    If it will be given more rows than these, `n_rows` lets their memory be bounded.
    """
    at = sampling.subsample(2 * _MAX_ROWS, 0)
    features, found = encoding.split(np.asarray(rows[at] if len(at) < len(rows) else rows)), {}
    target, sampling = standardised(target[at]), sampling.take(at)
    if sampling.units is not None:
        sampling = attrs.evolve(sampling, units=np.unique(sampling.units, return_inverse=True)[1])
    for k, (rule, own) in enumerate(zip(encoding.rules, features, strict=True)):
        if rule.kind == "number" and not rule.codes and not (rule.read(own[:64]) % 1 > 0).any():
            known = np.flatnonzero(~np.isnan(values := rule.read(own)))
            found[k] = _as_codes(rule, values[known], target[known], sampling.take(known))
    rules = list(encoding.rules)
    room = min(MAX_FEATURES - len(encoding.features), _MAX_CELLS // max(n_rows, len(rows)))
    for k, (evidence, rule) in sorted(found.items(), key=lambda each: -each[1][0]):
        added = len(rule.features) - len(rules[k].features)
        if evidence > 4.0 and added <= room:  # chance gives it to under one column in a thousand
            rules[k], room = rule, room - added
    if not (names := [rule.name for k, rule in enumerate(rules) if rule != encoding.rules[k]]):
        return encoding
    note = f"{listed(names, 6)}: used as codes too, since neighbouring numbers behave differently"
    return attrs.evolve(encoding, rules=tuple(rules), notes=(*encoding.notes, Note(note)))


def with_sample_codes(
    encoding: Encoding,
    samples: Sequence[NDArray[Any]],
    sampling: PairSampling,
    among: Rows | None = None,
) -> Encoding:
    """`with_codes`, where the target is the sample that a row is in. It reads the rows `among`."""
    among = among or Rows(*(np.arange(side.n_rows) for side in sampling))
    most = min(_MAX_ROWS, 4_000_000 // len(encoding.features))
    among = Rows(*(at[Sampling(len(at)).subsample(most, 0)] for at in among))
    sampling = sampling.take(among)
    rows = np.vstack([np.asarray(own[at]) for own, at in zip(samples, among, strict=True)])
    weights = np.concatenate([side.row_weights for side in sampling])
    units = np.concatenate(sampling.units()[0]) if sampling.is_grouped else None
    target = np.repeat([1.0, 0.0], list(map(len, among)))
    pooled = Sampling(len(rows), weights, units)
    return with_codes(encoding, rows, target, pooled, sum(map(len, samples)))


@attrs.frozen(eq=False)
class CodedRows:
    """Rows that gain their codes' features as they are read, so that they are never copied."""

    rows: NDArray[Any]
    encoding: Encoding

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: Any) -> NDArray[Any]:
        return self.encoding.coded(self.rows[at])
