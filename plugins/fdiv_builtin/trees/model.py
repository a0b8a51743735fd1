"""The log ratio as a sum of trees, which XGBoost grows on the logistic loss.

Each booster has one thread, as the folds share the cores. So results do not depend on their number.
"""

import functools
import zlib
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import (
    Divergence,
    FloatArray,
    Fold,
    IntArray,
    RatioFit,
    Samples,
    State,
    StoppedModel,
    StorableModel,
    settings,
)
from fdiv.numerics.boosting import boosting_library
from fdiv.numerics.gaussian import choose_centers
from fdiv.numerics.links import as_score
from fdiv.numerics.logistic import Labels
from fdiv.numerics.scales import squash
from fdiv.numerics.screening import smooth_test
from fdiv.numerics.stopping import early_stopping, validation_gain
from fdiv.search import Moments
from fdiv_builtin.trees.bins import binned
from fdiv_builtin.trees.levels import cross_fitted, level_ratios
from fdiv_builtin.trees.table import TreeColumns

_BOOSTER_SETTINGS: dict[str, Any] = {
    "objective": "binary:logistic",
    "grow_policy": "lossguide",
    "max_depth": 0,
    "nthread": 1,
    "min_child_weight": 2,  # eight rows where the samples overlap, and more where they hardly do
    "max_cat_to_onehot": 1,
    "max_cat_threshold": 16,  # levels on one side of a split; more fit the noise of rare ones
}


