"""The terms that a log ratio is built from, in groups that the evidence can switch off.

Linear and quadratic terms are exact for normal samples and cost few parameters. Smooth steps along
each coordinate, and Gaussian kernels across them, take over for any other shape, and stay flat
beyond the data. The more coordinates there are, the fewer kinds of term are affordable.

Every place that the terms keep is a mean of several rows or a rough bound, so a fit holds no row.
"""

from typing import Any

import attrs
import numpy as np
from numpy.typing import DTypeLike, NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import choose_centers, squared_distances
from fdiv.numerics.microaggregation import neighbourhood_means, ordered_means
from fdiv.numerics.scales import location_and_scale, quantiles, squash
from fdiv.numerics.whitening import symmetric_whitening
from fdiv.storage.pickles import moved_from

_MAX_LINEAR = 300  # coordinates with a linear term; a Newton step costs rows × terms²
_MAX_PRODUCTS = 12  # coordinates with products and kernels
_EMPTY = np.zeros(0)


@attrs.frozen(eq=False, kw_only=True)
class Terms:
    """A map from rows to terms. Saved fits hold these fields, so their meaning must not change.

    Steps may run along one more coordinate than the rows have: the log of the whitened radius.
    """

    center: FloatArray
    scale: FloatArray
    low: FloatArray
    high: FloatArray
    linear: IntArray
    products: IntArray  # the two coordinates of each product, shape (2, terms)
    whitening: FloatArray = _EMPTY  # a square matrix, or empty for the identity
    radius: FloatArray = _EMPTY  # the log radius's centre and scale, or empty for no radius
    kernel_centers: FloatArray = _EMPTY
    kernel_width: FloatArray = _EMPTY
    step_coordinates: IntArray = attrs.Factory(lambda: np.zeros(0, np.intp))
    step_places: FloatArray = _EMPTY
    step_widths: FloatArray = _EMPTY
    # Each sharp step's coordinate, place and width.
    jumps: FloatArray = attrs.Factory(lambda: np.zeros((0, 3)))

    def _crossing_jumps(self) -> tuple[IntArray, ...]:
        """The pairs of jumps along different coordinates, whose products can bound a box."""
        return np.nonzero(self.jumps[:, 0, None] < self.jumps[:, 0])

    @property
    def n_jump_terms(self) -> int:
        return len(self.jumps) + len(self._crossing_jumps()[0])

    def coordinates(self, rows: FloatArray) -> FloatArray:
        """Shape (coordinates, rows), which keeps each coordinate contiguous."""
        inside = np.clip(rows.T, self.low[:, None], self.high[:, None], order="C")
        inside -= self.center[:, None]
        inside /= self.scale[:, None]
        return squash(inside)

    def white(self, z: FloatArray) -> FloatArray:
        return self.whitening @ z if self.whitening.size else z

    def __call__(self, rows: FloatArray, dtype: DTypeLike = float) -> NDArray[Any]:
        """Shape (rows, terms), in the order of the groups that `design` gives."""
        exact = self.coordinates(rows)
        z = exact.astype(dtype, copy=False)
        parts = [np.ones((1, len(rows))), z[self.linear], z[self.products[0]] * z[self.products[1]]]
        if self.radius.size:
            white = self.white(exact)
            squares = np.einsum("ij,ij->j", white, white)
            parts.append((squares[None] - len(z)) / np.sqrt(2 * len(z)))
            if self.kernel_centers.size:
                distances = squared_distances(self.kernel_centers, white.T).astype(z.dtype)
                distances /= -2 * float(self.kernel_width[0]) ** 2
                # Products of smaller kernels would be slow subnormal numbers.
                parts.append(np.exp(distances.clip(-28, None, out=distances), out=distances))
            exact = np.vstack([exact, (np.log1p(squares) - self.radius[0]) / self.radius[1]])
        steps = exact.astype(dtype, copy=False)[self.step_coordinates]
        steps -= self.step_places[:, None].astype(dtype)
        steps /= self.step_widths[:, None].astype(dtype)
        parts.append(np.tanh(steps, out=steps))
        if len(self.jumps):
            along, places, widths = self.jumps.T
            sharp = np.tanh((exact[along.astype(int)] - places[:, None]) / widths[:, None])
            first, second = self._crossing_jumps()
            parts += [sharp, sharp[first] * sharp[second]]
        return np.concatenate(parts, dtype=dtype).T


__getattr__ = moved_from(__name__)


