"""The places at which trees may split a column: between its values, and never on one.

XGBoost splits on values that it was given, in single precision. So it is given each value's bin,
as the bin's lower edge, and a saved tree holds no cell of a row. A column is measured from where
its values crowd most, as single precision is finest near 0: so 0 and 1 stay apart among billions.
"""

import numpy as np

from fdiv.contracts import FloatArray


def bin_edges(column: FloatArray, max_bins: int) -> tuple[FloatArray, float]:
    """The lower edges of bins with about equal counts, and the one at which rows crowd most."""
    ordered = np.sort(column[~np.isnan(column)])
    sizes = np.abs(ordered)
    # Smaller steps are the rounding of a projection.
    rises = np.diff(ordered) > 1e-13 * (sizes[1:] + sizes[len(sizes) // 4 :][:1])
    if not len(cuts := np.flatnonzero(rises) + 1):
        return np.zeros(1), 0.0
    ties, kept = np.diff(cuts, prepend=0, append=len(ordered)), np.arange(len(cuts))
    if len(cuts) >= max_bins:
        wanted = np.arange(1, max_bins) * len(ordered) / max_bins
        kept = np.unique(((cuts[1:] + cuts[:-1]) / 2).searchsorted(wanted))
    cuts, beside = cuts[kept], np.minimum(ties[kept], ties[kept + 1])
    half_gaps = ordered[cuts] / 2 - ordered[cuts - 1] / 2
    # A round number near the middle of a gap. The middle itself would give one end from the other.
    units = np.exp2(np.floor(np.log2(0.7 * half_gaps)))
    edges = np.rint((ordered[cuts] - half_gaps) / units) * units
    origin = edges[(half_gaps / beside).argmin()]
    return np.append(edges[0] - abs(edges[0] - origin) - 1, edges), float(origin)


def binned(table: FloatArray, kinds: list[str], max_bins: int) -> FloatArray:
    """Lower each quantity to its bin's edge, in place.

    Returns each column's lowest edge, highest edge and origin, shape (3, columns).
    """
    ranges = np.tile([[-np.inf], [np.inf], [0.0]], len(kinds))
    for k in np.flatnonzero(np.array(kinds) == "q"):
        column = table[:, k].copy()
        edges, origin = bin_edges(column, max_bins)
        lowered = edges[edges[1:].searchsorted(column, "right")]
        table[:, k] = np.where(np.isnan(column), np.nan, lowered)
        ranges[:, k] = edges[0], edges[-1], origin
    return ranges
