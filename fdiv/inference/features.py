"""The features of several `FeatureModel`s side by side, checked so that an error names one."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FeatureModel, Features, FloatArray, Sampling
from fdiv.registry.checks import checked_array, checked_features
from fdiv.registry.config import short_name


class _Block(NamedTuple):
    """One model's features, their positions among all, and those of its statistics."""

    model: FeatureModel
    features: Features
    at: slice
    statistics: slice


class FeatureSet:
    """Learnt from `rows` in an order that hides their labels.

    Attributes:
        width: The number of features.
        names: Each statistic's.
        shares: Each statistic's share of the level; they add up to 1.
    """

    def __init__(self, models: Sequence[FeatureModel], rows: FloatArray, seed: int) -> None:
        kinds = dict.fromkeys(model.preparation for model in models)
        self._maps = {learn: learn(rows) for learn in kinds}
        prepared, self._rows, self._n_columns = self._prepared(rows), rows, rows.shape[1]
        self._blocks: list[_Block] = []
        self.width = 0
        shares: list[float] = []
        self.names: list[str] = []
        for model in models:
            own = prepared[model.preparation]
            features, width = checked_features(model, model.features(own, seed), own[:2])
            if width:
                named, at = features.shares(), slice(self.width, self.width + width)
                statistics = slice(len(shares), len(shares) + len(named))
                self._blocks.append(_Block(model, features, at, statistics))
                self.width += width
                self.names += [name or short_name(model) for name in named]
                shares += list(named.values())
        self.shares = np.array(shares) / sum(shares)

    def _prepared(self, rows: FloatArray) -> dict[object, FloatArray]:
        flat = rows.reshape(-1, rows.shape[-1])
        return {learn: prepare(flat).reshape(rows.shape) for learn, prepare in self._maps.items()}

    def means(self, batches: FloatArray) -> FloatArray:
        """Each batch's mean features: shape (batches, rows, columns) to (batches, width)."""
        prepared, found = self._prepared(batches), np.empty((len(batches), self.width))
        for model, features, at, _ in self._blocks:
            own = features.means(prepared[model.preparation])
            found[:, at] = checked_array(model, own, found[:, at].shape, "features")
        return found

    def transform(self, rows: FloatArray) -> FloatArray:
        """Shape (rows, width)."""
        return self.means(rows[:, None])

    def columns(self) -> NDArray[np.bool_]:
        """Which columns each feature reads, shape (width, columns)."""
        found = np.ones((self.width, self._n_columns), bool)
        for model, features, at, _ in self._blocks:
            if (own := features.columns()) is not None:
                found[at] = checked_array(model, 1 * np.asarray(own), found[at].shape, "columns")
        return found

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        """Shape (labellings, width) to (labellings, statistics)."""
        found = np.empty((len(contrasts), len(self.names)))
        for model, features, at, own in self._blocks:
            values = features.statistics(contrasts[:, at])
            found[:, own] = checked_array(model, values, found[:, own].shape, "statistics")
        return found

    def by_column(self, contrasts: FloatArray) -> tuple[int, FloatArray] | None:
        """The position of the first statistic that is the largest of the columns', and those."""
        for model, features, at, own in self._blocks:
            if (values := features.by_column(contrasts[:, at])) is not None:
                shape = len(contrasts), self._n_columns
                return own.start, checked_array(model, values, shape, "statistics by column")
        return None

    def loadings(
        self, contrast: FloatArray, rows: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Each column's share of each statistic, shape (statistics, columns).

        Where a model does not say, it is how far shuffling the column moves the scores of `rows`.
        """
        found, prepared = np.zeros((len(self.names), self._n_columns)), self._prepared(rows)
        for model, features, at, own in self._blocks:
            given = features.loadings(contrast[at].astype(float))
            if given is None:
                found[own] = _moved_scores(features, contrast[at], prepared[model.preparation], rng)
            else:
                found[own] = checked_array(model, given, found[own].shape, "loadings")
        return np.asarray(found / np.maximum(found.sum(axis=1, keepdims=True), 1e-300))

    def influence(
        self, statistic: int, contrast: FloatArray, step: float, blocks: Iterable[FloatArray]
    ) -> FloatArray:
        """Half of what a statistic gains from each row's being in the first sample, not the second.

        For a χ² that is the row's log ratio by the other rows. A row's features add `step` times
        themselves to the contrast, over what they would in the other sample.
        """
        model, features, at, own = next(b for b in self._blocks if statistic < b.statistics.stop)
        prepare, observed = self._maps[model.preparation], contrast[None, at].astype(float)
        mean, found = features.means(prepare(self._rows)[None]), [np.zeros(0)]
        for rows in blocks:
            moved = observed - step * (features.transform(prepare(rows)) - mean)
            values = features.statistics(np.vstack([observed, moved]))[:, statistic - own.start]
            found.append(np.sign(step) * (values[0] - values[1:]) / 2)
        scores = np.concatenate(found)
        return checked_array(model, scores, scores.shape, "statistics")


def _moved_scores(
    features: Features, contrast: FloatArray, rows: FloatArray, rng: np.random.Generator
) -> FloatArray:
    shuffled, scores = rows[Sampling(len(rows)).order(rng)], features.transform(rows) @ contrast
    each = (np.where(own, shuffled, rows) for own in np.eye(rows.shape[1], dtype=bool))
    return np.array([np.square(features.transform(x) @ contrast - scores).mean() for x in each])