def _steps(ordered: FloatArray, count: int, overlap: float = 1.2) -> tuple[FloatArray, FloatArray]:
    """The places and widths of steps that share one sorted coordinate's rows about evenly."""
    levels = (np.arange(count + 1) + 0.35) / (count + 0.7)
    knots = np.unique(quantiles(ordered, levels).round(9))
    return (knots[1:] + knots[:-1]) / 2, overlap * np.maximum(np.diff(knots), 1e-3)


def _reach(deviations: FloatArray) -> FloatArray:
    """Half a deviation past the furthest row, to within a tenth, which does not give that row away.

    A mean of the furthest few would cut into a heavy tail.
    """
    return np.asarray(np.exp2(np.rint(4 * np.log2(deviations + 0.5)) / 4))


def design(rows: FloatArray, seed: int, *, linear_only: bool = False) -> tuple[Terms, IntArray]:
    """The terms for these rows, and the group of each. Group 0 is the intercept."""
    m = rows.shape[1]
    ordered = ordered_means(rows)
    center, scale = location_and_scale(ordered)
    every = np.arange(m)
    least, most = rows.min(axis=0), rows.max(axis=0)
    has_square = ((rows > least) & (rows < most)).any(axis=0)  # that of two values is linear
    products = np.tile(every[has_square & (m <= 120)], (2, 1))
    if 1 < m <= _MAX_PRODUCTS:
        products = np.hstack([products, np.triu_indices(m, 1)])
    features = Terms(
        center=center,
        scale=scale,
        low=center - scale * _reach((center - least) / scale),
        high=center + scale * _reach((most - center) / scale),
        linear=every[: m if m <= _MAX_LINEAR else 0],
        products=products[:, :0] if linear_only else products,
    )
    if linear_only:
        return features, np.repeat([0, 1], [1, len(features.linear)])

    def own(coordinate: int, limit: int) -> int:
        """Up to `limit` coordinates have a group each, and more share one."""
        return coordinate if m <= limit else -1

    labels = [("intercept", 0)] + [("linear", own(k, 3)) for k in features.linear]
    labels += [("square", own(i, 3)) if i == j else ("product", 0) for i, j in products.T]
    columns = squash((ordered - center) / scale).T if m <= 16 else np.zeros((0, 0))
    if m == 1:
        broad = np.linspace(-0.8, 0.8, 4), np.full(4, 1.2)
        steps = [(0, 0, broad), (0, 1, _steps(columns[0], count=12, overlap=2.3))]
    else:
        features, radius = _add_joint_terms(features, rows, seed)
        labels += [("radius", 0)] + [("kernel", 0)] * len(features.kernel_centers)
        count = 7 if m <= 6 else 4
        steps = [(k, own(k, 6), _steps(x, count)) for k, x in enumerate(columns)]
        steps.append((m, m, _steps(radius, count=4)))
    labels += [("steps", group) for _, group, (places, _) in steps for _ in places]
    features = attrs.evolve(
        features,
        step_coordinates=np.array([k for k, _, (places, _) in steps for _ in places], np.intp),
        step_places=np.concatenate([places for *_, (places, _) in steps]),
        step_widths=np.concatenate([widths for *_, (_, widths) in steps]),
    )
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return features, np.array([numbers[label] for label in labels])


def _add_joint_terms(features: Terms, rows: FloatArray, seed: int) -> tuple[Terms, FloatArray]:
    """Add the radius and the kernels, and return the sorted radius coordinate too."""
    n, m = rows.shape
    z = features.coordinates(rows)
    if m <= min(n / 10, _MAX_LINEAR):  # with fewer rows, whitening adds more noise than it removes
        covariance = np.cov(z)
        ridge = 0.01 * covariance.trace() / m + 1e-12  # or a collinear direction would be blown up
        features = attrs.evolve(features, whitening=symmetric_whitening(covariance, ridge))
    white = features.white(z)
    radius = ordered_means(np.log1p(np.einsum("ij,ij->j", white, white)))
    center, scale = location_and_scale(radius[:, None])
    features = attrs.evolve(features, radius=np.concatenate([center, scale]))
    if m <= _MAX_PRODUCTS:
        near = choose_centers(n, 24, seed)  # few, as they only mend what other terms miss
        centers = neighbourhood_means(white.T, near)
        width = np.array([0.5 * np.sqrt(m)])
        features = attrs.evolve(features, kernel_centers=centers, kernel_width=width)
    return features, (radius - center) / scale