class Forest:
    """A booster as its documented model file, which later versions read, and not its memory."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Forest, (self.packed,)

    @functools.cached_property
    def booster(self) -> Any:
        model = bytearray(zlib.decompress(self.packed))
        return boosting_library().Booster({"nthread": 1}, model_file=model)


@attrs.frozen(eq=False)
class TreesFit(RatioFit):
    """With no forest, the ratio is 1."""

    divergence: Divergence
    columns: TreeColumns
    forest: Forest

    def score(self, rows: FloatArray) -> FloatArray:
        log_ratio = np.zeros(len(rows))
        if self.forest.packed and len(rows):
            log_ratio += self.forest.booster.inplace_predict(
                self.columns(rows), predict_type="margin", base_margin=log_ratio
            )
        return as_score(self.divergence, log_ratio)


def _subsample(fold: Fold) -> Samples:
    """Enough training rows to pick columns and directions by."""
    sides = fold.representative().train
    return Samples(*(squash(x[choose_centers(len(x), 10_000, 0)]) for x in sides))


def _ranked(samples: Samples, among: IntArray) -> tuple[IntArray, int]:
    """The features by how much they differ alone, and how many have a clear χ²."""
    strength = smooth_test(np.vstack([x[:, among] for x in samples]).T, Labels(samples.sizes))
    return among[np.argsort(-strength, kind="stable")], int((strength > 10.0).sum())


def _training_table(
    columns: TreeColumns, fold: Fold, labels: Labels, max_bins: int, seed: int
) -> tuple[TreeColumns, NDArray[np.float32]]:
    ranks = {k: np.concatenate([side[:, k] for side in fold.train]) for k in fold.indicators.ranks}
    known = [np.insert(level_ratios(own, labels), 0, k, axis=1) for k, own in ranks.items()]
    ratios = np.vstack([columns.level_ratios, *known])
    columns = attrs.evolve(columns, ranks=np.array(list(ranks), np.intp), level_ratios=ratios)
    table = np.vstack([columns.gathered(side) for side in fold.train])
    for place, own in enumerate(ranks.values(), -len(ranks)):
        table[:, place] = cross_fitted(own, labels, seed)
    columns = attrs.evolve(columns, ranges=binned(table, columns.kinds, max_bins))
    return columns, columns.single(table)


@attrs.frozen(kw_only=True)
class Trees(StoppedModel, StorableModel):
    """Trees are added until the validation loss stops falling, or there are `max_trees`.

    By default the `leaves` of a tree grow with the rows. The `learning_rate` is the first trees'.
    It rises to four times that by the 75th, since a sum that needs many trees bears long steps.

    They are XGBoost's, on the logistic loss, with 12 leaves at 3000 rows and twice as many for 16
    times the rows. A column of labels is one category, and a missing cell is a gap. Of more than 50
    numeric columns, or one for each 30 rows if that is more, they get those that differ clearly
    alone and the next best. They are fitted on each of four folds, or two past 12,000 rows, and the
    log ratios are averaged.
    """

    leaves: int | None = settings.integer(None, minimum=2)
    learning_rate: float = settings.number(0.1, minimum=1e-4, below=1.0)
    max_trees: int = settings.integer(1000)

    def _columns(self, fold: Fold) -> TreeColumns:
        columns = TreeColumns.of(fold.indicators, fold.train.n_features)
        # Trees get each number that differs alone, and of the rest one for each 60 rows.
        max_numbers = 1000  # more would cost more than the rest of a fit
        room = int(np.clip(sum(fold.train.sizes) // 60, 25, max_numbers))
        if len(columns.numbers) <= 2 * room:
            return columns
        ranked, clear = _ranked(_subsample(fold), columns.numbers)
        return columns.keeping(ranked[: min(clear + room, max_numbers)])

    def _sampling(self) -> dict[str, Any]:
        """A split picks among half the columns, so that the averaged folds err differently."""
        return {"colsample_bynode": 0.5, "max_bin": 256}

    def fit_fold(self, divergence: Divergence, fold: Fold, seed: int) -> RatioFit:
        xgboost, columns = boosting_library(), self._columns(fold)
        labels = Labels(fold.train.sizes, fold.weights)
        n = sum(labels.totals)
        params = _BOOSTER_SETTINGS | self._sampling()
        params["max_leaves"] = self.leaves or round(12 * max(n / 3000, 1) ** 0.25)
        # With few rows, a tree's time goes to its columns' bins.
        params["max_bin"] = int(np.clip(n // 40, 16, params["max_bin"]))
        params["seed"] = np.random.default_rng(seed).integers(2**31)
        columns, table = _training_table(columns, fold, labels, params["max_bin"], seed)
        given = {"feature_types": columns.kinds, "enable_categorical": True, "nthread": 1}
        train = xgboost.DMatrix(
            table,
            labels.is_numerator,
            weight=np.concatenate(fold.weights) if fold.weights else None,
            base_margin=np.full(len(labels.is_numerator), labels.prior_log_odds),
            **given,
        )
        rows = columns(np.concatenate(fold.watched))
        validation = xgboost.DMatrix(rows, base_margin=np.zeros(len(rows)), **given)
        booster, gain = xgboost.Booster(params, [train, validation]), validation_gain(fold)

        def checkpoints() -> Iterator[tuple[int, FloatArray]]:
            """The number of trees, and the validation rows' log ratios."""
            for count in range(1, self.max_trees + 1):
                if count % 5 == 1 and count < 80:
                    rate = self.learning_rate * (1 + (count - 1) / 25)
                    booster.set_param("eta", min(rate, 1.0))
                booster.update(train, count - 1)
                # Scoring after each tree would cost a third more.
                if count % 5 == 0 or count == self.max_trees:
                    yield (
                        count,
                        booster.predict(validation, output_margin=True, validate_features=False),
                    )

        no_trees: tuple[int, FloatArray] = 0, np.zeros(len(rows))
        best, _ = early_stopping(no_trees, checkpoints(), lambda each: gain(each[1]), patience=3)
        packed = zlib.compress(booster[:best].save_raw("ubj"), 1) if best else b""
        return TreesFit(divergence, columns, Forest(packed))

    def dump(self, fit: RatioFit) -> State:
        assert isinstance(fit, TreesFit)
        return attrs.asdict(fit.columns) | {"forest": np.frombuffer(fit.forest.packed, np.int8)}

    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        rest: dict[str, Any] = dict(state)
        forest = Forest(rest.pop("forest").tobytes())
        return TreesFit(divergence, TreeColumns(**rest), forest)


@attrs.frozen(kw_only=True)
class ObliqueTrees(Trees):
    """Trees that may also split along the directions in which means and covariances differ most."""

    def _columns(self, fold: Fold) -> TreeColumns:
        columns, few = super()._columns(fold), _subsample(fold)
        used = np.arange(few.n_features)
        if len(used) > 300:  # their moments would cost more than the rest of a fit
            used = _ranked(few, used)[0][:150]
        # Exact whitening shows a tight relation between a few columns, and only noise among many.
        shrinkage = 0.003 if len(used) < 50 else 1.0
        moments = Moments(Samples(*(side[:, used] for side in few)))
        directions = np.zeros((min(len(moments.axes), 8), few.n_features))
        directions[:, used] = moments.directions(len(directions), shrinkage, denoise=True)
        return attrs.evolve(columns, directions=directions)

    def _sampling(self) -> dict[str, Any]:
        """Directions that were found on these rows flatter them, so the trees are more random."""
        return {"colsample_bynode": 0.35, "subsample": 0.7, "max_bin": 64}
