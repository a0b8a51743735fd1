"""Independent components: the sources of which the columns are linear mixtures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Paired, Samples, Sampling
from fdiv.numerics.dependence.lsmi import column_information
from fdiv.parallel import threads
from fdiv.reading.frames import as_table
from fdiv.results.dataset import own_stamp, row_coordinate
from fdiv.results.zoned import writable
from fdiv.rows.opening import Counted
from fdiv.rows.scaling import learn_scaling
from fdiv.search import fix_signs
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import whole_number
from fdiv.support.wording import Topic, counted, joined, listed, quoted
from fdiv.tables import Encoding
from fdiv.tables.declarations import Lookup, RowOptions
from fdiv.tasks.components.unmixing import unmix

MAX_COMPONENTS = 50  # every plane of two sources is searched, and there are then 1225
MAX_COLUMNS = 1_000  # from which principal axes are taken; the fit still has 4000 rows
LEAST_ROWS = 10  # and two a component; the gaps between fewer values show no shape at all


def _looks_normal(negentropy: FloatArray, n_rows: float) -> NDArray[np.bool_]:
    """The most sources that chance could have shaped so, had they all been normal."""
    counts = np.arange(len(negentropy))
    # Just above the most nats that the search found in simulations of 2 to 20 normal sources.
    limits = (8.0 + 1.6 * counts) / n_rows
    return np.asarray(negentropy <= limits[np.sort(negentropy) <= limits].max(initial=-np.inf))


def _information(sources: FloatArray, sampling: Sampling, seed: int) -> FloatArray:
    """The squared-loss information of each pair."""
    size, rng = sources.shape[1], np.random.default_rng([seed, 2])
    # Without jitter, ranks would magnify the least error in a discrete source without bound.
    noisy = sources + 0.1 * np.abs(sources).mean(axis=0) * rng.standard_normal(sources.shape)
    pairs = np.zeros((size, size))
    for k in range(1, size):
        data = Paired(
            noisy[:, :k], noisy[:, [k]], (False,), np.arange(k), sampling, sampling.inferred
        )
        pairs[k, :k] = column_information(data, seed)
    return pairs + pairs.T


def _wanted(n_components: int | None, n_rows: int, width: int) -> int:
    if width > MAX_COLUMNS:
        raise InputError(f"x has {width} columns, and the limit is {MAX_COLUMNS}; give fewer")
    if n_components is not None:
        width = whole_number("n_components", n_components, 1, min(width, MAX_COMPONENTS))
    if width > MAX_COMPONENTS:
        raise InputError(
            f"x has {width} columns, and at most {MAX_COMPONENTS} components can be found; pass "
            "n_components to look among that many principal axes"
        )
    if n_rows < (least := max(LEAST_ROWS, 2 * width)):
        raise InputError(
            f"x has {counted(n_rows, 'usable row')}, and the minimum for "
            f"{counted(width, 'component')} is {least}; give more rows, or a lower n_components"
        )
    return width


def separate(
    rows: FloatArray, sampling: Sampling, names: Sequence[str], n_components: int | None, seed: int
) -> tuple[dict[str, Any], list[str], list[str]]:
    """The result's variables but `source`, then notes and warnings, from finite `rows`."""
    (n_rows, width), rng = rows.shape, np.random.default_rng([seed, 0])
    wanted, notes, cautions = _wanted(n_components, n_rows, width), [], []
    most = min(n_rows, 500_000 // wanted, 4_000_000 // width)  # each source is sorted many times
    picked = sampling.thinned(most, rng)
    scaling = learn_scaling(Samples(rows[picked], rows[:0]), (), scale=True)
    if not len(active := scaling.active):
        raise InputError("every column of x is constant, so there is nothing to separate")
    with np.errstate(over="ignore"):
        scaled = (rows - scaling.center) / scaling.scale
    row, column = divmod(int(np.abs(scaled[:, active]).argmax()), len(active))
    if abs(scaled[row, column := active[column]]) > 1e10:
        raise InputError(
            f"x column {quoted(names[column])} holds {rows[row, column]:.3g}, beside which its "
            "other values are lost in rounding; correct it, or leave its row out"
        )
    scaled -= (offset := sampling.mean(scaled.T))
    found, negentropy, aside = unmix(scaled[np.ix_(picked, active)], wanted, seed)

    if (size := len(found)) < wanted:
        flat = [name for k, name in enumerate(names) if k not in active]
        cause = (
            f"it is constant in {listed(flat)}" if flat else "some are combinations of the others"
        )
        cause = f"the {width} columns of x vary in only {counted(size, 'direction')}, as {cause}"
        if n_components is not None:
            raise InputError(f"{cause}; n_components can be at most {size}")
        cautions.append(f"{cause}; that many components are given. Pass n_components={size}")
    order, unmixing = np.argsort(-negentropy, kind="stable"), np.zeros((size, width))
    unmixing[:, active], negentropy = found[order], negentropy[order]
    unmixing /= np.sqrt(sampling.mean(np.square(unmixing @ scaled.T)))[:, None]
    mixing = np.asarray(np.linalg.pinv(scaled[picked] @ unmixing.T) @ scaled[picked], float)
    signs = np.sign((fix_signs(mixing) * mixing).sum(axis=1, keepdims=True))
    unmixing, mixing = signs * unmixing, signs * mixing

    effective = min(most, sampling.effective_rows())
    normal = _looks_normal(negentropy, effective)
    if normal.sum() > 1:
        cautions.append(
            f"components {joined([str(k) for k in np.flatnonzero(normal)])} look Gaussian, so they "
            "cannot be told apart: any rotation of them fits as well. Use them only together, or "
            "give more rows"
        )
    if size > 1 and effective < (advised := 20 * size):
        cautions.append(
            f"{effective:.0f} rows are few for {size} components, which may be shaped by chance; "
            f"give at least {advised}, or a lower n_components"
        )
    if most < n_rows:
        notes.append(f"the unmixing was fitted on {most} random rows")
    if aside:
        notes.append(f"the fit set aside {counted(aside, 'far row')}, at odds with the others")
    variables = {
        "unmixing": (("component", "feature"), unmixing / scaling.scale),
        "mixing": (("feature", "component"), (mixing * scaling.scale).T),
        "mean": ("feature", scaling.center + scaling.scale * offset),
        "negentropy": ("component", np.maximum(negentropy, 0), {"units": "nats"}),
        "looks_gaussian": ("component", normal),
    }
    return variables, notes, cautions


def _check_columns(encoding: Encoding, rows: FloatArray) -> None:
    advice = "leave out such columns with ignore="
    if texts := [rule.name for rule in encoding.rules if rule.kind == "text"]:
        raise InputError(f"x has labels in {listed(texts)}, and only numbers can mix; {advice}")
    is_flat = (rows == rows[:1]).all(axis=0)
    if len(rows) >= LEAST_ROWS and is_flat.any():
        flat = listed(np.compress(is_flat, encoding.columns).tolist())
        raise InputError(f"x is constant in {flat}, where no source can show; {advice}")


def independent_components(
    x: object,
    n_components: int | None = None,
    *,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Find the linear combinations of the columns that share the least information.

    Args:
        x: Rows by numeric columns, in any form that `fdiv.fit` takes. A row with a gap is left
            out, with a warning, and its sources are NaN.
        n_components: Look only among so many principal axes of the scaled columns, at most 50.
            By default there is a component for each direction in which the columns vary.
        sample_weight: As in `fdiv.fit`: a column of x, or one array.
        columns, ignore, seed, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with these variables.

        - `source(row, component)`: `(x - mean) @ unmixing.T`, with variance 1.
        - `unmixing(component, feature)`, `mean(feature)`: In the columns' own units.
        - `mixing(feature, component)`: The way back: x is `source @ mixing.T + mean`, or nearest to
          it if there are fewer components.
        - `negentropy(component)`: A rough distance from a normal distribution, in nats. The largest
          comes first.
        - `looks_gaussian(component)`: Whether chance could explain that distance. One such source
          does no harm. Two or more cannot be told apart, and fdiv warns.
        - `information(component, other)`: The squared-loss information that two sources still
          share. Independent ones show about 0.02 or less at 1000 rows. Much more means that x is no
          linear mixture of independent sources.
        - `n_rows`: The rows that count.

    Notes:
        - At most 50 components, from at most 1000 columns. The fit takes up to 500,000 / components
          random rows.
        - It needs 10 rows and two for each component, and warns under 20 for each.
        - Columns that are combinations of others give fewer components, with a warning.
        - A constant column, labels, or a fill value 10¹⁰ deviations out are refused. A row with a
          gap is left out with a warning, and its sources are NaN.
        - Faults must be under a tenth of the rows. They still count in the mean and the variance.
        - The order of the rows is not used. `looks_gaussian` takes them as independent, so a slowly
          drifting normal source may escape it.

        A source's sign makes it raise the column that it moves most, in that column's deviations.
    """
    seed, table = whole_number("seed", seed), as_table(x, "x")
    options = RowOptions(sample_weight=sample_weight)
    (declared,), ignore = options.read([Lookup.of(table)], columns, ignore, LEAST_ROWS)
    opened = Counted.open(
        [table], [declared], options, columns, ignore, LEAST_ROWS, takes_text=False
    )
    encoding, encoded = opened.encoding, opened.every_row(0, table, declared)
    values, names = encoding.decode(encoded.values), list(encoding.columns)
    is_complete = np.asarray(~np.isnan(values).any(axis=1))
    kept = declared.counted[is_complete[declared.counted]]
    rows = values if len(kept) == len(values) else values[kept]
    _check_columns(encoding, rows)
    sampling = Sampling(len(kept), declared.take(kept).sample_weight)
    with threads(n_jobs):
        variables, notes, cautions = separate(rows, sampling, names, n_components, seed)
        sources = (values - variables["mean"][1]) @ variables["unmixing"][1].T
        n_judged = 2000  # rows, which give the information of a pair to about 0.005
        drawn, among = sampling.representative(seed, min(len(kept), n_judged))
        few = among.subsample(n_judged, seed)
        information = _information(sources[kept[drawn[few]]], among.take(few), seed)
    if missing := int((~is_complete).sum()):
        cautions.append(f"x has gaps in {counted(missing, 'row')}, whose sources are NaN")
    warn_of(dict.fromkeys(cautions, FdivWarning))
    variables |= {
        "source": (("row", "component"), sources),
        "information": (("component", "other"), information),
        "n_rows": len(kept),
    }
    numbers = np.arange(len(information))
    coordinates = {"component": numbers, "other": numbers, "feature": names}
    notes = [*(note for note in encoding.notes if note.topic is not Topic.GAPS_FILLED), *notes]
    attributes = {"task": "components", **own_stamp(None, "least-entropy", seed, notes, cautions)}
    return writable(xr.Dataset(variables, coordinates | row_coordinate(encoded.index), attributes))
