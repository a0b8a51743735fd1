"""From an object like `Problem` to one repeat's rows to fit, rows to score, and truth."""

from collections.abc import Sequence
from numbers import Number
from typing import Any, NamedTuple

import attrs
import numpy as np

from fdiv.contracts import FloatArray, PairSampling, Rows, Samples, Sampling, Scores
from fdiv.registry.recipe import Recipe
from fdiv.rows.inputs import Inputs
from fdiv.support.errors import ConfigError
from fdiv.support.limits import MIN_ROWS
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.two_tables import TwoTables

FOLDS = 5  # the usual compromise between rows to fit and rows to score


class ReadOptions(NamedTuple):
    """The keywords that say how the samples are read."""

    columns: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    options: RowOptions = RowOptions(None, None, None)


class GivenPair(NamedTuple):
    """Two tables as a problem."""

    numerator: object
    denominator: object


@attrs.frozen(eq=False)
class Draw:
    """`truth` is the true log ratio at the `test` rows, if it is known."""

    problem: Any
    pair: TwoTables
    train: Rows
    test: Samples
    scored: PairSampling
    truth: Scores | None

    def inputs(self, max_rows: int, seed: int) -> Inputs:
        pair = self.pair
        arrays = [rows[at] for rows, at in zip(pair.counted, self.train, strict=True)]
        sampling = pair.dependence.pair.take(self.train)
        inputs = Inputs.of_arrays(arrays, pair.encoding, sampling, max_rows, seed)
        return attrs.evolve(inputs, encoding=pair.encoding)


def as_problem(given: Any, label: str) -> Any:
    if all(hasattr(given, name) for name in Samples._fields) and not isinstance(given, Number):
        return given
    if isinstance(given, tuple | list) and len(given) == 2:
        return GivenPair(*given)
    raise ConfigError(
        f"the problem {label!r} gave a {type(given).__name__}; it must be a pair of tables, or "
        "have a `numerator` and a `denominator`"
    )


@attrs.frozen(eq=False)
class EncodedProblem:
    """A problem whose samples are encoded, once for every fold alike."""

    problem: Any
    pair: TwoTables

    @classmethod
    def of(cls, problem: Any, read_options: ReadOptions) -> "EncodedProblem":
        tables = {name: getattr(problem, name) for name in Samples._fields}
        least = 2 * FOLDS if _is_folded(problem) else MIN_ROWS
        return cls(problem, TwoTables.open(Recipe(), 0, tables, *read_options, least))

    @property
    def has_truth(self) -> bool:
        return _has_truth(self.problem)

    @property
    def is_folded(self) -> bool:
        return _is_folded(self.problem)

    def draw(self, seed: int, size: int | None = None) -> Draw:
        """With a `size`, only that many rows of each sample are fitted."""
        problem, pair, sampling = self.problem, self.pair, self.pair.dependence.pair
        train, truth = Rows(*(np.arange(side.n_rows) for side in sampling)), None
        if self.is_folded:
            # Consecutive seeds are the folds of one shuffle, so that every row gets scored.
            shuffle, fold = divmod(seed, FOLDS)
            train, held = sampling.splits(FOLDS, np.random.default_rng([shuffle, 5]))[fold]
            test, scored = Samples(*pair.counted).take(held), sampling.take(held)
        else:
            is_fresh = _offers(problem, "fresh")
            tables = as_problem(problem.fresh(), "fresh") if is_fresh else problem
            first, second = (
                (tables.numerator if is_fresh else tables.denominator),
                tables.denominator,
            )
            test = Samples(*(pair.encoding.encode(rows).values for rows in (first, second)))
            scored = PairSampling.independent(test.sizes)
            if self.has_truth:
                truth = Scores(*map(true_log_ratio, [problem] * 2, (first, second), test.sizes))
            if truth and not is_fresh:  # under the true ratio, these rows stand for the numerator
                weighted = Sampling(test.sizes[0], np.exp(truth.numerator))
                scored = scored._replace(numerator=weighted)
        if size is not None:
            rng, sides = np.random.default_rng([seed, 6]), sampling.take(train)
            train = Rows(
                *(at[own.subsample(size, rng)] for at, own in zip(train, sides, strict=True))
            )
        return Draw(problem, pair, train, test, scored, truth)


def true_log_ratio(problem: Any, rows: object, count: int) -> FloatArray:
    if _offers(problem, "log_ratio"):
        found = np.asarray(problem.log_ratio(rows), dtype=float)
    else:
        with np.errstate(divide="ignore", invalid="ignore"):
            found = np.log(np.asarray(problem.ratio(rows), dtype=float))
    if found.shape != (count,) or not (found < np.inf).all():
        raise ConfigError(
            f"a problem's true ratio must be a finite number of at least 0 for each of its "
            f"{count} rows; it gave the shape {found.shape}, or another value"
        )
    return found


def _offers(problem: object, method: str) -> bool:
    return callable(getattr(problem, method, None))


def _has_truth(problem: object) -> bool:
    return _offers(problem, "log_ratio") or _offers(problem, "ratio")


def _is_folded(problem: object) -> bool:
    return not (_has_truth(problem) or _offers(problem, "fresh"))
