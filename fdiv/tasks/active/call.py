"""Active learning: which rows of a pool to label, and the weights that undo that choice."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from fdiv.contracts import Sampling
from fdiv.parallel import threads
from fdiv.reading.frames import as_table
from fdiv.registry.encoders import Encoders
from fdiv.results.dataset import own_stamp, row_coordinate
from fdiv.results.zoned import writable
from fdiv.rows.opening import Counted
from fdiv.support.errors import InputError
from fdiv.support.limits import whole_number
from fdiv.support.wording import counted
from fdiv.tables.declarations import Lookup, RowOptions
from fdiv.tasks.active.choice import choose

_MAX_FEATURES = 1000  # each trial draw inverts a matrix of this size


def choose_rows(
    pool: object,
    n: int,
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Choose the `n` rows whose labels will teach a linear model most about the whole pool.

    The model is least squares on an intercept and the pool's encoded columns, and may be slightly
    wrong. For another basis, pass that basis as the pool.

    Args:
        pool: Rows without labels, in any form that `fdiv.fit` takes.
        n: How many to choose: at least as many as the model has coefficients.
        sample_weight: How much each row of the pool counts in the error: a column, or an array.
            A row with 0 is never chosen. The returned weights include these.
        seed, columns, ignore, encoders, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with these variables. `row` holds the chosen rows' own labels, in the pool's
        order.

        - `position(row)`: Where each stands in the pool, counted from 0.
        - `weight(row)`: The weight to fit it with. The weights have mean 1.

    Notes:
        - n must be at least the number of coefficients, of which there may be 1001.
        - All rows are chosen at once. It does not learn from earlier labels, as uncertainty
          sampling does.
        - The noise is taken as even and independent. For trees or a network the choice has no
          special merit.
        - If the model is exactly right, an optimal design is better. If it is not, that design can
          be far worse.
        - With thousands of rows to choose or hundreds of columns, some rows stay as drawn, and a
          note says so.

        To aim at another population, give its importance weights as `sample_weight`.
    """
    n, seed, table = whole_number("n", n, 1), whole_number("seed", seed), as_table(pool, "pool")
    options = RowOptions(sample_weight=sample_weight, encoders=encoders)
    (declared,), ignore = options.read([Lookup.of(table)], columns, ignore)
    encoding, (rows,), _, _ = Counted.open([table], [declared], options, columns, ignore)
    kept = declared.counted
    if n > len(kept):
        which = "" if len(kept) == declared.n_rows else " with a weight above zero"
        raise InputError(
            f"n is {n}, but pool has only {counted(len(kept), 'row')}{which}; ask for fewer"
        )
    if rows.shape[1] > _MAX_FEATURES:
        raise InputError(
            f"pool encodes to {rows.shape[1]} features, and the limit is {_MAX_FEATURES}; leave "
            "some columns out (ignore=), or pass their leading principal components"
        )
    sampling = Sampling(len(kept), declared.take(kept).sample_weight)
    with threads(n_jobs):
        chosen, weights, is_exchanged = choose(rows, n, sampling, seed)
    order, notes = np.argsort(chosen), list[str](encoding.notes)
    if not is_exchanged:
        notes.append(
            "with so many rows or columns, some or all of the rows were drawn and not exchanged"
        )
    positions = kept[chosen[order]]
    return writable(
        xr.Dataset(
            {"position": ("row", positions), "weight": ("row", weights[order] / weights.mean())},
            row_coordinate(table.index[positions]),
            {"task": "choose_rows", **own_stamp(None, "exchange", seed, notes)},
        )
    )
