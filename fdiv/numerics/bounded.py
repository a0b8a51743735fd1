"""A small convex quadratic, minimised within bounds by the primal active-set method.

SciPy's solver takes longer to import, and to check its input, than a default fit's problems do.
"""

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.numerics.newton import solve


def bounded_minimum(
    hessian: FloatArray, gradient: FloatArray, start: FloatArray, low: FloatArray, high: FloatArray
) -> FloatArray:
    """`gradient` is that at `start`. An entry of the answer that is at its bound is exactly so."""
    x = start.clip(low, high)
    free = (low < x) & (x < high)
    for _ in range(10 * len(x)):  # only rounding could make it cycle
        if len(at := np.flatnonzero(free)):
            step = -solve(hessian[np.ix_(at, at)], (gradient + hessian @ (x - start))[at])
            ends = np.where(step < 0, low[at], high[at])
            room = np.divide(ends - x[at], step, out=np.full(len(at), np.inf), where=step != 0)
            x[at] += min(room.min(), 1.0) * step
            if room[k := room.argmin()] < 1:
                x[at[k]], free[at[k]] = ends[k], False
                continue
        pull = (gradient + hessian @ (x - start)) * np.where(x == low, -1, 1) * ~free
        if pull.max() <= 1e-12 * np.abs(gradient).max():
            break
        free[pull.argmax()] = True
    return x
